//! The shapes that earlier releases stored. They never change.

use serde::Deserialize;

use crate::{Language, Program, SourceFile, Target};

#[derive(Deserialize)]
struct SourceFile1 {
    path: String,
    name: String,
    text: Option<String>,
    is_user: bool,
}

#[derive(Deserialize)]
pub(crate) struct Program1 {
    language: Language,
    ptx: String,
    files: Vec<SourceFile1>,
    options: Vec<String>,
}

impl From<Program1> for Program {
    /// The target is a guess, which compiling the program again confirms or not.
    fn from(Program1 { language, ptx, files, options }: Program1) -> Self {
        let file = |SourceFile1 { path, name, text, is_user }| SourceFile {
            path,
            name,
            text,
            is_user,
            is_source: is_user,
            edited: None,
        };
        let target = Some(Target::of_ptx(&ptx));
        Self {
            language,
            ptx,
            files: files.into_iter().map(file).collect(),
            options,
            target,
            facts: None,
            description: None,
        }
    }
}
