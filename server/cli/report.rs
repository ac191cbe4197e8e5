//! Findings as a compiler would print them.

use std::io::{Result, Write};

use lanewise_debugger::{Extent, Finding, Overview, Severity};
use lanewise_program::Program;

use super::counted;

pub fn write_finding(out: &mut impl Write, finding: &Finding, program: &Program) -> Result<()> {
    let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
    writeln!(out, "{severity}[{}]: {}", finding.kind, finding.message)?;
    let width = finding.places.iter().map(|place| place.line.to_string().len()).max().unwrap_or(0);
    for place in &finding.places {
        writeln!(out, "{:width$}--> {}:{}", "", place.file, place.line)?;
        let text = program.files.iter().find(|file| file.name == place.file).and_then(|file| file.text.as_deref());
        if let Some(code) = text.and_then(|text| text.lines().nth(place.line.checked_sub(1)? as usize)) {
            writeln!(out, "{:width$} | {:.160}", place.line, code.trim().replace(char::is_control, " "))?;
        }
        writeln!(out, "{:width$} | ^ {}: {}", "", place.label, place.who)?;
    }
    if finding.count > 1 {
        writeln!(out, "{:width$} = this is the first of {} times", "", finding.count)?;
    }
    writeln!(out, "{:width$} = help: {}\n", "", finding.help)
}

/// What was found, then what was and was not checked.
pub fn write_summary(out: &mut impl Write, overview: &Overview) -> Result<()> {
    let errors = overview.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let warnings = counted(overview.findings.len() - errors, "warning");
    let errors = counted(errors, "error");
    writeln!(out, "{} on {}: {errors}, {warnings}", overview.kernel, overview.device)?;
    let recorded = counted(overview.recorded_blocks.len(), &format!("recorded {}", overview.block_word));
    for (extent, words) in [
        (Extent::WholeGrid, "checked over the whole grid".to_owned()),
        (Extent::RecordedBlocks, format!("checked only in {recorded}")),
        (Extent::NotChecked, "not checked".to_owned()),
    ] {
        let checks: Vec<&str> = overview
            .checks
            .iter()
            .filter(|coverage| coverage.extent == extent)
            .map(|coverage| coverage.check.as_str())
            .collect();
        if !checks.is_empty() {
            writeln!(out, "  {words}: {}", checks.join(", "))?;
        }
    }
    if overview.matches_unprobed == Some(true) {
        writeln!(out, "  the output matches the unprobed kernel's")?;
    }
    overview.caveats.iter().try_for_each(|caveat| writeln!(out, "  {caveat}"))
}
