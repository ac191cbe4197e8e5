//! What an engine is asked to do. Each engine is one function from a [`Job`] to a [`crate::Run`].

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use lanewise_launch::Launch;
use lanewise_plan::{Plan, Probes, Runnable, SegmentId, Site};
use lanewise_ptx::Module;
use serde::{Deserialize, Serialize};

/// Guards and fuel are always on; these are the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    pub nan: bool,
    pub races: bool,
    pub uninitialized: bool,
    /// Divergent barriers and bad warp masks.
    pub sync: bool,
}

impl Checks {
    pub const ALL: Self = Self { nan: true, races: true, uninitialized: true, sync: true };

    /// Whether any needs more than one step to judge by.
    pub fn need_history(self) -> bool {
        self.races || self.uninitialized || self.sync
    }
}

/// Opens each thread's stream as it enters any of some segments for a given time.
/// What came before is summed up in a prelude: the thread's last pass through each segment, in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub segments: Vec<SegmentId>,
    /// From 1.
    pub entry: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Linear indices of the blocks to trace.
    pub traced_blocks: Vec<u64>,
    /// Which threads of those blocks. Fewer threads share the same budget, and so reach further.
    pub traced_threads: Range<u32>,
    /// Where the streams begin, if not at the start.
    pub window: Option<Window>,
    /// Whether the job's plan is the one that keeps the stops of library code. An engine takes no notice.
    pub opens_libraries: bool,
    /// The room for one block's streams, divided evenly among its traced threads.
    pub trace_words: u64,
    /// Also trace the block of the first fault.
    pub trace_first_fault: bool,
    pub checks: Checks,
    pub count_hits: bool,
    /// On a device, after a run with no errors, also run the kernel without probes and compare the memory.
    pub compare_unprobed: bool,
    /// How long one block of a launch with no fuel may take.
    pub time_limit: Duration,
}

/// Guards and fuel alone, and no trace.
impl Default for Request {
    fn default() -> Self {
        Self {
            traced_blocks: Vec::new(),
            traced_threads: 0..u32::MAX,
            window: None,
            opens_libraries: false,
            trace_words: 1 << 27,
            trace_first_fault: false,
            checks: Checks::default(),
            count_hits: false,
            compare_unprobed: false,
            time_limit: Duration::from_secs(15),
        }
    }
}

impl Request {
    /// No thread gets more, so that a hang in a small block does not fill the whole budget.
    const USUAL_THREAD_WORDS: u64 = 1 << 22;
    /// For a thread that is asked for alone.
    pub(crate) const MAX_THREAD_WORDS: u64 = 1 << 26;

    /// Whether its traces have every thread of their blocks from the start, under the usual plan.
    pub fn traces_whole_blocks(&self, launch: &Launch) -> bool {
        let has_all_threads =
            self.traced_threads.start == 0 && u64::from(self.traced_threads.end) >= launch.block.count();
        has_all_threads && self.window.is_none() && !self.opens_libraries
    }

    /// In order, without repeats or any that the grid lacks.
    pub fn blocks_to_trace(&self, launch: &Launch) -> Vec<u64> {
        let in_grid = self.traced_blocks.iter().copied().filter(|&block| block < launch.grid.count());
        in_grid.collect::<BTreeSet<u64>>().into_iter().collect()
    }

    pub fn words_per_thread(&self, n_threads: u32) -> usize {
        let traced = self.traced_threads.end.min(n_threads).saturating_sub(self.traced_threads.start);
        let most = if self.traced_threads.len() == 1 { Self::MAX_THREAD_WORDS } else { Self::USUAL_THREAD_WORDS };
        (self.trace_words / u64::from(traced.max(1))).min(most) as usize
    }
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The program as compiled, for the run without probes.
    pub module: &'a Module,
    pub plan: &'a Plan,
    pub launch: &'a Launch,
    pub request: &'a Request,
    /// Told how many of the grid's blocks are done, where the engine can know.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Job<'_> {
    /// The code for a block that is traced, or for one that is not.
    pub fn runnable(&self, traces: bool) -> Runnable {
        let probes = Probes { traces, counts_hits: self.request.count_hits, checks_nan: self.request.checks.nan };
        self.plan.runnable(probes, self.launch)
    }
}

/// The engine could not do the job. A kernel's own faults are part of a run instead.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum EngineError {
    /// The caller adds the line, from the site.
    #[error("{what} is not supported")]
    Unsupported { what: String, site: Site },
    /// The launch asks for more than the engine or device has.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}
