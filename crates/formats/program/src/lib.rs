//! A compiled program: its PTX, its sources as the compiler saw them, and what else the compiler has said of them.
//! Needs no compiler and no file to open.

#![forbid(unsafe_code)]

pub mod description;
mod facts;
mod macros;
pub mod options;
mod upgrade;

use lanewise_stored::{Error, Stored, decode};
use serde::{Deserialize, Serialize};

pub use facts::{Answer, Capture, Fact, Facts, Instance, PARAMETER_PREFIX, Question, TypeName, Wanted};
pub use macros::{Change, Macro, Macros, Stretch};

/// The directive on an OpenCL kernel's entry that gives its `intel_reqd_sub_group_size`. No driver knows it.
pub const SUB_GROUP_DIRECTIVE: &str = "reqnsubgroup";
/// The directive on an OpenCL kernel's entry that lets its last work-groups be smaller than the rest.
pub const UNEVEN_DIRECTIVE: &str = "unevengroups";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Cuda,
    OpenCl,
    Amp,
    Triton,
    Numba,
}

impl Language {
    pub fn is_python(self) -> bool {
        matches!(self, Self::Triton | Self::Numba)
    }
}

/// What the compiler must know of the device. The default suits the simulator.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// A CUDA device's, as in `86` for 8.6.
    pub compute_capability: Option<u32>,
    /// An OpenCL device's extensions and optional features.
    pub opencl_extensions: Option<Vec<String>>,
    /// What an OpenCL device's own compiler defines, as `NAME=VALUE`.
    pub opencl_macros: Vec<String>,
}

impl Target {
    /// The CUDA device that some PTX was made for.
    pub fn of_ptx(ptx: &str) -> Self {
        let name = ptx.lines().find_map(|line| line.strip_prefix(".target sm_")).unwrap_or_default();
        let digits = name.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
        Self { compute_capability: digits.parse().ok(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Exactly as the PTX's `.file` directive gives it.
    pub path: String,
    /// What people call it: `kernel.cu`, `cub/block/block_scan.cuh`. Unique in its program.
    pub name: String,
    /// Absent when the file could not be read.
    pub text: Option<String>,
    /// False for library code, which stepping and findings pass over.
    pub is_user: bool,
    /// Whether the compiler must be given it, as it need not the toolchain's headers.
    pub is_source: bool,
    /// What the compiler read in place of `text`, where host code had to be left out or a template instantiated.
    pub edited: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub language: Language,
    pub ptx: String,
    /// The main source first, then at least every other file that the PTX names.
    pub files: Vec<SourceFile>,
    /// The options that the user gave, so that an edited source compiles the same way.
    pub options: Vec<String>,
    /// Absent for the PTX of someone else's build, whose options nobody knows.
    pub target: Option<Target>,
    /// Absent then too, and in a program of an earlier release until it has been compiled again.
    pub facts: Option<Facts>,
    /// In place of DWARF, for a kernel that was written in Python.
    pub description: Option<description::Description>,
}

impl Program {
    /// PTX with no sources, of which no compiler can say more.
    pub fn of_ptx(language: Language, ptx: String) -> Self {
        Self { language, ptx, files: Vec::new(), options: Vec::new(), target: None, facts: None, description: None }
    }
}

impl Stored for Program {
    const NAME: &'static str = "program";
    const VERSION: u32 = 2;

    fn upgrade(version: u32, plain: &[u8]) -> Option<Result<Self, Error>> {
        (version == 1).then(|| decode::<upgrade::Program1>(Self::NAME, plain).map(Self::from))
    }
}

/// By the mark that editors put first. No compiler here reads such a file.
pub fn is_utf16(file: &[u8]) -> bool {
    matches!(file, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}
