//! Gives tests a compiled, planned and bound kernel. Every failure is a panic with the whole message.

use std::path::{Path, PathBuf};

use lanewise_compile::{Target, Unit};
use lanewise_launch::{Binding, DEFAULT_MAX_BYTES, Launch, Spec};
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_ptx::Module;
use lanewise_symbols::Symbols;

pub struct Case {
    pub program: Program,
    pub module: Module,
    pub symbols: Symbols,
    pub plan: Plan,
    pub launch: Launch,
}

impl Case {
    /// From a launch file, with its source beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        let (path, spec) = (path.as_ref(), or_panic(Spec::read(path.as_ref())));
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

    /// The same program with another launch, perhaps of another kernel.
    pub fn with_launch(&self, launch: &str) -> Self {
        Self::bind(self.program.clone(), &or_panic(Spec::parse(launch)), Path::new("."))
    }

    fn build(unit: &Unit, spec: &Spec, folder: &Path) -> Self {
        Self::bind(compile(unit), spec, folder)
    }

    fn bind(program: Program, spec: &Spec, folder: &Path) -> Self {
        let (module, symbols) = read(&program);
        let read_file = &|name: &str| std::fs::read(folder.join(name)).map_err(|error| error.to_string());
        let (language, max_bytes) = (program.language, DEFAULT_MAX_BYTES);
        let launch =
            or_panic(spec.bind(Binding { language, module: &module, symbols: &symbols, read_file, max_bytes }));
        let plan = or_panic(Plan::new(language, &module, &symbols, &launch.kernel));
        or_panic(plan.check(&symbols, program.files.len()));
        Self { program, module, symbols, plan, launch }
    }
}

/// A source's program with its module and symbols, for tests that need no launch. `name` gives the language.
pub fn compiled(name: &str, source: &str) -> (Program, Module, Symbols) {
    let program = compile(&or_panic(Unit::single(name, source, Vec::new())));
    let (module, symbols) = read(&program);
    (program, module, symbols)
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

fn compile(unit: &Unit) -> Program {
    or_panic(lanewise_compile::compile(unit, &Target::default(), &|line| eprintln!("{line}")))
}

fn read(program: &Program) -> (Module, Symbols) {
    let module = or_panic(lanewise_ptx::parse(&program.ptx));
    let symbols = or_panic(Symbols::read(program, &module));
    (module, symbols)
}

#[track_caller]
fn or_panic<T>(result: Result<T, impl std::fmt::Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
