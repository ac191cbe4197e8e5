//! Which files a program's binaries were made from, and those files compiled again with debug information.
//! Each thing is worked out once, by whichever thread first needs it, and several files at a time.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow};
use lanewise_compile::{Architecture, NvccOptions, Tool, compile_in_place};
use lanewise_kernel::Compiled;

use super::binary::Binary;
use super::confirm::{Mismatch, confirmed_flags, include_folders, plainest_flags, still_gives};
use super::records::{self, Step, is_record, records_near};
use super::search::sources_near;

/// A program with more has kernels that one run will not launch, and their files wait until they are needed.
const MAX_COMPILED_AHEAD: usize = 8;

struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().expect("no holder panics").entry(key).or_default().clone();
        cell.get_or_init(make).clone()
    }
}

/// Where a search begins.
pub struct Leads {
    /// The working folder.
    pub folder: PathBuf,
    /// The files, folders and records that the person has named.
    pub named: Vec<PathBuf>,
    /// Of a program that lanewise has built itself.
    pub steps: Vec<Step>,
}

#[derive(Default)]
pub struct Records {
    pub steps: Vec<Step>,
    /// One for each record that could not be read.
    pub warnings: Vec<String>,
}

pub struct Sources {
    pub nvcc: Tool,
    leads: Leads,
    /// For the compilers' temporary files. It goes when the capture ends, even if some compile has not.
    scratch: PathBuf,
    /// By the binary that they were sought near.
    recorded: Memo<PathBuf, Arc<Records>>,
    nearby: Memo<PathBuf, Arc<Vec<PathBuf>>>,
    /// By binary and source.
    confirmed: Memo<(PathBuf, PathBuf), Result<Step, Mismatch>>,
    still_given: Memo<(PathBuf, PathBuf), Option<bool>>,
    compiled: Memo<Compile, Result<Compiled, String>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Compile {
    folder: PathBuf,
    source: PathBuf,
    options: NvccOptions,
    architecture: Architecture,
}

impl Sources {
    pub fn new(nvcc: Tool, leads: Leads, scratch: &Path) -> Self {
        Self {
            nvcc,
            leads,
            scratch: scratch.to_owned(),
            recorded: Memo::default(),
            nearby: Memo::default(),
            confirmed: Memo::default(),
            still_given: Memo::default(),
            compiled: Memo::default(),
        }
    }

    pub fn records_for(&self, binary: &Path) -> Arc<Records> {
        self.recorded.get(binary.to_owned(), || {
            let named = self.leads.named.iter().filter_map(|path| std::path::absolute(path).ok());
            let named = named.flat_map(|path| if is_record(&path) { vec![path] } else { records_near(&path) });
            let near = [binary.parent().unwrap_or(binary), &self.leads.folder].into_iter().flat_map(records_near);
            let mut seen = BTreeSet::new();
            let mut found = Records { steps: self.leads.steps.clone(), warnings: Vec::new() };
            for record in named.chain(near).filter(|record| seen.insert(record.canonicalize().ok())) {
                match records::read(&record) {
                    Ok(steps) => found.steps.extend(steps),
                    Err(error) => found.warnings.push(format!("cannot read {}: {error:#}", record.display())),
                }
            }
            found.into()
        })
    }

    /// The `.cu` files nearby that a binary names, or all of them where it names none.
    pub fn candidates_for(&self, path: &Path, binary: &Binary) -> Arc<Vec<PathBuf>> {
        self.nearby.get(path.to_owned(), || {
            let stems = binary.source_stems();
            let is_named =
                |source: &PathBuf| stems.contains(&*source.file_stem().unwrap_or_default().to_string_lossy());
            let sources = sources_near(path, &self.leads.folder).into_iter();
            Arc::new(sources.filter(|source| stems.is_empty() || is_named(source)).collect())
        })
    }

    /// A step that makes the binary's code from this source.
    pub fn confirm(&self, source: &Path, path: &Path, binary: &Binary, capability: u32) -> Result<Step, Mismatch> {
        let step = |flags: &[String]| Step::new(&self.leads.folder, source, flags);
        self.confirmed.get((path.to_owned(), source.to_owned()), || {
            let plainest = plainest_flags(binary, &include_folders(source, &self.nvcc)?, capability);
            std::thread::scope(|scope| {
                // These flags are usually right, so the debuggable compile need not wait to hear so.
                scope.spawn(|| self.compile(&step(&plainest), capability));
                Ok(step(&confirmed_flags(source, &plainest, binary, capability, &self.nvcc, &self.scratch)?))
            })
        })
    }

    /// Whether a recorded step still gives the binary's code, where that can be told.
    pub fn still_gives(&self, step: &Step, path: &Path, binary: &Binary, capability: u32) -> Option<bool> {
        let check = || still_gives(step, binary, capability, &self.nvcc);
        self.still_given.get((path.to_owned(), step.source.clone()), check)
    }

    pub fn compile(&self, Step { folder, source, options, .. }: &Step, capability: u32) -> Result<Compiled> {
        let build = || match compile_in_place(source, options, folder, &self.nvcc, capability, &self.scratch) {
            Ok(program) => Compiled::read(program).map_err(|error| error.to_string()),
            Err(log @ lanewise_compile::Error::Rejected { .. }) => Err(format!(
                "{} does not compile:\n{log}\nhelp: give its flags with --source and --source-flags",
                source.display()
            )),
            Err(error) => Err(error.to_string()),
        };
        let architecture = options.architecture_for(Some(capability));
        let key = Compile { folder: folder.clone(), source: source.clone(), options: options.clone(), architecture };
        self.compiled.get(key, build).map_err(|reason| anyhow!(reason))
    }

    /// Begins to compile an executable's sources, so that its launches wait less. Nobody waits for a file that the
    /// program turns out not to need.
    pub fn compile_ahead(self: &Arc<Self>, path: &Path, binary: Binary, capability: u32) {
        let records = self.records_for(path);
        let is_linked =
            |step: &&Step| step.object.as_deref().and_then(Binary::open).is_some_and(|object| binary.holds(&object));
        let linked: Vec<&Step> = records.steps.iter().filter(is_linked).collect();
        let is_worth_a_search = linked.is_empty() && !binary.source_stems().is_empty();
        let candidates = if is_worth_a_search { self.candidates_for(path, &binary) } else { Arc::default() };
        // Of several files of one name, the nearest is the likeliest.
        let mut names = BTreeSet::new();
        let likeliest: Vec<&PathBuf> = candidates.iter().filter(|source| names.insert(source.file_name())).collect();
        if linked.len() + likeliest.len() > MAX_COMPILED_AHEAD {
            return;
        }
        for step in linked {
            let step = step.clone();
            let sources = self.clone();
            std::thread::spawn(move || sources.compile(&step, capability));
        }
        let binary = Arc::new(binary);
        for source in likeliest {
            let source = source.clone();
            let sources = self.clone();
            let binary = binary.clone();
            let path = path.to_owned();
            std::thread::spawn(move || {
                sources.confirm(&source, &path, &binary, capability).map(|step| sources.compile(&step, capability))
            });
        }
    }
}
