//! Finds an nvcc that suits the driver, or installs one through pip or conda, whose own configuration says where it
//! comes from.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::canary;
use super::release::Release;
use crate::toolchain::{conda_command, install_folder, remembered, run_installer, toolchain_folder};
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

/// NVIDIA has no wheels of nvcc for CUDA 12.
const CONDA_PACKAGES: [&str; 5] = ["cuda-nvcc-impl", "cuda-cccl", "cuda-cupti-dev", "libcurand-dev", "cuda-nvtx-dev"];
const CUPTI_FOR_CUDA_12: &str = "nvidia-cuda-cupti-cu12==12.4.127";

/// The driver's release, where the wheels' nvcc is too new for it.
fn older_driver() -> Option<Release> {
    Release::of_driver().filter(|release| release.0 < 13)
}

fn conda_folder(release: Release) -> String {
    format!("cuda-{release}")
}

pub(super) fn find() -> Result<Option<Tool>, Error> {
    if host_compiler().is_err() {
        return Ok(None);
    }
    let tool = match std::env::var_os(SETTING).map(PathBuf::from) {
        Some(path) => Some(identify(&path).ok_or_else(|| {
            Error::Unavailable(format!(
                "{SETTING} is {}, which is no nvcc from {} on that keeps a test kernel's variables readable",
                path.display(),
                Release::OLDEST
            ))
        })?),
        None => {
            let driver = older_driver();
            let for_driver = driver.map(|release| toolchain_folder().join(conda_folder(release)).join("bin/nvcc"));
            let installed = toolchain_folder().join(FOLDER).join(NVCC_IN_FOLDER);
            let usual = ["/usr/local/cuda-13.0/bin/nvcc", "/usr/local/cuda/bin/nvcc"].map(PathBuf::from);
            let on_path = std::iter::once_with(|| which::which_all("nvcc")).flatten().flatten();
            let paths = for_driver.into_iter().chain([installed]).chain(on_path).chain(usual);
            let mut tools = paths.filter_map(|path| identify(&path)).peekable();
            // The engine tells an older driver that newer PTX is of its own version, which mostly serves.
            let too_new = tools.peek().cloned().filter(|_| conda_command().is_none());
            tools.find(|tool| driver.is_none_or(|driver| Release::of(tool) <= driver)).or(too_new)
        }
    };
    tool.map(with_host_compiler).transpose()
}

fn wheels() -> impl Iterator<Item = &'static str> {
    WHEELS.into_iter().chain(older_driver().map(|_| CUPTI_FOR_CUDA_12))
}

fn install_wheels(wheels: &[&str], folder: &Path, progress: Progress) -> Result<(), Error> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--no-deps", "--only-binary=:all:", "--no-input", "--target"]);
    pip.arg(folder).args(wheels).env("PYTHONUNBUFFERED", "1").env("PIP_REQUIRE_VIRTUALENV", "0");
    run_installer(pip, progress).map_err(|reason| {
        Error::Unavailable(format!(
            "no nvcc was found, and pip could not install one:\n{reason}\n\
             help: install python3 with pip and run `lanewise setup`, or set {SETTING} to an nvcc"
        ))
    })?;
    let unused = folder.join(UNUSED_LIBRARY);
    if unused.exists() {
        fs::remove_file(unused).map_err(Error::while_trying("remove cuRAND's library"))
    } else {
        Ok(())
    }
}

pub(super) fn install(progress: Progress) -> Result<Tool, Error> {
    host_compiler()?;
    let nvcc = match older_driver().zip(conda_command()) {
        Some((release, mut conda)) => install_folder(&conda_folder(release), |folder| {
            progress(&format!("installing nvcc {release}, to suit the driver"));
            conda.arg(folder).args(CONDA_PACKAGES).arg(format!("cuda-version={release}"));
            run_installer(conda, progress).map_err(|reason| {
                Error::Unavailable(format!(
                    "conda could not install nvcc {release}:\n{reason}\nhelp: set {SETTING} to an nvcc"
                ))
            })
        })?
        .join("bin/nvcc"),
        None => install_folder(FOLDER, |folder| {
            progress("installing nvcc 13.0");
            install_wheels(&Vec::from_iter(wheels()), folder, progress)
        })?
        .join(NVCC_IN_FOLDER),
    };
    let tool = identify(&nvcc).ok_or_else(|| {
        Error::Unavailable(format!("{} does not work: delete its folder and try again", nvcc.display()))
    });
    with_host_compiler(tool?)
}

/// The folder with `header`, from a wheel of one of NVIDIA's libraries. Only its headers are kept.
pub fn install_headers(wheel: &str, header: &str, progress: Progress) -> Result<PathBuf, Error> {
    install_folder(&format!("{}-headers", wheel.replace("==", "-")), |folder| {
        progress(&format!("installing the headers of {wheel}"));
        let unpacked = folder.with_file_name("wheel");
        install_wheels(&[wheel], &unpacked, progress)?;
        let found = walkdir::WalkDir::new(unpacked).into_iter().flatten().find(|entry| entry.file_name() == header);
        let found = found.ok_or_else(|| Error::Unavailable(format!("{wheel} has no {header}")))?;
        fs::rename(found.path().with_file_name(""), folder).map_err(Error::while_trying("keep the headers"))
    })
}

/// Gives a folder that an earlier release installed the wheels that it lacks.
pub(super) fn complete(tool: &Tool, progress: Progress) -> Result<(), Error> {
    let folder = toolchain_folder().join(FOLDER);
    let is_absent = |wheel: &&str| !folder.join(wheel.replace('-', "_").replace("==", "-") + ".dist-info").exists();
    let lacking: Vec<&str> = wheels().filter(is_absent).collect();
    if lacking.is_empty() || !folder.canonicalize().is_ok_and(|folder| tool.path.starts_with(folder)) {
        return Ok(());
    }
    progress(&format!("adding {} to {}", lacking.join(", "), folder.display()));
    let failed = || Error::while_trying(format!("install into {}", folder.display()));
    let staging = tempfile::tempdir_in(toolchain_folder()).map_err(failed())?;
    install_wheels(&lacking, staging.path(), progress)?;
    let mut files: Vec<PathBuf> =
        walkdir::WalkDir::new(&staging).into_iter().flatten().map(|entry| entry.into_path()).collect();
    // A wheel counts as there once its record is, so the records go last.
    files.sort_by_key(|path| path.to_string_lossy().contains(".dist-info"));
    for file in files.iter().filter(|path| path.is_file()) {
        let place = folder.join(file.strip_prefix(&staging).unwrap_or(file));
        let moved = fs::create_dir_all(place.parent().unwrap_or(&folder)).and_then(|()| fs::rename(file, &place));
        moved.map_err(failed())?;
    }
    Ok(())
}

/// `None` too for an nvcc that fails the canary.
fn identify(path: &Path) -> Option<Tool> {
    // nvcc finds its parts beside the path that it is called by.
    let path = path.canonicalize().ok()?;
    let folders = vec![path.parent()?.parent()?.to_owned()];
    let tool = |version| Tool { name: "nvcc".into(), version, path: path.clone(), folders: folders.clone() };
    let version = remembered(&path, || {
        let output = Command::new(&path).arg("--version").output().ok()?;
        let nvcc = tool(String::from_utf8_lossy(&output.stdout).split_once(", V")?.1.lines().next()?.to_owned());
        (Release::of(&nvcc) >= Release::OLDEST && canary::passes(&nvcc)).then_some(nvcc.version)
    });
    version.map(tool)
}

/// nvcc preprocesses with gcc, and reads its C++ headers.
fn host_compiler() -> Result<PathBuf, Error> {
    which::which("g++").ok().and_then(|path| path.canonicalize().ok()).ok_or_else(|| {
        Error::Unavailable("nvcc needs g++, which was not found\nhelp: install your system's g++ package".into())
    })
}

fn with_host_compiler(mut tool: Tool) -> Result<Tool, Error> {
    let host = host_compiler()?;
    tool.folders.extend(host.ancestors().nth(2).filter(|prefix| prefix.parent().is_some()).map(Path::to_owned));
    Ok(tool)
}
