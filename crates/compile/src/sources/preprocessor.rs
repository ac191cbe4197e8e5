//! Hands the options that all compilers share to a preprocessor.

use lanewise_program::options::Word;

use crate::Error;

/// As gcc and clang are given it. A folder outside the sources can hold none of them, and is dropped.
pub(crate) fn for_preprocessor(word: Word) -> Result<Vec<String>, Error> {
    let is_inside = |path: &str| !path.starts_with('/') && !path.split('/').any(|part| part == "..");
    Ok(match word {
        Word::IncludeFolder(folder) if is_inside(&folder) => vec![format!("-I./{folder}")],
        Word::IncludeFolder(_) | Word::LibraryFolder(_) => Vec::new(),
        Word::Include(file) if is_inside(&file) => vec!["-include".into(), format!("./{file}")],
        Word::Include(file) => return Err(Error::Invalid(format!("`-include {file}` is not among the sources"))),
        other => other.spelled(),
    })
}
