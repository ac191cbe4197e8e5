//! Looks for a binary's sources and their headers on disk, where no build has left a record. It only proposes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 6;
/// How far above a binary its sources may begin, and above a source its headers.
const BINARY_ANCESTORS: usize = 3;
const SOURCE_ANCESTORS: usize = 6;
const HEADER_FOLDER_DEPTH: usize = 3;
const BUILD_FILES: [&str; 4] = ["Makefile", "makefile", "build.sh", "make.sh"];
/// Each costs a few compiles.
const MAX_DEFINITION_SETS: usize = 8;

fn walk(folder: &Path, depth: usize) -> impl Iterator<Item = DirEntry> + use<> {
    let is_worth_entering = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || ["node_modules", "site-packages"].contains(&&*name))
    };
    let entries = WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter().filter_entry(is_worth_entering);
    entries.take(MAX_ENTRIES).flatten()
}

/// Nobody's project is the whole of such a folder.
fn is_too_wide(folder: &Path) -> bool {
    folder.components().count() < 3
        || ["/usr", "/opt", "/lib"].iter().any(|system| folder.parent() == Some(system.as_ref()))
}

/// The `.cu` files under the working folder, and around the binary, nearest first.
pub fn sources_near(binary: &Path, working_folder: &Path) -> Vec<PathBuf> {
    let around = binary.ancestors().skip(1).take(BINARY_ANCESTORS).enumerate();
    let around = around.filter(|(n_up, folder)| *n_up == 0 || !is_too_wide(folder)).map(|(_, folder)| folder);
    let above = working_folder.parent().filter(|folder| !is_too_wide(folder));
    let mut seen = BTreeSet::new();
    let mut sources = Vec::new();
    for folder in [working_folder].into_iter().chain(around).chain(above) {
        let is_source = |entry: &DirEntry| entry.path().extension().is_some_and(|ending| ending == "cu");
        let mut found: Vec<DirEntry> = walk(folder, MAX_DEPTH).filter(is_source).collect();
        found.sort_by_key(DirEntry::depth);
        sources.extend(
            found.iter().filter_map(|entry| entry.path().canonicalize().ok()).filter(|path| seen.insert(path.clone())),
        );
    }
    sources
}

/// The nearest folder in which `#include <name>` finds a file.
pub fn folder_with(name: &str, source: &Path) -> Option<PathBuf> {
    let ancestors = source.ancestors().skip(1).take(SOURCE_ANCESTORS).enumerate();
    ancestors.filter(|(n_up, folder)| *n_up == 0 || !is_too_wide(folder)).find_map(|(_, ancestor)| {
        let folders = walk(ancestor, HEADER_FOLDER_DEPTH).filter(|entry| entry.file_type().is_dir());
        folders.filter(|folder| folder.path().join(name).is_file()).min_by_key(DirEntry::depth).map(DirEntry::into_path)
    })
}

/// Sets of `-D` options from the nearest Makefile or script that has any: all of them, and then each line's.
pub fn definitions_near(source: &Path) -> Vec<Vec<String>> {
    let definitions_in = |text: &str| -> Vec<String> {
        let code = text.lines().filter_map(|line| line.split('#').next());
        let is_plain = |word: &&str| word.chars().all(|letter| letter.is_alphanumeric() || "-_=.".contains(letter));
        let words = code.flat_map(|line| line.split_whitespace()).filter(is_plain);
        words.filter(|word| word.len() > 2 && word.starts_with("-D")).map(str::to_owned).collect()
    };
    let folders = source.ancestors().skip(1).take(BINARY_ANCESTORS);
    let files = folders.flat_map(|folder| BUILD_FILES.map(|name| folder.join(name)));
    let mut texts = files.filter_map(|file| std::fs::read_to_string(file).ok());
    let Some(text) = texts.find(|text| !definitions_in(text).is_empty()) else { return Vec::new() };
    let mut seen = BTreeSet::new();
    let sets = [&text[..]].into_iter().chain(text.lines()).map(definitions_in);
    sets.filter(|set| !set.is_empty() && seen.insert(set.clone())).take(MAX_DEFINITION_SETS).collect()
}
