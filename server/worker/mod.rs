//! The worker: this same program, given one job folder. It confines itself before it runs anything of a user's,
//! and never outlives the daemon that started it.

pub mod confine;
mod task;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;

use anyhow::{Context, Result};
use lanewise_launch::Launch;
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_ptx::Module;
use lanewise_stored::Stored;
use lanewise_trace::{EngineError, Job, Request, Run};
pub use task::{Folder, Input, NUDGE, Order, Outcome, Task, Wanted};

use crate::device::Device;
use crate::store::SplitLaunch;

/// People who are stepping need the processor for a millisecond at a time, and should not wait behind a run.
const NICENESS: i32 = 5;

struct Inputs {
    program: Program,
    module: Module,
    launch: Launch,
    plan: Plan,
}

/// Standard input, whose other end closes however the daemon ends.
struct Tether {
    line: File,
    nudges: mpsc::Receiver<()>,
}

pub fn main(folder: &Path, is_tethered: bool) -> Result<()> {
    let folder = Folder(folder.to_owned());
    let mut order: Order = read(&folder.order())?;
    // Landlock and niceness bind only this thread and those that it starts later.
    confine::apply(&order, &folder)?;
    // SAFETY: a plain system call.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, NICENESS) };
    let mut tether = is_tethered.then(Tether::hold).transpose()?;
    let mut inputs = None;
    loop {
        let outcome = carry_out(order.task, &folder, &mut inputs)?;
        fs::write(folder.outcome(), outcome.to_bytes())?;
        let is_fit = matches!(outcome, Outcome::Ran { .. }) && !lanewise_kernel::Device::is_process_spent();
        let Some(tether) = tether.as_mut().filter(|_| order.may_wait && is_fit) else { return Ok(()) };
        tether.line.write_all(&[NUDGE])?;
        tether.nudges.recv()?;
        tether.line.write_all(&[NUDGE])?;
        order = read(&folder.order())?;
    }
}

fn carry_out(task: Task, folder: &Folder, inputs: &mut Option<Inputs>) -> Result<Outcome> {
    let keep = |product: Vec<u8>, outcome| fs::write(folder.product(), product).map(|()| outcome);
    Ok(match task {
        Task::ListDevices(engine) => Outcome::Devices(Device::list(engine)),
        Task::FindTarget(device) => device.target().map_or_else(Outcome::EngineFailed, Outcome::Target),
        Task::Compile(compilation, tool) => match compilation.run(&tool) {
            Ok(program) => keep(program.to_bytes(), Outcome::Compiled)?,
            Err(error) => Outcome::CompileFailed(error),
        },
        Task::Inquire(inquiry, tool) => inquiry.run(&tool).map_or_else(Outcome::CompileFailed, Outcome::Answered),
        Task::Run(device, wanted) => {
            let inputs = match inputs {
                Some(inputs) => inputs,
                None => inputs.insert(std::thread::scope(|scope| {
                    scope.spawn(|| device.warm_up());
                    Inputs::read(folder)
                })?),
            };
            match inputs.run(folder, &device, &wanted) {
                Ok(run) => keep(run.to_bytes(), Outcome::Ran { kernel_seconds: run.kernel_seconds })?,
                Err(error) => Outcome::EngineFailed(error),
            }
        }
    })
}

fn read<T: Stored>(path: &Path) -> Result<T> {
    Ok(T::from_bytes(&fs::read(path).with_context(|| format!("cannot read {}", path.display()))?)?)
}

impl Inputs {
    fn read(folder: &Folder) -> Result<Self> {
        let program: Program = read(&folder.input(Input::Program))?;
        let launch = read::<SplitLaunch>(&folder.input(Input::Launch))?.join(|hash| read(&folder.buffer(hash)))?;
        let plan = read(&folder.input(Input::Plan))?;
        Ok(Self { module: lanewise_ptx::parse(&program.ptx)?, program, launch, plan })
    }

    fn run(&self, folder: &Folder, device: &Device, wanted: &Wanted) -> Result<Run, EngineError> {
        let Self { program, module, launch, plan } = self;
        let reported = AtomicU64::new(0);
        let progress = &|blocks_done: u64| {
            let percent = blocks_done.saturating_mul(100) / launch.grid.count().max(1);
            if reported.fetch_max(percent, Ordering::Relaxed) < percent {
                // Progress is a courtesy, and the run matters more.
                fs::write(folder.progress(), percent.to_string()).ok();
            }
        };
        match wanted {
            Wanted::Recording(request) => device.run(program, Job { module, plan, launch, request, progress }),
            Wanted::RecordingUnder(plan, request) => {
                device.run(program, Job { module, plan, launch, request, progress })
            }
            Wanted::Matches(plan) => {
                let run = device.run(program, Job { module, plan, launch, request: &Request::default(), progress })?;
                Ok(Run { layout: Default::default(), ..run })
            }
        }
    }
}

impl Tether {
    fn hold() -> Result<Self> {
        let (sender, nudges) = mpsc::channel();
        std::thread::spawn(move || {
            while std::io::stdin().read_exact(&mut [0]).is_ok() {
                sender.send(()).ok();
            }
            // SAFETY: a plain system call. The daemon gave this worker a process group, which holds all that it started.
            unsafe { libc::kill(-(std::process::id() as i32), libc::SIGKILL) };
        });
        Ok(Self { line: std::io::stdin().as_fd().try_clone_to_owned()?.into(), nudges })
    }
}
