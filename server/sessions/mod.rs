//! What the daemon does with sessions, apart from HTTP: making, forking, moving and asking them.

mod budget;
mod bundle;
mod cache;
mod create;
mod diff;
mod facts;
mod fork;
mod launch_file;
mod marks;
mod note;
mod open;
mod program;
mod transfer;

pub use budget::QuestionQueues;
pub use bundle::{Bundle, KeptRun};
pub use cache::Cache;
pub use create::{Files, Maker, unit_from};
pub use launch_file::{for_browsers, read_launch_file};
pub use marks::{Breakpoint, FramePlace, Snapshot, SnapshotOutline, SnapshotTable, Watch};
pub use note::merge_notes;
pub use open::{Asked, SessionRecorder};
pub use program::Program;
