//! Finds the file and line in a compiler's messages. The words stay the compiler's own.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// nvcc writes `file(line): error #20-D: words`; gcc and clang write `file:line:column: error: words`.
static PLACED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ^ (?:\./)? (?<file>\S.*?) (?: \((?<nvcc_line>\d+)\) | :(?<line>\d+) (?: :(?<column>\d+) )? ) :\s
        (?: (?:fatal|catastrophic|internal) \s )? (?<level>(?i:error|warning|note|remark)) (?: \s\#[\w-]+ )? :\s (?<message>.*)",
    )
    .expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum DiagnosticLevel {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Diagnostic {
    pub severity: DiagnosticLevel,
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    pub message: String,
}

pub(crate) fn parse(log: &str) -> impl Iterator<Item = Diagnostic> {
    log.lines().filter_map(|line| {
        let found = PLACED.captures(line)?;
        let number = |name| found.name(name)?.as_str().parse().ok();
        Some(Diagnostic {
            severity: match found["level"].to_lowercase().as_str() {
                "error" => DiagnosticLevel::Error,
                "warning" => DiagnosticLevel::Warning,
                _ => DiagnosticLevel::Note,
            },
            file: found["file"].to_owned(),
            line: number("line").or(number("nvcc_line"))?,
            column: number("column"),
            message: found["message"].trim().to_owned(),
        })
    })
}

pub(crate) fn errors(log: &str) -> impl Iterator<Item = Diagnostic> {
    parse(log).filter(|diagnostic| diagnostic.severity == DiagnosticLevel::Error)
}
