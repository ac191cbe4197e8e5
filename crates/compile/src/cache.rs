//! What compilers have made, kept by all that it was made from. A cache that fails only costs time.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::Error;

pub(crate) fn users_folder(setting: &str, base: Option<PathBuf>, name: &str) -> PathBuf {
    let folder =
        std::env::var_os(setting).map_or_else(|| base.unwrap_or_else(std::env::temp_dir).join(name), PathBuf::from);
    std::path::absolute(&folder).unwrap_or(folder)
}

pub fn cache_folder() -> PathBuf {
    users_folder("LANEWISE_CACHE", dirs::cache_dir(), "lanewise")
}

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

/// The cache's folder for files that travel inside lanewise, after `finish` has worked on them. It appears whole or
/// not at all.
pub fn unpack<E: From<Error>>(
    files: &[(&str, &[u8])],
    finish: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<PathBuf, E> {
    let mut hasher = blake3::Hasher::new();
    for (name, bytes) in files {
        hasher.update(name.as_bytes()).update(blake3::hash(bytes).as_bytes());
    }
    let parent = cache_folder().join("libraries");
    let folder = parent.join(&hasher.finalize().to_hex()[..24]);
    if folder.exists() {
        return Ok(folder);
    }
    let failed = |error| {
        let parent = parent.display();
        Error::Failed(format!("cannot write in {parent}: {error}\nhelp: set LANEWISE_CACHE to another folder"))
    };
    fs::create_dir_all(&parent).map_err(failed)?;
    let staging = tempfile::tempdir_in(&parent).map_err(failed)?;
    for (name, bytes) in files {
        let path = staging.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(staging.path())).map_err(failed)?;
        fs::write(path, bytes).map_err(failed)?;
    }
    finish(staging.path())?;
    match fs::rename(&staging, &folder) {
        // Another process may have been quicker.
        Err(error) if !folder.exists() => Err(failed(error).into()),
        _ => Ok(folder),
    }
}
