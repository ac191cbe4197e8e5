//! What went wrong in a kernel, in the plan's terms. The debugger turns faults into findings with names and lines.

use lanewise_plan::{Action, Plan, Probe, Queue, Site};
use serde::{Deserialize, Serialize};

/// One thread at one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Witness {
    /// Linear, as is the thread.
    pub block: u64,
    pub thread: u32,
    pub site: Site,
    /// The innermost call on the stack whose site has a `user_line`. Needed only when `site` has none.
    pub caller: Option<Site>,
    /// How many times the thread had already run this site, where the engine knows.
    pub pass: Option<u32>,
}

/// Addresses are generic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    OutOfBounds {
        address: u64,
    },
    Misaligned {
        address: u64,
    },
    /// `condition` is the asserted expression's text.
    Assert {
        condition: String,
    },
    /// A `trap`, or a call or jump through a bad pointer or index.
    Trap,
    StackOverflow,
    /// `free` of something that `malloc` did not give, or has taken back.
    BadFree {
        address: u64,
    },
    /// `others` has one thread for each place where threads of that block were, and their number.
    /// Where it lacks the witness's own place, the fault's count is the number there.
    StepLimit {
        others: Vec<(Witness, u32)>,
    },
    /// No thread of the block can go on. `waiting` has one thread for each place, and their number.
    Deadlock {
        waiting: Vec<(Witness, u32)>,
    },
    /// The witness waits at a barrier; `absent` is at another barrier, or has finished.
    DivergentBarrier {
        absent: Witness,
    },
    /// `present` is the lanes that did take part. `source` is a lane outside them that a shuffle read from.
    BadWarpMask {
        mask: u32,
        present: u32,
        source: Option<u32>,
    },
    /// `is_certain` is false for same-value writes, volatile pairs and conflicts bridged by a fence and an atomic.
    Race {
        address: u64,
        other: Witness,
        is_certain: bool,
    },
    /// The witness used the value. `origin` is the load that read unwritten bytes, and their address;
    /// it is absent for a variable in a register.
    Uninitialized {
        origin: Option<(Witness, u64)>,
    },
    Nan,
    /// The witness stored at this global address a copy of what nothing wrote. `load` read it, unless it was a variable.
    UnwrittenOutput {
        address: u64,
        load: Option<Witness>,
    },
    /// The hardware has no such barrier, or cannot count so many threads at one. It ends the thread.
    BadBarrier {
        id: u32,
        threads: Option<u32>,
    },
    /// The engine's time ran out, in a launch with no fuel. The thread may yet have finished. `others` is as for
    /// [`Self::StepLimit`].
    Stopped {
        others: Vec<(Witness, u32)>,
    },
    Infinity,
    /// The witness's step is a [`Probe::Require`], which says what was demanded.
    Unmet {
        value: u64,
        is_error: bool,
    },
    /// The witness touched one end of what `other` began, with no wait for that in between.
    InFlight {
        address: u64,
        other: Witness,
        queue: Queue,
    },
    /// The thread finished, and had never waited for its `wgmma`.
    UnawaitedProduct,
    /// Written memory is reached through two `restrict` parameters: the witness's, and then the other's.
    Aliased {
        address: u64,
        other: Witness,
        parameters: [u32; 2],
    },
    /// A write to a read-only buffer, or a read of a write-only one.
    Forbidden {
        address: u64,
    },
    /// This thread of the block did not come to a work-group's copy, or gave it other arguments.
    UnevenCopy {
        absent: u32,
    },
    /// Nothing keeps this block of the cluster, whose shared memory the witness touched, from having ended.
    PeerGone {
        address: u64,
        peer: u64,
    },
}

/// All the faults of one kind at one site and caller, told by the lowest block and thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub witness: Witness,
    pub count: u64,
}

impl Fault {
    /// Its own first, then those that its kind names.
    pub fn all_witnesses(&self) -> impl Iterator<Item = Witness> {
        let others = match &self.kind {
            FaultKind::Race { other, .. }
            | FaultKind::InFlight { other, .. }
            | FaultKind::Aliased { other, .. }
            | FaultKind::DivergentBarrier { absent: other }
            | FaultKind::UnwrittenOutput { load: Some(other), .. }
            | FaultKind::Uninitialized { origin: Some((other, _)) } => vec![*other],
            kind => kind.crowds().unwrap_or_default().iter().map(|(other, _)| *other).collect(),
        };
        [self.witness].into_iter().chain(others)
    }
}

impl FaultKind {
    /// For a fault that stopped the grid: a thread at each place in its block, and how many are there.
    pub fn crowds(&self) -> Option<&[(Witness, u32)]> {
        match self {
            Self::StepLimit { others } | Self::Stopped { others } | Self::Deadlock { waiting: others } => Some(others),
            _ => None,
        }
    }

    pub fn is_error(&self) -> bool {
        match self {
            Self::Nan | Self::Infinity | Self::UnwrittenOutput { .. } | Self::Aliased { .. } => false,
            Self::Race { is_certain: is_error, .. } | Self::Unmet { is_error, .. } => *is_error,
            _ => true,
        }
    }

    /// For an engine that knows only the site. The plan may have a condition.
    pub fn unmet(plan: &Plan, site: Site, value: u64) -> Self {
        let mut steps = plan[plan[site].function].steps.iter().filter(|step| step.site == site);
        let is_warning = steps
            .any(|step| matches!(&step.action, Action::Probe(Probe::Require { demand, .. }) if !demand.is_error()));
        Self::Unmet { value, is_error: !is_warning }
    }
}
