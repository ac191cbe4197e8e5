//! Gives tests a compiled, planned and bound kernel. Every failure is a panic with the whole message.

#![forbid(unsafe_code)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lanewise_compile::{Target, Unit, python};
use lanewise_kernel::Compiled;
pub use lanewise_kernel::Device;
use lanewise_launch::{DEFAULT_MAX_BYTES, Launch, Spec};
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_ptx::Module;
use lanewise_symbols::Symbols;
use lanewise_trace::{EngineError, Job, Request, Run};

pub struct Case {
    pub program: Arc<Program>,
    pub module: Arc<Module>,
    pub symbols: Arc<Symbols>,
    pub plan: Arc<Plan>,
    pub launch: Launch,
}

impl Case {
    /// From a launch file, with its source beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let spec = or_panic(Spec::read(path));
        let folder = path.parent().expect("a file is in a folder");
        let source = folder.join(spec.source.as_ref().expect("the launch names no source"));
        Self::build(&or_panic(Unit::read(&source, &spec.options, folder)), &spec, folder)
    }

    /// One of `tests/cases`, by its folder's name.
    pub fn named(name: &str) -> Self {
        Self::from_file(repository().join("tests/cases").join(name).join("launch.toml"))
    }

    /// From a source text and a launch text in TOML or JSON. The file is `kernel.cu` when the source says
    /// `__global__`, and else `kernel.cl`, unless the launch names it.
    pub fn new(source: &str, launch: &str) -> Self {
        let spec = or_panic(Spec::parse(launch));
        let guess = if source.contains("__global__") { "kernel.cu" } else { "kernel.cl" };
        let unit = Unit::single(spec.source.as_deref().unwrap_or(guess), source, spec.options.clone());
        Self::build(&or_panic(unit), &spec, Path::new("."))
    }

    /// From the text of a Triton or Numba file, which has one kernel.
    pub fn of_python(source: &str, launch: &str) -> Self {
        let folder = or_panic(tempfile::tempdir());
        let file = folder.path().join("kernel.py");
        or_panic(std::fs::write(&file, source));
        let launch = or_panic(Spec::parse(launch)).to_json();
        let built = python::build_for_launch(&file, folder.path(), &launch, &Target::default(), &|_| {});
        let (program, launch) = or_panic(built);
        let mut spec = or_panic(Spec::from_json(launch));
        spec.kernel = None;
        Self::bind(or_panic(Compiled::read(program)), &spec, folder.path())
    }

    /// The same program with another launch, perhaps of another kernel.
    pub fn with_launch(&self, launch: &str) -> Self {
        let compiled = or_panic(Compiled::read(Program::clone(&self.program)));
        Self::bind(compiled, &or_panic(Spec::parse(launch)), Path::new("."))
    }

    /// The plan that keeps the stops of library code.
    pub fn library_plan(&self) -> Arc<Plan> {
        let compiled =
            Compiled { program: self.program.clone(), module: self.module.clone(), symbols: self.symbols.clone() };
        or_panic(compiled.kernel_with_open_libraries(&self.launch.kernel)).plan
    }

    pub fn job<'a>(&'a self, request: &'a Request) -> Job<'a> {
        Job { module: &self.module, plan: &self.plan, launch: &self.launch, request, progress: &|_| {} }
    }

    pub fn run(&self, device: &Device, request: &Request) -> Result<Run, EngineError> {
        device.run(&self.program, self.job(request))
    }

    fn build(unit: &Unit, spec: &Spec, folder: &Path) -> Self {
        Self::bind(compile(&unit.clone().for_kernel(spec.kernel.as_deref())), spec, folder)
    }

    fn bind(compiled: Compiled, spec: &Spec, folder: &Path) -> Self {
        let read_file = &|name: &str| std::fs::read(folder.join(name)).map_err(|error| error.to_string());
        let launch = or_panic(compiled.bind(spec, read_file, DEFAULT_MAX_BYTES));
        let plan = or_panic(compiled.kernel(&launch.kernel)).plan;
        let Compiled { program, module, symbols } = compiled;
        or_panic(plan.check(&symbols, program.files.len()));
        Self { program, module, symbols, plan, launch }
    }
}

/// For tests that need no launch. `name` gives the language.
pub fn compiled(name: &str, source: &str) -> Compiled {
    compile(&or_panic(Unit::single(name, source, Vec::new())))
}

/// Says that the running test leaves something untested, and why.
pub fn skip(reason: &str) {
    // The harness hides what a passing test prints, but not what it writes to the stream itself.
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    or_panic(std::io::stderr().write_all(line.as_bytes()));
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

/// The folders of `tests/cases` that hold a single kernel, not a whole program, in order.
pub fn kernel_cases() -> Vec<String> {
    let folders = or_panic(std::fs::read_dir(repository().join("tests/cases"))).map(|entry| or_panic(entry).path());
    let kernels = folders.filter(|folder| or_panic(Spec::read(&folder.join("launch.toml"))).source.is_some());
    let mut names: Vec<String> = kernels.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect();
    names.sort();
    names
}

fn compile(unit: &Unit) -> Compiled {
    let program = or_panic(lanewise_compile::compile(unit, &Target::default(), &|line| eprintln!("{line}")));
    or_panic(Compiled::read(program))
}

#[track_caller]
fn or_panic<T>(result: Result<T, impl std::fmt::Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
