//! Answers questions about a launch from its traces and symbols. Executes nothing, so a value that it shows
//! is the value that the engine had.

mod error;
mod recorder;

pub use error::Error;
pub use recorder::{Recorder, Recording};
