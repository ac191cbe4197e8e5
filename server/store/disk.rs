//! The disk under the data folder: whether SQLite can trust it, and getting by when it is full.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use super::Store;
use crate::problem::Result;

/// Holds room for the database's log, which even a deletion must write to.
const RESERVE_FILE: &str = "reserve";
const RESERVE_BYTES: i64 = 1 << 20;

/// The numbers that `statfs` gives NFS, SMB, CIFS, SMB2, Ceph, Lustre, GPFS, BeeGFS, AFS and 9P.
const NETWORK_FILE_SYSTEMS: &[u32] = &[
    0x6969,
    0x517b,
    0xff53_4d42,
    0xfe53_4d42,
    0xc3_6400,
    0xbd0_0bd0,
    0x4750_4653,
    0x1983_0326,
    0x5346_414f,
    0x102_1997,
];

fn statistics(folder: &Path) -> io::Result<libc::statfs> {
    let folder = File::open(folder)?;
    // SAFETY: zeros are a valid `statfs`, and the descriptor is open.
    let mut statistics = unsafe { std::mem::zeroed() };
    match unsafe { libc::fstatfs(folder.as_raw_fd(), &mut statistics) } {
        0 => Ok(statistics),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn is_on_network(folder: &Path) -> bool {
    statistics(folder).is_ok_and(|disk| NETWORK_FILE_SYSTEMS.contains(&(disk.f_type as u32)))
}

/// Some file systems count no blocks at all, and those are never full.
pub fn has_less_room_than(folder: &Path, bytes: u64) -> bool {
    statistics(folder).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_bsize as u64) < bytes)
}

impl Store {
    /// Takes as much of the reserve as the disk has room for.
    pub fn keep_reserve(&self) {
        if let Ok(reserve) = File::options().append(true).create(true).open(self.folder.join(RESERVE_FILE)) {
            // SAFETY: a plain system call, on an open descriptor.
            unsafe { libc::posix_fallocate(reserve.as_raw_fd(), 0, RESERVE_BYTES) };
        }
    }

    /// For the changes that must work on a full disk: those that free room, and those that take access away.
    pub(super) async fn even_when_full<T, F: Future<Output = Result<T>>>(&self, change: impl Fn() -> F) -> Result<T> {
        match change().await {
            Err(problem) if problem.is_disk_full() => {
                fs::remove_file(self.folder.join(RESERVE_FILE)).ok();
                let result = change().await;
                // Once the log is copied into the database, its room is free again.
                sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.pool).await.ok();
                self.keep_reserve();
                result
            }
            result => result,
        }
    }
}
