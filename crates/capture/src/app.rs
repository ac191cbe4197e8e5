//! A program that is ready to run: one built here against lanewise's own CUDA runtime, or any command as it is.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use lanewise_compile::{Tool, require_tool};
use lanewise_program::{Language, Program};
use tempfile::TempDir;

use crate::cuda::builds::Step;
use crate::cuda::system_toolkits;
use crate::nvcc::{Flags, compile};
use crate::vendor::Library;
use crate::{Host, runtime};

pub struct App {
    pub command: Command,
    pub(crate) built: Option<Built>,
    /// How its sources were compiled, where that was here and against NVIDIA's runtime.
    pub(crate) steps: Vec<Step>,
    /// It holds the executable, where that was built here.
    pub(crate) folder: Option<TempDir>,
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
}

/// Whether a word of a command line names a file that [`App::build`] compiles.
pub fn is_source(word: &str) -> bool {
    !word.starts_with('-') && [".cu", ".cpp", ".cc", ".cxx"].iter().any(|ending| word.ends_with(ending))
}

impl App {
    pub fn of_command(program: &OsString) -> Self {
        Self { command: Command::new(program), built: None, steps: Vec::new(), folder: None }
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
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let executable = folder.path().join(Path::new(first).file_stem().unwrap_or_default());
        let vendors: Vec<&Library> = flags.passed.iter().filter_map(|word| Library::linked_by(word)).collect();
        let on_gpu = |folder| Self::on_real_runtime(words, &base, &nvcc, &executable, folder, host);
        // Kernels use cuRAND's headers without its library, so linking to that says little.
        if capability.is_some() && vendors.iter().any(|library| library.name != "curand") {
            return on_gpu(folder);
        }
        let library = runtime::library(&nvcc, host)?;
        let (mut programs, mut joined) = (Vec::new(), None);
        let mut flags = flags;
        flags.passed.retain(|word| Library::linked_by(word).is_none());
        let mut stand_ins = Vec::new();
        for library in vendors.iter().filter(|_| capability.is_none()) {
            let headers = library.headers(&nvcc, host)?;
            stand_ins.push(library.stand_ins(&headers)?);
            flags.passed.extend(["-isystem".into(), headers.to_string_lossy().into()]);
        }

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
            link.args(["-cudart=none", "-cudadevrt=none", "-lpthread"]).args(stand_ins).args(library);
            link
        };
        let warnings = match compile(link.arg("-o").arg(&executable)).map_err(|log| format!("{log:#}")) {
            Err(log) if capability.is_some() && log.contains("reference to `cu") => return on_gpu(folder),
            linked => linked.map_err(|log| with_help(&log))?,
        };
        host.progress(None);
        ensure!(executable.is_file(), "these flags build no program\n{warnings}");
        if !warnings.is_empty() {
            eprintln!("{warnings}");
        }
        let architecture = flags.architecture(capability).0;
        let built = Built { nvcc, options: flags.passed, base, architecture, joined, programs };
        Ok(Self { command: Command::new(executable), built: Some(built), steps: Vec::new(), folder: Some(folder) })
    }

    /// An ordinary build, for a program that needs NVIDIA's libraries or its driver.
    fn on_real_runtime(
        words: &[String],
        base: &Path,
        nvcc: &Tool,
        executable: &Path,
        folder: TempDir,
        host: &dyn Host,
    ) -> Result<Self> {
        host.progress(Some("compiling against NVIDIA's own runtime"));
        let mut words: Vec<String> = words.iter().filter(|it| !it.starts_with("--library-folder=")).cloned().collect();
        if !words
            .iter()
            .any(|word| ["-arch", "--gpu-arch", "-gencode", "--generate-code"].iter().any(|it| word.starts_with(it)))
        {
            words.extend(host.target(Language::Cuda, None)?.compute_capability.map(|it| format!("-arch=sm_{it}")));
        }
        let toolkits = words.iter().filter_map(|word| Library::linked_by(word)?.toolkit(nvcc));
        let toolkits: BTreeSet<PathBuf> = toolkits.chain(system_toolkits().filter(|it| it.is_dir())).collect();
        let mut command = Command::new(&nvcc.path);
        for toolkit in &toolkits {
            words.extend(["-isystem".into(), toolkit.join("include").to_string_lossy().into()]);
            for folder in ["lib64", "lib"].map(|name| toolkit.join(name)) {
                command.arg("-L").arg(&folder).arg("-L").arg(folder.join("stubs"));
                command.arg("-Xlinker").arg(format!("-rpath={}", folder.display()));
            }
        }
        command.current_dir(base).arg("-L").arg(nvcc.folder("lib")).args(&words).arg("-o").arg(executable);
        let warnings = compile(&mut command).map_err(|log| anyhow!("the program does not build\n{log:#}"))?;
        host.progress(None);
        if !warnings.is_empty() {
            eprintln!("{warnings}");
        }
        let flags = Flags::read(&words);
        let step = |source: PathBuf| Step {
            folder: base.to_owned(),
            source: base.join(source),
            object: Some(executable.to_owned()),
            flags: flags.clone().without_other_files(),
            compiler: None,
        };
        let steps = flags.cuda_sources().into_iter().map(step).collect();
        Ok(Self { command: Command::new(executable), built: None, steps, folder: Some(folder) })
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
    let alone = flags.clone().without_other_files();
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
    let help = "\nhelp: name each of NVIDIA's libraries that it uses, as in -lcublas. The driver's API needs a GPU";
    anyhow!("the program does not build\n{log}{}", if needs_vendor { help } else { "" })
}
