//! Installs the tested Triton or Numba among lanewise's toolchains, for a Python that has none.

use std::path::PathBuf;

use lanewise_program::Language;

use super::interpreter::{SETTING, no_python, python};
use crate::toolchain::{install_folder, run_installer};
use crate::{Error, Progress};

const TRITON: &[&str] = &["triton==3.6.0"];
const NUMBA: &[&str] = &[
    "numba-cuda==0.30.4",
    "numba==0.68.*",
    "cuda-bindings==13.*",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-nvjitlink==13.0.*",
    "nvidia-cuda-cccl==13.0.85",
];

pub(super) fn folder_with(language: Language, progress: Progress) -> Result<PathBuf, Error> {
    let packages = if language == Language::Triton { TRITON } else { NUMBA };
    // Wheels are for one release of Python.
    let tag = python().args(["-c", "import sys; print(sys.implementation.cache_tag)"]).output().map_err(no_python)?;
    let name = format!("{}-{}", packages[0].replace("==", "-"), String::from_utf8_lossy(&tag.stdout).trim());
    install_folder(&name, |folder| {
        progress(&format!("installing {}", packages[0]));
        let mut pip = python();
        pip.args(["-m", "pip", "install", "--only-binary=:all:", "--no-input", "--target"]).arg(folder).args(packages);
        pip.env("PYTHONUNBUFFERED", "1").env("PIP_REQUIRE_VIRTUALENV", "0");
        run_installer(pip, progress).map_err(|reason| {
            Error::Unavailable(format!(
                "this Python lacks {}, and pip could not install it:\n{reason}\nhelp: set {SETTING} to one that has it",
                packages[0]
            ))
        })
    })
}
