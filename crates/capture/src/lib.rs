//! Takes launches from a running program, each whole and before it starts, so that it replays alone.
//! Small libraries in the program report to this process, which makes every decision; none reaches a daemon.
//!
//! Each module uses only those in the groups above its own, and its neighbours never use each other in a circle.

// What all the rest needs.
mod budget;
mod builds;
mod copy;
mod host;
mod wire;

// The account of one run.
mod ledger;
mod options;
mod shared;
mod streams;
mod watch;

// The far side of each library in the program.
mod cuda;
mod opencl;
mod python;
mod runtime;

// The program as a whole.
mod app;
mod supervise;

pub use app::{App, is_source};
pub use builds::recorder::record_build;
pub use builds::records::{BUILD_RECORD, recorded_options};
pub use host::Host;
pub use ledger::choose::{Choosing, When};
pub use ledger::kept::Kept;
pub use ledger::{Ledger, Missed, Tally};
pub use options::{DEFAULT_MAX_MIB, Options};
pub use supervise::{Captured, capture};
