//! A worker on this host. Dropping it ends the worker and all that it started.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::problem::{Problem, Result};
use crate::worker::Folder;

const WATCH_PERIOD: Duration = Duration::from_millis(100);
/// All else is withheld, tokens above all. These choose devices and find drivers and compilers.
const PASSED_ON: &[&str] = &["PATH", "LD_LIBRARY_PATH", "RAYON_NUM_THREADS", "RUST_BACKTRACE"];
const PASSED_ON_PREFIXES: &[&str] =
    &["CUDA_", "OCL_ICD_", "OPENCL_VENDOR_", "POCL_", "ROCR_", "HSA_", "RUSTICL_", "NVCC_CCBIN"];
const OWN_FOLDERS: &[&str] = &["HOME", "TMPDIR"];
const CACHE_FOLDERS: &[&str] = &["XDG_CACHE_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"];

pub(super) fn environment(folder: &Folder) -> impl Iterator<Item = (OsString, OsString)> {
    let is_passed_on =
        |name: &str| PASSED_ON.contains(&name) || PASSED_ON_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let inherited = std::env::vars_os().filter(move |(name, _)| name.to_str().is_some_and(is_passed_on));
    let own = OWN_FOLDERS.iter().map(|name| (name.into(), folder.out().into()));
    inherited.chain(own).chain(CACHE_FOLDERS.iter().map(|name| (name.into(), folder.cache().into())))
}

struct Group(i32);

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: a plain system call, on a group that this module made.
        unsafe { libc::kill(-self.0, libc::SIGKILL) };
    }
}

/// Gives how the worker ended, when that was not well.
pub(super) async fn run(
    folder: &Folder,
    memory_bytes: u64,
    seconds: u64,
    on_tick: impl Fn(),
) -> Result<Option<String>> {
    let log = File::create(folder.log())?;
    // This path still works after an upgrade has replaced the program's file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("lanewise").args(["worker", "--tethered"]).arg(&folder.0).current_dir(folder.out()).process_group(0);
    command.env_clear().envs(environment(folder)).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let (group, _tether) = (Group(child.id().expect("it has not been waited for") as i32), child.stdin.take());

    let watch = async {
        loop {
            tokio::time::sleep(WATCH_PERIOD).await;
            on_tick();
            if resident_bytes(group.0).is_some_and(|bytes| bytes > memory_bytes) {
                return;
            }
        }
    };
    tokio::select! {
        status = child.wait() => match status? {
            status if status.signal() == Some(libc::SIGXFSZ) => Err(Problem::invalid("the result is over this daemon's limit of size")),
            status => Ok((!status.success()).then(|| status.to_string())),
        },
        () = watch => Err(Problem::invalid(format!("the job was stopped at its limit of {} MiB of memory", memory_bytes >> 20))),
        () = tokio::time::sleep(Duration::from_secs(seconds)) => Err(past_deadline(seconds)),
    }
}

pub(super) fn past_deadline(seconds: u64) -> Problem {
    Problem::invalid(format!("the job was stopped at its deadline of {seconds} s"))
}

fn resident_bytes(process: i32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
