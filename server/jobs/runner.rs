//! Gets compiles and runs done by workers, each in its turn. However a worker ends, the daemon has only a message.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use lanewise_compile::{Compilation, Target, Unit};
use lanewise_program::{Language, Program};
use lanewise_stored::Stored;
use lanewise_trace::{EngineError, Request};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::queue::Queue;
use super::{Job, JobState, process, slurm};
use crate::config::{Config, mebibytes};
use crate::device::{Choice, Device, EngineName};
use crate::problem::{Problem, Result};
use crate::worker::{Folder, Input, Order, Outcome, Task};

const COMPILERS: &str = "compilers";
const DRIVER_CACHE: &str = "cache-";
const DRIVER_QUESTION_SECONDS: u64 = 60;
const MAX_LOG_BYTES: u64 = 1 << 20;

/// A run's program, launch and plan, in their stored form.
#[derive(Clone)]
pub struct Inputs(pub [(Input, Arc<Vec<u8>>); 3]);

pub struct Runner {
    config: Config,
    folder: PathBuf,
    queues: Mutex<HashMap<String, Queue>>,
    devices: OnceCell<Vec<Device>>,
    targets: Mutex<HashMap<String, Target>>,
}

impl Runner {
    /// Clears away what an earlier daemon left, so only the data folder's one daemon may call it.
    pub fn new(config: Config, data: &Path) -> anyhow::Result<Self> {
        let folder = match &config.slurm_folder {
            // Several daemons may share the one folder.
            Some(shared) => shared.join(&blake3::hash(data.as_os_str().as_encoded_bytes()).to_hex()[..16]),
            None => data.join("jobs"),
        };
        let folder = crate::store::make_private_folder(&folder)?;
        for left in fs::read_dir(&folder)?.flatten() {
            slurm::cancel_in(&left.path());
            fs::remove_dir_all(left.path()).ok();
        }
        Ok(Self { config, folder, queues: Mutex::default(), devices: OnceCell::new(), targets: Mutex::default() })
    }

    pub fn drop_driver_caches(&self, unused_for: Duration) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if entry.file_name().to_string_lossy().starts_with(DRIVER_CACHE) && age() > Some(unused_for) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
    }

    pub async fn devices(&self) -> &[Device] {
        let list = async |engine| match self.work(None, Task::ListDevices(engine), None).await {
            Ok((Outcome::Devices(devices), _)) => devices,
            other => {
                tracing::warn!(?engine, outcome = ?other.map(|(outcome, _)| outcome), "cannot list devices");
                Vec::new()
            }
        };
        let find = async || match &self.config.slurm_partition {
            Some(partition) => {
                let gpu = Device {
                    id: "cuda:0".into(),
                    engine: EngineName::Cuda,
                    name: format!("a GPU of the Slurm partition {partition}"),
                    is_gpu: true,
                    compute_capability: Some(self.config.slurm_compute_capability),
                };
                [Device::simulator()].into_iter().chain((self.config.slurm_gpus > 0).then_some(gpu)).collect()
            }
            None => {
                let (cuda, opencl) = tokio::join!(list(EngineName::Cuda), list(EngineName::Opencl));
                [vec![Device::simulator()], cuda, opencl].concat()
            }
        };
        self.devices.get_or_init(find).await
    }

    /// Of the devices that fit, the least busy.
    pub async fn choose(&self, choice: &Choice, language: Language) -> Result<Device> {
        let simulator = [Device::simulator()];
        let devices = if choice.engine == Some(EngineName::Sim) { &simulator } else { self.devices().await };
        let fitting = choice.among(devices, language)?;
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
        let (language, stage) = (compilation.unit().language, format!("compiling {}", compilation.unit().main));
        job.begin(stage.clone()).await?;
        // A worker has no network, so the daemon itself installs a missing compiler.
        let told = job.clone();
        let progress = move |line: &str| told.update(|status| status.stage = line.to_owned());
        let tool = tokio::select! {
            tool = spawn_blocking(move || lanewise_compile::require_tool(language, &progress)) => tool??,
            problem = job.cancelled() => return Err(problem),
        };
        match self.queued(job, COMPILERS, stage, Task::Compile(compilation.clone(), tool), None).await? {
            (Outcome::CompileFailed(error), _) => Err(error.into()),
            (_, product) => {
                let keep = move || Program::from_bytes(&product).inspect(|program| compilation.keep(program));
                spawn_blocking(keep).await?.map_err(Problem::unavailable)
            }
        }
    }

    /// Gives the run in its stored form.
    pub async fn run(
        &self,
        job: &Arc<Job>,
        device: &Device,
        inputs: Inputs,
        request: Request,
    ) -> Result<Result<Vec<u8>, EngineError>> {
        let stage =
            format!("running on {}", if device.engine == EngineName::Sim { "the simulator" } else { &device.name });
        Ok(match self.queued(job, &device.id, stage, Task::Run(device.clone(), request), Some(inputs)).await? {
            (Outcome::EngineFailed(error), _) => Err(error),
            (_, product) => Ok(product),
        })
    }

    async fn target(&self, job: &Arc<Job>, device: &Device) -> Result<Target> {
        if device.engine != EngineName::Opencl {
            return device.target().map_err(Problem::unavailable);
        }
        if let Some(target) = self.targets.lock().expect("no holder panics").get(&device.id) {
            return Ok(target.clone());
        }
        let stage = format!("asking {} what it supports", device.name);
        match self.queued(job, &device.id, stage, Task::FindTarget(device.clone()), None).await?.0 {
            Outcome::Target(target) => {
                self.targets.lock().expect("no holder panics").insert(device.id.clone(), target.clone());
                Ok(target)
            }
            Outcome::EngineFailed(error) => Err(Problem::unavailable(error)),
            other => Err(Problem::unavailable(format!("a worker gave a wrong answer: {other:?}"))),
        }
    }

    fn queue(&self, name: &str) -> Queue {
        let slots = || match name {
            COMPILERS => std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8),
            _ if self.config.slurm_partition.is_some() => self.config.slurm_jobs,
            // One run already uses every core, but with a second slot a short one need not wait for a long one.
            "sim" => 2,
            _ => 1,
        };
        self.queues
            .lock()
            .expect("no holder panics")
            .entry(name.to_owned())
            .or_insert_with(|| Queue::new(slots()))
            .clone()
    }

    async fn queued(
        &self,
        job: &Arc<Job>,
        queue: &str,
        stage: String,
        task: Task,
        inputs: Option<Inputs>,
    ) -> Result<(Outcome, Vec<u8>)> {
        job.enter(stage, JobState::Queued).await?;
        let turn = self.queue(queue).join(job.owner);
        let work = async {
            turn.wait(|ahead| job.update(|status| (status.state, status.position) = (JobState::Queued, Some(ahead))))
                .await;
            job.update(|status| (status.state, status.position) = (JobState::Running, None));
            self.work(Some(job), task, inputs).await
        };
        tokio::select! {
            biased;
            problem = job.cancelled() => Err(problem),
            result = work => result,
        }
    }

    async fn work(&self, job: Option<&Job>, task: Task, inputs: Option<Inputs>) -> Result<(Outcome, Vec<u8>)> {
        let config = &self.config;
        let (memory_mib, seconds) = match task {
            Task::Compile(..) => (config.compile_memory_mib, config.compile_seconds),
            Task::Run(..) => (config.run_memory_mib, config.run_seconds),
            Task::ListDevices(_) | Task::FindTarget(_) => (config.run_memory_mib, DRIVER_QUESTION_SECONDS),
        };
        let slurm_job = job.filter(|_| config.slurm_partition.is_some() && matches!(task, Task::Run(..)));
        let (needs_driver, memory_bytes) = (task.needs_driver(), mebibytes(memory_mib));
        let order = Order { task, confine: config.confine, memory_bytes, file_bytes: mebibytes(config.max_run_mib) };

        let temporary = tempfile::tempdir_in(&self.folder)?;
        let (folder, parent) = (Folder(temporary.path().to_owned()), self.folder.clone());
        let prepare = move || -> std::io::Result<Folder> {
            fs::create_dir(folder.out())?;
            match inputs.as_ref().filter(|_| needs_driver) {
                Some(inputs) => std::os::unix::fs::symlink(driver_cache(&parent, inputs)?, folder.cache())?,
                None => fs::create_dir(folder.cache())?,
            }
            fs::write(folder.order(), order.to_bytes())?;
            inputs
                .iter()
                .flat_map(|inputs| &inputs.0)
                .try_for_each(|(input, bytes)| fs::write(folder.input(*input), &**bytes))?;
            Ok(folder)
        };
        let folder = spawn_blocking(prepare).await??;
        let on_tick = || {
            let percent =
                read_output(&folder.progress(), 8).ok().and_then(|text| str::from_utf8(&text).ok()?.parse::<u8>().ok());
            if let (Some(job), Some(percent)) = (job, percent) {
                job.update(|status| status.progress = Some(f64::from(percent.min(100)) / 100.0));
            }
        };
        let ending = match slurm_job {
            Some(job) => slurm::run(config, &folder, needs_driver, job, on_tick).await?,
            None => process::run(&folder, memory_bytes, seconds, on_tick).await?,
        };
        spawn_blocking(move || collect(&folder, ending)).await?
    }
}

/// A driver's compile takes seconds, and every block of a launch needs the same one. Only jobs with the very same
/// inputs share it, or one person's job could plant code in another's.
fn driver_cache(parent: &Path, inputs: &Inputs) -> std::io::Result<PathBuf> {
    let hashes = inputs.0.each_ref().map(|(_, bytes)| *blake3::hash(bytes).as_bytes());
    let cache = parent.join(format!("{DRIVER_CACHE}{}", blake3::hash(hashes.as_flattened())));
    fs::create_dir_all(&cache)?;
    fs::File::open(&cache)?.set_modified(SystemTime::now())?;
    Ok(cache)
}

/// An outcome that was written whole counts even when a driver then crashed on its way out.
fn collect(folder: &Folder, ending: Option<String>) -> Result<(Outcome, Vec<u8>)> {
    match read_output(&folder.outcome(), u64::MAX).ok().and_then(|bytes| Outcome::from_bytes(&bytes).ok()) {
        Some(Outcome::Made) => Ok((Outcome::Made, read_output(&folder.product(), u64::MAX)?)),
        Some(outcome) => Ok((outcome, Vec::new())),
        None => {
            let log = read_output(&folder.log(), MAX_LOG_BYTES).unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            let lines: Vec<&str> = log.trim().lines().collect();
            let (ending, last_words) =
                (ending.unwrap_or("no result".into()), lines[lines.len().saturating_sub(8)..].join("\n"));
            Err(Problem::unavailable(format!("the worker died ({ending})\n{last_words:.2000}").trim_end()))
        }
    }
}

/// A worker's files are not trusted to be plain files.
fn read_output(path: &Path, max_bytes: u64) -> std::io::Result<Vec<u8>> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes).map(|_| bytes)
}
