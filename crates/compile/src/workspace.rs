//! A private copy of the sources, and the compiler's runs in it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::frontend::{Frontend, OUTPUT, Recipe, SUPPORT_FOLDER, frontend};
use crate::{Error, Tool, Unit};

const MAX_LOG_BYTES: u64 = 16 << 20;
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// What the compiler wrote, or else all that it said in refusing.
pub(crate) type Attempt<T> = Result<T, String>;

pub(crate) struct Workspace<'a> {
    pub folder: PathBuf,
    pub unit: &'a Unit,
    pub tool: &'a Tool,
    pub recipe: &'a Recipe,
    frontend: &'static dyn Frontend,
    _temporary: TempDir,
}

impl<'a> Workspace<'a> {
    pub fn new(unit: &'a Unit, recipe: &'a Recipe, tool: &'a Tool) -> Result<Self, Error> {
        let temporary = tempfile::tempdir().map_err(Error::while_trying("make a temporary folder"))?;
        let folder = temporary.path().canonicalize().map_err(Error::while_trying("find the temporary folder"))?;
        let workspace = Self { folder, unit, tool, recipe, frontend: frontend(unit.language), _temporary: temporary };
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
            .map(|(name, bytes)| (self.folder.join(name), self.frontend.respell(bytes, self.unit)));
        let ours = self.recipe.files.iter().map(|(name, text)| (support.join(name), text.as_bytes().into()));
        sources.chain(ours).try_for_each(|(path, bytes)| {
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
            fs::write(path, bytes)
        })
    }

    fn command(&self, arguments: &[String]) -> Command {
        let mut command = self.frontend.command(self.tool, arguments);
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
        let arguments = self.frontend.for_macros().iter().map(|&word| word.to_owned()).chain(kept.cloned());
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
}

pub(crate) fn read_start(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(Error::while_trying(format!("read {}", path.display())))
}
