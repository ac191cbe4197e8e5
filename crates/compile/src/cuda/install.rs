//! Finds nvcc, or installs NVIDIA's wheels of it through pip, whose own configuration says where they come from.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::toolchain::{install_folder, run_installer, toolchain_folder};
use crate::{Error, Progress, Tool};

const SETTING: &str = "LANEWISE_NVCC";
const FOLDER: &str = "cuda-13.0";
const NVCC_IN_FOLDER: &str = "nvidia/cu13/bin/nvcc";
/// The host's half of cuRAND, which is large and of no use without a GPU.
const UNUSED_LIBRARY: &str = "nvidia/cu13/lib/libcurand.so.10";
const WHEELS: [&str; 8] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
    // For their headers, which come with every toolkit and so are included freely.
    "nvidia-curand==10.4.0.35",
    "nvidia-nvtx==13.0.85",
    // Only `lanewise run` needs this, to hear a built program's calls.
    "nvidia-cuda-cupti==13.0.85",
];

pub(super) fn find() -> Result<Option<Tool>, Error> {
    let tool = match std::env::var_os(SETTING).map(PathBuf::from) {
        Some(path) => Some(identify(&path).filter(is_supported).ok_or_else(|| {
            Error::Unavailable(format!("{SETTING} is {}, which does not run as nvcc 13.0", path.display()))
        })?),
        None => {
            let own = toolchain_folder().join(FOLDER).join(NVCC_IN_FOLDER);
            let usual = ["/usr/local/cuda-13.0/bin/nvcc", "/usr/local/cuda/bin/nvcc"].map(PathBuf::from);
            let candidates = [own].into_iter().chain(which::which_all("nvcc").into_iter().flatten()).chain(usual);
            candidates.filter_map(|path| identify(&path)).find(is_supported)
        }
    };
    tool.map(with_host_compiler).transpose()
}

pub(super) fn install(progress: Progress) -> Result<Tool, Error> {
    let folder = install_folder(FOLDER, |folder| {
        progress("installing nvcc 13.0");
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--no-input", "--target"]);
        pip.arg(folder).args(WHEELS).env("PYTHONUNBUFFERED", "1").env("PIP_REQUIRE_VIRTUALENV", "0");
        run_installer(pip, progress).map_err(|reason| {
            Error::Unavailable(format!(
                "nvcc 13.0 was not found, and pip could not install it:\n{reason}\n\
                 help: install python3 with pip and run `lanewise setup`, or set {SETTING} to an nvcc"
            ))
        })?;
        std::fs::remove_file(folder.join(UNUSED_LIBRARY)).map_err(Error::while_trying("remove cuRAND's library"))
    })?;
    let tool = identify(&folder.join(NVCC_IN_FOLDER)).ok_or_else(|| {
        Error::Unavailable(format!("the nvcc in {} does not run: delete that folder and try again", folder.display()))
    })?;
    with_host_compiler(tool)
}

fn identify(path: &Path) -> Option<Tool> {
    // nvcc finds its parts beside the path that it is called by.
    let path = path.canonicalize().ok()?;
    let output = Command::new(&path).arg("--version").output().ok()?;
    let version = String::from_utf8_lossy(&output.stdout).split_once(", V")?.1.lines().next()?.to_owned();
    let folders = vec![path.parent()?.parent()?.to_owned()];
    Some(Tool { name: "nvcc".into(), version, path, folders })
}

/// The flags that keep variables readable are undocumented, and differ between releases.
fn is_supported(tool: &Tool) -> bool {
    tool.version.starts_with("13.0.")
}

/// nvcc preprocesses with gcc, and reads its C++ headers.
fn with_host_compiler(mut tool: Tool) -> Result<Tool, Error> {
    let host = which::which("g++").ok().and_then(|path| path.canonicalize().ok()).ok_or_else(|| {
        Error::Unavailable("nvcc needs g++, which was not found\nhelp: install your system's g++ package".into())
    })?;
    tool.folders.extend(host.ancestors().nth(2).filter(|prefix| prefix.parent().is_some()).map(Path::to_owned));
    Ok(tool)
}
