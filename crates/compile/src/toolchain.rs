//! Where compilers and compiled programs are kept, and what every installer shares. Nothing here needs root.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lanewise_program::Language;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::cache::Entry;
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

impl Tool {
    /// Where nvcc's own headers or libraries are: `include`, `lib`. conda keeps them a level down.
    pub fn folder(&self, name: &str) -> PathBuf {
        let for_target = self.folders[0].join(format!("targets/{}-linux", std::env::consts::ARCH)).join(name);
        if for_target.is_dir() { for_target } else { self.folders[0].join(name) }
    }
}

pub fn find_tool(language: Language) -> Result<Option<Tool>, Error> {
    frontend(language).find()
}

/// Finds the language's compiler, or else installs it.
pub fn require_tool(language: Language, progress: Progress) -> Result<Tool, Error> {
    let frontend = frontend(language);
    let Some(tool) = frontend.find()? else { return frontend.install(progress) };
    // What it lacks may never be needed.
    if let Err(error) = frontend.complete(&tool, progress) {
        progress(&error.to_string());
    }
    Ok(tool)
}

/// What `examine` last found of this very file, since starting a compiler takes longer than a whole cached check.
pub(crate) fn remembered(program: &Path, examine: impl FnOnce() -> Option<String>) -> Option<String> {
    let metadata = program.metadata().ok()?;
    let entry =
        Entry::new("compilers", &(env!("CARGO_PKG_VERSION"), program, metadata.len(), metadata.modified().ok()));
    let known = entry.read().and_then(|bytes| String::from_utf8(bytes).ok());
    known.or_else(|| examine().inspect(|version| entry.write(version.as_bytes())))
}

/// The version of the language's compiler. With none here it is that of the last one to use the cache, so that a
/// cache from another machine serves.
pub(crate) fn compiler_version(language: Language) -> Vec<u8> {
    let entry = Entry::new("compilers", &language);
    let last = entry.read().unwrap_or_default();
    let Ok(Some(tool)) = find_tool(language) else { return last };
    if last != tool.version.as_bytes() {
        entry.write(tool.version.as_bytes());
    }
    tool.version.into_bytes()
}

/// Makes an environment from conda-forge, once it is given the folder and the packages.
pub(crate) fn conda_command() -> Option<Command> {
    let mut command = Command::new(["micromamba", "mamba", "conda"].into_iter().find_map(|it| which::which(it).ok())?);
    command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    Some(command)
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
