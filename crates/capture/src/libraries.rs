//! Puts the libraries that travel inside lanewise where a program can load them, once for each version of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The cache's folder for these files, after `finish` has worked on them. It appears whole or not at all.
pub fn unpack(files: &[(&str, &[u8])], finish: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = blake3::Hasher::new();
    for (name, bytes) in files {
        hasher.update(name.as_bytes()).update(blake3::hash(bytes).as_bytes());
    }
    let parent = lanewise_compile::cache_folder().join("libraries");
    let folder = parent.join(&hasher.finalize().to_hex()[..24]);
    if !folder.exists() {
        let failed = || format!("cannot write in {}\nhelp: set LANEWISE_CACHE to another folder", parent.display());
        let staging =
            std::fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent)).with_context(failed)?;
        for (name, bytes) in files {
            let path = staging.path().join(name);
            let folder = path.parent().unwrap_or(staging.path());
            std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes)).with_context(failed)?;
        }
        finish(staging.path())?;
        // Another process may have been quicker.
        std::fs::rename(&staging, &folder)
            .or_else(|error| folder.exists().then_some(()).ok_or(error))
            .with_context(failed)?;
    }
    Ok(folder)
}
