//! The seam between what all languages share (folders, the cache, diagnostics) and each one's compiler.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::process::Command;

use lanewise_program::Language;
use serde::{Deserialize, Serialize};

use crate::workspace::Workspace;
use crate::{Error, Progress, Target, Tool, Unit};

/// The folder beside the sources that holds a recipe's own files. No source may be in it.
pub(crate) const SUPPORT_FOLDER: &str = ".lanewise";
/// Stands in a recipe for the file that the compiler must write.
pub(crate) const OUTPUT: &str = ".lanewise/program.ptx";

/// All that shapes the PTX besides the sources. It is part of the cache key, so it names no absolute path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub arguments: Vec<String>,
    /// Texts to write under [`SUPPORT_FOLDER`], by name. They never count as the user's code.
    pub files: BTreeMap<String, String>,
    /// A frontend raises this when it changes its output in a way that the fields above do not show.
    pub revision: u32,
}

pub(crate) trait Frontend: Sync {
    /// Checks the user's options against an allow-list. Must work where the compiler is absent.
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error>;

    fn find(&self) -> Result<Option<Tool>, Error>;

    fn install(&self, progress: Progress) -> Result<Tool, Error>;

    /// Adds to an installation of lanewise's own whatever a later release has come to need.
    fn complete(&self, _: &Tool, _: Progress) -> Result<(), Error> {
        Ok(())
    }

    /// A source as the compiler is to read it, with everything on the line where the user has it.
    fn respell<'a>(&self, source: &'a [u8], _: &Unit) -> Cow<'a, [u8]> {
        source.into()
    }

    fn command(&self, tool: &Tool, arguments: &[String]) -> Command;

    /// The arguments that make it only preprocess, and keep each `#define` in its place.
    fn for_macros(&self) -> &'static [&'static str] {
        &["-E", "-dD"]
    }

    /// The arguments that keep it from giving up after some number of errors.
    fn for_every_error(&self) -> &'static [&'static str] {
        &["-ferror-limit=0"]
    }

    /// The last word on the compiler's PTX.
    fn finish(&self, ptx: String, _: &Workspace) -> Result<String, Error> {
        Ok(ptx)
    }
}

pub(crate) fn frontend(language: Language) -> &'static dyn Frontend {
    match language {
        // No unit is in Python.
        Language::Cuda | Language::Triton | Language::Numba => &crate::cuda::Nvcc,
        Language::OpenCl => &crate::opencl::Clang,
        Language::Amp => &crate::amp::Amp,
    }
}
