//! CUDA C++, through nvcc.

mod flags;
mod install;

pub use flags::NVCC_DEBUG_FLAGS;

use crate::frontend::{Frontend, Recipe};
use crate::{Error, Progress, Target, Tool, Unit, texture};

pub(crate) struct Nvcc;

impl Frontend for Nvcc {
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error> {
        let mut recipe = flags::recipe(unit, target)?;
        recipe.files.insert("sampler.cu".into(), texture::LIBRARY.into());
        Ok(recipe)
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        install::find()
    }

    fn install(&self, progress: Progress) -> Result<Tool, Error> {
        install::install(progress)
    }

    fn finish(&self, ptx: String, tool: &Tool, _: &Recipe) -> Result<String, Error> {
        texture::supply(ptx, tool)
    }
}
