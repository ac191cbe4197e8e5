//! A launch with its kernel and debugger, the same way for the daemon and for commands that need none.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanewise_debugger::Debugger;
use lanewise_kernel::{Compiled, Kernel};
use lanewise_launch::Launch;
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_stored::Stored;
use lanewise_symbols::Symbols;
use lanewise_trace::{Checks, Request, Run};

use crate::device::EngineName;
use crate::problem::{Problem, Result};

/// The name under which a session keeps the plan that opens library code, among its data files.
pub const LIBRARY_PLAN_FILE: &str = "library-plan";
/// Of a program or a plan that someone has sent, once it is unpacked.
pub const MAX_PROGRAM_BYTES: u64 = 1 << 30;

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
pub fn first_request(engine: EngineName, Ready { launch, plan, .. }: &Ready) -> Request {
    let traced_blocks = if engine == EngineName::Sim { vec![0] } else { sampled_blocks(launch) };
    Request {
        // They share one block's room, so that a long kernel opens soon. A step past that records its block again.
        trace_words: Request::default().trace_words / traced_blocks.len() as u64,
        traced_blocks,
        trace_first_fault: true,
        checks: Checks::ALL,
        count_hits: true,
        // The kernel without probes is also without a what-if's changes.
        compare_unprobed: plan.what_ifs().is_empty(),
        ..Request::default()
    }
}

impl Ready {
    pub fn new(kernel: &Kernel, launch: Launch) -> Result<Self> {
        launch.check(&kernel.compiled.module)?;
        let Compiled { program, symbols, .. } = kernel.compiled.clone();
        let launch = Arc::new(launch);
        let debugger = Debugger::new(program.clone(), symbols.clone(), kernel.plan.clone(), launch.clone());
        Ok(Self { program, symbols, plan: kernel.plan.clone(), launch, debugger })
    }

    /// With a new plan.
    pub fn planned(compiled: &Compiled, launch: Launch) -> Result<Self> {
        Self::new(&compiled.kernel(&launch.kernel)?, launch)
    }

    /// As the source spells it.
    pub fn kernel_name(&self) -> &str {
        self.symbols.kernel(&self.launch.kernel).map_or(&self.launch.kernel, |kernel| &kernel.name)
    }

    /// A plan for this program that has been kept.
    pub fn read_plan(&self, bytes: &[u8]) -> Result<Plan> {
        let plan = Plan::from_bytes_within(bytes, MAX_PROGRAM_BYTES).map_err(Problem::invalid)?;
        plan.check(&self.symbols, self.program.files.len()).map_err(Problem::invalid)?;
        Ok(plan)
    }

    /// Holds a run that was kept to the plan that its request names.
    pub fn check_run(&self, request: &Request, run: &Run, library_plan: Option<&Plan>, max_bytes: u64) -> Result<()> {
        let plan = if request.opens_libraries { library_plan } else { Some(&*self.plan) };
        let plan = plan.ok_or_else(|| Problem::invalid("a run through library code has come without its plan"))?;
        run.check(plan, &self.launch, max_bytes).map_err(Problem::invalid)
    }

    /// The blocks that a run under the session's own plan traced with all their threads.
    pub fn whole_blocks(&self, request: &Request, run: &Run) -> Vec<u64> {
        let is_whole = request.traces_whole_blocks(&self.launch);
        run.traces.iter().filter(|_| is_whole).map(|trace| trace.block).collect()
    }
}
