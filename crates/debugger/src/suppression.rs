//! Findings that their kernel's author knows of: by a comment in the source, or by a line of a file.

use std::path::Path;

use lanewise_program::Program;

use crate::{Debugger, Finding};

const MARK: &str = "lanewise: allow ";

#[derive(Clone, Debug, PartialEq)]
struct Rule {
    kind: String,
    /// The whole name, or its last parts.
    file: String,
    line: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Suppressions(Vec<Rule>);

impl Suppressions {
    /// Each line is `KIND FILE` or `KIND FILE:LINE`, is blank, or begins with `#`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parsed =
            rules.map(|(number, line)| Rule::parse(line).map_err(|problem| format!("line {number}: {problem}")));
        parsed.collect::<Result<_, _>>().map(Self)
    }

    /// `lanewise: allow race, nan` counts for its own line. In a comment with no code before it, it counts for the next.
    fn add_comments(&mut self, program: &Program) {
        for file in &program.files {
            let text = file.text.as_deref().filter(|text| text.contains(MARK)).unwrap_or_default();
            for (number, line) in (1..).zip(text.lines()) {
                let Some((before, after)) = line.split_once(MARK) else { continue };
                let stands_alone = ["//", "/*", "#"].iter().any(|opening| before.trim_start().starts_with(opening));
                let line = Some(number + u32::from(stands_alone));
                let words = after.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
                let kinds = words.filter(|word| !word.is_empty()).take_while(|word| Finding::KINDS.contains(word));
                self.0.extend(kinds.map(|kind| Rule { kind: kind.to_owned(), file: file.name.clone(), line }));
            }
        }
    }

    pub(crate) fn covers(&self, finding: &Finding) -> bool {
        self.0.iter().filter(|rule| rule.kind == finding.kind).any(|rule| {
            let mut places = finding.places.iter().filter(|place| Path::new(&place.file).ends_with(&rule.file));
            places.any(|place| rule.line.is_none_or(|line| line == place.line))
        })
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, String> {
        let (kind, place) = text.split_once(char::is_whitespace).ok_or("write `KIND FILE` or `KIND FILE:LINE`")?;
        if !Finding::KINDS.contains(&kind) {
            return Err(format!("there is no finding `{kind}`; the kinds are {}", Finding::KINDS.join(", ")));
        }
        let (file, line) = match place.rsplit_once(':') {
            Some((file, line)) => (file, Some(line.parse().map_err(|_| format!("`{line}` is no line number"))?)),
            None => (place, None),
        };
        Ok(Self { kind: kind.to_owned(), file: file.trim().replace('\\', "/"), line })
    }
}

impl Debugger {
    /// They count from now on, beside those in the source's comments.
    pub fn suppress(&self, more: &Suppressions) {
        self.suppressions.lock().expect("nothing here panics").0.extend_from_slice(&more.0);
    }

    pub(crate) fn suppressions(&self) -> Suppressions {
        let mut all = self.suppressions.lock().expect("nothing here panics").clone();
        all.add_comments(&self.subject.program);
        all
    }
}
