//! From a program to something that can run, the same way for the daemon and for commands that need none.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanewise_debugger::Debugger;
use lanewise_launch::{Binding, Launch, ReadFile, Signature, Spec};
use lanewise_plan::{Plan, PlanError};
use lanewise_program::Program;
use lanewise_ptx::Module;
use lanewise_symbols::{Line, Symbols};
use lanewise_trace::{Checks, EngineError, Request, Run};

use crate::device::EngineName;
use crate::problem::{Problem, Result};

pub struct Compiled {
    pub program: Arc<Program>,
    pub module: Module,
    pub symbols: Arc<Symbols>,
}

/// A launch that can be run and asked about.
pub struct Ready {
    pub program: Arc<Program>,
    pub symbols: Arc<Symbols>,
    pub plan: Arc<Plan>,
    pub launch: Arc<Launch>,
    pub debugger: Debugger,
}

/// A device checks history only where it traces: two neighbours, an inner block, and the ragged end.
pub fn sampled_blocks(launch: &Launch) -> Vec<u64> {
    let last = launch.grid.count().saturating_sub(1);
    BTreeSet::from([0, last.min(1), last / 2, last]).into_iter().collect()
}

/// What a session's first run asks for: enough to open on its first finding or its first line.
pub fn first_request(engine: EngineName, launch: &Launch) -> Request {
    Request {
        traced_blocks: if engine == EngineName::Sim { vec![0] } else { sampled_blocks(launch) },
        trace_first_fault: true,
        checks: Checks::ALL,
        count_hits: true,
        compare_unprobed: true,
        ..Request::default()
    }
}

impl Compiled {
    pub fn read(program: Program) -> Result<Self> {
        let unreadable =
            |error: &dyn std::fmt::Display| Problem::invalid(format!("cannot read the compiled program: {error}"));
        let module = lanewise_ptx::parse(&program.ptx).map_err(|error| unreadable(&error))?;
        let symbols = Symbols::read(&program, &module).map_err(|error| unreadable(&error))?;
        Ok(Self { program: program.into(), module, symbols: symbols.into() })
    }

    pub fn bind(&self, spec: &Spec, read_file: ReadFile, max_bytes: u64) -> Result<Launch> {
        let Self { program, module, symbols } = self;
        Ok(spec.bind(Binding { language: program.language, module, symbols, read_file, max_bytes })?)
    }

    /// Runs mean something only under the plan that they were made with, so a kept launch brings its own.
    pub fn ready(&self, launch: Launch, kept_plan: Option<Plan>) -> Result<Ready> {
        launch.check(&self.module)?;
        let plan = Arc::new(kept_plan.map_or_else(|| self.plan(&launch), Ok)?);
        let (program, symbols, launch) = (self.program.clone(), self.symbols.clone(), Arc::new(launch));
        let debugger = Debugger::new(program.clone(), symbols.clone(), plan.clone(), launch.clone());
        Ok(Ready { program, symbols, plan, launch, debugger })
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        Plan::new(self.program.language, &self.module, &self.symbols, &launch.kernel).map_err(|error| match error {
            PlanError::Malformed { pc, .. } => {
                Problem::invalid(format!("{}{error}", place(&self.program, self.symbols.user_line_at(pc))))
            }
            error => Problem::invalid(error),
        })
    }

    pub fn signatures(&self) -> Vec<Signature> {
        self.symbols.own_kernels().map(|kernel| Signature::of(kernel, &self.symbols)).collect()
    }
}

impl Ready {
    /// As the source spells it.
    pub fn kernel_name(&self) -> &str {
        self.symbols.kernel(&self.launch.kernel).map_or(&self.launch.kernel, |kernel| &kernel.name)
    }

    pub fn explain(&self, error: EngineError) -> Problem {
        match &error {
            EngineError::Unsupported { site, .. } => {
                let line = self.plan.sites.get(site.index()).and_then(|site| site.user_line);
                Problem::invalid(format!("{}{error}", place(&self.program, line)))
            }
            EngineError::Refused(_) => Problem::invalid(error),
            EngineError::Unavailable(_) | EngineError::Failed(_) => Problem::unavailable(error),
        }
    }

    /// The blocks that a run traced with all their threads.
    pub fn whole_blocks(&self, request: &Request, run: &Run) -> Vec<u64> {
        let threads = &request.traced_threads;
        let is_whole = threads.start == 0 && u64::from(threads.end) >= self.launch.block.count();
        run.traces.iter().filter(|_| is_whole).map(|trace| trace.block).collect()
    }
}

fn place(program: &Program, line: Option<Line>) -> String {
    let placed = |line: Line| Some(format!("{}:{}: ", program.files.get(line.file.0 as usize)?.name, line.number));
    line.and_then(placed).unwrap_or_default()
}
