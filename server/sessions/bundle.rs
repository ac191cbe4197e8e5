//! A session as one file: a zip with a JSON manifest beside the stored program, launch, plan and runs.
//! A captured launch travels the same way, with no plan and no runs.

use std::io::{self, BufReader, BufWriter, Cursor, Read, Write};

use anyhow::Context;
use lanewise_launch::Launch;
use lanewise_program::Program;
use lanewise_stored::Stored;
use lanewise_trace::Request;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Breakpoint, Files, Snapshot, SnapshotOutline, SnapshotTable, Watch};
use crate::allocator::Scale;
use crate::problem::{Problem, Result};

const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";

/// A mark, with who made it and when. The first release wrote neither.
#[derive(Debug, Serialize, Deserialize)]
pub struct Signed<T> {
    pub author: Option<String>,
    pub created: Option<String>,
    #[serde(flatten)]
    pub body: T,
}

/// The manifest has it whole, but in memory its table stays packed, so that only one is ever unpacked.
#[derive(Debug)]
pub struct PackedSnapshot {
    pub outline: Signed<SnapshotOutline>,
    pub table: Vec<u8>,
}

/// Fails once its thread holds too much more than when it began, however little of the file that took.
struct Weighed<R> {
    reader: R,
    scale: Scale,
    max_bytes: u64,
}

/// A run in its stored form.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeptRun {
    pub request: Request,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// The fields that the manifest skips are entries of their own.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bundle {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    pub name: Option<String>,
    /// The launch as written.
    pub spec: Option<Value>,
    pub runs: Vec<KeptRun>,
    pub breakpoints: Vec<Signed<Breakpoint>>,
    pub watches: Vec<Signed<Watch>>,
    pub snapshots: Vec<PackedSnapshot>,
    #[serde(skip)]
    pub program: Vec<u8>,
    #[serde(skip)]
    pub launch: Vec<u8>,
    #[serde(skip)]
    pub plan: Option<Vec<u8>>,
    #[serde(skip)]
    pub data_files: Files,
}

impl Serialize for PackedSnapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Signed { author, created, body } = &self.outline;
        let table = SnapshotTable::from_bytes(&self.table).map_err(serde::ser::Error::custom)?;
        let body = Snapshot { outline: body.clone(), table };
        Signed { author: author.clone(), created: created.clone(), body }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PackedSnapshot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Signed { author, created, body: Snapshot { outline, table } } = Signed::deserialize(deserializer)?;
        Ok(Self { outline: Signed { author, created, body: outline }, table: table.to_bytes() })
    }
}

impl<R: Read> Read for Weighed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.scale.bytes().max(0) as u64 > self.max_bytes {
            return Err(io::Error::other(format!("it takes over {} MiB to unpack", self.max_bytes >> 20)));
        }
        self.reader.read(buffer)
    }
}

/// The version comes first in a manifest, so a later format is named before any of it is misread.
fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format!(
            "its format is version {other}, and this lanewise reads version {VERSION}"
        ))),
    }
}

impl Bundle {
    pub fn new(program: Vec<u8>, launch: Vec<u8>) -> Self {
        Self { version: VERSION, program, launch, ..Self::default() }
    }

    pub fn of_launch(program: &Program, launch: &Launch) -> Self {
        Self::new(program.to_bytes(), launch.to_bytes())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let write = || -> anyhow::Result<Vec<u8>> {
            let fixed =
                [("program", Some(&self.program)), ("launch", Some(&self.launch)), ("plan", self.plan.as_ref())];
            let fixed = fixed.into_iter().filter_map(|(name, bytes)| Some((name.to_owned(), bytes?)));
            let runs = self.runs.iter().zip(1..).map(|(run, number)| (format!("runs/{number}"), &run.bytes));
            let data_files = self.data_files.iter().map(|(name, bytes)| (format!("data/{name}"), bytes));
            let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
            let packed_by = |method| SimpleFileOptions::default().compression_method(method).large_file(true);
            zip.start_file(MANIFEST, packed_by(CompressionMethod::Deflated))?;
            let mut manifest = BufWriter::new(&mut zip);
            serde_json::to_writer(&mut manifest, self)?;
            manifest.flush()?;
            drop(manifest);
            for (name, bytes) in fixed.chain(runs).chain(data_files) {
                // Stored forms are compressed already.
                zip.start_file(name, packed_by(CompressionMethod::Stored))?;
                zip.write_all(bytes)?;
            }
            Ok(zip.finish()?.into_inner())
        };
        write().expect("writing to memory does not fail")
    }

    /// Reading it may take `spare_bytes` of memory, beside a few times the file's own size.
    pub fn from_bytes(bytes: &[u8], spare_bytes: u64) -> Result<Self> {
        Self::read(bytes, spare_bytes.saturating_add(4 * bytes.len() as u64))
            .map_err(|error| Problem::invalid(format!("this is not a session file that lanewise can open: {error:#}")))
    }

    fn read(bytes: &[u8], max_bytes: u64) -> anyhow::Result<Self> {
        let scale = Scale::new();
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        let mut entries = Files::new();
        let mut manifest = None;
        for index in 0..zip.len() {
            let mut entry = Weighed { reader: zip.by_index(index)?, scale, max_bytes };
            let name = entry.reader.name()?.to_string();
            if name == MANIFEST {
                manifest = Some(serde_json::from_reader(BufReader::new(entry))?);
            } else {
                entry.read_to_end(entries.entry(name).or_default())?;
            }
        }
        let mut bundle = manifest.filter(|bundle: &Self| bundle.version == VERSION).context("it has no manifest")?;
        let mut take = |name: &str| entries.remove(name).with_context(|| format!("it has no {name}"));
        bundle.program = take("program")?;
        bundle.launch = take("launch")?;
        bundle.plan = (!bundle.runs.is_empty()).then(|| take("plan")).transpose()?;
        for (run, number) in bundle.runs.iter_mut().zip(1..) {
            run.bytes = take(&format!("runs/{number}"))?;
        }
        bundle.data_files = entries
            .into_iter()
            .filter_map(|(name, bytes)| Some((name.strip_prefix("data/")?.to_owned(), bytes)))
            .collect();
        Ok(bundle)
    }
}
