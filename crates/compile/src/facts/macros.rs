//! Reads what a preprocessor prints under `-E -dD`: the code that it kept, with each `#define` and `#undef` in place.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use lanewise_program::{Change, Macro, Macros, Program, Stretch};

use crate::cuda::long_blocks::NO_LINE;
use crate::sources::program::path_in_program;

/// The number and the file of the next line, in `# 12 "kernel.cu" 2`.
fn line_marker(line: &str) -> Option<(u32, &str)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}

fn change_in(line: &str) -> Option<Change> {
    if let Some(name) = line.strip_prefix("#undef ") {
        return Some(Change { name: name.trim().to_owned(), meaning: None });
    }
    let text = line.strip_prefix("#define ")?;
    let (name, rest) = text.split_at(text.find([' ', '(']).unwrap_or(text.len()));
    let meaning = match rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
        Some((names, body)) => {
            let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
            Macro { parameters: Some(names.map(str::to_owned).collect()), body: body.trim().to_owned() }
        }
        None => Macro { parameters: None, body: rest.trim().to_owned() },
    };
    Some(Change { name: name.to_owned(), meaning: Some(meaning) })
}

/// Keeps the names that the sources or the options ever define. The toolchain's thousands are asked for one at a time,
/// as constants are. The preprocessor ran in `folder`, and the sources' names start at `root`.
pub(crate) fn read(output: &str, program: &Program, folder: &Path, root: &Path) -> Macros {
    let indices: HashMap<&str, u32> = program.files.iter().map(|file| file.path.as_str()).zip(0..).collect();
    let mut macros = Macros::default();
    let mut kept_names = HashSet::new();
    let mut file = None;
    let mut is_users = false;
    let mut number = 0;
    for line in output.lines() {
        if let Some((next, path)) = line_marker(line) {
            let on_disk = folder.join(lanewise_ptx::unescape(path));
            file = indices.get(path_in_program(&on_disk, root).as_str()).copied();
            is_users = path.starts_with("<command") || file.is_some_and(|file| program.files[file as usize].is_source);
            number = next;
            continue;
        }
        if let Some(change) = change_in(line) {
            if is_users {
                kept_names.insert(change.name.clone());
            }
            if kept_names.contains(&change.name) {
                macros.changes.push(change);
            }
        } else if let Some(file) = file.filter(|_| !line.trim().is_empty() && number != NO_LINE) {
            add_line(&mut macros, file, number);
        }
        number += 1;
    }
    macros
}

fn add_line(macros: &mut Macros, file: u32, line: u32) {
    let n_changes = macros.changes.len() as u32;
    match macros.stretches.last_mut() {
        Some(last) if last.file == file && last.n_changes == n_changes && *last.lines.end() <= line => {
            last.lines = *last.lines.start()..=line;
        }
        _ => macros.stretches.push(Stretch { file, lines: line..=line, n_changes }),
    }
}
