//! Compiles the runtime's sources against the toolkit's own headers, once, and gives each call that they lack a
//! stand-in that names it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use lanewise_compile::{Tool, unpack};
use regex::Regex;

use crate::Host;
use crate::builds::tools::compile;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../native/runtime/", $name)).as_slice())),*] };
}

/// A folder of the headers that not every nvcc has.
pub fn headers() -> Result<PathBuf> {
    unpack(&sources!["cuda_profiler_api.h"], |_| Ok(()))
}

/// The files to link a program with.
pub fn library(nvcc: &Tool, host: &dyn Host) -> Result<[PathBuf; 2]> {
    let include = nvcc.folder("include");
    let header = include.join("cuda_runtime_api.h");
    let header = std::fs::read(&header).with_context(|| format!("cannot read {}", header.display()))?;
    let header = String::from_utf8_lossy(&header);
    let names = |pattern| -> BTreeSet<String> {
        Regex::new(pattern).expect("a valid pattern").captures_iter(&header).map(|found| found[1].to_owned()).collect()
    };
    let stand_in = |name| format!("__attribute__((weak)) int {name}(void) {{ return __lanewiseLacks(\"{name}\"); }}\n");
    let stand_ins: String = names(r"CUDARTAPI (cuda\w+)\(").into_iter().map(stand_in).collect();
    let stand_ins = format!("int __lanewiseLacks(const char *);\n{stand_ins}");
    // With a default stream for each thread, the headers rename the calls that take a stream.
    let renamed = names(r"__CUDART_API_PT(?:DS|SZ)\((cuda\w+)\)").into_iter().chain(["__cudaLaunchKernel".into()]);
    let aliases: String =
        renamed.map(|name| format!("PROVIDE({name}_ptds = {name}); PROVIDE({name}_ptsz = {name});\n")).collect();

    let mut files = sources![
        "runtime.cpp",
        "state.hpp",
        "streams.hpp",
        "memory.hpp",
        "textures.hpp",
        "kernels.hpp",
        "graphs.hpp",
        "device.hpp",
        "driver.hpp",
        "errors.hpp"
    ]
    .to_vec();
    files.push(("link.h", include_bytes!("../../native/link.h")));
    files.push(("version", nvcc.version.as_bytes()));
    // A linker reads any input that is no object as a script, and nvcc passes on only the endings that it knows.
    files.extend([("lacking.c", stand_ins.as_bytes()), ("aliases.a", aliases.as_bytes())]);
    let folder = unpack(&files, |folder| {
        host.progress(Some("compiling lanewise's CUDA runtime, this once"));
        let mut gcc = Command::new("g++");
        gcc.current_dir(folder).args(["-r", "-nostdlib", "-fPIC", "-w", "-std=gnu++17", "-o", "runtime.o", "-I"]);
        gcc.arg(&include).args(["runtime.cpp", "-x", "c", "lacking.c"]);
        compile(&mut gcc).map(drop).context("lanewise's CUDA runtime does not compile")
    })?;
    Ok(["runtime.o", "aliases.a"].map(|name| folder.join(name)))
}
