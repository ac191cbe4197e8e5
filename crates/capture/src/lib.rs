//! Takes launches from a running program, each whole and before it starts, so that it replays alone.
//! Small libraries in the program report to this process, which makes every decision; none reaches a daemon.

mod app;
mod budget;
mod choose;
mod chronicle;
mod configuration;
mod cuda;
mod fatbin;
mod feeders;
mod frees;
mod gather;
mod kept;
mod kernel;
mod ledger;
mod libraries;
mod nvcc;
mod opencl;
mod places;
mod python;
mod record;
mod runtime;
mod spool;
mod supervise;
mod vendor;
mod watch;
mod wire;

use std::path::PathBuf;

pub use app::{App, is_source};
pub use choose::{Choosing, When};
pub use cuda::builds::{BUILD_RECORD, recorded_options};
pub use kept::Kept;
use lanewise_compile::Target;
use lanewise_kernel::Residence;
use lanewise_program::{Language, Program};
use lanewise_trace::{EngineError, Job, Run};
pub use ledger::{Ledger, Missed, Tally};
pub use record::record_build;
pub use supervise::{Captured, capture};

/// The engines and the terminal of the command that captures.
pub trait Host: Sync {
    /// What to compile for: the device with this name, or else the chosen one.
    fn target(&self, language: Language, device: Option<&str>) -> anyhow::Result<Target>;
    /// Runs a job on the chosen device.
    fn run(&self, program: &Program, job: Job) -> Result<Run, EngineError>;
    /// Room for a program's memory on the chosen device, if that is an NVIDIA GPU.
    fn residence(&self) -> Option<Result<Residence, EngineError>>;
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
    pub fuel: Option<u32>,
    /// Whether to end the program once the chosen launches are kept.
    pub stops: bool,
}

pub const DEFAULT_MAX_MIB: u64 = 2048;

impl Default for Options {
    fn default() -> Self {
        Self {
            choosing: Choosing::default(),
            sources: Vec::new(),
            source_flags: Vec::new(),
            max_bytes: DEFAULT_MAX_MIB << 20,
            fuel: None,
            stops: false,
        }
    }
}
