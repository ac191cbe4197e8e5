//! One execution of a launch on one engine.

use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

use crate::{Checks, Fault, FaultKind, Layout, Survey, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Sim,
    Cuda,
    OpenCl,
}

/// Which checks ran where. Guards and fuel always cover the whole grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub whole_grid: Checks,
    pub traced_blocks: Checks,
}

/// The arrivals at one stop, over the whole grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hits {
    pub threads: u64,
    /// How many groups of lanes they came in, or zero where the engine cannot tell.
    pub warps: u64,
}

impl std::ops::AddAssign for Hits {
    fn add_assign(&mut self, more: Self) {
        self.threads += more.threads;
        self.warps += more.warps;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Match {
    pub block: u64,
    pub thread: u32,
    /// Which of the thread's tries was the first to hold, from 1.
    pub hit: u32,
}

/// Where a plan's condition held.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matches {
    /// The lowest block, then thread.
    pub first: Option<Match>,
    /// Each block with a match, in order, and how many of its threads ever matched.
    pub blocks: Vec<(u64, u32)>,
}

impl Matches {
    pub fn threads(&self) -> u64 {
        self.blocks.iter().map(|&(_, threads)| u64::from(threads)).sum()
    }
}

/// The text of one `printf`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printed {
    pub witness: crate::Witness,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unprobed {
    #[default]
    NotTried,
    Same,
    /// The first generic address that differs, and how many bytes do.
    Differs {
        address: u64,
        bytes: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub engine: Engine,
    /// `NVIDIA H100 80GB HBM3`, or `simulator`.
    pub device: String,
    pub layout: Layout,
    /// Errors before warnings, and each in order of witness.
    pub faults: Vec<Fault>,
    pub coverage: Coverage,
    /// False when a hang stopped the grid before every thread had finished.
    pub is_complete: bool,
    /// One for each of the plan's stops; empty unless the request counts hits.
    pub hits: Vec<Hits>,
    pub matches: Matches,
    /// In order of block, and of time in each thread.
    pub printed: Vec<Printed>,
    /// How many `printf` calls there was no room for.
    pub printed_lost: u64,
    pub unprobed: Unprobed,
    pub kernel_seconds: f64,
    pub traces: Vec<Trace>,
    /// Every block with a fault that is an error, where the engine can tell.
    pub error_blocks: Option<Vec<std::ops::Range<u64>>>,
    /// The blocks of a device's run that no whole trace vouches for, in a run that looked at every block.
    pub unconfirmed_blocks: u64,
    /// From a device to the checks, and no further.
    #[serde(skip)]
    pub survey: Option<Survey>,
}

impl Run {
    pub fn was_out_of_time(&self) -> bool {
        self.faults.iter().any(|fault| matches!(fault.kind, FaultKind::Stopped { .. }))
    }

    pub fn trace(&self, block: u64) -> Option<&Trace> {
        self.traces.iter().find(|trace| trace.block == block)
    }
}

impl Stored for Run {
    const NAME: &'static str = "run";
    const VERSION: u32 = 2;

    fn upgrade(version: u32, plain: &[u8]) -> Option<Result<Self, lanewise_stored::Error>> {
        (version == 1).then(|| lanewise_stored::decode::<crate::upgrade::Run1>(Self::NAME, plain).map(Self::from))
    }
}
