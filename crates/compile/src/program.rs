//! Packs PTX with the text of every file that it names. No `.file` keeps the temporary folder's path.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use lanewise_program::{Program, SourceFile};
use regex::{Captures, Regex};

use crate::compilation::read_start;
use crate::frontend::SUPPORT_FOLDER;
use crate::includes::without_dots;
use crate::{MAX_SOURCE_BYTES, Unit};

static FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)^([ \t]*\.file[ \t]+\d+[ \t]+)"(.*)""#).expect("a valid pattern"));

pub(crate) fn assemble(unit: &Unit, ptx: &str, folder: &Path) -> Program {
    let own = |(name, bytes): (&String, &Vec<u8>)| SourceFile {
        path: name.clone(),
        name: name.clone(),
        text: Some(as_shown(&String::from_utf8_lossy(bytes))),
        is_user: true,
    };
    let mut files: Vec<SourceFile> = unit.files.iter().map(own).collect();
    files.sort_by_key(|file| file.name != unit.main);
    let mut names: HashSet<String> = unit.files.keys().cloned().collect();

    let ptx = FILE.replace_all(ptx, |directive: &Captures| {
        let on_disk = without_dots(&folder.join(lanewise_ptx::unescape(&directive[2])));
        let local = on_disk.strip_prefix(folder).ok();
        let path = local.unwrap_or(&on_disk).to_string_lossy().replace(['"', '\\'], "_");
        if !files.iter().any(|file| file.path == path) {
            let short = short_name(&path);
            let name = if names.insert(short.to_owned()) { short.to_owned() } else { path.clone() };
            // A `#line` directive may name a file of the user's that is not here, as generated code does.
            let is_user = local.is_some_and(|local| !local.starts_with(SUPPORT_FOLDER)) || !on_disk.exists();
            let text = on_disk.is_file().then(|| read_start(&on_disk, MAX_SOURCE_BYTES as u64).ok()).flatten();
            files.push(SourceFile { path: path.clone(), name, text, is_user });
        }
        format!("{}\"{path}\"", &directive[1])
    });
    Program { language: unit.language, ptx: ptx.into_owned(), files, options: unit.options.clone() }
}

/// Compilers end a line at CR, LF or both, and everything that counts lines later knows only LF.
fn as_shown(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A header goes by what an `#include` would say.
fn short_name(path: &str) -> &str {
    let roots = ["/include/cccl/", "/include/", ".lanewise/"];
    roots.iter().find_map(|root| path.rsplit_once(root)).map_or(path, |(_, rest)| rest)
}
