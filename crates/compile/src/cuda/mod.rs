//! CUDA C++, through nvcc.

mod adaptation;
mod canary;
mod flags;
pub(crate) mod graph_calls;
pub(crate) mod host_libraries;
mod install;
pub(crate) mod long_blocks;
mod release;

use std::borrow::Cow;
use std::process::Command;

pub(crate) use adaptation::{Adaptation, depends_on_kernel};
pub use flags::nvcc_debug_flags;
pub use install::install_headers;
pub use release::Release;

use crate::frontend::{Frontend, Recipe};
use crate::workspace::Workspace;
use crate::{Error, Progress, Target, Tool, Unit, texture};

pub(crate) struct Nvcc;

impl Frontend for Nvcc {
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error> {
        let mut recipe = flags::recipe(unit, target)?;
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

    fn respell<'a>(&self, source: &'a [u8], _: &Unit) -> Cow<'a, [u8]> {
        long_blocks::broken_up(source)
    }

    fn command(&self, tool: &Tool, arguments: &[String]) -> Command {
        let mut command = Command::new(&tool.path);
        command.args(nvcc_debug_flags(tool)).args(arguments);
        command
    }

    fn for_macros(&self) -> &'static [&'static str] {
        &["-E", "-Xcompiler", "-dD"]
    }

    fn for_every_error(&self) -> &'static [&'static str] {
        &["-Xcicc", "--error_limit=100000"]
    }

    fn finish(&self, ptx: String, workspace: &Workspace) -> Result<String, Error> {
        texture::supply(graph_calls::defined(long_blocks::without_their_line(ptx)), workspace.tool)
    }
}
