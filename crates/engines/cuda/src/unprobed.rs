//! Runs the kernel as it was compiled, with no guard and no probe, to tell whether those changed its output.

use std::time::{Duration, Instant};

use lanewise_launch::Places;
use lanewise_ptx::{Function, Initializer, Instruction, Linkage, Module, Operand, Pc, Space, Statement};
use lanewise_trace::{EngineError, Job, Owner, Run, Unprobed};
use rustc_hash::FxHashSet;

use crate::driver::{Context, Shape};
use crate::execute::{pause, shape};
use crate::memory::Memory;
use crate::placement::Placement;
use crate::{Effort, Target};

/// It has no fuel, so it gets this long, and twice the time of the probed run.
const GRACE: Duration = Duration::from_secs(2);
/// Libraries of templates compile to many times more, which the driver takes minutes over.
const MAX_LINES: usize = 30_000;

/// The kernel and the functions that it or a variable can name.
fn reachable<'a>(module: &'a Module, kernel: &'a str) -> FxHashSet<&'a str> {
    let initializers = module.variables.iter().flat_map(|variable| &variable.initial);
    let named = initializers.filter_map(|initial| match initial {
        Initializer::Address { symbol, .. } => Some(symbol.as_str()),
        Initializer::Bits(_) => None,
    });
    let mut found = FxHashSet::default();
    let mut pending = named.chain([kernel]).collect::<Vec<_>>();
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            let instructions = module.function(name).into_iter().flat_map(Function::instructions);
            pending.extend(instructions.flat_map(|(_, instruction)| &instruction.operands).filter_map(Operand::symbol));
        }
    }
    found
}

pub fn print(job: Job, target: &Target) -> String {
    let (version, target) = target.spell(&job.module.version, &job.module.target);
    let wanted = reachable(job.module, &job.launch.kernel);
    let functions = job.module.functions.iter().filter(|function| wanted.contains(function.name.as_str()));
    let variables = job.module.variables.clone();
    let functions = functions.cloned().collect();
    let mut module = Module { version, target, variables, functions, ..Module::default() };
    let is_kernel = |initial: &Initializer| match initial {
        Initializer::Address { symbol, .. } => job.module.function(symbol).is_some_and(|function| function.is_entry),
        Initializer::Bits(_) => false,
    };
    for variable in module.variables.iter_mut().filter(|variable| variable.space != Space::Shared) {
        variable.linkage = Linkage::Visible;
        // The driver takes a kernel's address only where kernels launch kernels.
        if variable.initial.iter().any(is_kernel) {
            variable.initial.clear();
        }
    }
    for function in &mut module.functions {
        if function.is_entry && function.directives.is_empty() {
            function.directives.push(("maxntid".into(), job.launch.block.0.map(u64::from).into()));
        }
        let has_cluster = function.directives.iter().any(|(name, _)| name == "reqnctapercluster");
        if function.is_entry && job.launch.cluster.count() > 1 && !has_cluster {
            function.directives.retain(|(name, _)| name != "maxclusterrank");
            function.directives.push(("reqnctapercluster".into(), job.launch.cluster.0.map(u64::from).into()));
        }
        // The probed run has the text already, and the driver would write it to the worker's own output.
        if function.name == "vprintf" {
            function.linkage = Linkage::Internal;
            function.body = Some(vec![Statement::Instruction(Pc(0), Instruction::new("ret", []))]);
        }
        for statement in function.body.iter_mut().flatten() {
            if let Statement::Instruction(_, instruction) = statement {
                instruction.name_rounding();
                instruction.allow_parted_warps();
            }
        }
    }
    module.to_string()
}

pub fn compare(context: &Context, job: Job, probed: &Run) -> Result<Unprobed, EngineError> {
    let text = print(job, &context.target);
    if text.lines().count() > MAX_LINES {
        return Ok(Unprobed::NotTried);
    }
    let placement = Placement::new(job.plan, job.launch, context.target.max_shared_bytes)?;
    let memory = Memory::new(context, job, &placement)?;
    // The driver would put functions, variables and the heap elsewhere than the launch's pointers say.
    if memory.mapping.is_moved() || job.launch.places != Places::default() {
        return Ok(Unprobed::NotTried);
    }
    let kernel = context.kernel(text, &job.launch.kernel, Effort::Optimise)?;
    let run = || {
        let mut outputs = Vec::new();
        for region in probed.layout.regions.iter().filter(|region| region.space != Space::Shared) {
            let start = region.addresses.start;
            let length = region.bytes_before(job.launch).unwrap_or_default().len();
            match &region.owner {
                Owner::Variable(name) if length > 0 => {
                    let address = kernel.variable(name)?;
                    if let Some(given) = job.launch.variables.get(name) {
                        context.write(address, &given[..given.len().min(length)])?;
                    }
                    // Initializers that hold addresses differ from the start, so only changed bytes are compared.
                    outputs.push((region, address, Some(context.read::<u8>(address, length as u64)?)));
                }
                Owner::Allocation(_) => outputs.push((region, start, None)),
                _ => {}
            }
        }
        let shared_bytes = job.launch.dynamic_shared_bytes.into();
        let running = kernel.launch(job.launch, Shape { shared_bytes, ..shape(&placement) })?;
        let begun = Instant::now();
        while running.seconds()?.is_none() {
            if begun.elapsed() > GRACE + Duration::from_secs_f64(2.0 * probed.kernel_seconds) {
                return Ok(Unprobed::NotTried);
            }
            pause(begun);
        }
        let mut first = None;
        let mut bytes = 0;
        for (region, address, own_before) in outputs {
            let before = region.bytes_before(job.launch).unwrap_or_default();
            let after = region.bytes_after(job.launch).unwrap_or_default();
            let own_after: Vec<u8> = context.read(address, after.len() as u64)?;
            if own_after == after {
                continue;
            }
            let own_before = own_before.as_deref().unwrap_or(before);
            let is_changed = |at: usize| own_after[at] != own_before[at] || after[at] != before[at];
            for at in (0..after.len()).filter(|&at| own_after[at] != after[at] && is_changed(at)) {
                first.get_or_insert(region.addresses.start + at as u64);
                bytes += 1;
            }
        }
        Ok(first.map_or(Unprobed::Same, |address| Unprobed::Differs { address, bytes }))
    };
    let compared = run();
    kernel.forget();
    compared
}
