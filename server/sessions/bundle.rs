//! A session as one file: a zip with a JSON manifest beside the stored program, launch, plan and runs.
//! A captured launch travels the same way, with no plan and no runs.

use std::io::{Cursor, Read, Write};

use lanewise_launch::Launch;
use lanewise_program::Program;
use lanewise_stored::Stored;
use lanewise_trace::Request;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Breakpoint, Files, Snapshot, Watch};
use crate::problem::{Problem, Result};

const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";
const MAX_MANIFEST_BYTES: u64 = 256 << 20;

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
    version: u32,
    pub name: Option<String>,
    /// The launch as written.
    pub spec: Option<Value>,
    pub runs: Vec<KeptRun>,
    pub breakpoints: Vec<Breakpoint>,
    pub watches: Vec<Watch>,
    pub snapshots: Vec<Snapshot>,
    #[serde(skip)]
    pub program: Vec<u8>,
    #[serde(skip)]
    pub launch: Vec<u8>,
    #[serde(skip)]
    pub plan: Option<Vec<u8>>,
    #[serde(skip)]
    pub data_files: Files,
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
            let manifest = serde_json::to_vec(self)?;
            let fixed = [
                (MANIFEST, Some(&manifest)),
                ("program", Some(&self.program)),
                ("launch", Some(&self.launch)),
                ("plan", self.plan.as_ref()),
            ];
            let fixed = fixed.into_iter().filter_map(|(name, bytes)| Some((name.to_owned(), bytes?)));
            let runs = self.runs.iter().zip(1..).map(|(run, number)| (format!("runs/{number}"), &run.bytes));
            let data_files = self.data_files.iter().map(|(name, bytes)| (format!("data/{name}"), bytes));
            let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
            for (name, bytes) in fixed.chain(runs).chain(data_files) {
                // Stored forms are compressed already.
                let method = if name == MANIFEST { CompressionMethod::Deflated } else { CompressionMethod::Stored };
                zip.start_file(name, SimpleFileOptions::default().compression_method(method).large_file(true))?;
                zip.write_all(bytes)?;
            }
            Ok(zip.finish()?.into_inner())
        };
        write().expect("writing to memory does not fail")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(bytes)
            .map_err(|error| Problem::invalid(format!("this is not a session file that lanewise can open: {error:#}")))
    }

    fn read(bytes: &[u8]) -> anyhow::Result<Self> {
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        let (mut entries, mut room) = (Files::new(), bytes.len() as u64 + MAX_MANIFEST_BYTES);
        for index in 0..zip.len() {
            let (entry, mut content) = (zip.by_index(index)?, Vec::new());
            let name = entry.name()?.to_string();
            room -= entry.take(room).read_to_end(&mut content)? as u64;
            anyhow::ensure!(room > 0, "it unpacks to over {} MiB more than its own size", MAX_MANIFEST_BYTES >> 20);
            entries.insert(name, content);
        }
        let mut take = |name: &str| entries.remove(name).ok_or_else(|| anyhow::anyhow!("it has no {name}"));
        let manifest = take(MANIFEST)?;
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(&manifest)?;
        anyhow::ensure!(
            version == VERSION,
            "its format is version {version}, and this lanewise reads version {VERSION}"
        );
        let mut bundle: Self = serde_json::from_slice(&manifest)?;
        (bundle.program, bundle.launch) = (take("program")?, take("launch")?);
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
