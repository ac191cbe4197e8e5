//! A worker on a Slurm node, which shares the job folder. Dropping it cancels the Slurm job.
//!
//! Slurm's manual asks that `squeue` be called seldom. So the folder tells when a worker begins and when it is done,
//! and one call now and then tells of every job that waits or has died.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::process::Command;

use super::desk::read_outcome;
use super::process::{environment, past_deadline};
use super::{Job, JobState};
use crate::config::Config;
use crate::device::{Device, EngineName};
use crate::problem::{Problem, Result};
use crate::store::disk;
use crate::worker::Folder;

const FOLDER_PERIOD: Duration = Duration::from_millis(250);
/// A job that is over by then costs no call at all.
const FIRST_SQUEUE: Duration = Duration::from_secs(3);
const SQUEUE_PERIOD: Duration = Duration::from_secs(10);
/// A controller that restarts answers again within this.
const PATIENCE: Duration = Duration::from_secs(120);
const ID_FILE: &str = "slurm-job";
/// The paths come as arguments, so nothing needs quoting.
const SCRIPT: &str = "#!/bin/sh\nexec \"$1\" worker \"$2\"\n";

/// As `sbatch --parsable` prints it: a number, and after a semicolon the cluster, where there are several.
struct JobName {
    id: String,
    cluster: Option<String>,
}

/// What one call of `squeue` said.
struct Listing {
    asked: Instant,
    /// Each job's state and its reason, by id.
    jobs: Result<HashMap<String, (String, String)>>,
}

/// The latest listing of each cluster.
#[derive(Default)]
pub(super) struct Slurm(tokio::sync::Mutex<HashMap<Option<String>, Listing>>);

struct Submitted<'a>(&'a Path);

impl Drop for Submitted<'_> {
    fn drop(&mut self) {
        cancel_in(self.0);
    }
}

impl JobName {
    fn parse(text: &str) -> Self {
        let mut parts = text.trim().split(';').map(str::to_owned);
        Self { id: parts.next().unwrap_or_default(), cluster: parts.next() }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(self.cluster.iter().map(|cluster| format!("--clusters={cluster}")));
        command
    }
}

pub(super) fn gpu(config: &Config) -> Option<Device> {
    let partition = config.slurm_partition.as_ref().filter(|_| config.slurm_gpus > 0)?;
    Some(Device {
        id: "cuda:0".into(),
        engine: EngineName::Cuda,
        name: format!("a GPU of the Slurm partition {partition}"),
        is_gpu: true,
        compute_capability: Some(config.slurm_compute_capability),
    })
}

/// Where job folders go, if not under `data`. Clusters share home folders, so the database can stay on a local disk.
pub(super) fn shared_folder(config: &Config, data: &Path) -> Option<PathBuf> {
    let needs_another = config.slurm_partition.is_some() && !disk::is_on_network(data);
    config.slurm_folder.clone().or_else(|| needs_another.then(|| lanewise_compile::cache_folder().join("slurm")))
}

/// Cancels the Slurm job of a job folder, which may be one that a crashed daemon left.
pub(super) fn cancel_in(folder: &Path) {
    if let Ok(name) = std::fs::read_to_string(folder.join(ID_FILE)).map(|text| JobName::parse(&text))
        && let Err(error) = name.command("scancel").args(["--quiet", &name.id]).spawn()
    {
        tracing::warn!(id = name.id, %error, "cannot cancel a Slurm job");
    }
}

async fn list_jobs(beside: &JobName) -> Listing {
    let asked = Instant::now();
    let listed =
        output(beside.command("squeue").args(["--me", "--noheader", "--states=all", "--format=%i|%T|%r"])).await;
    let job = |line: &str| {
        let (id, rest) = line.split_once('|')?;
        let (state, reason) = rest.split_once('|')?;
        Some((id.to_owned(), (state.to_owned(), reason.to_owned())))
    };
    Listing { asked, jobs: listed.map(|text| text.lines().filter_map(job).collect()) }
}

impl Slurm {
    /// A job's state and its reason, once Slurm has been asked since it was submitted.
    async fn state(&self, name: &JobName, submitted: Instant) -> Option<Result<(String, String)>> {
        let mut listings = self.0.lock().await;
        let is_due = listings.get(&name.cluster).is_none_or(|listing| listing.asked.elapsed() > SQUEUE_PERIOD);
        if is_due && submitted.elapsed() > FIRST_SQUEUE {
            listings.insert(name.cluster.clone(), list_jobs(name).await);
        }
        let listing = listings.get(&name.cluster).filter(|listing| listing.asked > submitted)?;
        let state = |jobs: &HashMap<_, _>| jobs.get(&name.id).cloned().unwrap_or(("GONE".into(), "None".into()));
        Some(listing.jobs.as_ref().map(state).map_err(Problem::clone))
    }

    /// Gives how the worker ended, when that was not well.
    pub async fn run(
        &self,
        config: &Config,
        folder: &Folder,
        needs_gpu: bool,
        job: &Job,
        on_tick: impl Fn(),
    ) -> Result<Option<String>> {
        let printed = submit(config, folder, needs_gpu).await?;
        std::fs::write(folder.0.join(ID_FILE), &printed)?;
        let submitted = Submitted(&folder.0);
        let name = JobName::parse(&printed);
        let id = &name.id;
        let stage = job.status().stage;
        let submitted_at = Instant::now();
        let mut last_answer = submitted_at;
        let mut started = None;
        let ending = loop {
            tokio::time::sleep(FOLDER_PERIOD).await;
            if read_outcome(folder).is_some() {
                break None;
            }
            let (state, reason) = match self.state(&name, submitted_at).await {
                Some(Ok(answer)) => {
                    last_answer = Instant::now();
                    answer
                }
                Some(Err(problem)) if last_answer.elapsed() > PATIENCE => return Err(problem),
                _ => ("SUBMITTED".into(), "no word yet".into()),
            };
            match state.as_str() {
                "COMPLETED" => break None,
                "TIMEOUT" | "DEADLINE" => return Err(past_deadline(config.run_seconds)),
                "GONE" | "FAILED" | "CANCELLED" | "NODE_FAIL" | "BOOT_FAIL" | "OUT_OF_MEMORY" | "PREEMPTED" => {
                    break Some(format!("Slurm job {id} is {state}, reason {reason}"));
                }
                _ if state == "RUNNING" || folder.log().exists() => {
                    if started.get_or_insert_with(Instant::now).elapsed().as_secs() > config.run_seconds {
                        return Err(past_deadline(config.run_seconds));
                    }
                    job.update(|status| {
                        (status.state, status.stage) = (JobState::Running, format!("{stage} (Slurm job {id})"))
                    });
                    on_tick();
                }
                _ => job.update(|status| {
                    status.state = JobState::Queued;
                    status.stage = format!("Slurm job {id} is {} ({reason})", state.to_lowercase());
                }),
            }
        };
        std::fs::remove_file(submitted.0.join(ID_FILE))?;
        Ok(ending)
    }
}

async fn submit(config: &Config, folder: &Folder, needs_gpu: bool) -> Result<String> {
    let script = folder.0.join("script");
    std::fs::write(&script, SCRIPT)?;
    let option = |name: &str, path: &Path| OsString::from_iter([name.as_ref(), path.as_os_str()]);
    let mut sbatch = Command::new("sbatch");
    // A job inherits sbatch's environment. Slurm itself says which GPUs it may see.
    sbatch.env_clear().envs(environment(folder)).env_remove("CUDA_VISIBLE_DEVICES");
    sbatch
        .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(|name| name.starts_with("SLURM_CONF"))));
    sbatch.args(["--parsable", "--job-name=lanewise", "--no-requeue", "--nodes=1", "--ntasks=1"]);
    sbatch.arg(format!("--partition={}", config.slurm_partition.as_deref().unwrap_or_default()));
    sbatch.arg(format!("--time={}", config.run_seconds.div_ceil(60)));
    sbatch.args([option("--output=", &folder.log()), option("--chdir=", &folder.out())]);
    sbatch.args(needs_gpu.then(|| format!("--gres=gpu:{}", config.slurm_gpus)));
    sbatch.args(config.slurm_options.split_whitespace());
    sbatch.arg(script).arg(config.slurm_binary.clone().map_or_else(std::env::current_exe, Ok)?).arg(&folder.0);
    output(&mut sbatch).await
}

async fn output(command: &mut Command) -> Result<String> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let output =
        command.output().await.map_err(|error| Problem::unavailable(format!("cannot run Slurm's {name}: {error}")))?;
    if !output.status.success() {
        return Err(Problem::unavailable(format!("Slurm refused: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
