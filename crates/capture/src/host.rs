//! What a capture asks of the command that it runs in.

use lanewise_compile::Target;
use lanewise_kernel::Residence;
use lanewise_program::{Language, Program};
use lanewise_trace::{EngineError, Job, Run};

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
