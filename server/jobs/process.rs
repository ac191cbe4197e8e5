//! A worker on this host. Dropping it ends the worker and all that it started.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Child;

use crate::problem::{Problem, Result};
use crate::worker::{Folder, NUDGE};

const WATCH_PERIOD: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(5);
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
    let folders = OWN_FOLDERS.iter().map(|name| (name.into(), folder.out().into()));
    inherited.chain(folders).chain(CACHE_FOLDERS.iter().map(|name| (name.into(), folder.cache().into())))
}

pub(super) struct Process {
    child: Child,
    group: i32,
    /// The worker's standard input. It ends when this closes.
    tether: UnixStream,
}

pub(super) enum Ending {
    /// It has done its order, and waits for another.
    Waiting,
    /// With how, when that was not well.
    Exited(Option<String>),
}

impl Process {
    /// It begins on the order that is in the folder.
    pub fn start(folder: &Folder) -> Result<Self> {
        let log = File::create(folder.log())?;
        let (tether, workers_end) = std::os::unix::net::UnixStream::pair()?;
        // This path still works after an upgrade has replaced the program's file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("lanewise").args(["worker", "--tethered"]).arg(&folder.0);
        command.current_dir(folder.out()).process_group(0).env_clear().envs(environment(folder));
        command.stdin(OwnedFd::from(workers_end)).stdout(log.try_clone()?).stderr(log);
        tether.set_nonblocking(true)?;
        let tether = UnixStream::from_std(tether)?;
        let child = tokio::process::Command::from(command).spawn()?;
        Ok(Self { group: child.id().expect("it has not been waited for") as i32, child, tether })
    }

    /// Tells a waiting worker that its folder has a new order. False if it is no longer there to take it.
    pub async fn resume(&mut self) -> bool {
        let exchange = async { self.tether.write_u8(NUDGE).await.and(self.tether.read_u8().await) };
        matches!(tokio::time::timeout(PATIENCE, exchange).await, Ok(Ok(_)))
    }

    pub async fn wait(&mut self, memory_bytes: u64, seconds: u64, on_tick: impl Fn()) -> Result<Ending> {
        let watch = async {
            loop {
                tokio::time::sleep(WATCH_PERIOD).await;
                on_tick();
                if resident_bytes(self.group).is_some_and(|bytes| bytes > memory_bytes) {
                    return;
                }
            }
        };
        tokio::select! {
            Ok(_) = self.tether.read_u8() => Ok(Ending::Waiting),
            status = self.child.wait() => match status? {
                status if status.signal() == Some(libc::SIGXFSZ) => Err(Problem::invalid("the result is over this daemon's limit of size")),
                status => Ok(Ending::Exited((!status.success()).then(|| status.to_string()))),
            },
            () = watch => Err(Problem::invalid(format!("the job was stopped at its limit of {} MiB of memory", memory_bytes >> 20))),
            () = tokio::time::sleep(Duration::from_secs(seconds)) => Err(past_deadline(seconds)),
        }
    }

    /// Returns once the device has all its memory back.
    pub async fn end(mut self) {
        self.child.kill().await.ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // SAFETY: a plain system call, on a group that this module made.
        unsafe { libc::kill(-self.group, libc::SIGKILL) };
    }
}

pub(super) fn past_deadline(seconds: u64) -> Problem {
    Problem::invalid(format!("the job was stopped at its deadline of {seconds} s"))
}

fn resident_bytes(process: i32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
