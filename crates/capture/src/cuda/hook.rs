//! Builds the hook against the toolkit's own headers, once, and finds the CUPTI that it listens through.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use lanewise_compile::{Release, Tool, find_tool, require_tool, unpack};
use lanewise_program::Language;

use crate::Host;
use crate::builds::tools::{compile, system_toolkits};

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../native/", $name)).as_slice())),*] };
}

fn toolkits(nvcc: &Tool) -> impl Iterator<Item = PathBuf> {
    [nvcc.folder("include").join(".."), nvcc.folders[0].clone()].into_iter().chain(system_toolkits())
}

/// `None` on a machine with neither nvcc nor NVIDIA's driver, where no program runs CUDA.
pub fn compiler(host: &dyn Host) -> Result<Option<Tool>> {
    let has_driver = ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists());
    if !has_driver && !matches!(find_tool(Language::Cuda), Ok(Some(_))) {
        return Ok(None);
    }
    Ok(Some(require_tool(Language::Cuda, &|line| host.progress(Some(line)))?))
}

pub fn library(nvcc: &Tool) -> Result<PathBuf> {
    let mut folders =
        toolkits(nvcc).flat_map(|toolkit| ["include", "extras/CUPTI/include"].map(|place| toolkit.join(place)));
    let cupti = folders.find(|folder| folder.join("cupti.h").is_file());
    let cupti =
        cupti.with_context(|| format!("{} has no cupti.h\nhelp: install its CUPTI package", nvcc.path.display()))?;
    let mut files = sources![
        "link.h",
        "cuda/board.h",
        "cuda/copier.h",
        "cuda/driver.h",
        "cuda/graphs.h",
        "cuda/heap.h",
        "cuda/hook.c",
        "cuda/launch.h",
        "cuda/objects.h",
        "cuda/pools.h",
        "cuda/steps.h"
    ]
    .to_vec();
    files.push(("version", nvcc.version.as_bytes()));
    let folder = unpack(&files, |folder| {
        let mut gcc = Command::new("g++");
        gcc.current_dir(folder).args([
            "-x",
            "c",
            "-O1",
            "-w",
            "-shared",
            "-fPIC",
            "-pthread",
            "-Wl,-z,nodelete",
            "-Wl,--as-needed",
        ]);
        gcc.arg("-I").arg(nvcc.folder("include")).arg("-I").arg(&cupti).args(["cuda/hook.c", "-ldl", "-o", "hook.so"]);
        compile(&mut gcc).map(drop).context("lanewise's hook does not compile")
    })?;
    Ok(folder.join("hook.so"))
}

pub fn find_cupti(nvcc: &Tool) -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("LANEWISE_CUPTI") {
        return Some(path.into());
    }
    let places = ["lib", "lib64", "extras/CUPTI/lib64", "../cuda_cupti/lib"];
    let folders: Vec<PathBuf> = toolkits(nvcc).flat_map(|toolkit| places.map(|place| toolkit.join(place))).collect();
    // It must be no newer than the driver.
    let for_driver = format!("libcupti.so.{}", Release::of_driver().map_or(13, |release| release.0));
    let mut paths =
        [&for_driver, "libcupti.so"].into_iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    paths.find(|path| path.exists())
}
