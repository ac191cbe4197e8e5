//! Which files a program's binaries were made from, and those files compiled again with debug information.
//! Each thing is worked out once, by whichever thread first needs it, and several files at a time.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow};
use lanewise_compile::{Build, Tool, adopt, require_tool};
use lanewise_kernel::Compiled;
use lanewise_program::Language;

use super::binary::Binary;
use super::builds::{self, Step};
use super::confirm::{confirmed_flags, include_folders, plainest_flags, still_gives};
use super::search::sources_near;
use crate::nvcc::{Flags, compile};
use crate::supervise::Shared;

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

#[derive(Default)]
pub struct Sources {
    /// Of a program that lanewise has built itself.
    given: Vec<Step>,
    /// By the binary that they were sought near.
    recorded: Memo<PathBuf, Arc<Vec<Step>>>,
    nearby: Memo<PathBuf, Arc<Vec<PathBuf>>>,
    /// By binary and source.
    confirmed: Memo<(PathBuf, PathBuf), Result<Step, String>>,
    still_given: Memo<(PathBuf, PathBuf), Option<bool>>,
    compiled: Memo<Compile, Result<Compiled, String>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Compile {
    folder: PathBuf,
    source: PathBuf,
    flags: Vec<String>,
    architecture: String,
}

impl Sources {
    pub fn new(given: Vec<Step>) -> Self {
        Self { given, ..Self::default() }
    }
}

pub fn is_record(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json" || ending == "ninja")
}

impl Shared<'_> {
    fn nvcc(&self) -> Result<Tool> {
        Ok(require_tool(Language::Cuda, &|line| self.host.progress(Some(line)))?)
    }

    pub fn steps_near(&self, binary: &Path) -> Arc<Vec<Step>> {
        self.sources.recorded.get(binary.to_owned(), || {
            let given = self.options.sources.iter().filter_map(|path| std::path::absolute(path).ok());
            let given = given.flat_map(|path| if is_record(&path) { vec![path] } else { builds::records_near(&path) });
            let near = [binary.parent().unwrap_or(binary), &self.folder].into_iter().flat_map(builds::records_near);
            let mut seen = BTreeSet::new();
            let records = given.chain(near).filter(|record| seen.insert(record.canonicalize().ok()));
            let read = |record: PathBuf| {
                let warn = |error: &_| self.warn(&format!("cannot read {}: {error:#}", record.display()));
                builds::read(&record).inspect_err(warn).ok()
            };
            Arc::new(self.sources.given.iter().cloned().chain(records.filter_map(read).flatten()).collect())
        })
    }

    /// The `.cu` files nearby that a binary names, or all of them where it names none.
    pub fn candidates_for(&self, path: &Path, binary: &Binary) -> Arc<Vec<PathBuf>> {
        self.sources.nearby.get(path.to_owned(), || {
            let stems = binary.source_stems();
            let is_named =
                |source: &PathBuf| stems.contains(&*source.file_stem().unwrap_or_default().to_string_lossy());
            let sources = sources_near(path, &self.folder).into_iter();
            Arc::new(sources.filter(|source| stems.is_empty() || is_named(source)).collect())
        })
    }

    /// A step that makes the binary's code from this source. The error's words follow the source's name.
    pub fn confirm(&self, source: &Path, path: &Path, binary: &Binary, capability: u32) -> Result<Step, String> {
        let step = |flags| Step {
            folder: self.folder.clone(),
            source: source.to_owned(),
            object: None,
            flags,
            compiler: None,
        };
        let confirm = || {
            let nvcc = self.nvcc()?;
            let folders =
                include_folders(source, &nvcc).map_err(|reason| anyhow!("cannot be compiled, since {reason}"))?;
            let plainest = plainest_flags(binary, &folders, capability);
            std::thread::scope(|scope| {
                // These flags are usually right, so the debuggable compile need not wait to hear so.
                scope.spawn(|| self.compile(&step(Flags::read(&plainest)), capability));
                confirmed_flags(source, &plainest, binary, capability, &nvcc).map(step)
            })
        };
        self.sources.confirmed.get((path.to_owned(), source.to_owned()), || confirm().map_err(|it| format!("{it:#}")))
    }

    /// Whether a recorded step still gives the binary's code, where that can be told.
    pub fn still_gives(&self, step: &Step, path: &Path, binary: &Binary, capability: u32) -> Option<bool> {
        let check = || still_gives(step, binary, capability, &self.nvcc().ok()?);
        self.sources.still_given.get((path.to_owned(), step.source.clone()), check)
    }

    pub fn compile(&self, Step { folder, source, flags, .. }: &Step, capability: u32) -> Result<Compiled> {
        let build = || {
            let nvcc = self.nvcc()?;
            let scratch = tempfile::tempdir()?;
            let output = scratch.path().join("program.ptx");
            let mut command = flags.command(&nvcc, Some(capability), folder);
            command.args(flags.is_relocatable.then_some("-rdc=true")).args(["-ptx", "-o"]).arg(&output).arg(source);
            compile(&mut command).map_err(|log| {
                let help = "help: give its flags with --source and --source-flags";
                anyhow!("{} does not compile:\n{log:#}\n{help}", source.display())
            })?;
            let ptx = String::from_utf8_lossy(&std::fs::read(output)?).into_owned();
            let build = Build { main: source, options: Some(&flags.passed), base: folder, nvcc: Some(&nvcc) };
            anyhow::Ok(Compiled::read(adopt(ptx, build)?)?)
        };
        let (number, suffix) = flags.architecture(Some(capability));
        let architecture = format!("{number}{suffix}");
        let key = Compile { folder: folder.clone(), source: source.clone(), flags: flags.passed.clone(), architecture };
        self.sources
            .compiled
            .get(key, || build().map_err(|error| format!("{error:#}")))
            .map_err(|reason| anyhow!(reason))
    }

    /// Compiles an executable's sources while it is still setting up, so that its launches wait less.
    pub fn compile_ahead(&self, path: &Path) {
        let Some(binary) = Binary::open(path).filter(|binary| !binary.fat_binaries().is_empty()) else { return };
        let target = self.host.target(Language::Cuda, None).ok();
        let Some(capability) = target.and_then(|target| target.compute_capability) else { return };
        if !self.options.choosing.kernels.is_empty() || !self.options.sources.is_empty() {
            return;
        }
        let steps = self.steps_near(path);
        let is_linked =
            |step: &&Step| step.object.as_deref().and_then(Binary::open).is_some_and(|it| binary.holds(&it));
        let linked: Vec<&Step> = steps.iter().filter(is_linked).collect();
        let is_worth_a_search = linked.is_empty() && !binary.source_stems().is_empty();
        let candidates = if is_worth_a_search { self.candidates_for(path, &binary) } else { Arc::default() };
        // Of several files of one name, the nearest is the likeliest.
        let mut names = BTreeSet::new();
        let likeliest: Vec<&PathBuf> = candidates.iter().filter(|source| names.insert(source.file_name())).collect();
        if linked.len() + likeliest.len() > MAX_COMPILED_AHEAD {
            return;
        }
        let binary = &binary;
        std::thread::scope(|scope| {
            linked.into_iter().for_each(|step| drop(scope.spawn(move || self.compile(step, capability))));
            for source in likeliest {
                scope.spawn(move || {
                    self.confirm(source, path, binary, capability).map(|it| self.compile(&it, capability))
                });
            }
        });
    }
}
