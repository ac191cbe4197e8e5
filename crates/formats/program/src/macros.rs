//! The macros of the sources and the options, as the preprocessor had them on each line.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Macro {
    /// Those of a function-like macro.
    pub parameters: Option<Vec<String>>,
    pub body: String,
}

/// A `#define`, or an `#undef`, which has no meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub meaning: Option<Macro>,
}

/// Lines of code with no change between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    /// An index into the program's files.
    pub file: u32,
    pub lines: RangeInclusive<u32>,
    /// How many changes the preprocessor had met by then.
    pub n_changes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Macros {
    /// In the order that the preprocessor met them.
    pub changes: Vec<Change>,
    pub stretches: Vec<Stretch>,
}

impl Macros {
    /// `None` too where the file was included several times, and the name did not always mean the same.
    pub fn at(&self, file: u32, line: u32, name: &str) -> Option<&Macro> {
        let meaning_in = |stretch: &Stretch| {
            let earlier = self.changes.get(..stretch.n_changes as usize)?;
            earlier.iter().rfind(|change| change.name == name)?.meaning.as_ref()
        };
        let covering = self.stretches.iter().filter(|stretch| stretch.file == file && stretch.lines.contains(&line));
        let mut meanings = covering.map(meaning_in);
        let first = meanings.next()??;
        meanings.all(|other| other == Some(first)).then_some(first)
    }
}
