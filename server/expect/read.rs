//! Reads an `[[expect]]` table. A key that its kind does not use is an error, so a typo cannot weaken a test.

use lanewise_debugger::Finding;
use std::collections::BTreeMap;

use lanewise_debugger::StepAction;
use lanewise_launch::check_keys;
use lanewise_program::Program;
use serde::Deserialize;
use serde_json::Value;

use crate::problem::{Problem, Result};

/// Each kind's own key, then the others that it takes.
const KINDS: &[(&str, &[&str])] = &[
    ("expr", &["file", "line", "hit", "block", "lanes", "text", "absolute", "relative"]),
    ("steps", &["file", "line", "hit", "block", "thread", "lines"]),
    ("condition", &["file", "line", "threads"]),
    ("assert", &["file", "line", "where"]),
    ("finding", &["file", "lines"]),
    ("output", &["values", "file", "absolute", "relative"]),
];

/// A number, or the `name` of a comment's `@name`.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a line is its number, or the name of a comment's @label")]
pub enum Line {
    Number(u32),
    Label(String),
}

#[derive(Debug, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Line,
    pub hit: Option<u32>,
    pub block: Option<Vec<u32>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Tolerance {
    pub absolute: Option<f64>,
    pub relative: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Expectation {
    Expr {
        #[serde(flatten)]
        place: Place,
        expr: String,
        #[serde(default)]
        lanes: BTreeMap<String, lanewise_debugger::Value>,
        #[serde(default)]
        text: BTreeMap<String, Vec<String>>,
        #[serde(flatten)]
        tolerance: Tolerance,
    },
    Steps {
        #[serde(flatten)]
        place: Place,
        thread: Option<u32>,
        steps: Vec<StepAction>,
        lines: Vec<Line>,
    },
    Condition {
        #[serde(flatten)]
        place: Place,
        condition: String,
        threads: u64,
    },
    Assert {
        #[serde(flatten)]
        place: Place,
        assert: String,
        #[serde(rename = "where")]
        guard: Option<String>,
    },
    Finding {
        finding: String,
        file: Option<String>,
        #[serde(default)]
        lines: Vec<Line>,
    },
    Output {
        output: String,
        values: Option<Vec<lanewise_debugger::Value>>,
        file: Option<String>,
        #[serde(flatten)]
        tolerance: Tolerance,
    },
}

impl Expectation {
    /// A file with none expects no error.
    pub fn read_all(tables: &[Value]) -> Result<Vec<Self>> {
        if tables.is_empty() {
            return Ok(vec![Self::Finding { finding: "none".into(), file: None, lines: Vec::new() }]);
        }
        let read = |(table, number)| {
            Self::read(table).map_err(|reason| Problem::invalid(format!("expectation {number}: {reason}")))
        };
        tables.iter().zip(1..).map(read).collect()
    }

    fn read(table: &Value) -> anyhow::Result<Self> {
        let mut table = table.as_object().cloned().unwrap_or_default();
        let all_keys: Vec<&str> =
            KINDS.iter().flat_map(|(kind, keys)| [kind].into_iter().chain(*keys)).copied().collect();
        check_keys("it", &table, &all_keys)?;
        let Some((kind, keys)) = KINDS.iter().find(|(kind, _)| table.contains_key(*kind)) else {
            anyhow::bail!("it needs one of `expr`, `steps`, `condition`, `assert`, `finding` and `output`");
        };
        check_keys(&format!("an expectation with `{kind}`"), &table, &[&[*kind], *keys].concat())?;
        table.insert("kind".into(), (*kind).into());
        let expectation = serde_json::from_value(table.into())?;
        match &expectation {
            Self::Expr { lanes, text, .. } if lanes.is_empty() && text.values().all(Vec::is_empty) => {
                anyhow::bail!("`expr` needs `lanes` or `text`")
            }
            Self::Steps { steps, lines, .. } if steps.is_empty() || steps.len() != lines.len() => {
                anyhow::bail!("`steps` needs one of `lines` for each step")
            }
            Self::Finding { finding, .. } if finding != "none" && !Finding::KINDS.contains(&finding.as_str()) => {
                anyhow::bail!("there is no finding `{finding}`; the kinds are none, {}", Finding::KINDS.join(", "))
            }
            Self::Output { values, file, .. }
                if values.as_ref().is_some_and(|values| !values.is_empty()) == file.is_some() =>
            {
                anyhow::bail!("`output` needs either `values` or `file`")
            }
            _ => Ok(expectation),
        }
    }

    /// For reports.
    pub fn title(&self) -> String {
        match self {
            Self::Expr { place, expr, .. } => format!("`{expr}` at {place}"),
            Self::Steps { place, thread: None, .. } => format!("steps from {place}"),
            Self::Steps { place, thread: Some(thread), .. } => format!("steps from {place}, thread {thread}"),
            Self::Condition { place, condition: text, .. } | Self::Assert { place, assert: text, .. } => {
                format!("`{text}` at {place}")
            }
            Self::Finding { finding, .. } => format!("finding {finding}"),
            Self::Output { output, .. } => format!("output `{output}`"),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}", self.line)?;
        self.file.iter().try_for_each(|file| write!(f, " of {file}"))?;
        self.hit.iter().try_for_each(|hit| write!(f, ", hit {hit}"))?;
        self.block.iter().try_for_each(|block| write!(f, ", block {block:?}"))
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(number) => write!(f, "line {number}"),
            Self::Label(label) => write!(f, "@{}", label.trim_start_matches('@')),
        }
    }
}

impl Line {
    /// The file, where one is given or a label is in it, and the number.
    pub fn resolve(&self, program: &Program, file: Option<&str>) -> Result<(Option<String>, u32)> {
        let files = program.files.iter().filter(|file| file.is_user);
        self.resolve_in(files.map(|file| (&*file.name, file.text.as_deref().unwrap_or_default())), file)
    }

    /// `files` are the names and texts of the user's own.
    pub fn resolve_in<'a>(
        &self,
        files: impl Iterator<Item = (&'a str, &'a str)>,
        file: Option<&str>,
    ) -> Result<(Option<String>, u32)> {
        if let Self::Number(number) = self {
            return Ok((file.map(str::to_owned), *number));
        }
        let label = self.to_string();
        let has_label = |line: &str| {
            let comment =
                ["//", "/*", "# "].iter().filter_map(|opening| line.find(opening)).min().map_or("", |at| &line[at..]);
            comment.split(|c: char| !c.is_alphanumeric() && !"@_-".contains(c)).any(|word| word == label)
        };
        let places = files.filter(|(name, _)| file.is_none_or(|file| name.ends_with(file))).flat_map(|(name, text)| {
            text.lines().zip(1..).filter(|(line, _)| has_label(line)).map(|(_, number)| (Some(name.to_owned()), number))
        });
        match &places.collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            places => Err(Problem::invalid(format!("{} comments say `{label}`, and exactly one must", places.len()))),
        }
    }
}
