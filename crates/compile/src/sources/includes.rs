//! Gathers a file on disk and its local headers into a unit, with no compiler. It follows every `#include`,
//! whatever `#if` it is under, so it may take more headers than the compiler reads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use lanewise_program::Language;
use lanewise_program::options::{Word, words};

use crate::sources::files::{as_shown, without_dots};
use crate::sources::host_libraries::{NUMBER_TYPES, is_for_host_only};
use crate::sources::library::project_of;
use crate::sources::unit::{check_size, language_of};
use crate::{Error, Unit};

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\r\n]+)[">]"#).expect("a valid pattern")
});

pub(crate) struct Include {
    pub name: String,
    pub is_quoted: bool,
    /// Of the name and the marks around it.
    pub place: Range<usize>,
}

pub(crate) fn included(text: &[u8]) -> impl Iterator<Item = Include> + '_ {
    // Building the pattern takes a tenth of a small kernel's whole check.
    let has_any = memchr::memmem::find(text, b"include").is_some();
    has_any.then(|| INCLUDE.captures_iter(text)).into_iter().flatten().map(|found| {
        let end = found.get_match().end();
        let name = String::from_utf8_lossy(&found[2]).into_owned();
        Include { name, is_quoted: &found[1] == b"\"", place: end - found[2].len() - 2..end }
    })
}

impl Unit {
    /// A file on disk with the local headers that it includes. Relative `-I` folders start at `base`.
    pub fn read(source: &Path, options: &[String], base: &Path) -> Result<Self, Error> {
        gather(source, options, base)
    }
}

fn gather(source: &Path, options: &[String], base: &Path) -> Result<Unit, Error> {
    let language = language_of(&source.to_string_lossy())?;
    let source = absolute(source)?;
    let project = project_of(&source, &absolute(&base.join("."))?);
    let mut words = words(options)?;
    let mut folders = Vec::new();
    let mut pending = vec![source.clone()];
    for word in &mut words {
        if let Word::IncludeFolder(path) | Word::LibraryFolder(path) | Word::Include(path) = word {
            *path = absolute(&base.join(&path))?.to_string_lossy().into_owned();
        }
        match word {
            Word::IncludeFolder(path) if !is_toolchains(Path::new(path)) => folders.push(PathBuf::from(&path)),
            Word::Include(path) if Path::new(path).is_file() => pending.push(PathBuf::from(&path)),
            _ => {}
        }
    }

    let mut files = BTreeMap::new();
    let mut bytes_read = 0;
    // The tree's root must hold every folder that an `#include` passes through.
    let mut visited = BTreeSet::new();
    while let Some(path) = pending.pop() {
        if files.contains_key(&path) {
            continue;
        }
        let unreadable = |error| Error::Invalid(format!("cannot read {}: {error}", path.display()));
        bytes_read += path.metadata().map_err(unreadable)?.len() as usize;
        check_size(files.len() + 1, bytes_read)?;
        let bytes = std::fs::read(&path).map_err(unreadable)?;
        let here = path.parent().unwrap_or(&path).to_owned();
        for Include { name, is_quoted, .. } in included(as_shown(&bytes).as_bytes()) {
            let mut searched = is_quoted.then_some(&here).into_iter().chain(&folders);
            let find = |folder: &Path, name: &str| match language {
                Language::Amp => as_on_windows(folder, name),
                _ => Some(folder.join(name)).filter(|path| path.is_file()),
            };
            let Some(folder) = searched.find(|folder| find(folder, &name).is_some()) else { continue };
            // Such a library runs to thousands of headers, and the compile does without it.
            let is_left = language == Language::Cuda
                && is_for_host_only(&name)
                && (!folder.starts_with(project) || is_installed_package(folder));
            let names = if is_left { NUMBER_TYPES.to_vec() } else { vec![name.as_str()] };
            for header in names.into_iter().filter_map(|name| find(folder, name)) {
                pending.push(absolute(&header)?);
                visited.insert(folder.clone());
            }
        }
        visited.insert(here);
        files.insert(path, bytes);
    }

    let root = source.ancestors().skip(1).find(|root| visited.iter().all(|folder| folder.starts_with(root)));
    let root = root.unwrap_or(Path::new("/"));
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
    let outside = folders.iter().filter(|folder| !folder.starts_with(project));
    words.extend(outside.map(|folder| Word::LibraryFolder(folder.to_string_lossy().into_owned())));
    let options = words.into_iter().filter_map(|word| match word {
        Word::IncludeFolder(path) => {
            visited.contains(Path::new(&path)).then(|| Word::IncludeFolder(name(path.as_ref())))
        }
        Word::LibraryFolder(path) => {
            let holds_some = files.keys().any(|file| file.starts_with(&path)) && !source.starts_with(&path);
            holds_some.then(|| Word::LibraryFolder(name(path.as_ref())))
        }
        Word::Include(path) => Some(Word::Include(name(path.as_ref()))),
        other => Some(other),
    });
    Ok(Unit {
        language,
        main: name(&source),
        options: options.flat_map(Word::spelled).collect(),
        files: files.into_iter().map(|(path, bytes)| (name(&path), bytes)).collect(),
        kernel: None,
    })
}

/// The file that a name reaches where case does not matter and `\` parts folders too.
fn as_on_windows(folder: &Path, name: &str) -> Option<PathBuf> {
    let step = |path: PathBuf, part: &str| {
        let in_any_case = || path.read_dir().ok()?.flatten().find(|entry| entry.file_name().eq_ignore_ascii_case(part));
        Some(path.join(part)).filter(|exact| exact.exists()).or_else(|| in_any_case().map(|entry| entry.path()))
    };
    name.split(['/', '\\']).try_fold(folder.to_owned(), step).filter(|path| path.is_file())
}

pub(crate) fn is_installed_package(path: &Path) -> bool {
    path.iter().any(|part| part == "site-packages" || part == "dist-packages")
}

/// Builds often name these, and the compiler has its own.
fn is_toolchains(folder: &Path) -> bool {
    folder.starts_with("/usr/include") || folder.ancestors().take(2).any(|above| above.join("cuda_runtime.h").exists())
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    Ok(without_dots(&std::path::absolute(path).map_err(Error::while_trying(format!("find {}", path.display())))?))
}
