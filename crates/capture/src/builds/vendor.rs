//! NVIDIA's libraries for the host, such as cuBLAS. They run only on a GPU, beside NVIDIA's own runtime.
//! Without one, a program still builds against their headers, and gets stand-ins.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use lanewise_compile::{Tool, install_headers, unpack};
use regex::Regex;

use super::tools::{compile, system_toolkits};
use crate::Host;

pub struct Library {
    /// How its functions' and headers' names begin, and the linker's name for it.
    pub name: &'static str,
    header: &'static str,
    /// The wheel with its headers, where nvcc lacks them.
    wheel: &'static str,
}

const LIBRARIES: [Library; 8] = [
    Library { name: "cublas", header: "cublas_v2.h", wheel: "nvidia-cublas==13.1.0.3" },
    Library { name: "cufft", header: "cufft.h", wheel: "nvidia-cufft==12.0.0.61" },
    Library { name: "curand", header: "curand.h", wheel: "nvidia-curand==10.4.0.35" },
    Library { name: "cusparse", header: "cusparse.h", wheel: "nvidia-cusparse==12.6.3.3" },
    Library { name: "cusolver", header: "cusolverDn.h", wheel: "nvidia-cusolver==12.0.4.66" },
    Library { name: "nvrtc", header: "nvrtc.h", wheel: "nvidia-cuda-nvrtc==13.0.88" },
    Library { name: "cudnn", header: "cudnn.h", wheel: "nvidia-cudnn-cu13==9.13.0.50" },
    Library { name: "nccl", header: "nccl.h", wheel: "nvidia-nccl-cu13==2.28.3" },
];

impl Library {
    /// For what follows `-l`. `cublasLt` and `cublas_static` are cuBLAS's too.
    pub fn named(name: &str) -> Option<&'static Self> {
        LIBRARIES.iter().find(|library| name.starts_with(library.name))
    }

    pub fn is_any_mentioned_in(log: &str) -> bool {
        LIBRARIES.iter().any(|library| log.contains(library.name))
    }

    /// A toolkit's folder that has it.
    pub fn toolkit(&self, nvcc: &Tool) -> Option<PathBuf> {
        let beside_nvcc = nvcc.folder("include").parent().map(Path::to_owned);
        let mut toolkits = beside_nvcc.into_iter().chain(system_toolkits());
        toolkits.find(|toolkit| toolkit.join("include").join(self.header).is_file())
    }

    pub fn headers(&self, nvcc: &Tool, host: &dyn Host) -> Result<PathBuf> {
        match self.toolkit(nvcc) {
            Some(toolkit) => Ok(toolkit.join("include")),
            None => Ok(install_headers(self.wheel, self.header, &|line| host.progress(Some(line)))?),
        }
    }

    /// An object with every function that the headers in this folder declare. Those that only set things up succeed,
    /// and the rest are named and fail.
    pub fn stand_ins(&self, headers: &Path) -> Result<PathBuf> {
        let declared = Regex::new(&format!(r"\b({}(?:Dn|Sp)?[A-Z]\w*)\s*\(", self.name))?;
        let mut names = BTreeSet::new();
        for header in
            headers.read_dir()?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(self.name))
        {
            let text = String::from_utf8_lossy(&std::fs::read(header.path()).unwrap_or_default()).into_owned();
            names.extend(declared.captures_iter(&text).map(|found| found[1].to_owned()));
        }
        let sets_up = Regex::new(r"Create|Destroy|Plan\dd|PlanMany|Set|(?:Attribute|Desc|Layout|Preference)Init")?;
        let stand_in = |name: &String| {
            let definition = if name.ends_with("String") || name.ends_with("Name") {
                format!("const char *{name}(void) {{ return \"{} needs a GPU\"; }}", self.name)
            } else if sets_up.is_match(name) && !name.contains("SetVector") && !name.contains("SetMatrix") {
                format!("int {name}(void) {{ return 0; }}")
            } else {
                format!("int {name}(void) {{ return __lanewiseNeedsGpu(\"{name}\"); }}")
            };
            format!("__attribute__((weak)) {definition}\n")
        };
        let text = format!("int __lanewiseNeedsGpu(const char *);\n{}", names.iter().map(stand_in).collect::<String>());
        let folder = unpack(&[("stand_ins.c", text.as_bytes())], |folder| {
            let mut gcc = Command::new("g++");
            gcc.current_dir(folder).args(["-c", "-fPIC", "-w", "-x", "c", "stand_ins.c"]);
            compile(&mut gcc).map(drop).with_context(|| format!("the stand-ins for {} do not compile", self.name))
        })?;
        Ok(folder.join("stand_ins.o"))
    }
}
