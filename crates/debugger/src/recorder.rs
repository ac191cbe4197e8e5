//! How the debugger gets runs. It executes nothing itself: a daemon answers with workers and a store,
//! and `lanewise test` with an engine in the same process.

use std::sync::Arc;

use lanewise_plan::Plan;
use lanewise_trace::{Matches, Request, Run};

use crate::Error;

/// A run of a session. The first is number 1, and a number always means the same run.
#[derive(Clone, Debug)]
pub struct Recording {
    pub number: u32,
    pub run: Arc<Run>,
    /// As its request had it.
    pub opens_libraries: bool,
}

/// Every method may block.
pub trait Recorder: Sync {
    fn recording(&self, number: u32) -> Result<Option<Recording>, Error>;

    /// For each run so far, its number and the linear indices of the blocks that it traced with all their threads,
    /// under the session's plan.
    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error>;

    /// The plan that keeps the stops and variables of library code. It is made once, and kept with the session.
    fn library_plan(&self) -> Result<Arc<Plan>, Error>;

    /// Runs the launch under the session's plan, or that one if the request opens libraries, and keeps the run. An equal
    /// request may get the run that was kept.
    fn record(&self, request: &Request) -> Result<Recording, Error>;

    /// Runs the launch under a plan with a condition, with `Request::default()`.
    fn search(&self, plan: &Plan) -> Result<Matches, Error>;
}
