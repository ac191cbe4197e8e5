//! What the daemon does with sessions, apart from HTTP: making, forking, moving and asking them.

mod bundle;
mod create;
mod facts;
mod fork;
mod marks;
mod open;
mod transfer;

pub use bundle::{Bundle, KeptRun};
pub use create::{Files, Maker, unit_from};
pub use marks::{Breakpoint, Snapshot, Watch};
pub use open::{Cache, SessionRecorder, ask, open};
