//! The seam between what all languages share (folders, the cache, diagnostics) and each one's compiler.

use crate::workspace::{Compiler, Recipe, Workspace};
use crate::{Error, Progress, Target, Tool, Unit};

pub(crate) trait Frontend: Compiler {
    /// Checks the user's options against an allow-list. Must work where the compiler is absent.
    fn recipe(&self, unit: &Unit, target: &Target) -> Result<Recipe, Error>;

    fn find(&self) -> Result<Option<Tool>, Error>;

    fn install(&self, progress: Progress) -> Result<Tool, Error>;

    /// Adds to an installation of lanewise's own whatever a later release has come to need.
    fn complete(&self, _: &Tool, _: Progress) -> Result<(), Error> {
        Ok(())
    }

    /// Finds the compiler, or else installs it.
    fn require(&self, progress: Progress) -> Result<Tool, Error> {
        let Some(tool) = self.find()? else { return self.install(progress) };
        // What it lacks may never be needed.
        if let Err(error) = self.complete(&tool, progress) {
            progress(&error.to_string());
        }
        Ok(tool)
    }

    /// The last word on the compiler's PTX.
    fn finish(&self, ptx: String, _: &Workspace) -> Result<String, Error> {
        Ok(ptx)
    }
}
