//! Packs PTX with the text of every file that it names. No `.file` keeps the temporary folder's path.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use lanewise_program::{Program, SourceFile, Target};
use regex::{Captures, Regex};

use crate::sources::files::{as_shown, read_start, without_dots};
use crate::sources::library::Libraries;
use crate::sources::unit::SUPPORT_FOLDER;
use crate::{MAX_SOURCE_BYTES, Unit};

static FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)^([ \t]*\.file[ \t]+\d+[ \t]+)"(.*)""#).expect("a valid pattern"));

/// What a program calls a file: its name among the sources, which start at `root`, or else its whole path.
pub(crate) fn path_in_program(on_disk: &Path, root: &Path) -> String {
    let on_disk = without_dots(on_disk);
    on_disk.strip_prefix(root).unwrap_or(&on_disk).to_string_lossy().replace(['"', '\\'], "_")
}

pub(crate) fn assemble(unit: &Unit, ptx: &str, folder: &Path, target: Option<Target>) -> Program {
    let libraries = Libraries::of(unit);
    let source = |(name, bytes): (&String, &Vec<u8>)| SourceFile {
        path: name.clone(),
        name: name.clone(),
        text: Some(as_shown(bytes)),
        is_user: !libraries.hold(name),
        is_source: true,
        edited: None,
    };
    let mut files: Vec<SourceFile> = unit.files.iter().map(source).collect();
    files.sort_by_key(|file| file.name != unit.main);
    let mut names: HashSet<String> = unit.files.keys().cloned().collect();

    let ptx = FILE.replace_all(ptx, |directive: &Captures| {
        let on_disk = without_dots(&folder.join(lanewise_ptx::unescape(&directive[2])));
        let path = path_in_program(&on_disk, folder);
        if !files.iter().any(|file| file.path == path) {
            let short = short_name(&path);
            let name = if names.insert(short.to_owned()) { short.to_owned() } else { path.clone() };
            // A `#line` directive may name a file of the user's that is not here, as generated code does.
            let is_user = on_disk.starts_with(folder) && !path.starts_with(SUPPORT_FOLDER) || !on_disk.exists();
            let text = on_disk.is_file().then(|| read_start(&on_disk, MAX_SOURCE_BYTES as u64).ok()).flatten();
            let text = text.as_deref().map(as_shown);
            files.push(SourceFile { path: path.clone(), name, text, is_user, is_source: false, edited: None });
        }
        format!("{}\"{path}\"", &directive[1])
    });
    let options = unit.options.clone();
    Program { language: unit.language, ptx: ptx.into_owned(), files, options, target, facts: None, description: None }
}

/// A header goes by what an `#include` would say.
fn short_name(path: &str) -> &str {
    let roots = ["/include/cccl/", "/include/", ".lanewise/"];
    roots.iter().find_map(|root| path.rsplit_once(root)).map_or(path, |(_, rest)| rest)
}
