//! OpenCL C, through clang 22. Only the pure builtins stay as calls, for the engine to supply.

mod attributes;
#[cfg(test)]
mod coverage;
mod dialect;
mod flags;
mod inline;
mod install;
mod library;
mod overloads;
mod printf;

use std::process::Command;

pub use flags::opencl_vendor_build;

use crate::frontend::Frontend;
use crate::workspace::{Compiler, Recipe, Workspace};
use crate::{Error, Progress, Target, Tool, Unit};

/// Raise it when the Rust that supplies builtins changes what it writes. The library's text is in the key already.
const REVISION: u32 = 4;

pub(crate) struct Clang;

impl Compiler for Clang {
    fn command(&self, tool: &Tool, arguments: &[String]) -> Command {
        let mut command = install::command(&tool.path);
        command.args(arguments);
        command
    }
}

impl Frontend for Clang {
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error> {
        let dialect = dialect::choose(unit, target);
        let arguments = flags::arguments(unit, &dialect)?;
        let files =
            [(flags::DEVICE_HEADER.into(), dialect.header), ("builtins.hpp".into(), library::TEXT.into())].into();
        Ok(Recipe { arguments, files, revision: REVISION })
    }

    fn find(&self) -> Result<Option<Tool>, Error> {
        install::find()
    }

    fn install(&self, progress: Progress) -> Result<Tool, Error> {
        install::install(progress)
    }

    fn finish(&self, mut ptx: String, workspace: &Workspace) -> Result<String, Error> {
        if workspace.unit.mentions("reqd_") {
            let ir = workspace.run_for_text("program.ll", &["-emit-llvm"])?.map_err(Error::rejected)?;
            ptx = attributes::add(ptx, &ir);
        }
        let arguments = &workspace.recipe.arguments;
        let may_be_uneven = flags::allow_uneven_groups(arguments);
        if may_be_uneven {
            ptx = attributes::allow_uneven_groups(&ptx);
        }
        library::supply(&ptx, workspace.tool, dialect::has_doubles(arguments), may_be_uneven)
    }
}
