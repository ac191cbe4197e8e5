//! Runs compilers, and knows where toolkits are usually kept.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

pub fn system_toolkits() -> impl Iterator<Item = PathBuf> {
    std::env::var_os("CUDA_HOME").map(PathBuf::from).into_iter().chain(["/usr/local/cuda".into()])
}

/// Gives the compiler's warnings. The error is all that it said.
pub fn compile(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    if !output.status.success() {
        bail!("{}", if log.is_empty() { format!("{name} ended with {}", output.status) } else { log });
    }
    Ok(log)
}
