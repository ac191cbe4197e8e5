//! Holds kept launches' memory on disk until the program ends. Equal contents are stored once, compressed.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use blake3::Hash;
use lanewise_launch::Launch;
use tempfile::TempDir;

pub struct Spool {
    folder: TempDir,
    max_bytes: u64,
    pub stored_bytes: u64,
}

/// A launch whose allocations' bytes are in a spool.
pub struct Spooled {
    launch: Launch,
    contents: Vec<Hash>,
    pub bytes: u64,
}

impl Spool {
    pub fn new(max_bytes: u64) -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir().context("cannot make a temporary folder")?, max_bytes, stored_bytes: 0 })
    }

    fn file(&self, hash: &Hash) -> PathBuf {
        self.folder.path().join(hash.to_hex().as_str())
    }

    pub fn put(&mut self, mut launch: Launch) -> Result<Spooled> {
        let (mut contents, mut total) = (Vec::new(), 0);
        for allocation in &mut launch.allocations {
            let bytes = std::mem::take(&mut allocation.bytes);
            let hash = blake3::hash(&bytes);
            if !self.file(&hash).exists() {
                let packed = zstd::bulk::compress(&bytes, 1)?;
                ensure!(
                    self.stored_bytes + packed.len() as u64 <= self.max_bytes,
                    "the kept launches would take over {} MiB\nhelp: raise --max-mib, or choose fewer with --kernel",
                    self.max_bytes >> 20
                );
                let part = self.folder.path().join("part");
                let written = std::fs::write(&part, &packed).and_then(|()| std::fs::rename(&part, self.file(&hash)));
                written.with_context(|| format!("its memory cannot be saved in {}", self.folder.path().display()))?;
                self.stored_bytes += packed.len() as u64;
            }
            total += bytes.len() as u64;
            contents.push(hash);
        }
        Ok(Spooled { launch, contents, bytes: total })
    }

    pub fn get(&self, spooled: &Spooled) -> Result<Launch> {
        let mut launch = spooled.launch.clone();
        for (allocation, hash) in launch.allocations.iter_mut().zip(&spooled.contents) {
            allocation.bytes = zstd::decode_all(std::fs::File::open(self.file(hash))?)?;
        }
        Ok(launch)
    }
}
