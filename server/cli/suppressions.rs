//! The flag that names a file of known findings.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use lanewise_debugger::Suppressions;

#[derive(clap::Args)]
pub struct SuppressionFile {
    /// A file of findings to pass over, each on a line as `KIND FILE` or `KIND FILE:LINE`
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
}

impl SuppressionFile {
    pub fn read(&self) -> Result<Suppressions> {
        let Some(path) = &self.suppressions else { return Ok(Suppressions::default()) };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Suppressions::parse(&text).map_err(|problem| anyhow!("{}, {problem}", path.display()))
    }
}
