//! CUDA C++, through nvcc.

mod adaptation;
mod canary;
mod compiler;
pub(crate) mod graph_calls;
mod install;
pub(crate) mod long_blocks;
mod options;
mod recipe;
mod release;

pub(crate) use adaptation::Adaptation;
pub use compiler::nvcc_debug_flags;
pub(crate) use compiler::{CALLS_FILE, Nvcc};
pub use install::install_headers;
pub use options::{Architecture, NvccOptions};
pub use release::Release;

use crate::frontend::Frontend;
use crate::sources::host_libraries;
use crate::workspace::{Recipe, Workspace};
use crate::{Error, Progress, Target, Tool, Unit, texture};

impl Frontend for Nvcc {
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error> {
        let mut recipe = recipe::recipe(unit, target)?;
        recipe.files.insert("sampler.cu".into(), texture::LIBRARY.into());
        recipe.files.insert(host_libraries::STAND_IN_NAME.into(), host_libraries::STAND_IN.into());
        Ok(recipe)
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        install::find()
    }

    fn install(&self, progress: Progress) -> Result<Tool, Error> {
        install::install(progress)
    }

    fn complete(&self, tool: &Tool, progress: Progress) -> Result<(), Error> {
        install::complete(tool, progress)
    }

    fn finish(&self, ptx: String, workspace: &Workspace) -> Result<String, Error> {
        texture::supply(graph_calls::defined(long_blocks::without_their_line(ptx)), workspace.tool)
    }
}
