//! A compiled program: its PTX, and its sources as the compiler saw them. Needs no compiler and no file to open.

pub mod options;

use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Cuda,
    OpenCl,
    Amp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Exactly as the PTX's `.file` directive gives it.
    pub path: String,
    /// What people call it: `kernel.cu`, `cub/block/block_scan.cuh`. Unique in its program.
    pub name: String,
    /// Absent when the file could not be read.
    pub text: Option<String>,
    /// False for the headers of the toolchain and the system, which stepping and findings pass over.
    pub is_user: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub language: Language,
    pub ptx: String,
    /// The main source first, then at least every other file that the PTX names.
    pub files: Vec<SourceFile>,
    /// The options that the user gave, so that an edited source compiles the same way.
    pub options: Vec<String>,
}

impl Stored for Program {
    const NAME: &'static str = "program";
    const VERSION: u32 = 1;
}
