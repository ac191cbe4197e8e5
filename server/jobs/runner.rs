//! Gets compiles and runs done by workers, each in its turn. However a worker ends, the daemon has only a message.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lanewise_compile::{Compilation, Inquiry, Target, Unit};
use lanewise_program::{Answer, Language, Program};
use lanewise_stored::Stored;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::task::spawn_blocking;

use super::desk::{self, Desk};
use super::process::{Ending, Process};
use super::slurm::{self, Slurm};
use super::warm::{WarmWorkers, Worker};
use super::{Job, JobState, Queue, Room, Turn};
use crate::config::{Config, mebibytes};
use crate::device::{Choice, Device, EngineName};
use crate::kernel::Ready;
use crate::problem::{Problem, Result};
use crate::store::disk;
use crate::worker::{Order, Outcome, Task, Wanted};

const COMPILERS: &str = "compilers";
const DRIVER_QUESTION_SECONDS: u64 = 60;
/// A driver may be loaded, or a GPU come back, while the daemon runs.
const DEVICE_LIST_LIFE: Duration = Duration::from_secs(10);
/// Short jobs end within this, and so have a device to themselves.
const PATIENCE: Duration = Duration::from_secs(1);
const SPARE_SLOTS: usize = 4;
/// Less than a compiler's temporary files may need.
const LITTLE_ROOM_BYTES: u64 = 16 << 20;

pub struct Runner {
    config: Config,
    folder: PathBuf,
    queues: Mutex<HashMap<String, Queue>>,
    devices: Mutex<HashMap<EngineName, Listed>>,
    /// Held while a worker lists devices.
    listing: tokio::sync::Mutex<()>,
    slurm: Slurm,
    targets: Mutex<HashMap<String, Target>>,
    warm: WarmWorkers,
    pub kernel_seconds: Family<[(&'static str, String); 1], Counter<f64, AtomicU64>>,
}

#[derive(Clone)]
struct Listed {
    devices: Vec<Device>,
    when: Instant,
}

fn wrong_answer(outcome: Outcome) -> Problem {
    Problem::unavailable(format!("a worker gave a wrong answer: {outcome:?}"))
}

async fn compiled(compilation: Compilation, outcome: (Outcome, Vec<u8>)) -> Result<Program> {
    match outcome {
        (Outcome::CompileFailed(error), _) => Err(error.into()),
        (_, product) => {
            let keep = move || Program::from_bytes(&product).inspect(|program| compilation.keep(program));
            spawn_blocking(keep).await?.map_err(Problem::unavailable)
        }
    }
}

impl Runner {
    /// Clears away what an earlier daemon left, so only the data folder's one daemon may call it.
    pub fn new(config: Config, data: &Path) -> anyhow::Result<Self> {
        let folder = match slurm::shared_folder(&config, data) {
            // Several daemons may share the one folder.
            Some(shared) => shared.join(&blake3::hash(data.as_os_str().as_encoded_bytes()).to_hex()[..16]),
            None => data.join("jobs"),
        };
        let folder = crate::store::make_private_folder(&folder)?;
        for left in fs::read_dir(&folder)?.flatten() {
            slurm::cancel_in(&left.path());
            fs::remove_dir_all(left.path()).ok();
        }
        let (queues, devices, listing, slurm, targets, warm, kernel_seconds) = Default::default();
        Ok(Self { config, folder, queues, devices, listing, slurm, targets, warm, kernel_seconds })
    }

    pub fn drop_driver_caches(&self, unused_for: Duration) {
        desk::drop_driver_caches(&self.folder, unused_for);
    }

    pub async fn devices(&self) -> Vec<Device> {
        [vec![Device::simulator()], self.devices_of(EngineName::Cuda).await, self.devices_of(EngineName::Opencl).await]
            .concat()
    }

    /// Having found none is believed only for a while.
    async fn devices_of(&self, engine: EngineName) -> Vec<Device> {
        if self.config.slurm_partition.is_some() {
            return slurm::gpu(&self.config).into_iter().filter(|gpu| gpu.engine == engine).collect();
        }
        let known = || {
            let listed = self.devices.lock().expect("no holder panics").get(&engine).cloned()?;
            let has_gpu = listed.devices.iter().any(|device| device.is_gpu);
            (has_gpu || listed.when.elapsed() < DEVICE_LIST_LIFE).then_some(listed.devices)
        };
        if let Some(devices) = known() {
            return devices;
        }
        let _alone = self.listing.lock().await;
        if let Some(devices) = known() {
            return devices;
        }
        let devices = match self.work(None, Task::ListDevices(engine), None).await {
            Ok((Outcome::Devices(devices), _)) => devices,
            other => {
                tracing::warn!(?engine, outcome = ?other.map(|(outcome, _)| outcome), "cannot list devices");
                Vec::new()
            }
        };
        let listed = Listed { devices: devices.clone(), when: Instant::now() };
        self.devices.lock().expect("no holder panics").insert(engine, listed);
        devices
    }

    /// Of the devices that fit, the least busy.
    pub async fn choose(&self, choice: &Choice, language: Language) -> Result<Device> {
        let mut devices = vec![Device::simulator()];
        for engine in [EngineName::Cuda, EngineName::Opencl] {
            if engine.runs(language) && choice.engine.is_none_or(|chosen| chosen == engine) {
                devices.extend(self.devices_of(engine).await);
            }
        }
        let fitting = choice.among(&devices, language)?;
        Ok(fitting.into_iter().min_by_key(|device| self.load(&device.id)).expect("at least one fits"))
    }

    /// How many jobs are running on a device or waiting for it.
    pub fn load(&self, device: &str) -> usize {
        self.queue(device).load()
    }

    pub async fn compile(&self, job: &Arc<Job>, unit: Unit, device: &Device) -> Result<Program> {
        let target = self.target(job, device).await?;
        let look_up = move || Compilation::new(unit, &target).map(|compilation| (compilation.cached(), compilation));
        let (cached, compilation) = spawn_blocking(look_up).await??;
        if let Some(program) = cached {
            return Ok(program);
        }
        let language = compilation.unit().language;
        let stage = format!("compiling {}", compilation.unit().main);
        job.begin(stage.clone()).await?;
        // A worker has no network, so the daemon itself installs a missing compiler.
        let told = job.clone();
        let progress = move |line: &str| told.update(|status| status.stage = line.to_owned());
        let tool = tokio::select! {
            tool = spawn_blocking(move || lanewise_compile::require_tool(language, &progress)) => tool??,
            problem = job.cancelled() => return Err(problem),
        };
        let _turn = self.compilers_turn(job, stage).await?;
        let outcome = self.work_for(job, Task::Compile(compilation.clone(), tool), None).await?;
        compiled(compilation, outcome).await.map_err(|problem| self.blaming_the_disk(problem))
    }

    /// A stored program's sources compiled afresh, or `None` where the compiler is not installed.
    pub async fn compile_again(&self, owner: i64, program: &Program) -> Result<Option<Program>> {
        let compilation = Compilation::new(Unit::of(program), &program.target.clone().unwrap_or_default())?;
        let compilation = compilation.as_in_first_release();
        let language = program.language;
        let look_up = move || (compilation.cached(), lanewise_compile::find_tool(language), compilation);
        match spawn_blocking(look_up).await? {
            (None, Ok(Some(tool)), compilation) => {
                let outcome = self.in_turn(owner, Task::Compile(compilation.clone(), tool)).await?;
                compiled(compilation, outcome).await.map(Some)
            }
            (cached, ..) => Ok(cached),
        }
    }

    pub async fn inquire(&self, owner: i64, inquiry: Inquiry) -> Result<Answer> {
        let (cached, tool, inquiry) = spawn_blocking(move || (inquiry.cached(), inquiry.tool(), inquiry)).await?;
        if let Some(answer) = cached {
            return Ok(answer);
        }
        match self.in_turn(owner, Task::Inquire(inquiry.clone(), tool?)).await?.0 {
            Outcome::Answered(answer) => Ok(spawn_blocking(move || {
                inquiry.keep(&answer);
                answer
            })
            .await?),
            Outcome::CompileFailed(error) => Err(error.into()),
            other => Err(wrong_answer(other)),
        }
    }

    /// For a compile that all of a session's viewers wait for, and so is no one request's job.
    async fn in_turn(&self, owner: i64, task: Task) -> Result<(Outcome, Vec<u8>)> {
        let turn = self.queue(COMPILERS).join(owner);
        turn.wait(|_| {}).await;
        self.work(None, task, None).await
    }

    /// Waits for the job's turn at work for the processors alone.
    pub async fn compilers_turn(&self, job: &Arc<Job>, stage: String) -> Result<Turn> {
        self.turn(job, COMPILERS, stage).await
    }

    pub async fn devices_turn(&self, job: &Arc<Job>, device: &Device) -> Result<Turn> {
        let name = if device.engine == EngineName::Sim { "the simulator" } else { &device.name };
        self.turn(job, &device.id, format!("running on {name}")).await
    }

    /// Gives the run in its stored form. The turn is the device's.
    pub async fn run(
        &self,
        job: &Job,
        _turn: Turn,
        device: &Device,
        ready: &Arc<Ready>,
        wanted: Wanted,
    ) -> Result<Vec<u8>> {
        match self.work_for(job, Task::Run(device.clone(), wanted), Some(ready)).await? {
            (Outcome::EngineFailed(error), _) => Err(error.into()),
            (Outcome::Ran { kernel_seconds }, product) => {
                self.kernel_seconds.get_or_create(&[("device", device.id.clone())]).inc_by(kernel_seconds);
                Ok(product)
            }
            (other, _) => Err(wrong_answer(other)),
        }
    }

    async fn target(&self, job: &Arc<Job>, device: &Device) -> Result<Target> {
        if device.engine != EngineName::Opencl {
            return device.target().map_err(Problem::unavailable);
        }
        if let Some(target) = self.targets.lock().expect("no holder panics").get(&device.id) {
            return Ok(target.clone());
        }
        let stage = format!("asking {} what it supports", device.name);
        let _turn = self.turn(job, &device.id, stage).await?;
        match self.work_for(job, Task::FindTarget(device.clone()), None).await?.0 {
            Outcome::Target(target) => {
                self.targets.lock().expect("no holder panics").insert(device.id.clone(), target.clone());
                Ok(target)
            }
            Outcome::EngineFailed(error) => Err(Problem::unavailable(error)),
            other => Err(wrong_answer(other)),
        }
    }

    fn queue(&self, name: &str) -> Queue {
        let room = || {
            let (slots, spare_slots) = match name {
                COMPILERS => (std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8), SPARE_SLOTS),
                _ if self.config.slurm_partition.is_some() => (self.config.slurm_jobs.max(1), SPARE_SLOTS),
                // One run already uses every core, but with a second slot a short one need not wait for a long one.
                "sim" => (2, SPARE_SLOTS),
                _ => (self.config.device_jobs.max(1), if self.config.share_devices { SPARE_SLOTS } else { 0 }),
            };
            Room { slots, slots_each: slots, spare_slots, patience: PATIENCE }
        };
        let mut queues = self.queues.lock().expect("no holder panics");
        queues.entry(name.to_owned()).or_insert_with(|| Queue::new(room())).clone()
    }

    async fn turn(&self, job: &Arc<Job>, queue: &str, stage: String) -> Result<Turn> {
        job.enter(stage, JobState::Queued).await?;
        let turn = self.queue(queue).join(job.account);
        tokio::select! {
            biased;
            problem = job.cancelled() => return Err(problem),
            () = turn.wait(|ahead| job.update(|status| status.position = Some(ahead))) => {}
        }
        job.update(|status| (status.state, status.position) = (JobState::Running, None));
        Ok(turn)
    }

    async fn work_for(&self, job: &Job, task: Task, ready: Option<&Arc<Ready>>) -> Result<(Outcome, Vec<u8>)> {
        tokio::select! {
            biased;
            problem = job.cancelled() => Err(problem),
            result = self.work(Some(job), task, ready) => result,
        }
    }

    /// With no room, a compiler or a worker fails in any of many ways, and may not even be able to say so.
    fn blaming_the_disk(&self, problem: Problem) -> Problem {
        let says_so =
            ["No space left on device", "Disk quota exceeded"].iter().any(|words| problem.detail.contains(words));
        if says_so || disk::has_less_room_than(&self.folder, LITTLE_ROOM_BYTES) {
            Problem::disk_full()
        } else {
            problem
        }
    }

    async fn work(&self, job: Option<&Job>, task: Task, ready: Option<&Arc<Ready>>) -> Result<(Outcome, Vec<u8>)> {
        let config = &self.config;
        let (memory_mib, seconds) = match task {
            Task::Compile(..) | Task::Inquire(..) => (config.compile_memory_mib, config.compile_seconds),
            Task::Run(..) => (config.run_memory_mib, config.run_seconds),
            Task::ListDevices(_) | Task::FindTarget(_) => (config.run_memory_mib, DRIVER_QUESTION_SECONDS),
        };
        let slurm_job = job.filter(|_| config.slurm_partition.is_some() && ready.is_some());
        let device = task.device().map(|device| device.id.clone());
        let needs_driver = task.needs_driver();
        let memory_bytes = mebibytes(memory_mib);
        let file_bytes = mebibytes(config.max_run_mib);
        let may_wait = needs_driver && ready.is_some() && slurm_job.is_none() && config.warm_seconds > 0;
        let order = Order { task, confine: config.confine, memory_bytes, file_bytes, may_wait };

        let warm = if let Some(device) = &device { self.warm.take(device, ready, &order).await } else { None };
        let (desk, waiting) = match warm {
            Some(Worker { desk, process }) => (desk, Some(process)),
            None => {
                let parent = self.folder.clone();
                let ready = ready.cloned();
                (Arc::new(spawn_blocking(move || Desk::new(&parent, &order, ready.as_deref())).await??), None)
            }
        };
        let on_tick = || {
            if let (Some(job), Some(progress)) = (job, desk.progress()) {
                job.update(|status| status.progress = Some(progress));
            }
        };
        let (bad_ending, waiting) = match slurm_job {
            Some(job) => (self.slurm.run(config, &desk.folder, needs_driver, job, on_tick).await?, None),
            None => {
                let mut process = waiting.map_or_else(|| Process::start(&desk.folder), Ok)?;
                match process.wait(memory_bytes, seconds, on_tick).await? {
                    Ending::Waiting => (None, Some(process)),
                    Ending::Exited(how) => (how, None),
                }
            }
        };
        // Removing a large folder blocks too, so only a waiting worker's outlives this.
        let waiting = waiting.filter(|_| may_wait).map(|process| Worker { process, desk: desk.clone() });
        let collected = spawn_blocking(move || desk.collect(bad_ending)).await?;
        let collected = collected.map_err(|problem| self.blaming_the_disk(problem))?;
        if let (Some(worker), Some(device), Some(ready)) = (waiting, device, ready) {
            self.warm.leave(&device, ready, worker, Duration::from_secs(config.warm_seconds));
        }
        Ok(collected)
    }
}
