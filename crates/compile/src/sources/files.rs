//! Paths and texts, in the one form that the rest compares.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::Error;

/// Compilers end a line at CR, LF or both, and everything that counts lines later knows only LF.
pub(crate) fn as_shown(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

pub(crate) fn read_start(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(Error::while_trying(format!("read {}", path.display())))
}
