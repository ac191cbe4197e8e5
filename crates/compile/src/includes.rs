//! Gathers a file on disk and its local headers into a unit, with no compiler. It follows every `#include`,
//! whatever `#if` it is under, so it may take more headers than the compiler reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use lanewise_program::options::{Word, words};

use crate::unit::{check_size, language_of};
use crate::{Error, Unit};

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^(?:\xEF\xBB\xBF)?[ \t]*#[ \t]*include[ \t]*(["<])([^">\r\n]+)[">]"#).expect("a valid pattern")
});

pub(crate) fn gather(source: &Path, options: &[String], base: &Path) -> Result<Unit, Error> {
    let language = language_of(&source.to_string_lossy())?;
    let source = absolute(source)?;
    let mut words = words(options)?;
    let (mut folders, mut pending) = (Vec::new(), vec![source.clone()]);
    for word in &mut words {
        if let Word::IncludeFolder(path) | Word::Include(path) = word {
            *path = absolute(&base.join(&path))?.to_string_lossy().into_owned();
        }
        match word {
            Word::IncludeFolder(path) if !is_toolchains(Path::new(path)) => folders.push(PathBuf::from(&path)),
            Word::Include(path) if Path::new(path).is_file() => pending.push(PathBuf::from(&path)),
            _ => {}
        }
    }

    let (mut files, mut bytes_read) = (BTreeMap::new(), 0);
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
        for include in INCLUDE.captures_iter(&bytes) {
            let name = String::from_utf8_lossy(&include[2]);
            let mut searched = (&include[1] == b"\"").then_some(&here).into_iter().chain(&folders);
            if let Some(folder) = searched.find(|folder| folder.join(&*name).is_file()) {
                pending.push(absolute(&folder.join(&*name))?);
                visited.insert(folder.clone());
            }
        }
        visited.insert(here);
        files.insert(path, bytes);
    }

    let root = source.ancestors().skip(1).find(|root| visited.iter().all(|folder| folder.starts_with(root)));
    let root = root.unwrap_or(Path::new("/"));
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
    let options = words.into_iter().filter_map(|word| match word {
        Word::IncludeFolder(path) => {
            visited.contains(Path::new(&path)).then(|| Word::IncludeFolder(name(path.as_ref())))
        }
        Word::Include(path) => Some(Word::Include(name(path.as_ref()))),
        other => Some(other),
    });
    Ok(Unit {
        language,
        main: name(&source),
        options: options.flat_map(Word::spelled).collect(),
        files: files.into_iter().map(|(path, bytes)| (name(&path), bytes)).collect(),
    })
}

/// Builds often name these, and the compiler has its own.
fn is_toolchains(folder: &Path) -> bool {
    folder.starts_with("/usr/include") || folder.ancestors().take(2).any(|it| it.join("cuda_runtime.h").exists())
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    Ok(without_dots(&std::path::absolute(path).map_err(Error::while_trying(format!("find {}", path.display())))?))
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
