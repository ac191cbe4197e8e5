//! Fetches the tests, and lists them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const UNPACK: &str = "apt-get download piglit && mkdir tests && dpkg --fsys-tarfile piglit_*.deb | \
    tar -x -C tests --strip-components=5 --wildcards '*/piglit/tests/cl/program/execute' '*/piglit/generated_tests/cl'";

/// The folder that holds `tests` and `generated_tests`. It appears whole or not at all.
pub fn unpacked() -> Result<PathBuf> {
    let cache = lanewise_compile::cache_folder();
    let folder = lanewise_compile::cache_folder().join("piglit");
    if !folder.exists() {
        fs::create_dir_all(&cache)?;
        let staging = tempfile::tempdir_in(&cache)?;
        let output = Command::new("sh").args(["-c", UNPACK]).current_dir(&staging).output().context("cannot run sh")?;
        ensure!(
            output.status.success(),
            "cannot unpack Debian's piglit package: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        // Another process may have got there first.
        fs::rename(staging.path().join("tests"), &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

/// Every test file, in order, relative to `root`.
pub fn files(root: &Path) -> Result<Vec<String>> {
    let mut pending = vec![root.to_owned()];
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        } else if path.extension().is_some_and(|ending| ending == "cl" || ending == "program_test") {
            found.push(path.strip_prefix(root)?.to_string_lossy().into_owned());
        }
    }
    found.sort();
    Ok(found)
}
