//! A private copy of the sources, and the compiler's runs in it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use lanewise_program::Program;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::sources::files::read_start;
use crate::sources::program::assemble;
use crate::sources::unit::SUPPORT_FOLDER;
use crate::{Error, Tool, Unit};

const MAX_LOG_BYTES: u64 = 16 << 20;
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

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

/// How one compiler is run.
pub(crate) trait Compiler: Sync {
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
}

/// What the compiler wrote, or else all that it said in refusing.
pub(crate) type Attempt<T> = Result<T, String>;

pub(crate) struct Workspace<'a> {
    pub folder: PathBuf,
    pub unit: &'a Unit,
    pub tool: &'a Tool,
    pub recipe: &'a Recipe,
    compiler: &'a dyn Compiler,
    _temporary: TempDir,
}

impl<'a> Workspace<'a> {
    pub fn new(compiler: &'a dyn Compiler, unit: &'a Unit, recipe: &'a Recipe, tool: &'a Tool) -> Result<Self, Error> {
        let temporary = tempfile::tempdir().map_err(Error::while_trying("make a temporary folder"))?;
        let folder = temporary.path().canonicalize().map_err(Error::while_trying("find the temporary folder"))?;
        let workspace = Self { folder, unit, tool, recipe, compiler, _temporary: temporary };
        workspace.write_files().map_err(Error::while_trying("copy the sources"))?;
        Ok(workspace)
    }

    fn write_files(&self) -> std::io::Result<()> {
        let support = self.folder.join(SUPPORT_FOLDER);
        fs::create_dir(&support)?;
        let sources = self
            .unit
            .files
            .iter()
            .map(|(name, bytes)| (self.folder.join(name), self.compiler.respell(bytes, self.unit)));
        let ours = self.recipe.files.iter().map(|(name, text)| (support.join(name), text.as_bytes().into()));
        sources.chain(ours).try_for_each(|(path, bytes)| {
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
            fs::write(path, bytes)
        })
    }

    fn command(&self, arguments: &[String]) -> Command {
        let mut command = self.compiler.command(self.tool, arguments);
        // These would change the program behind the cache's back.
        for name in ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
            command.env_remove(name);
        }
        command.current_dir(&self.folder).env("PWD", &self.folder).env("LC_ALL", "C");
        command.env("TMPDIR", self.folder.join(SUPPORT_FOLDER)).stdin(Stdio::null());
        command
    }

    /// The preprocessor's output, with each `#define` in its place. It runs to megabytes, and so goes to no file.
    pub fn preprocess(&self) -> Result<Attempt<String>, Error> {
        let kept = self.recipe.arguments.iter().filter(|word| !["-ptx", "-S", "-o", OUTPUT].contains(&word.as_str()));
        let arguments = self.compiler.for_macros().iter().map(|&word| word.to_owned()).chain(kept.cloned());
        let output = self.command(&arguments.collect::<Vec<_>>()).output();
        let output = output.map_err(Error::while_trying(format!("run {}", self.tool.path.display())))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
    }

    /// Runs the recipe with `extra` arguments, and has it write a file of this name.
    pub fn run(&self, name: &str, extra: &[&str]) -> Result<Attempt<Vec<u8>>, Error> {
        let output = format!("{SUPPORT_FOLDER}/{name}");
        let log = self.folder.join(format!("{output}.log"));
        let arguments = self.recipe.arguments.iter().map(|word| if word == OUTPUT { &output } else { word }).cloned();
        let arguments: Vec<String> = extra.iter().map(|&word| word.to_owned()).chain(arguments).collect();
        let mut command = self.command(&arguments);
        let status = File::create(&log)
            .and_then(|sink| command.stdout(sink.try_clone()?).stderr(sink).status())
            .map_err(Error::while_trying(format!("run {}", self.tool.path.display())))?;
        if !status.success() {
            let log = read_start(&log, MAX_LOG_BYTES)?;
            let mut log = String::from_utf8_lossy(&log).replace(&format!("{}/", self.folder.display()), "");
            if log.trim().is_empty() || status.code().is_none() {
                log += &format!("{} ended with {status}", self.tool.name);
            }
            return Ok(Err(log));
        }
        let bytes = read_start(&self.folder.join(output), MAX_OUTPUT_BYTES)?;
        if bytes.len() as u64 >= MAX_OUTPUT_BYTES {
            return Err(Error::Invalid(format!("the program compiles to over {} MiB", MAX_OUTPUT_BYTES >> 20)));
        }
        Ok(Ok(bytes))
    }

    pub fn run_for_text(&self, name: &str, extra: &[&str]) -> Result<Attempt<String>, Error> {
        Ok(self.run(name, extra)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn ptx(&self) -> Result<Attempt<String>, Error> {
        self.run_for_text("program.ptx", self.compiler.for_every_error())
    }

    /// Only the compiler's own PTX, for its debug information.
    pub fn bare_program(&self) -> Result<Attempt<Program>, Error> {
        Ok(self.ptx()?.map(|ptx| assemble(self.unit, &ptx, &self.folder, None)))
    }
}
