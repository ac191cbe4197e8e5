//! What compilers have made, kept by all that it was made from. A cache that fails only costs time.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::cache_folder;

pub(crate) struct Entry(PathBuf);

impl Entry {
    pub fn new(shelf: &str, key: &impl Serialize) -> Self {
        let content = postcard::to_stdvec(key).expect("every sequence has a length");
        Self(cache_folder().join(shelf).join(blake3::hash(&content).to_hex().as_str()))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        fs::read(&self.0).ok()
    }

    pub fn write(&self, bytes: &[u8]) {
        let write = |folder: &Path| -> std::io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            Ok(file.persist(&self.0).map(drop)?)
        };
        self.0.parent().map(write);
    }
}
