//! Learns how a program's `.cu` files were compiled, from the records that its build left near it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use lanewise_compile::shaping_options;
use lanewise_program::options::{Word, words};
use serde::{Deserialize, Serialize};

use crate::nvcc::{Flags, compile};

/// What `lanewise build` writes.
pub const BUILD_RECORD: &str = "lanewise-build.json";
const RECORDS: [&str; 3] = [BUILD_RECORD, "compile_commands.json", "build.ninja"];

/// One run of nvcc on one file.
#[derive(Clone, Debug)]
pub struct Step {
    pub folder: PathBuf,
    pub source: PathBuf,
    pub object: Option<PathBuf>,
    pub flags: Flags,
    /// The nvcc that a record names.
    pub compiler: Option<PathBuf>,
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
            folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
        children.sort();
        children
    };
    let is_build =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("build") || name == "out");
    let mut folders: Vec<PathBuf> = folder.ancestors().map(Path::to_owned).collect();
    let builds: Vec<PathBuf> = folder.ancestors().take(3).flat_map(children).filter(is_build).collect();
    folders.extend(builds.iter().flat_map(|build| [vec![build.clone()], children(build)].concat()));
    folders.iter().filter_map(|folder| RECORDS.iter().map(|name| folder.join(name)).find(|it| it.is_file())).collect()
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

/// CMake keeps a target's include folders in such a file.
fn with_option_files(mut words: impl Iterator<Item = String>, folder: &Path) -> Vec<String> {
    let mut all = Vec::new();
    while let Some(word) = words.next() {
        let file = match word.split_once('=').unwrap_or((&word, "")) {
            ("--options-file" | "-optf", "") => words.next(),
            ("--options-file" | "-optf", file) => Some(file.to_owned()),
            _ => None,
        };
        match file {
            Some(file) => all.extend(
                std::fs::read_to_string(folder.join(file)).ok().and_then(|it| shlex::split(&it)).unwrap_or_default(),
            ),
            None => all.push(word),
        }
    }
    all
}

/// What a `compile_commands.json` near a source says of its kernels, with whole paths.
pub fn recorded_options(source: &Path) -> Vec<String> {
    let Some(source) = source.canonicalize().ok().filter(|it| it.extension().is_some_and(|ending| ending == "cu"))
    else {
        return Vec::new();
    };
    let records =
        records_near(source.parent().unwrap_or(&source)).into_iter().filter(|it| !it.ends_with("build.ninja"));
    let mut steps = records.filter_map(|record| read(&record).ok()).flatten();
    let Some(step) = steps.find(|step| step.source.canonicalize().is_ok_and(|it| it == source)) else {
        return Vec::new();
    };
    let whole = |path: String| step.folder.join(path).to_string_lossy().into_owned();
    let options = words(&shaping_options(&step.flags.passed).unwrap_or_default()).unwrap_or_default().into_iter();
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
    let mut words = with_option_files(words.take_while(|word| word != "&&"), &directory);
    let source = directory.join(&file);
    let is_cuda = file.ends_with(".cu") || words.windows(2).any(|pair| pair == ["-x", "cu"]);
    let is_linking = !words.iter().any(|word| ["-c", "--compile", "-dc", "--device-c"].contains(&word.as_str()));
    words.remove(words.iter().position(|word| directory.join(word) == source)?);
    let flags = Flags::read(&words).without_other_files();
    let usual = if is_linking { "a.out".into() } else { Path::new(source.file_name()?).with_extension("o") };
    let object = Some(directory.join(flags.output.as_ref().unwrap_or(&usual)));
    is_cuda.then_some(Step { object, folder: directory, source, flags, compiler })
}
