//! Devices as people name and choose them. Only the command line and workers call the functions that load a driver.

use std::path::Path;

use lanewise_compile::Target;
use lanewise_launch::Launch;
use lanewise_program::{Language, Program};
use lanewise_trace::{Engine, EngineError, Job, Run};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::problem::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum EngineName {
    Sim,
    Cuda,
    Opencl,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Device {
    /// `sim`, `cuda:0` or `opencl:1`.
    pub id: String,
    pub engine: EngineName,
    pub name: String,
    pub is_gpu: bool,
    /// A CUDA device's, as in `90` for 9.0.
    pub compute_capability: Option<u32>,
}

/// Where a person wants a kernel run. With neither part, it is a GPU where there is one, and else the simulator.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, clap::Args)]
pub struct Choice {
    /// Where to run [default: a GPU where there is one, else the simulator]
    #[arg(long, value_enum)]
    pub engine: Option<EngineName>,
    /// A device by its id, such as cuda:1, or by part of its name; `lanewise doctor` lists them
    #[arg(long)]
    pub device: Option<String>,
}

impl EngineName {
    pub fn runs(self, language: Language) -> bool {
        self == Self::Sim || self == Self::native_to(language)
    }

    fn native_to(language: Language) -> Self {
        if language == Language::OpenCl { Self::Opencl } else { Self::Cuda }
    }
}

impl From<Engine> for EngineName {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Sim => Self::Sim,
            Engine::Cuda => Self::Cuda,
            Engine::OpenCl => Self::Opencl,
        }
    }
}

impl From<EngineName> for Engine {
    fn from(name: EngineName) -> Self {
        match name {
            EngineName::Sim => Self::Sim,
            EngineName::Cuda => Self::Cuda,
            EngineName::Opencl => Self::OpenCl,
        }
    }
}

impl Choice {
    pub fn of_id(id: &str) -> Self {
        let engine = id.split(':').next().and_then(|name| clap::ValueEnum::from_str(name, false).ok());
        Self { engine, device: Some(id.to_owned()) }
    }

    /// The devices that fit equally well, of which there is at least one.
    pub fn among(&self, devices: &[Device], language: Language) -> Result<Vec<Device>> {
        if let Some(engine) = self.engine.filter(|engine| !engine.runs(language)) {
            let (kernels, fitting) = if engine == EngineName::Cuda { ("OpenCL", "opencl") } else { ("CUDA", "cuda") };
            return Err(Problem::invalid(format!("{kernels} kernels run on the engines `sim` and `{fitting}`")));
        }
        let is_named = |device: &Device, wanted: &str| {
            device.id == wanted
                || (!wanted.contains(':') && device.name.to_lowercase().contains(&wanted.to_lowercase()))
        };
        let mut fitting: Vec<Device> = devices.to_vec();
        fitting
            .retain(|device| device.engine.runs(language) && self.engine.is_none_or(|engine| engine == device.engine));
        fitting.retain(|device| self.device.as_ref().is_none_or(|wanted| is_named(device, wanted)));
        let rank = |device: &Device| (device.is_gpu, device.engine == EngineName::Sim);
        let best = fitting.iter().map(rank).max().ok_or_else(|| {
            let wanted = match (&self.device, self.engine) {
                (Some(name), _) => format!("device `{name}` for this kernel"),
                (None, Some(EngineName::Cuda)) => "NVIDIA GPU with a driver".into(),
                (None, _) => "OpenCL device".into(),
            };
            Problem::invalid(format!(
                "there is no {wanted} here\nhelp: `lanewise doctor` lists the devices, and the engine `sim` needs none"
            ))
        })?;
        fitting.retain(|device| rank(device) == best);
        Ok(fitting)
    }

    /// Loads no driver that cannot matter, since that takes longer than many a simulated run.
    pub fn find_here(&self, language: Language) -> Result<Device> {
        let may_have_gpu =
            || ["/dev/nvidiactl", "/dev/dri", "/dev/kfd", "/dev/dxg"].iter().any(|path| Path::new(path).exists());
        let native = EngineName::native_to(language);
        let is_wanted = match self.engine {
            Some(engine) => engine == native,
            None => self.device.is_some() || native == EngineName::Cuda || may_have_gpu(),
        };
        let mut devices = vec![Device::simulator()];
        devices.extend(is_wanted.then(|| Device::list(native)).into_iter().flatten());
        Ok(self.among(&devices, language)?.swap_remove(0))
    }
}

impl Device {
    pub fn simulator() -> Self {
        Self {
            id: "sim".into(),
            engine: EngineName::Sim,
            name: "simulator".into(),
            is_gpu: false,
            compute_capability: None,
        }
    }

    pub fn list(engine: EngineName) -> Vec<Self> {
        lanewise_kernel::Device::list(engine.into()).iter().map(Self::describing).collect()
    }

    fn describing(device: &lanewise_kernel::Device) -> Self {
        match device {
            lanewise_kernel::Device::Simulator => Self::simulator(),
            lanewise_kernel::Device::Cuda(gpu) => Self {
                id: format!("cuda:{}", gpu.ordinal),
                engine: EngineName::Cuda,
                name: gpu.name.clone(),
                is_gpu: true,
                compute_capability: Some(gpu.capability),
            },
            lanewise_kernel::Device::OpenCl(device) => Self {
                id: format!("opencl:{}", device.index),
                engine: EngineName::Opencl,
                name: device.name.clone(),
                is_gpu: device.is_gpu,
                compute_capability: None,
            },
        }
    }

    pub fn open(&self) -> Result<lanewise_kernel::Device, EngineError> {
        let gone = || EngineError::Unavailable(format!("the device {} ({}) is not there", self.id, self.name));
        let mut devices = lanewise_kernel::Device::list(self.engine.into()).into_iter();
        devices.find(|device| Self::describing(device).id == self.id).ok_or_else(gone)
    }

    /// Loads a driver only for an OpenCL device, whose vendor's compiler must be asked.
    pub fn target(&self) -> Result<Target, EngineError> {
        match self.engine {
            EngineName::Opencl => self.open()?.target(),
            EngineName::Sim | EngineName::Cuda => {
                Ok(Target { compute_capability: self.compute_capability, ..Target::default() })
            }
        }
    }

    /// Refuses a launch that is too large, which may be only a rehearsal.
    pub fn admit(&self, launch: &Launch) -> Result<(), EngineError> {
        lanewise_kernel::Device::admit_buffers(self.engine.into(), launch)
    }

    /// Does the part of a run that needs no launch. The run itself reports any failure.
    pub fn warm_up(&self) {
        if let Ok(device) = self.open() {
            device.warm_up();
        }
    }

    pub fn run(&self, program: &Program, job: Job) -> Result<Run, EngineError> {
        self.open()?.run(program, job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_a_gpu_and_never_a_cpu_device() {
        let device = |id: &str, engine, is_gpu| Device { id: id.into(), engine, is_gpu, ..Device::simulator() };
        let devices = [
            Device::simulator(),
            device("cuda:0", EngineName::Cuda, true),
            device("cuda:1", EngineName::Cuda, true),
            device("opencl:0", EngineName::Opencl, false),
        ];
        let chosen = |engine, language| {
            let fitting =
                Choice { engine, device: None }.among(&devices, language).map_err(|problem| problem.detail)?;
            Ok::<_, String>(fitting.into_iter().map(|device| device.id).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(chosen(None, Language::Cuda).unwrap(), "cuda:0 cuda:1");
        assert_eq!(chosen(None, Language::OpenCl).unwrap(), "sim");
        assert_eq!(chosen(Some(EngineName::Opencl), Language::OpenCl).unwrap(), "opencl:0");
        assert!(chosen(Some(EngineName::Cuda), Language::OpenCl).unwrap_err().starts_with("OpenCL kernels run on"));
    }
}
