//! The worker: this same program, given one job folder. It confines itself before it runs anything of a user's,
//! and never outlives the daemon that started it.

pub mod confine;
mod task;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use lanewise_launch::Launch;
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_stored::Stored;
use lanewise_trace::{EngineError, Job, Request, Run};
pub use task::{Folder, Input, Order, Outcome, Task};

use crate::device::Device;

pub fn main(folder: &Path, is_tethered: bool) -> Result<()> {
    let folder = Folder(folder.to_owned());
    let order: Order = read(&folder.order())?;
    // Landlock binds only this thread and those that it starts later.
    confine::apply(&order, &folder)?;
    if is_tethered {
        std::thread::spawn(die_with_daemon);
    }
    let keep = |product: Vec<u8>| fs::write(folder.product(), product).map(|()| Outcome::Made);
    let outcome = match order.task {
        Task::ListDevices(engine) => Outcome::Devices(Device::list(engine)),
        Task::FindTarget(device) => device.target().map_or_else(Outcome::EngineFailed, Outcome::Target),
        Task::Compile(compilation, tool) => match compilation.run(&tool) {
            Ok(program) => keep(program.to_bytes())?,
            Err(error) => Outcome::CompileFailed(error),
        },
        Task::Run(device, request) => match run(&folder, &device, &request)? {
            Ok(run) => keep(run.to_bytes())?,
            Err(error) => Outcome::EngineFailed(error),
        },
    };
    Ok(fs::write(folder.outcome(), outcome.to_bytes())?)
}

fn read<T: Stored>(path: &Path) -> Result<T> {
    Ok(T::from_bytes(&fs::read(path).with_context(|| format!("cannot read {}", path.display()))?)?)
}

fn run(folder: &Folder, device: &Device, request: &Request) -> Result<Result<Run, EngineError>> {
    let program: Program = read(&folder.input(Input::Program))?;
    let launch: Launch = read(&folder.input(Input::Launch))?;
    let plan: Plan = read(&folder.input(Input::Plan))?;
    let module = lanewise_ptx::parse(&program.ptx)?;
    let reported = AtomicU64::new(0);
    let progress = &|blocks_done: u64| {
        let percent = blocks_done.saturating_mul(100) / launch.grid.count().max(1);
        if reported.fetch_max(percent, Ordering::Relaxed) < percent {
            // Progress is a courtesy, and the run matters more.
            fs::write(folder.progress(), percent.to_string()).ok();
        }
    };
    Ok(device.run(&program, Job { module: &module, plan: &plan, launch: &launch, request, progress }))
}

/// The daemon holds the other end of standard input, which closes however the daemon ends.
fn die_with_daemon() {
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).ok();
    // SAFETY: a plain system call. The daemon gave this worker a process group, which holds any compiler that it started.
    unsafe { libc::kill(-(std::process::id() as i32), libc::SIGKILL) };
}
