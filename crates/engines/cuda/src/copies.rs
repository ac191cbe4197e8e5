//! The two copies of a plan that one launch can hold: for the blocks that are not traced, and for those that are.

use lanewise_plan::{Counters, Runnable};
use lanewise_trace::Job;

pub struct Copies {
    untraced: Runnable,
    /// Absent when no block can come to be traced.
    traced: Option<Runnable>,
}

impl Copies {
    pub fn of(job: Job) -> Self {
        let may_trace = job.request.trace_first_fault || !job.request.traced_blocks.is_empty();
        Self { untraced: job.runnable(false), traced: may_trace.then(|| job.runnable(true)) }
    }

    pub fn get(&self, is_traced: bool) -> &Runnable {
        self.traced.as_ref().filter(|_| is_traced).unwrap_or(&self.untraced)
    }

    /// The traced copy counts only single stops, which are the first of these.
    pub fn counters(&self) -> &Counters {
        &self.untraced.counters
    }
}
