//! Each language's frontend, and so its compiler.

use lanewise_program::Language;

use crate::amp::Amp;
use crate::cache::Entry;
use crate::cuda::Nvcc;
use crate::frontend::Frontend;
use crate::opencl::Clang;
use crate::{Error, Progress, Tool};

pub(crate) fn frontend(language: Language) -> &'static dyn Frontend {
    match language {
        // No unit is in Python.
        Language::Cuda | Language::Triton | Language::Numba => &Nvcc,
        Language::OpenCl => &Clang,
        Language::Amp => &Amp,
    }
}

pub fn find_tool(language: Language) -> Result<Option<Tool>, Error> {
    frontend(language).find()
}

/// Finds the language's compiler, or else installs it.
pub fn require_tool(language: Language, progress: Progress) -> Result<Tool, Error> {
    frontend(language).require(progress)
}

/// The version of the language's compiler. With none here it is that of the last one to use the cache, so that a
/// cache from another machine serves.
pub(crate) fn compiler_version(language: Language) -> Vec<u8> {
    let entry = Entry::new("compilers", &language);
    let last = entry.read().unwrap_or_default();
    let Ok(Some(tool)) = find_tool(language) else { return last };
    if last != tool.version.as_bytes() {
        entry.write(tool.version.as_bytes());
    }
    tool.version.into_bytes()
}
