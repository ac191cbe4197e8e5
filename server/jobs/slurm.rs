//! A worker on a Slurm node, which shares the job folder. Dropping it cancels the Slurm job.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::process::Command;

use super::process::{environment, past_deadline};
use super::{Job, JobState};
use crate::config::Config;
use crate::problem::{Problem, Result};
use crate::worker::Folder;

const POLL_PERIOD: Duration = Duration::from_millis(500);
/// A controller that restarts answers again within this.
const PATIENCE: Duration = Duration::from_secs(120);
const ID_FILE: &str = "slurm-job";
/// The paths come as arguments, so nothing needs quoting.
const SCRIPT: &str = "#!/bin/sh\nexec \"$1\" worker \"$2\"\n";

struct Submitted<'a>(&'a Path);

impl Drop for Submitted<'_> {
    fn drop(&mut self) {
        cancel_in(self.0);
    }
}

/// Cancels the Slurm job of a job folder, which may be one that a crashed daemon left.
pub(super) fn cancel_in(folder: &Path) {
    if let Ok(id) = std::fs::read_to_string(folder.join(ID_FILE))
        && let Err(error) = Command::new("scancel").args(["--quiet", id.trim()]).spawn()
    {
        tracing::warn!(id, %error, "cannot cancel a Slurm job");
    }
}

/// Gives how the worker ended, when that was not well.
pub(super) async fn run(
    config: &Config,
    folder: &Folder,
    needs_gpu: bool,
    job: &Job,
    on_tick: impl Fn(),
) -> Result<Option<String>> {
    let id = submit(config, folder, needs_gpu).await?;
    std::fs::write(folder.0.join(ID_FILE), &id)?;
    let submitted = Submitted(&folder.0);
    let (stage, mut last_answer, mut started) = (job.status().stage, Instant::now(), None);
    let ending = loop {
        tokio::time::sleep(POLL_PERIOD).await;
        let answer =
            match output(Command::new("squeue").args(["--noheader", "--states=all", "--format=%T|%r", "--jobs", &id]))
                .await
            {
                Ok(answer) => answer,
                Err(problem) if last_answer.elapsed() > PATIENCE => return Err(problem),
                Err(_) => continue,
            };
        last_answer = Instant::now();
        match answer.split_once('|').unwrap_or((&answer, "")) {
            ("COMPLETED", _) => break None,
            ("TIMEOUT" | "DEADLINE", _) => return Err(past_deadline(config.run_seconds)),
            ("" | "FAILED" | "CANCELLED" | "NODE_FAIL" | "BOOT_FAIL" | "OUT_OF_MEMORY" | "PREEMPTED", _) => {
                break Some(format!("Slurm job {id} is {}", answer.replace('|', ", reason ")));
            }
            ("RUNNING" | "COMPLETING", _) => {
                if started.get_or_insert(last_answer).elapsed().as_secs() > config.run_seconds {
                    return Err(past_deadline(config.run_seconds));
                }
                job.update(|status| {
                    (status.state, status.stage) = (JobState::Running, format!("{stage} (Slurm job {id})"))
                });
                on_tick();
            }
            (state, reason) => job.update(|status| {
                status.state = JobState::Queued;
                status.stage = format!("Slurm job {id} is {} ({reason})", state.to_lowercase());
            }),
        }
    };
    std::fs::remove_file(submitted.0.join(ID_FILE))?;
    Ok(ending)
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
    Ok(output(&mut sbatch).await?.split(';').next().unwrap_or_default().to_owned())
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
