//! The far side of the Python package in a program. That makes a debuggable build of each Triton or Numba kernel as
//! it is first launched, and the hook then offers the launch like any other.

use std::collections::{HashMap, HashSet};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lanewise_compile::python::{BlockShape, Build, package_folder, search_path};
use lanewise_kernel::Compiled;
use lanewise_launch::{Argument, Dim3, Launch};
use serde::Deserialize;

use crate::copy::kernel::Kernel;
use crate::ledger::choose::Want;
use crate::shared::Shared;
use crate::wire::Wire;

const SETTINGS: [(&str, &str); 3] = [
    // torch.compile then builds and launches through Triton's own classes, in the program's own process.
    ("TORCHINDUCTOR_COMPILE_THREADS", "1"),
    ("TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER", "0"),
    // A kernel from CuPy's cache on disk is never compiled, so its source would not be heard.
    ("CUPY_CACHE_IN_MEMORY", "1"),
];

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ArgumentSource {
    /// The first bytes of the program's argument with this index.
    Given(usize),
    Constant(u64),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Built {
        build: Box<Build>,
        /// Absent where they are the program's own.
        arguments: Option<Vec<ArgumentSource>>,
        cluster_blocks: Option<u32>,
    },
    Refused(String),
}

/// A debuggable build, with how its launches differ from those of the program's own.
pub struct Rebuilt {
    pub kernel: Arc<Kernel>,
    shape: Option<BlockShape>,
    arguments: Option<Vec<ArgumentSource>>,
    cluster_blocks: u32,
}

impl Rebuilt {
    fn read(json: &[u8]) -> Result<Self> {
        match serde_json::from_slice(json).context("Python's answer makes no sense")? {
            Outcome::Refused(reason) => bail!(reason),
            Outcome::Built { build, arguments, cluster_blocks } => {
                let shape = build.shape;
                let entry = build.entry.clone();
                let kernel = Kernel::new(&Compiled::read(build.into_program())?, &entry)?;
                Ok(Self { kernel, shape, arguments, cluster_blocks: cluster_blocks.unwrap_or(1).max(1) })
            }
        }
    }

    /// Makes a launch of the program's build into one of this.
    pub fn adapt(&self, launch: &mut Launch, given: &[Vec<u8>]) -> Result<()> {
        let sizes = self.kernel.parameter_bytes();
        let sources = self.arguments.clone().unwrap_or_else(|| (0..given.len()).map(ArgumentSource::Given).collect());
        let differs = "its debuggable build takes other parameters than the program passes";
        ensure!(sources.len() == sizes.len(), differs);
        let argument = |(source, bytes): (ArgumentSource, u64)| {
            let mut value = match source {
                ArgumentSource::Given(index) => given.get(index).context(differs)?.clone(),
                ArgumentSource::Constant(bits) => bits.to_le_bytes().to_vec(),
            };
            value.resize(bytes as usize, 0);
            Ok(Argument::Bytes(value))
        };
        launch.arguments = sources.into_iter().zip(sizes).map(argument).collect::<Result<_>>()?;
        if let Some(shape) = self.shape {
            launch.block = Dim3([shape.block_threads, 1, 1]);
            launch.dynamic_shared_bytes = shape.shared_bytes;
        }
        launch.grid.0[0] /= self.cluster_blocks;
        launch.cluster = Dim3::ONE;
        Ok(())
    }
}

/// A process, a symbol, and the driver's handle, or 0 where the symbol is enough.
type KernelKey = (u32, String, u64);

#[derive(Default)]
struct State {
    kernels: HashMap<KernelKey, Result<Arc<Rebuilt>, String>>,
    /// The processes whose autotuners are at work.
    tuning: HashSet<u32>,
}

/// What a program's Python processes have told of.
#[derive(Default)]
pub struct Announced(Mutex<State>);

impl Announced {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub fn is_tuning(&self, process_id: u32) -> bool {
        self.state().tuning.contains(&process_id)
    }

    /// `None` for a kernel that was not written in Python.
    pub fn kernel(&self, process_id: u32, symbol: &str, function: u64) -> Result<Option<Arc<Rebuilt>>> {
        let state = self.state();
        let found =
            [function, 0].into_iter().find_map(|handle| state.kernels.get(&(process_id, symbol.into(), handle)));
        found.cloned().transpose().map_err(|reason| anyhow!(reason))
    }
}

/// Has each Python that a command starts load the package.
pub fn prepare(command: &mut Command) -> Result<()> {
    command.env("PYTHONPATH", search_path([package_folder()?.join("startup")])?).envs(SETTINGS);
    Ok(())
}

pub fn serve(mut wire: Wire, shared: &Shared, announced: &Announced, process_id: u32) -> Result<()> {
    while let Some(call) = wire.call()? {
        let mut answer = 0;
        match call.as_str() {
            "wanted" => {
                let [symbol, name] = [wire.text()?, wire.text()?];
                let ticket = shared.ledger().peek(&symbol, || name.clone());
                if ticket.want != Want::Leave {
                    shared.host.progress(Some(&format!("compiling {name} with debug information")));
                    answer = 1;
                }
            }
            "kernel" => {
                let key = (process_id, wire.text()?, wire.word()?);
                let rebuilt = Rebuilt::read(&wire.bytes()?).map(Arc::new).map_err(|reason| format!("{reason:#}"));
                announced.state().kernels.insert(key, rebuilt);
                shared.host.progress(None);
            }
            "tuning" if wire.word()? == 0 => drop(announced.state().tuning.remove(&process_id)),
            "tuning" => drop(announced.state().tuning.insert(process_id)),
            "problem" => shared.warn(&wire.text()?),
            _ => bail!("lanewise's Python package made an unknown call, `{call}`"),
        }
        wire.done(&[answer])?;
    }
    Ok(())
}
