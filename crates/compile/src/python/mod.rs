//! Kernels that are written in Python. The package in `python/` builds them, in the Python of whoever runs the
//! command. A kernel's file is a program, so no daemon ever comes here.

mod install;
mod interpreter;
mod package;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use lanewise_program::description::Description;
use lanewise_program::{Facts, Language, Program, SourceFile, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use package::unpacked as package_folder;

use self::interpreter::{no_python, python};
use crate::{Error, Progress};

/// torch.compile names a file by its hash, which tells a reader nothing.
const MAX_NAME_BYTES: usize = 48;
/// What a kernel is built for where the simulator runs it.
const SIMULATED_CAPABILITY: u32 = 89;

#[derive(Clone, Debug, Deserialize)]
struct File {
    path: PathBuf,
    text: Option<String>,
    is_user: bool,
}

/// What a Triton kernel's code decides of its launch.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct BlockShape {
    pub block_threads: u32,
    pub shared_bytes: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Build {
    language: Language,
    ptx: String,
    files: Vec<File>,
    description: Description,
    pub entry: String,
    pub shape: Option<BlockShape>,
}

impl Build {
    pub fn into_program(self) -> Program {
        let short = |file: &File| file.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let source = |file: &File| {
            let path = file.path.to_string_lossy().into_owned();
            let is_alone = self.files.iter().filter(|other| short(other) == short(file)).count() == 1;
            let name = match short(file) {
                name if name.len() > MAX_NAME_BYTES && file.path == self.files[0].path => format!("{}.py", self.entry),
                name if is_alone => name,
                _ => path.clone(),
            };
            SourceFile { path, name, text: file.text.clone(), is_user: file.is_user, is_source: true, edited: None }
        };
        Program {
            files: self.files.iter().map(source).collect(),
            facts: Some(Facts::default()),
            description: Some(self.description),
            ..Program::of_ptx(self.language, self.ptx)
        }
    }
}

#[derive(Serialize)]
struct Request<'a, Launch> {
    source: &'a Path,
    folder: &'a Path,
    launch: &'a Launch,
    capability: u32,
    /// What lanewise lends this Python.
    installed: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer<Launch> {
    Built { build: Box<Build>, launch: Launch },
    Lacks(Language),
    Refused(String),
}

pub fn is_source(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("py"))
}

/// `PYTHONPATH`, with some folders before what it has now.
pub fn search_path(first: impl IntoIterator<Item = PathBuf>) -> Result<std::ffi::OsString, Error> {
    let given = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    std::env::join_paths(first.into_iter().chain(given.iter().flat_map(std::env::split_paths)))
        .map_err(|error| Error::Failed(format!("cannot give Python its folders: {error}")))
}

fn ask<Launch: Serialize + DeserializeOwned>(request: &Request<Launch>) -> Result<Answer<Launch>, Error> {
    let failed = || Error::while_trying("build the kernel");
    let answer = tempfile::NamedTempFile::new().map_err(failed())?;
    let mut command = python();
    command.args(["-B", "-m", "lanewise_python"]).arg(answer.path());
    command.env("PYTHONPATH", search_path([package_folder()?].into_iter().chain(request.installed.iter().cloned()))?);
    // What the kernel's file prints is no part of the command's own output.
    command.stdin(Stdio::piped()).stdout(std::io::stderr()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(no_python)?;
    let text = serde_json::to_vec(request).map_err(|error| Error::Invalid(error.to_string()))?;
    // A Python that ends before it reads says why below.
    child.stdin.take().expect("it is piped").write_all(&text).ok();
    let output = child.wait_with_output().map_err(failed())?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Failed(format!(
            "Python could not build the kernel ({}):\n{}",
            output.status,
            said.trim_end()
        )));
    }
    serde_json::from_slice(&std::fs::read(answer.path()).map_err(failed())?)
        .map_err(|error| Error::Failed(format!("Python's answer makes no sense: {error}")))
}

/// As `build_for_launch`, from an answer that Python gave earlier.
pub fn read_built<Launch: DeserializeOwned>(answer: &str) -> Option<(Program, Launch)> {
    match serde_json::from_str(answer).ok()? {
        Answer::Built { build, launch } => Some((build.into_program(), launch)),
        Answer::Lacks(_) | Answer::Refused(_) => None,
    }
}

/// Builds the kernel that a launch file names, for its arguments' types. Also gives the launch in the terms of the
/// PTX's own parameters. A Python that lacks Triton or Numba is lent lanewise's own.
pub fn build_for_launch<Launch: Serialize + DeserializeOwned>(
    source: &Path,
    folder: &Path,
    launch: &Launch,
    target: &Target,
    progress: Progress,
) -> Result<(Program, Launch), Error> {
    let source = &std::path::absolute(source).map_err(Error::while_trying("find the source"))?;
    let capability = target.compute_capability.unwrap_or(SIMULATED_CAPABILITY);
    let mut request = Request { source, folder, launch, capability, installed: Vec::new() };
    loop {
        progress(&format!("compiling {}", source.file_name().unwrap_or_default().display()));
        match ask(&request)? {
            Answer::Built { build, launch } => return Ok((build.into_program(), launch)),
            Answer::Refused(reason) => return Err(Error::Invalid(reason)),
            Answer::Lacks(language) => {
                let folder = install::folder_with(language, progress)?;
                if request.installed.contains(&folder) {
                    let folder = folder.display();
                    return Err(Error::Unavailable(format!("{folder} does not work: delete it and try again")));
                }
                request.installed.push(folder);
            }
        }
    }
}
