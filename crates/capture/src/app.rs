//! A program that is ready to run: one built here against lanewise's own CUDA runtime, or any command as it is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use lanewise_compile::{Tool, require_tool};
use lanewise_program::{Language, Program};
use tempfile::TempDir;

use crate::nvcc::{Flags, compile};
use crate::{Host, runtime};

pub struct App {
    pub command: Command,
    pub(crate) built: Option<Built>,
}

/// What the runtime must know to make programs of the fat binaries that the executable registers.
pub struct Built {
    pub nvcc: Tool,
    pub options: Vec<String>,
    pub base: PathBuf,
    pub architecture: u32,
    /// The source that stands for the program where all were compiled as one.
    pub joined: Option<PathBuf>,
    /// C++ AMP's, which are in no fat binary.
    pub programs: Vec<Program>,
    _folder: TempDir,
}

/// Whether a word of a command line names a file that [`App::build`] compiles.
pub fn is_source(word: &str) -> bool {
    !word.starts_with('-') && [".cu", ".cpp", ".cc", ".cxx"].iter().any(|ending| word.ends_with(ending))
}

impl App {
    pub fn of_command(program: &OsString) -> Self {
        Self { command: Command::new(program), built: None }
    }

    /// `words` are files and compiler flags, with paths that start at `base`. With no `.cu` file, it is C++ AMP.
    pub fn build(words: &[String], base: &Path, host: &dyn Host) -> Result<Self> {
        let first = words.iter().find(|word| is_source(word)).context("name a .cu or .cpp file to build")?;
        for source in words.iter().filter(|word| is_source(word)) {
            base.join(source).metadata().with_context(|| format!("cannot read {source}"))?;
        }
        let (base, flags) = (std::path::absolute(base.join("."))?, Flags::read(words));
        let capability = host.target(Language::Cuda, None)?.compute_capability;
        let nvcc = require_tool(Language::Cuda, &|line| host.progress(Some(line)))?;
        let library = runtime::library(&nvcc, host)?;
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let executable = folder.path().join(Path::new(first).file_stem().unwrap_or_default());
        let (mut programs, mut joined) = (Vec::new(), None);

        host.progress(Some(&format!("compiling {first}")));
        let mut link = if flags.sources.is_empty() {
            let (sources, flags): (Vec<String>, Vec<String>) =
                flags.passed.iter().cloned().partition(|it| is_source(it));
            let sources: Vec<PathBuf> = sources.iter().map(|source| base.join(source)).collect();
            let built =
                lanewise_compile::amp::build(&sources, &flags, folder.path(), &|line| host.progress(Some(line)))?;
            programs = built.programs;
            let mut link = Command::new("g++");
            link.current_dir(&base).args(built.objects).arg("-pthread");
            link.args(
                flags.iter().filter(|flag| ["-l", "-L", "-Wl,", "-fopenmp"].iter().any(|it| flag.starts_with(it))),
            );
            link.args(library);
            link
        } else {
            let mut flags = flags.clone();
            flags.passed.extend(["-isystem".into(), runtime::headers()?.to_string_lossy().into()]);
            let mut link = flags.command(&nvcc, capability, &base);
            if flags.is_relocatable {
                link.args(compile_as_one(&flags, &nvcc, capability, &base, folder.path())?);
                joined = Some(flags.sources[0].clone());
            } else {
                link.args(&flags.sources);
            }
            link.args(["-cudart=none", "-cudadevrt=none", "-lpthread"]).args(library);
            link
        };
        let warnings = compile(link.arg("-o").arg(&executable)).map_err(|log| with_help(&format!("{log:#}")))?;
        host.progress(None);
        ensure!(executable.is_file(), "these flags build no program\n{warnings}");
        if !warnings.is_empty() {
            eprintln!("{warnings}");
        }
        let architecture = flags.architecture(capability).0;
        let built = Built { nvcc, options: flags.passed, base, architecture, joined, programs, _folder: folder };
        Ok(Self { command: Command::new(executable), built: Some(built) })
    }
}

/// Linked device code has no PTX, so the files become one and are never linked. Gives the arguments that link its
/// host code, with the runtime in place of the function that the device linker would have written.
fn compile_as_one(
    flags: &Flags,
    nvcc: &Tool,
    capability: Option<u32>,
    base: &Path,
    folder: &Path,
) -> Result<[OsString; 4]> {
    let (source, object) = (folder.join("joined.cu"), folder.join("joined.o"));
    let includes = flags.sources.iter().map(|source| format!("#include \"{}\"\n", base.join(source).display()));
    std::fs::write(&source, includes.collect::<String>())?;
    let mut alone = flags.clone();
    let is_linked =
        |word: &str| !word.starts_with('-') && [".c", ".o", ".a", ".so"].iter().any(|it| word.ends_with(it));
    alone.passed.retain(|word| !is_source(word) && !is_linked(word));
    compile(alone.command(nvcc, capability, base).arg("-dc").arg(source).arg("-o").arg(&object))
        .map_err(|log| with_help(&format!("{log:#}")))?;
    let (bytes, pattern) = (std::fs::read(&object)?, regex::bytes::Regex::new(r"(?-u)__cudaRegisterLinkedBinary\w+")?);
    let name = String::from_utf8_lossy(pattern.find(&bytes).context("nvcc registered no device code")?.as_bytes());
    Ok([
        object.into(),
        "-nodlink".into(),
        "-Xlinker".into(),
        format!("--defsym={name}=__lanewiseRegisterLinked").into(),
    ])
}

fn with_help(log: &str) -> anyhow::Error {
    let libraries = ["cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "nvrtc", "nccl"];
    let needs_vendor = log.contains("reference to `cu") || libraries.iter().any(|name| log.contains(name));
    let help = "\nhelp: lanewise's own runtime has none of NVIDIA's libraries, nor the driver's API. \
        On a GPU, build the program as usual and use `lanewise run -- ./PROGRAM`";
    anyhow!("the program does not build\n{log}{}", if needs_vendor { help } else { "" })
}
