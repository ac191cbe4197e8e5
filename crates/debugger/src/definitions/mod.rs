//! Macros, constants and template parameters, which the debug information leaves out, read from the user's source.
//! Whatever might hide a name is read too, so that a doubt gives no value rather than a wrong one.

mod declarations;
mod macros;
mod templates;

use std::sync::LazyLock;

use lanewise_program::Program;
use lanewise_symbols::FileId;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

pub use declarations::{Declarations, Declared, Value};
use macros::Macros;
use templates::Templates;
pub use templates::parts_of;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// Strings, comments, and the characters that would pass for punctuation.
static NOT_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)"(?:\\.|[^"\\\n])*"|'\\?[{}();,"]'|//[^\n]*|/\*.*?\*/"#));
static CONTINUED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[^\n]*\\\r?\n)+[^\n]*"));

#[derive(Default)]
pub struct Definitions {
    pub macros: Macros,
    pub declarations: Declarations,
    pub templates: Templates,
}

/// `None` for a name with several meanings, or one that cannot be told.
struct Meanings<T>(FxHashMap<String, Option<T>>);

impl<T> Default for Meanings<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Clone + PartialEq> Meanings<T> {
    fn add(&mut self, name: &str, meaning: Option<T>) {
        let known = self.0.entry(name.to_owned()).or_insert_with(|| meaning.clone());
        known.take_if(|known| Some(&*known) != meaning.as_ref());
    }
}

pub fn without_scopes(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

/// Every line keeps its number.
fn bare_code(text: &str) -> String {
    let line_ends = |found: &Captures| "\n".repeat(found[0].matches('\n').count());
    let text = CONTINUED.replace_all(text, |found: &Captures| {
        found[0].lines().map(|line| line.trim_end_matches('\\')).collect::<String>() + &line_ends(found)
    });
    NOT_CODE.replace_all(&text, |found: &Captures| " ".to_owned() + &line_ends(found)).into()
}

impl Definitions {
    pub fn of(program: &Program) -> Self {
        let mut all = Self { macros: Macros::from_options(&program.options), ..Self::default() };
        for (id, file) in (0..).map(FileId).zip(&program.files).filter(|(_, file)| file.is_user) {
            let text = bare_code(file.text.as_deref().unwrap_or_default());
            all.declarations.read(id, all.macros.read(&text));
            all.templates.read(&text);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_macros_with_one_meaning_are_known() {
        let text = "#define TILE 16 // edge\r\n#ifndef GAIN\n#define GAIN 1\n#endif\n#if FAST\n#define STEP 2\n#endif\n\
                    #define TWICE(x) \\\r\n(2 * x)\n/*\n#define GONE 1\n*/\n#define A 1\n#undef A\nlast";
        let (mut macros, code) = (Macros::from_options(&["-D".into(), "GAIN=3".into()]), bare_code(text));
        assert_eq!(macros.read(&code).last().map(|line| (line.number, line.text)), Some((15, "last")));
        assert_eq!(["TILE", "GAIN", "TWICE"].map(|name| &*macros.get(name).unwrap().body), ["16", "3", "(2 * x)"]);
        assert_eq!(macros.get("TWICE").unwrap().parameters, Some(vec!["x".into()]));
        assert_eq!(["STEP", "GONE", "A"].map(|name| macros.get(name)), [None; 3]);
    }

    #[test]
    fn a_default_counts_only_where_nothing_else_can_have_come_first() {
        let options = ["-DT=unsigned char", "-DFAST -DF(x)=x+1", "-DP=1,Q=2", "-DGONE", "-UGONE"].map(String::from);
        let mut macros = Macros::from_options(&options);
        let default = |name, rest| format!("#ifndef {name}\n#define {name} {rest}\n#endif\n");
        let defaults =
            [("ONE", "1"), ("TWO", "1"), ("TWO", "2"), ("Q", "9"), ("M_PI", "3"), ("FAST", "0\n#define SLOW 1")];
        macros.read(&defaults.map(|(name, rest)| default(name, rest)).concat());
        let bodies = ["T", "F", "ONE", "FAST"].map(|name| &*macros.get(name).unwrap().body);
        assert_eq!(bodies, ["unsigned char", "x+1", "1", "1"]);
        assert_eq!(["TWO", "Q", "M_PI", "SLOW", "GONE"].map(|name| macros.get(name)), [None; 5]);
    }
}
