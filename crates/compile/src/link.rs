//! Joins the PTX of a small library to a program's, as text, so that the program's debug information stays true.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A function's heading, up to its name.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\.(extern|visible|weak)(\s+\.func\s+(?:\([^)]*\)\s*)?([\w$]+))").expect("a valid pattern")
});

/// The library has no debug information, and may name the program's constants.
pub(crate) fn append(program: &str, library: &str) -> String {
    let is_repeated = |line: &str| {
        [".version", ".target", ".address_size", ".extern .const"].iter().any(|directive| line.starts_with(directive))
    };
    let library: String = library.split_inclusive('\n').filter(|line| !is_repeated(line)).collect();
    let headings = HEADING.captures_iter(&library).filter(|heading| &heading[1] != "extern");
    let defined: HashSet<String> = headings.map(|heading| heading[3].to_owned()).collect();
    let program = HEADING.replace_all(program, |heading: &Captures| {
        if defined.contains(&heading[3]) { format!(".visible{}", &heading[2]) } else { heading[0].to_owned() }
    });
    // The debug information names frames and labels as if each were unique in the module.
    format!(
        "{program}\n{}",
        library.replace(lanewise_ptx::FRAME_PREFIX, "__library_depot").replace("$L__", "$Library__")
    )
}
