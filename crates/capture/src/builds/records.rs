//! Learns how a program's `.cu` files were compiled, from the records that its build left near it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use lanewise_compile::NvccOptions;
use lanewise_program::options::{Word, words};
use serde::{Deserialize, Serialize};

use super::tools::compile;

/// What `lanewise build` writes.
pub const BUILD_RECORD: &str = "lanewise-build.json";
const RECORDS: [&str; 3] = [BUILD_RECORD, "compile_commands.json", "build.ninja"];

/// One run of nvcc on one file.
#[derive(Clone, Debug)]
pub struct Step {
    pub folder: PathBuf,
    pub source: PathBuf,
    pub object: Option<PathBuf>,
    pub options: NvccOptions,
    /// The nvcc that a record names.
    pub compiler: Option<PathBuf>,
}

impl Step {
    /// One that no build has recorded.
    pub fn new(folder: &Path, source: &Path, options: &[String]) -> Self {
        let options = NvccOptions::read(options);
        Self { folder: folder.to_owned(), source: source.to_owned(), object: None, options, compiler: None }
    }
}

pub fn is_record(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json" || ending == "ninja")
}

#[derive(Deserialize, Serialize)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    pub arguments: Option<Vec<String>>,
}

/// The record of each build in or above a folder, or in a folder there whose name has `build` in it.
/// setuptools keeps its own one level further down.
pub fn records_near(folder: &Path) -> Vec<PathBuf> {
    let children = |folder: &Path| {
        let mut children: Vec<PathBuf> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        children.sort();
        children
    };
    let is_build =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("build") || name == "out");
    let mut folders: Vec<PathBuf> = folder.ancestors().map(Path::to_owned).collect();
    let builds: Vec<PathBuf> = folder.ancestors().take(3).flat_map(children).filter(is_build).collect();
    folders.extend(builds.iter().flat_map(|build| [vec![build.clone()], children(build)].concat()));
    folders
        .iter()
        .filter_map(|folder| RECORDS.iter().map(|name| folder.join(name)).find(|record| record.is_file()))
        .collect()
}

pub fn read(record: &Path) -> Result<Vec<Step>> {
    let json = if record.extension().is_some_and(|ending| ending == "ninja") {
        compile(
            Command::new("ninja")
                .current_dir(record.parent().unwrap_or(record))
                .arg("-f")
                .arg(record)
                .args(["-t", "compdb"]),
        )?
    } else {
        String::from_utf8_lossy(&std::fs::read(record)?).into_owned()
    };
    let entries: Vec<Entry> =
        serde_json::from_str(json.trim_start_matches('\u{feff}')).context("it is no list of commands")?;
    Ok(entries.into_iter().filter_map(step).collect())
}

/// What a `compile_commands.json` near a source says of its kernels, with whole paths.
pub fn recorded_options(source: &Path) -> Vec<String> {
    let Some(source) = source.canonicalize().ok().filter(|path| path.extension().is_some_and(|ending| ending == "cu"))
    else {
        return Vec::new();
    };
    let records =
        records_near(source.parent().unwrap_or(&source)).into_iter().filter(|record| !record.ends_with("build.ninja"));
    let mut steps = records.filter_map(|record| read(&record).ok()).flatten();
    let Some(step) = steps.find(|step| step.source.canonicalize().is_ok_and(|whole| whole == source)) else {
        return Vec::new();
    };
    let whole = |path: String| step.folder.join(path).to_string_lossy().into_owned();
    let options = words(&step.options.shaping().unwrap_or_default()).unwrap_or_default().into_iter();
    let options = options.flat_map(|word| match word {
        Word::IncludeFolder(path) => Word::IncludeFolder(whole(path)).spelled(),
        Word::LibraryFolder(path) => Word::LibraryFolder(whole(path)).spelled(),
        Word::Include(path) => Word::Include(whole(path)).spelled(),
        other => other.spelled(),
    });
    options.collect()
}

fn step(Entry { directory, file, command, arguments }: Entry) -> Option<Step> {
    let words = arguments.or_else(|| shlex::split(&command?))?;
    // A wrapper such as ccache may come before the compiler, and further commands after it.
    let mut words = words.into_iter().skip_while(|word| !Path::new(word).ends_with("nvcc"));
    let compiler = words.next().map(PathBuf::from);
    let words_in = |file: &str| {
        let text = std::fs::read_to_string(directory.join(file)).unwrap_or_default();
        shlex::split(&text).unwrap_or_default()
    };
    let options = NvccOptions::read(&Vec::from_iter(words.take_while(|word| word != "&&"))).with_option_files(words_in);
    let source = directory.join(&file);
    let is_cuda = options.cuda_sources().iter().any(|named| directory.join(named) == source);
    let usual = if options.is_linking() { "a.out".into() } else { Path::new(source.file_name()?).with_extension("o") };
    let object = Some(directory.join(options.output().unwrap_or(&usual)));
    is_cuda.then(|| Step { object, folder: directory, source, options: options.without_files(), compiler })
}
