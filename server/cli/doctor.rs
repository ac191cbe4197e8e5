//! `lanewise setup` and `lanewise doctor`.

use std::process::ExitCode;

use anyhow::Result;
use lanewise_compile::{Compilation, Target, Tool, Unit, cache_folder, find_tool, require_tool};
use lanewise_program::Language;

use super::FOUND_ERRORS;
use super::serve::Folder;
use crate::device::{Device, EngineName};
use crate::worker::confine;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Compiler {
    /// nvcc
    Cuda,
    /// clang
    Opencl,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanewise setup\n  lanewise setup cuda")]
pub struct Setup {
    #[arg(default_values = ["cuda", "opencl"])]
    languages: Vec<Compiler>,
}

impl Compiler {
    fn language(self) -> Language {
        if self == Self::Cuda { Language::Cuda } else { Language::OpenCl }
    }

    /// Says whether a small kernel really compiles.
    fn report(self, tool: Result<Option<Tool>, lanewise_compile::Error>) -> bool {
        let (title, name, source) = match self {
            Self::Cuda => ("CUDA C++", "probe.cu", "__global__ void probe(int *out) { *out = 1; }"),
            Self::Opencl => ("OpenCL C", "probe.cl", "kernel void probe(global int *out) { *out = 1; }"),
        };
        let attempt = |tool: Tool| {
            Compilation::new(Unit::single(name, source, Vec::new())?, &Target::default())?.run(&tool).map(|_| tool)
        };
        match tool.and_then(|tool| tool.map(attempt).transpose()) {
            Ok(Some(tool)) => line(true, title, &format!("{} {} at {}", tool.name, tool.version, tool.path.display())),
            Ok(None) => line(false, title, "no compiler was found\nhelp: run `lanewise setup`"),
            Err(error) => line(false, title, &error.to_string()),
        }
    }
}

fn line(is_fine: bool, title: &str, words: &str) -> bool {
    println!("  {} {title:<10} {}", if is_fine { "ok" } else { "no" }, words.replace('\n', &format!("\n{:16}", "")));
    is_fine
}

fn status(all_work: bool) -> ExitCode {
    if all_work { ExitCode::SUCCESS } else { FOUND_ERRORS.into() }
}

impl Setup {
    pub fn run(self) -> Result<ExitCode> {
        let set_up = |compiler: &&Compiler| {
            compiler.report(require_tool(compiler.language(), &|line| eprintln!("{line}")).map(Some))
        };
        Ok(status(self.languages.iter().filter(set_up).count() == self.languages.len()))
    }
}

/// Fails only when no language can be compiled: the simulator needs no device.
pub fn doctor() -> Result<ExitCode> {
    println!("Compilers");
    let compiles = [Compiler::Cuda, Compiler::Opencl].map(|compiler| compiler.report(find_tool(compiler.language())));

    println!("Devices");
    for (engine, title, remedy) in [
        (EngineName::Sim, "sim", ""),
        (EngineName::Cuda, "cuda", "no NVIDIA GPU with a driver, so CUDA kernels run on the simulator"),
        (
            EngineName::Opencl,
            "opencl",
            "no OpenCL device, so OpenCL kernels run on the simulator\nhelp: install your vendor's driver, or PoCL",
        ),
    ] {
        let devices = Device::list(engine);
        devices.iter().for_each(|device| _ = line(true, &device.id, &device.name));
        if devices.is_empty() {
            line(false, title, remedy);
        }
    }

    println!("Confinement of a daemon's workers");
    let config = Folder::default().config()?;
    let enforced = confine::probe();
    for (is_available, title, promise, remedy) in [
        (
            enforced.files,
            "Landlock",
            "they see only their job and the toolchain",
            "they can read all that the daemon can\nhelp: use Linux 5.13 or later, with Landlock on",
        ),
        (
            enforced.system_calls,
            "seccomp",
            "they have no network",
            "they can use the network\nhelp: use a kernel with seccomp filters",
        ),
    ] {
        let words = if !config.confine {
            "turned off by the `confine` setting"
        } else if is_available {
            promise
        } else {
            remedy
        };
        line(is_available && config.confine, title, words);
    }

    println!(
        "Folders\n     {:<10} {}\n     {:<10} {}",
        "data",
        config.data.display(),
        "cache",
        cache_folder().display()
    );
    Ok(status(compiles.contains(&true)))
}
