//! All that passes between the daemon and a worker. It is files in one folder, so a worker may be on another host.

use std::path::PathBuf;

use lanewise_compile::{Compilation, Target, Tool};
use lanewise_stored::Stored;
use lanewise_trace::{EngineError, Request};
use serde::{Deserialize, Serialize};

use crate::device::{Device, EngineName};

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    ListDevices(EngineName),
    FindTarget(Device),
    Compile(Compilation, Tool),
    /// Reads every [`Input`].
    Run(Device, Request),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub task: Task,
    pub confine: bool,
    pub memory_bytes: u64,
    pub file_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Devices(Vec<Device>),
    Target(Target),
    /// The program or the run is in the folder's product file.
    Made,
    CompileFailed(lanewise_compile::Error),
    EngineFailed(EngineError),
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Program,
    Launch,
    Plan,
}

/// A confined worker reads all of it, and writes only under `out` and `cache`.
pub struct Folder(pub PathBuf);

impl Task {
    pub fn needs_driver(&self) -> bool {
        match self {
            Self::ListDevices(_) | Self::FindTarget(_) => true,
            Self::Compile(..) => false,
            Self::Run(device, _) => device.engine != EngineName::Sim,
        }
    }
}

impl Folder {
    pub fn order(&self) -> PathBuf {
        self.0.join("order")
    }

    pub fn input(&self, input: Input) -> PathBuf {
        self.0.join(format!("{input:?}").to_lowercase())
    }

    /// Standard output and error.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn out(&self) -> PathBuf {
        self.0.join("out")
    }

    /// For a driver's compiled code. It may be a link to a folder that outlasts the job.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub fn outcome(&self) -> PathBuf {
        self.out().join("outcome")
    }

    pub fn product(&self) -> PathBuf {
        self.out().join("product")
    }

    /// A whole percentage, as text.
    pub fn progress(&self) -> PathBuf {
        self.out().join("progress")
    }
}

impl Stored for Order {
    const NAME: &'static str = "order";
    const VERSION: u32 = 1;
}

impl Stored for Outcome {
    const NAME: &'static str = "outcome";
    const VERSION: u32 = 1;
}
