//! Takes launches from a running program, each whole and before it starts, so that it replays alone.
//! Small libraries in the program report to this process, which makes every decision; none reaches a daemon.

mod app;
mod budget;
mod choose;
mod cuda;
mod fatbin;
mod gather;
mod kernel;
mod ledger;
mod libraries;
mod nvcc;
mod opencl;
mod places;
mod runtime;
mod spool;
mod supervise;
mod watch;
mod wire;

use std::path::PathBuf;

pub use app::{App, is_source};
pub use choose::{Choosing, When};
pub use cuda::recorded_options;
use lanewise_compile::Target;
use lanewise_program::{Language, Program};
use lanewise_trace::{EngineError, Job, Run};
pub use ledger::{Kept, Ledger, Missed, Tally};
pub use supervise::capture;

/// The engines and the terminal of the command that captures.
pub trait Host: Sync {
    /// What to compile for: the device with this name, or else the chosen one.
    fn target(&self, language: Language, device: Option<&str>) -> anyhow::Result<Target>;
    /// Runs a job on the chosen device.
    fn run(&self, program: &Program, job: Job) -> Result<Run, EngineError>;
    /// What keeps the program waiting, or `None` when it goes on.
    fn progress(&self, line: Option<&str>);
    fn warn(&self, message: &str);
}

#[derive(Clone, Debug)]
pub struct Options {
    pub choosing: Choosing,
    /// Where to look for a kernel before asking the build: `.cu` files, build folders and compilation databases.
    pub sources: Vec<PathBuf>,
    /// nvcc's flags for those files.
    pub source_flags: Vec<String>,
    /// The most for one launch's memory, and for all kept launches once compressed.
    pub max_bytes: u64,
    pub fuel: u32,
}

pub const DEFAULT_MAX_MIB: u64 = 2048;

impl Default for Options {
    fn default() -> Self {
        let (choosing, sources, source_flags) = Default::default();
        Self { choosing, sources, source_flags, max_bytes: DEFAULT_MAX_MIB << 20, fuel: lanewise_launch::DEFAULT_FUEL }
    }
}
