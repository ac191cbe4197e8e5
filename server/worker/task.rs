//! All that passes between the daemon and a worker. It is files in one folder, so a worker may be on another host.

use std::path::PathBuf;

use lanewise_compile::{Compilation, Inquiry, Target, Tool};
use lanewise_plan::Plan;
use lanewise_program::Answer;
use lanewise_stored::Stored;
use lanewise_trace::{EngineError, Request};
use serde::{Deserialize, Serialize};

use crate::device::{Device, EngineName};
use crate::store::Hash;

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    ListDevices(EngineName),
    FindTarget(Device),
    Compile(Compilation, Tool),
    Inquire(Inquiry, Tool),
    /// Reads every [`Input`].
    Run(Device, Wanted),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Wanted {
    Recording(Request),
    /// Under another plan than the session's.
    RecordingUnder(Box<Plan>, Request),
    /// A run under another plan, which has a condition. It comes back without its memory.
    Matches(Box<Plan>),
}

/// Passes over a waiting worker's standard input, in turn: its outcome is there, its next order is, and it has begun.
pub const NUDGE: u8 = b'.';

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub task: Task,
    pub confine: bool,
    pub memory_bytes: u64,
    pub file_bytes: u64,
    /// After a run, the worker may wait for an order to run the same launch again.
    pub may_wait: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Devices(Vec<Device>),
    Target(Target),
    /// The program is in the folder's product file.
    Compiled,
    /// So is the run.
    Ran {
        kernel_seconds: f64,
    },
    Answered(Answer),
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
    pub fn device(&self) -> Option<&Device> {
        match self {
            Self::FindTarget(device) | Self::Run(device, _) => Some(device),
            Self::ListDevices(_) | Self::Compile(..) | Self::Inquire(..) => None,
        }
    }

    pub fn needs_driver(&self) -> bool {
        match self {
            Self::ListDevices(_) | Self::FindTarget(_) => true,
            Self::Compile(..) | Self::Inquire(..) => false,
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

    /// One of the launch's large allocations.
    pub fn buffer(&self, hash: &Hash) -> PathBuf {
        self.0.join(&hash.0)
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
