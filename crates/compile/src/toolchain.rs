//! Where compilers are kept, and what every installer shares. Nothing here needs root.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::cache::{Entry, users_folder};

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

/// What `examine` last found of this very file, since starting a compiler takes longer than a whole cached check.
pub(crate) fn remembered(program: &Path, examine: impl FnOnce() -> Option<String>) -> Option<String> {
    let metadata = program.metadata().ok()?;
    let entry =
        Entry::new("compilers", &(env!("CARGO_PKG_VERSION"), program, metadata.len(), metadata.modified().ok()));
    let known = entry.read().and_then(|bytes| String::from_utf8(bytes).ok());
    known.or_else(|| examine().inspect(|version| entry.write(version.as_bytes())))
}

/// Makes an environment from conda-forge, once it is given the folder and the packages. Unless it is quiet, it tells
/// of the temporary folder that it fills, and of how to activate that.
pub(crate) fn conda_command() -> Option<Command> {
    let program = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok())?;
    let mut command = Command::new(program);
    command.args(["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    Some(command)
}

pub(crate) fn toolchain_folder() -> PathBuf {
    users_folder("LANEWISE_TOOLCHAIN", dirs::data_dir(), "lanewise/toolchain")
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
