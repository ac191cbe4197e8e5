//! A program's memory, left on the GPU between launches that nobody will look at. Their kernels run as compiled, with
//! no guard and no probe, and give the bits that a probed run would.

use std::time::{Duration, Instant};

use lanewise_trace::{EngineError, Job};
use rustc_hash::FxHashMap;

use crate::driver::{Context, Device, KEPT_MODULES, Kernel, Mapping, Shape};
use crate::execute::{pause, shape};
use crate::placement::Placement;
use crate::{Effort, unprobed};

/// A sleep lasts longer than many a kernel.
const AWAKE_TIME: Duration = Duration::from_millis(2);

/// The module's number among the caller's, the kernel's name, and the block that it is compiled for.
type Key = (usize, String, [u32; 3]);

/// It has a context to itself, which lasts as long as the process.
pub struct Residence {
    context: &'static Context,
    mapping: Option<Mapping<'static>>,
    kernels: FxHashMap<Key, (Kernel<'static>, Shape)>,
}

impl Residence {
    pub fn new(device: &Device) -> Result<Self, EngineError> {
        let context = Box::leak(Box::new(Context::new(device.ordinal as i32)?));
        Ok(Self { context, mapping: None, kernels: FxHashMap::default() })
    }

    /// Puts bytes at each address, in place of all that was here. Says whether those addresses could be had.
    pub fn move_in(&mut self, blocks: &[(u64, &[u8])]) -> Result<bool, EngineError> {
        self.move_out()?;
        let ranges: Vec<_> = blocks.iter().map(|(address, bytes)| *address..address + bytes.len() as u64).collect();
        let mapping = Mapping::new(self.context, &ranges)?;
        if mapping.is_moved() {
            return Ok(false);
        }
        self.mapping = Some(mapping);
        blocks.iter().try_for_each(|(address, bytes)| self.write(*address, bytes)).map(|()| true)
    }

    /// Drops the memory, which frees its addresses for a guarded run.
    pub fn move_out(&mut self) -> Result<(), EngineError> {
        self.context.make_current().map(|()| self.mapping = None)
    }

    pub fn read(&self, address: u64, bytes: u64) -> Result<Vec<u8>, EngineError> {
        self.context.make_current()?;
        self.context.read(address, bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), EngineError> {
        self.context.make_current()?;
        if bytes.is_empty() { Ok(()) } else { self.context.write(address, bytes) }
    }

    /// Compiles the kernel, once. Says whether there was room for it.
    pub fn prepare(&mut self, module: usize, job: Job) -> Result<bool, EngineError> {
        let key = (module, job.launch.kernel.clone(), job.launch.block.0);
        if !self.kernels.contains_key(&key) && self.kernels.len() < KEPT_MODULES {
            let target = &self.context.target;
            self.context.make_current()?;
            let shape = shape(&Placement::new(job.plan, job.launch, target.max_shared_bytes)?);
            let kernel = self.context.kernel(unprobed::print(job, target), &job.launch.kernel, Effort::Optimise)?;
            self.kernels.insert(key.clone(), (kernel, shape));
        }
        Ok(self.kernels.contains_key(&key))
    }

    /// Runs a prepared kernel on the memory that is here, with the launch's arguments and variables. It has no fuel, so
    /// the wait lasts until it ends or `is_wanted` says no. After an error the memory is lost.
    pub fn run(&self, module: usize, job: Job, is_wanted: &dyn Fn() -> bool) -> Result<(), EngineError> {
        let launch = job.launch;
        let (kernel, shape) = &self.kernels[&(module, launch.kernel.clone(), launch.block.0)];
        self.context.make_current()?;
        for (name, bytes) in &launch.variables {
            self.write(kernel.variable(name)?, bytes)?;
        }
        let running = kernel.launch(launch, Shape { shared_bytes: launch.dynamic_shared_bytes.into(), ..*shape })?;
        let begun = Instant::now();
        while running.seconds()?.is_none() {
            if begun.elapsed() < AWAKE_TIME {
                continue;
            }
            if !is_wanted() {
                return Err(EngineError::Failed("the kernel was given up".into()));
            }
            // Each pause is a share of the time so far, which keeps the wait past the end short.
            pause(Instant::now() - begun.elapsed() / 4);
        }
        Ok(())
    }
}
