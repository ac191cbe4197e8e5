//! The daemon's side of a worker's folder: puts orders in and takes outcomes out. Every function blocks.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lanewise_stored::Stored;
use tempfile::TempDir;

use crate::kernel::Ready;
use crate::problem::{Problem, Result};
use crate::store::{Hash, SplitLaunch};
use crate::worker::{Folder, Input, Order, Outcome};

const DRIVER_CACHE: &str = "cache-";
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Dropping it removes the folder.
pub(super) struct Desk {
    pub folder: Folder,
    _temporary: TempDir,
}

impl Desk {
    pub fn new(parent: &Path, order: &Order, ready: Option<&Ready>) -> io::Result<Self> {
        let temporary = tempfile::tempdir_in(parent)?;
        let folder = Folder(temporary.path().to_owned());
        fs::create_dir(folder.out())?;
        fs::write(folder.order(), order.to_bytes())?;
        let put = |bytes: &[u8]| {
            let hash = Hash::of(bytes);
            fs::write(folder.buffer(&hash), bytes).map(|()| hash)
        };
        let launch = ready.map(|ready| SplitLaunch::of(&ready.launch, put)).transpose()?;
        let inputs = ready.zip(launch).map(|(Ready { program, plan, .. }, launch)| {
            [(Input::Program, program.to_bytes()), (Input::Launch, launch.to_bytes()), (Input::Plan, plan.to_bytes())]
        });
        inputs.iter().flatten().try_for_each(|(input, bytes)| fs::write(folder.input(*input), bytes))?;
        match inputs.filter(|_| order.task.needs_driver()) {
            Some(inputs) => std::os::unix::fs::symlink(driver_cache(parent, &inputs)?, folder.cache())?,
            None => fs::create_dir(folder.cache())?,
        }
        Ok(Self { folder, _temporary: temporary })
    }

    /// Clears the last order's outputs, so that they cannot pass for this one's.
    pub fn reorder(&self, order: &Order) -> io::Result<()> {
        fs::remove_file(self.folder.progress()).ok();
        fs::remove_file(self.folder.outcome())?;
        fs::write(self.folder.order(), order.to_bytes())
    }

    /// From 0 to 1.
    pub fn progress(&self) -> Option<f64> {
        let text = read_output(&self.folder.progress(), 8).ok()?;
        Some(f64::from(str::from_utf8(&text).ok()?.parse::<u8>().ok()?.min(100)) / 100.0)
    }

    /// An outcome that was written whole counts even when a driver then crashed on its way out.
    pub fn collect(&self, bad_ending: Option<String>) -> Result<(Outcome, Vec<u8>)> {
        let folder = &self.folder;
        match read_outcome(folder) {
            Some(made @ (Outcome::Compiled | Outcome::Ran { .. })) => {
                Ok((made, read_output(&folder.product(), u64::MAX)?))
            }
            Some(outcome) => Ok((outcome, Vec::new())),
            None => {
                let log = read_output(&folder.log(), MAX_LOG_BYTES).unwrap_or_default();
                let log = String::from_utf8_lossy(&log);
                let lines: Vec<&str> = log.trim().lines().collect();
                let ending = bad_ending.unwrap_or("no result".into());
                let last_words = lines[lines.len().saturating_sub(8)..].join("\n");
                Err(Problem::unavailable(format!("the worker died ({ending})\n{last_words:.2000}").trim_end()))
            }
        }
    }
}

/// A driver's compile takes seconds, and every block of a launch needs the same one. Only jobs with the very same
/// inputs share it, or one person's job could plant code in another's.
fn driver_cache(parent: &Path, inputs: &[(Input, Vec<u8>); 3]) -> io::Result<PathBuf> {
    let hashes = inputs.each_ref().map(|(_, bytes)| *blake3::hash(bytes).as_bytes());
    let cache = parent.join(format!("{DRIVER_CACHE}{}", blake3::hash(hashes.as_flattened())));
    fs::create_dir_all(&cache)?;
    fs::File::open(&cache)?.set_modified(SystemTime::now())?;
    Ok(cache)
}

pub(super) fn drop_driver_caches(parent: &Path, unused_for: Duration) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(DRIVER_CACHE) && age() > Some(unused_for) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

/// The worker writes it last of all.
pub(super) fn read_outcome(folder: &Folder) -> Option<Outcome> {
    Outcome::from_bytes(&read_output(&folder.outcome(), u64::MAX).ok()?).ok()
}

/// A worker's files are not trusted to be plain files.
fn read_output(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes).map(|_| bytes)
}
