//! Runs any build, and writes down the commands that it gave nvcc, for `lanewise run` to find.

use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use lanewise_compile::{NvccOptions, unpack};

use super::records::{BUILD_RECORD, Entry};

const RECORDER: (&str, &[u8]) = ("build_recorder.so", include_bytes!(concat!(env!("OUT_DIR"), "/build_recorder.so")));

/// One for each CUDA source of each command, in the form that `native/build_recorder.c` writes.
fn entries_in(list: &[u8]) -> Vec<Entry> {
    let mut words = list.split(|&byte| byte == 0).map(|word| String::from_utf8_lossy(word).into_owned());
    let mut entries = Vec::new();
    while let (Some(Ok(count)), Some(folder)) = (words.next().map(|count| count.parse()), words.next()) {
        let arguments: Vec<String> = words.by_ref().take(count).collect();
        for source in NvccOptions::read(&arguments[1..]).cuda_sources() {
            let file = source.to_string_lossy().into_owned();
            entries.push(Entry {
                directory: folder.clone().into(),
                file,
                command: None,
                arguments: Some(arguments.clone()),
            });
        }
    }
    entries
}

/// Also gives how many sources the build compiled. Earlier builds' other commands stay in it.
pub fn record_build(mut command: Command) -> Result<(ExitStatus, usize)> {
    let list = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let mut preloaded = unpack(&[RECORDER], |_| anyhow::Ok(()))?.join(RECORDER.0).into_os_string();
    preloaded.extend(std::env::var_os("LD_PRELOAD").into_iter().flat_map(|others| [":".into(), others]));
    command.env("LD_PRELOAD", preloaded).env("LANEWISE_BUILD_LIST", list.path());
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;

    let fresh = entries_in(&std::fs::read(&list)?);
    let n_sources = fresh.len();
    if n_sources > 0 {
        let mut entries: Vec<Entry> = match Path::new(BUILD_RECORD).exists() {
            true => serde_json::from_slice(&std::fs::read(BUILD_RECORD)?)
                .with_context(|| format!("cannot read {BUILD_RECORD}"))?,
            false => Vec::new(),
        };
        let product = |entry: &Entry| {
            let options = NvccOptions::read(entry.arguments.as_deref().unwrap_or_default());
            (entry.directory.join(&entry.file), options.output().map(Path::to_owned))
        };
        entries.retain(|old| fresh.iter().all(|new| product(new) != product(old)));
        entries.extend(fresh);
        let text = serde_json::to_string_pretty(&entries)?;
        std::fs::write(BUILD_RECORD, text).with_context(|| format!("cannot write {BUILD_RECORD}"))?;
    }
    Ok((status, n_sources))
}
