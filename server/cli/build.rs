//! `lanewise build`. Standard output and the exit status are the build's own.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use lanewise_capture::{BUILD_RECORD, record_build};

use super::{counted, exit_code_of};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanewise build -- make -B && lanewise run -- ./app")]
pub struct Build {
    /// Any command that runs nvcc
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

impl Build {
    pub fn run(self) -> Result<ExitCode> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        let (status, n_sources) = record_build(command)?;
        match n_sources {
            0 => eprintln!("lanewise: the build compiled nothing with nvcc\n  help: clean it first, or use `make -B`"),
            count => eprintln!("lanewise: {BUILD_RECORD} has the commands for {}", counted(count, "CUDA file")),
        }
        Ok(exit_code_of(status))
    }
}
