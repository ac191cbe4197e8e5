//! What the person asks of a capture.

use std::path::PathBuf;

use crate::ledger::choose::Choosing;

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
