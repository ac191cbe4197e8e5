//! A program that is ready to run: one built here against lanewise's own CUDA runtime, or any command as it is.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use lanewise_compile::{NvccOptions, Tool, build_amp, require_tool};
use lanewise_program::{Language, Program};
use tempfile::TempDir;

use crate::Host;
use crate::builds::records::Step;
use crate::builds::tools::{compile, system_toolkits};
use crate::builds::vendor::Library;
use crate::runtime::{self, Built};

pub struct App {
    pub command: Command,
    pub(crate) built: Option<Built>,
    /// How its sources were compiled, where that was here and against NVIDIA's runtime.
    pub(crate) steps: Vec<Step>,
    /// It holds the executable, where that was built here.
    pub(crate) folder: Option<TempDir>,
}

/// Whether a word of a command line names a file that [`App::build`] compiles.
pub fn is_source(word: &str) -> bool {
    !word.starts_with('-') && [".cu", ".cpp", ".cc", ".cxx"].iter().any(|ending| word.ends_with(ending))
}

struct Builder<'a> {
    host: &'a dyn Host,
    nvcc: Tool,
    /// That of the GPU, if there is one.
    capability: Option<u32>,
    /// Where relative paths start.
    base: PathBuf,
    folder: TempDir,
    executable: PathBuf,
}

/// What the compiler and the linker said in refusing a program.
struct Refusal(String);

impl Refusal {
    fn of(log: anyhow::Error) -> Self {
        Self(format!("{log:#}"))
    }

    fn needs_driver(&self) -> bool {
        self.0.contains("reference to `cu")
    }

    fn with_help(self) -> anyhow::Error {
        let needs_vendor = self.needs_driver() || Library::is_any_mentioned_in(&self.0);
        let help = "\nhelp: name each of NVIDIA's libraries that it uses, as in -lcublas. The driver's API needs a GPU";
        anyhow!("the program does not build\n{}{}", self.0, if needs_vendor { help } else { "" })
    }
}

impl App {
    pub fn of_command(program: &OsString) -> Self {
        Self { command: Command::new(program), built: None, steps: Vec::new(), folder: None }
    }

    /// `words` are files and compiler flags, with paths that start at `base`. With no `.cu` file, it is C++ AMP.
    pub fn build(words: &[String], base: &Path, host: &dyn Host) -> Result<Self> {
        let options = NvccOptions::read(words);
        let sources: Vec<&str> = options.files().filter(|name| is_source(name)).collect();
        let first = sources.first().context("name a .cu or .cpp file to build")?;
        for source in &sources {
            base.join(source).metadata().with_context(|| format!("cannot read {source}"))?;
        }
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let builder = Builder {
            host,
            capability: host.target(Language::Cuda, None)?.compute_capability,
            nvcc: require_tool(Language::Cuda, &|line| host.progress(Some(line)))?,
            base: std::path::absolute(base.join("."))?,
            executable: folder.path().join(Path::new(first).file_stem().unwrap_or_default()),
            folder,
        };
        host.progress(Some(&format!("compiling {first}")));
        // Kernels use cuRAND's headers without its library, so linking to that says little.
        let needs_vendor = options.libraries().filter_map(Library::named).any(|library| library.name != "curand");
        if builder.capability.is_some() && needs_vendor {
            builder.on_real_runtime(options)
        } else {
            builder.on_own_runtime(options)
        }
    }
}

impl Builder<'_> {
    fn link(&self, mut command: Command) -> Result<(), Refusal> {
        let warnings = compile(command.arg("-o").arg(&self.executable)).map_err(Refusal::of)?;
        self.host.progress(None);
        if !warnings.is_empty() {
            eprintln!("{warnings}");
        }
        Ok(())
    }

    fn into_app(self, built: Option<Built>, steps: Vec<Step>) -> Result<App> {
        ensure!(self.executable.is_file(), "these flags build no program");
        Ok(App { command: Command::new(self.executable), built, steps, folder: Some(self.folder) })
    }

    fn on_own_runtime(self, given: NvccOptions) -> Result<App> {
        let library = runtime::library(&self.nvcc, self.host)?;
        let mut options = given.clone().without_libraries(|name| Library::named(name).is_some());
        let mut stand_ins = Vec::new();
        for vendor in given.libraries().filter_map(Library::named).filter(|_| self.capability.is_none()) {
            let headers = vendor.headers(&self.nvcc, self.host)?;
            stand_ins.push(vendor.stand_ins(&headers)?);
            options.add(&system_folder(&headers));
        }
        let sources = options.sources();
        let (mut link, programs) =
            if sources.is_empty() { self.amp_link(&options)? } else { (self.cuda_link(&mut options)?, Vec::new()) };
        link.args(stand_ins).args(library);
        match self.link(link) {
            Err(refusal) if self.capability.is_some() && refusal.needs_driver() => return self.on_real_runtime(given),
            linked => linked.map_err(Refusal::with_help)?,
        }
        let built = Built {
            nvcc: self.nvcc.clone(),
            base: self.base.clone(),
            architecture: options.architecture_for(self.capability).number,
            joined: sources.into_iter().next().filter(|_| options.is_relocatable()),
            options,
            programs,
        };
        self.into_app(Some(built), Vec::new())
    }

    /// Compiles C++ AMP, and gives the command that links it.
    fn amp_link(&self, options: &NvccOptions) -> Result<(Command, Vec<Program>)> {
        let sources: Vec<PathBuf> =
            options.files().filter(|name| is_source(name)).map(|source| self.base.join(source)).collect();
        let flags = options.clone().without_files().passed_on();
        let program = build_amp(&sources, &flags, self.folder.path(), &|line| self.host.progress(Some(line)))?;
        let is_for_linker =
            |flag: &&String| ["-l", "-L", "-Wl,", "-fopenmp"].iter().any(|start| flag.starts_with(start));
        let mut link = Command::new("g++");
        link.current_dir(&self.base).args(program.objects).arg("-pthread").args(flags.iter().filter(is_for_linker));
        Ok((link, program.programs))
    }

    fn cuda_link(&self, options: &mut NvccOptions) -> Result<Command> {
        options.add(&system_folder(&runtime::headers()?));
        let mut link = options.debug_command(&self.nvcc, self.capability, &self.base);
        if options.is_relocatable() {
            link.args(self.compile_as_one(options)?);
        } else {
            link.args(options.sources());
        }
        link.args(["-cudart=none", "-cudadevrt=none", "-lpthread"]);
        Ok(link)
    }

    /// Linked device code has no PTX, so the files become one and are never linked. Gives the arguments that link its
    /// host code, with the runtime in place of the function that the device linker would have written.
    fn compile_as_one(&self, options: &NvccOptions) -> Result<[OsString; 4]> {
        let [source, object] = ["joined.cu", "joined.o"].map(|name| self.folder.path().join(name));
        let include = |source: PathBuf| format!("#include \"{}\"\n", self.base.join(source).display());
        std::fs::write(&source, options.sources().into_iter().map(include).collect::<String>())?;
        let mut command = options.clone().without_files().debug_command(&self.nvcc, self.capability, &self.base);
        compile(command.arg("-dc").arg(source).arg("-o").arg(&object)).map_err(|log| Refusal::of(log).with_help())?;
        let bytes = std::fs::read(&object)?;
        let pattern = regex::bytes::Regex::new(r"(?-u)__cudaRegisterLinkedBinary\w+")?;
        let name = String::from_utf8_lossy(pattern.find(&bytes).context("nvcc registered no device code")?.as_bytes());
        let alias = format!("--defsym={name}=__lanewiseRegisterLinked");
        Ok([object.into(), "-nodlink".into(), "-Xlinker".into(), alias.into()])
    }

    /// An ordinary build, for a program that needs NVIDIA's libraries or its driver.
    fn on_real_runtime(self, mut options: NvccOptions) -> Result<App> {
        self.host.progress(Some("compiling against NVIDIA's own runtime"));
        if !options.has_architecture() {
            options.add(&Vec::from_iter(self.capability.map(|number| format!("-arch=sm_{number}"))));
        }
        let toolkits = options.libraries().filter_map(|name| Library::named(name)?.toolkit(&self.nvcc));
        let toolkits: BTreeSet<PathBuf> = toolkits.chain(system_toolkits().filter(|folder| folder.is_dir())).collect();
        let mut command = Command::new(&self.nvcc.path);
        for toolkit in &toolkits {
            options.add(&system_folder(&toolkit.join("include")));
            for folder in ["lib64", "lib"].map(|name| toolkit.join(name)) {
                command.arg("-L").arg(&folder).arg("-L").arg(folder.join("stubs"));
                command.arg("-Xlinker").arg(format!("-rpath={}", folder.display()));
            }
        }
        command.current_dir(&self.base).arg("-L").arg(self.nvcc.folder("lib")).args(options.without_output());
        self.link(command).map_err(|Refusal(log)| anyhow!("the program does not build\n{log}"))?;
        let step = |source: PathBuf| Step {
            folder: self.base.clone(),
            source: self.base.join(source),
            object: Some(self.executable.clone()),
            options: options.clone().without_files(),
            compiler: None,
        };
        let steps = options.cuda_sources().into_iter().map(step).collect();
        self.into_app(None, steps)
    }
}

fn system_folder(folder: &Path) -> [String; 2] {
    ["-isystem".into(), folder.to_string_lossy().into()]
}
