//! CUDA C++, through nvcc.

mod flags;
mod install;

pub use flags::NVCC_DEBUG_FLAGS;

use crate::frontend::{Frontend, Recipe};
use crate::{Error, Progress, Target, Tool, Unit};

pub(crate) struct Nvcc;

impl Frontend for Nvcc {
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error> {
        flags::recipe(unit, target)
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        install::find()
    }

    fn install(&self, progress: Progress) -> Result<Tool, Error> {
        install::install(progress)
    }
}
