//! The underlying types that the source gives enumerations. nvcc's debug information has only their sizes.

use lanewise_program::Program;
use rustc_hash::FxHashMap;

const MAX_HEAD_LETTERS: usize = 200;

/// The name and the underlying type in what follows the word `enum`.
fn stated_base(rest: &str) -> Option<(String, String)> {
    let head: String = rest.chars().take(MAX_HEAD_LETTERS).take_while(|letter| !"{;(".contains(*letter)).collect();
    let (before, base) = head.split_once(':').filter(|(_, base)| !base.starts_with(':'))?;
    Some((before.split_whitespace().last()?.to_owned(), base.trim().trim_start_matches("std::").to_owned()))
}

/// For each enumeration that states a type, by its own name, whether that is unsigned.
pub fn signs(program: &Program) -> FxHashMap<String, bool> {
    let texts = program.files.iter().filter(|file| file.is_user).filter_map(|file| file.text.as_deref());
    let stated = texts.flat_map(|text| text.split("enum ").skip(1).filter_map(stated_base));
    let is_unsigned = |base: &str| base.starts_with(['u', 'U']) || base.contains("unsigned") || base == "size_t";
    stated.map(|(name, base)| (name, is_unsigned(&base))).collect()
}
