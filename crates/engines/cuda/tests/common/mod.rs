//! The launches that both the assembler and a GPU are tried on.
//!
//! They are the CUDA folders of `tests/cases`, and the lines of `tests/kernels` that read
//! `//@ kernel: the kinds of its faults; a line of its launch; another`.

use lanewise_plan::{Action, Plan, Probe, instruction};
use lanewise_ptx::{Operand, Type};
use lanewise_testkit::Case;
use lanewise_trace::{Checks, Job, Request};

const SOURCES: [&str; 4] = [
    include_str!("../kernels/memory.cu"),
    include_str!("../kernels/control.cu"),
    include_str!("../kernels/warps.cu"),
    include_str!("../kernels/hopper.cu"),
];

/// Little enough that hangs end quickly while other samples share the GPU.
const FUEL: u32 = 50_000;

pub struct Sample {
    pub name: String,
    /// The source and the line's text after the kernel's name, for a kernel of this crate's own.
    pub marked: Option<(&'static str, &'static str)>,
}

pub fn samples() -> Vec<Sample> {
    let folders = lanewise_testkit::kernel_cases().into_iter().filter(|name| name.split('-').any(|word| word == "cu"));
    let mut samples: Vec<_> = folders.map(|name| Sample { name, marked: None }).collect();
    for source in SOURCES {
        for (number, line) in (1..).zip(source.lines()) {
            if let Some((kernel, rest)) = line.strip_prefix("//@ ").and_then(|line| line.split_once(':')) {
                samples.push(Sample { name: format!("{kernel}:{number}"), marked: Some((source, rest)) });
            }
        }
    }
    samples
}

impl Sample {
    pub fn case(&self) -> Case {
        let mut case = self.compiled();
        case.launch.fuel = Some(FUEL);
        // As a captured launch would, for the kernels that have this variable.
        case.launch.variables.insert("counts".into(), vec![7, 0, 0, 0, 9]);
        case
    }

    fn compiled(&self) -> Case {
        let Some((source, rest)) = self.marked else { return Case::named(&self.name) };
        let kernel = self.name.split_once(':').unwrap().0;
        let launch = rest.split_once(';').unwrap().1;
        let grid = if launch.contains("grid") { "" } else { "grid = [1]" };
        Case::new(source, &format!("kernel = '{kernel}'\n{grid}\n{}", launch.replace(';', "\n")))
    }
}

pub fn job<'a>(case: &'a Case, plan: &'a Plan, request: &'a Request) -> Job<'a> {
    Job { module: &case.module, plan, launch: &case.launch, request, progress: &|_| () }
}

/// Every probe that a device has, with the first block traced.
pub fn everything() -> Request {
    let checks = Checks { nan: true, ..Checks::default() };
    let traced_blocks = vec![0];
    let trace_words = 1 << 24;
    Request { traced_blocks, trace_words, trace_first_fault: true, checks, count_hits: true, ..Request::default() }
}

/// A condition at every line. It holds now and then, where a word near the first buffer's end can be read.
pub fn with_condition(case: &Case) -> Plan {
    let end = case.launch.allocations[0].addresses().end as i64;
    let written = case.plan.with_condition(|_, step, code| {
        if let Action::Probe(Probe::Arrive(stop)) = step.action {
            let [thread, block] =
                ["%tid.x", "%ctaid.x"].map(|name| code.compute(Type::B32, "mov.u32", [Operand::Special(name.into())]));
            let address = code.compute(Type::B64, "mad.wide.u32", [thread.into(), 2.into(), (end - 40).into()]);
            let (_, holds) = code.peek(address, 4);
            code.push(instruction!("add.u32", thread, thread, block));
            code.push(instruction!("rem.u32", thread, thread, 13i64));
            code.push(instruction!("setp.eq.and.u32", holds, thread, i64::from((stop.0 + 5) % 13), holds));
            code.test(holds);
        }
        Ok::<(), ()>(())
    });
    written.unwrap()
}
