//! The two copies of a plan that one launch on a device can hold: for the blocks that are not traced, and for those that are.

use lanewise_launch::Launch;
use lanewise_plan::{Counters, Proofs, Runnable};

use crate::Job;

/// Which blocks are traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    None,
    Some,
    All,
}

impl Tracing {
    /// `blocks` are distinct, and in the grid.
    pub fn of(blocks: &[u64], launch: &Launch) -> Self {
        match blocks.len() as u64 {
            0 => Self::None,
            traced if traced < launch.grid.count() => Self::Some,
            _ => Self::All,
        }
    }

    /// For each copy that the launch needs, whether it is the traced one.
    pub fn copies(self) -> &'static [bool] {
        match self {
            Self::None => &[false],
            Self::Some => &[false, true],
            Self::All => &[true],
        }
    }
}

pub struct Copies {
    untraced: (Runnable, Proofs),
    /// Absent when no block can come to be traced.
    traced: Option<(Runnable, Proofs)>,
}

impl Copies {
    pub fn of(job: Job) -> Self {
        let may_trace = job.request.trace_first_fault || !job.request.traced_blocks.is_empty();
        let copy = |traces| {
            let code = job.runnable(traces);
            let proofs = Proofs::of(job.plan, &code, job.launch);
            (code, proofs)
        };
        Self { untraced: copy(false), traced: may_trace.then(|| copy(true)) }
    }

    fn pick(&self, is_traced: bool) -> &(Runnable, Proofs) {
        self.traced.as_ref().filter(|_| is_traced).unwrap_or(&self.untraced)
    }

    pub fn get(&self, is_traced: bool) -> &Runnable {
        &self.pick(is_traced).0
    }

    pub fn proofs(&self, is_traced: bool) -> &Proofs {
        &self.pick(is_traced).1
    }

    /// The traced copy counts only single stops, which are the first of these.
    pub fn counters(&self) -> &Counters {
        &self.get(false).counters
    }
}
