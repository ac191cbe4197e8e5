//! Finds clang 22, or installs it in the user's own folder through a package manager that is already here.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::toolchain::{conda_command, install_folder, remembered, run_installer, toolchain_folder};
use crate::{Error, Progress, Tool};

const SETTING: &str = "LANEWISE_CLANG";
const FOLDER: &str = "clang-22";
/// Where conda and Debian's packages each put it.
const IN_FOLDER: [&str; 2] = ["bin/clang-22", "usr/lib/llvm-22/bin/clang"];
const DEBIAN_PACKAGES: [&str; 4] = ["clang-22", "libclang-cpp22", "libclang-common-22-dev", "libllvm22"];

/// Debian's build looks for its libraries in the system's folders only.
pub fn command(clang: &Path) -> Command {
    let mut command = Command::new(clang);
    if let Some(root) = unpacked_root(clang) {
        command.env("LD_LIBRARY_PATH", root.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH)));
    }
    command
}

fn unpacked_root(clang: &Path) -> Option<&Path> {
    clang.ancestors().nth(5).filter(|root| root.ends_with(FOLDER) && clang.ends_with(IN_FOLDER[1]))
}

/// Earlier releases abort on some vector calls and lose by-value structs.
fn identify(path: &Path) -> Option<Tool> {
    let path = path.canonicalize().ok()?;
    let version = remembered(&path, || {
        let output = command(&path).arg("-dumpversion").output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    })?;
    let folders = vec![unpacked_root(&path).or(path.parent()?.parent())?.to_owned()];
    (version.split('.').next()?.parse::<u32>().ok()? >= 22).then(|| Tool {
        name: "clang".into(),
        version,
        path,
        folders,
    })
}

fn installed_in(folder: &Path) -> Option<Tool> {
    IN_FOLDER.iter().find_map(|path| identify(&folder.join(path)))
}

pub fn find() -> Result<Option<Tool>, Error> {
    if let Some(path) = std::env::var_os(SETTING).map(PathBuf::from) {
        let refusal = || Error::Unavailable(format!("{SETTING} is {}, which does not run as clang 22", path.display()));
        return identify(&path).ok_or_else(refusal).map(Some);
    }
    let on_path = || ["clang-22", "clang"].into_iter().find_map(|name| identify(&which::which(name).ok()?));
    Ok(installed_in(&toolchain_folder().join(FOLDER)).or_else(on_path))
}

/// Unpacks the packages, with whatever they need that the system lacks.
fn with_apt(folder: &Path, progress: Progress) -> Result<(), String> {
    let describe = |error: std::io::Error| error.to_string();
    let mut simulation = Command::new("apt-get");
    simulation.args(["install", "--simulate", "--no-install-recommends", "libclang-cpp22", "libllvm22"]);
    let plan = simulation.output().map_err(|error| format!("cannot run apt-get: {error}"))?.stdout;
    let plan = String::from_utf8_lossy(&plan);
    let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());

    let downloads = folder.with_file_name("downloads");
    fs::create_dir_all(&downloads).map_err(describe)?;
    let mut download = Command::new("apt-get");
    download.current_dir(&downloads).arg("download").args(DEBIAN_PACKAGES).args(missing);
    run_installer(download, progress)?;
    fs::read_dir(&downloads).map_err(describe)?.try_for_each(|package| {
        let mut unpack = Command::new("dpkg");
        unpack.arg("--extract").arg(package.map_err(describe)?.path()).arg(folder);
        run_installer(unpack, progress)
    })
}

pub fn install(progress: Progress) -> Result<Tool, Error> {
    let folder = install_folder(FOLDER, |folder| {
        progress("installing clang 22");
        let installed = match conda_command() {
            Some(mut conda) => {
                conda.arg(folder).arg("clang-22");
                run_installer(conda, progress)
            }
            None => with_apt(folder, progress),
        };
        installed.map_err(|reason| {
            Error::Unavailable(format!(
                "clang 22 was not found, and could not be installed:\n{reason}\nhelp: install your system's clang-22 \
                 package, or install micromamba and run `lanewise setup`, or set {SETTING} to a clang"
            ))
        })
    })?;
    installed_in(&folder).ok_or_else(|| {
        Error::Unavailable(format!("the clang in {} does not run: delete that folder and try again", folder.display()))
    })
}
