//! The narrow waist: what an engine is asked for, and the run and traces that it gives back.
//! Every engine writes these types, and the debugger reads nothing else of a run.

#![forbid(unsafe_code)]

mod check;
mod column;
mod copies;
mod fault;
mod ids;
mod job;
mod layout;
mod pass_table;
mod path;
mod run;
mod survey;
mod trace;
mod upgrade;

pub use check::MalformedRun;
pub use copies::{Copies, Tracing};
pub use fault::{Fault, FaultKind, Witness};
pub use ids::{Address, Position, ThreadId};
pub use job::{Checks, EngineError, Job, Request, Window};
pub use layout::{Layout, Owner, Region};
pub use pass_table::PassTable;
pub use path::Path;
pub use run::{Coverage, Engine, Hits, Match, Matches, Printed, Run, Unprobed};
pub use survey::{Cell, Shadow, Survey, Touching, Watched};
pub use trace::{Ending, MalformedStream, Stream, Trace};
