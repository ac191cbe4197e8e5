//! Where compilers and compiled programs are kept, and what every installer shares. Nothing here needs root.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lanewise_program::Language;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::frontend::frontend;

/// Told one line at a time what is going on.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    /// `nvcc`
    pub name: String,
    /// `13.0.88`
    pub version: String,
    pub path: PathBuf,
    /// The folders that it reads and runs programs from, besides the system's. A confined worker sees these.
    pub folders: Vec<PathBuf>,
}

pub fn find_tool(language: Language) -> Result<Option<Tool>, Error> {
    frontend(language).find()
}

/// Finds the language's compiler, or else installs it.
pub fn require_tool(language: Language, progress: Progress) -> Result<Tool, Error> {
    let frontend = frontend(language);
    frontend.find()?.map_or_else(|| frontend.install(progress), Ok)
}

pub fn cache_folder() -> PathBuf {
    users_folder("LANEWISE_CACHE", dirs::cache_dir(), "lanewise")
}

pub(crate) fn toolchain_folder() -> PathBuf {
    users_folder("LANEWISE_TOOLCHAIN", dirs::data_dir(), "lanewise/toolchain")
}

fn users_folder(setting: &str, base: Option<PathBuf>, name: &str) -> PathBuf {
    let folder =
        std::env::var_os(setting).map_or_else(|| base.unwrap_or_else(std::env::temp_dir).join(name), PathBuf::from);
    std::path::absolute(&folder).unwrap_or(folder)
}

/// Has `fill` make the toolchain's folder `name`, which appears whole or not at all. One process installs at a time.
pub(crate) fn install_folder(name: &str, fill: impl FnOnce(&Path) -> Result<(), Error>) -> Result<PathBuf, Error> {
    let parent = toolchain_folder();
    let failed = || Error::while_trying(format!("install into {}", parent.display()));
    let lock = fs::create_dir_all(&parent).and_then(|()| File::create(parent.join(".lock"))).map_err(failed())?;
    lock.lock().map_err(failed())?;
    let folder = parent.join(name);
    if !folder.exists() {
        let staging = tempfile::tempdir_in(&parent).map_err(failed())?;
        let staged = staging.path().join(name);
        fill(&staged)?;
        fs::rename(staged, &folder).map_err(failed())?;
    }
    Ok(folder)
}

/// Runs an installer and passes its lines on. The error holds its last words.
pub(crate) fn run_installer(mut command: Command, progress: Progress) -> Result<(), String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |error: std::io::Error| format!("cannot run {name}: {error}");
    let (output, sink) = std::io::pipe().map_err(failed)?;
    command.stdin(Stdio::null()).stdout(sink.try_clone().map_err(failed)?).stderr(sink);
    let mut child = command.spawn().map_err(failed)?;
    // The command holds the pipe's other end, which would keep it open for ever.
    drop(command);
    let lines: Vec<String> =
        BufReader::new(output).lines().map_while(Result::ok).inspect(|line| progress(line.trim())).collect();
    if child.wait().map_err(failed)?.success() {
        Ok(())
    } else {
        Err(lines[lines.len().saturating_sub(5)..].join("\n"))
    }
}
