//! Holds kept launches' memory on disk. Equal contents are stored once, compressed.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use blake3::Hash;
use lanewise_stored::{Buffer, Stored};
use tempfile::TempDir;

pub struct Spool {
    folder: Arc<TempDir>,
    max_bytes: u64,
    stored_bytes: u64,
}

/// Bytes in a spool, which lasts as long as any of these.
#[derive(Clone)]
pub struct Spooled {
    folder: Arc<TempDir>,
    pub hash: Hash,
    pub bytes: u64,
}

impl Spool {
    pub fn new(max_bytes: u64) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?.into();
        Ok(Self { folder, max_bytes, stored_bytes: 0 })
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<Spooled> {
        self.put_unless_held(bytes, None)
    }

    /// Bytes that `held` has too take no room here.
    pub fn put_unless_held(&mut self, bytes: &[u8], held: Option<&Spooled>) -> Result<Spooled> {
        let hash = blake3::Hasher::new().update_rayon(bytes).finalize();
        if let Some(held) = held.filter(|held| held.hash == hash) {
            return Ok(held.clone());
        }
        let spooled = Spooled { folder: self.folder.clone(), hash, bytes: bytes.len() as u64 };
        if !spooled.file().exists() {
            let packed = Buffer(bytes.into()).to_bytes();
            ensure!(
                self.stored_bytes + packed.len() as u64 <= self.max_bytes,
                "the kept launches would take over {} MiB\nhelp: raise --max-mib, or choose fewer with --kernel",
                self.max_bytes >> 20
            );
            let part = self.folder.path().join("part");
            let written = std::fs::write(&part, &packed).and_then(|()| std::fs::rename(&part, spooled.file()));
            written.with_context(|| format!("its memory cannot be saved in {}", self.folder.path().display()))?;
            self.stored_bytes += packed.len() as u64;
        }
        Ok(spooled)
    }
}

impl Spooled {
    fn file(&self) -> PathBuf {
        self.folder.path().join(self.hash.to_hex().as_str())
    }

    pub fn get(&self) -> Result<Vec<u8>> {
        Ok(Buffer::from_bytes(&std::fs::read(self.file())?)?.0.into_owned())
    }
}
