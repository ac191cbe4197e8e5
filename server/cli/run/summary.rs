//! Ends the command with a table of the kept launches, and the reasons for those that were left out.

use anyhow::Result;
use indicatif::HumanBytes;
use lanewise_capture::{Kept, Ledger, Missed, Tally};
use lanewise_debugger::{BufferResult, ResultsComparison};
use serde_json::Value;

use super::delivery::Fate;
use crate::cli::counted;

const MAX_NAME_CHARS: usize = 48;
const MAX_LISTED: usize = 8;
const MAX_DETAILS: usize = 3;
const HEADINGS: [&str; 6] = ["kernel", "launch", "memory", "findings", "replay", "open"];

struct Row {
    cells: [String; 6],
    /// Lines to show under it.
    details: Vec<String>,
}

/// `again` is the command's words after `run`, without those that choose launches. The error is that of a launch that
/// could be neither opened nor saved.
pub fn print(ledger: &Ledger, mut delivered: Vec<(Kept, Result<Fate>)>, again: &[String]) -> Result<()> {
    let is_same = |one: &Kept, other: &Kept| (one.kernel, one.number) == (other.kernel, other.number);
    delivered.sort_by_key(|(kept, _)| ledger.kept.iter().position(|other| is_same(kept, other)));
    let mut rows = Vec::new();
    let mut outcome = Ok(());
    for (kept, fate) in delivered {
        match fate.and_then(|fate| row(&kept, ledger.kernels[kept.kernel].launches, fate)) {
            Ok(row) => rows.push(row),
            Err(error) => outcome = Err(error),
        }
    }
    eprint!("{}{}{}", table(rows), left_out(ledger), missed(ledger, again));
    outcome
}

fn row(kept: &Kept, launches: u64, fate: Fate) -> Result<Row> {
    let mut details = Vec::new();
    let [found, replay, open] = match fate {
        Fate::Opened { link, session, results } => {
            details.extend(findings_of(&session).iter().take(MAX_DETAILS).map(finding_line));
            let replay = match results {
                Some(Ok(results)) => {
                    details.extend(results.buffers.iter().filter_map(difference_line).take(MAX_DETAILS));
                    replay_verdict(&results)
                }
                Some(Err(error)) => {
                    details.push(format!("not compared with the program's own results: {error:#}"));
                    ""
                }
                None => "",
            };
            [findings_count(&session), replay.to_owned(), link]
        }
        Fate::Saved { file, refusal } => {
            details.extend(refusal.map(|error| format!("{error:#}")).unwrap_or_default().lines().map(str::to_owned));
            let command = format!("lanewise import {}", shlex::try_quote(&file.to_string_lossy())?);
            ["not checked".into(), String::new(), command]
        }
    };
    let number = format!("{} of {launches}", kept.number);
    let memory = HumanBytes(kept.memory_bytes()).to_string();
    Ok(Row { cells: [shortened(&kept.name), number, memory, found, replay, open], details })
}

fn replay_verdict(ResultsComparison { buffers, not_compared }: &ResultsComparison) -> &'static str {
    if buffers.iter().any(|buffer| buffer.differing > 0) {
        "differs"
    } else if !not_compared.is_empty() {
        "partly compared"
    } else if buffers.iter().any(|buffer| buffer.close > 0) {
        "close"
    } else {
        "same"
    }
}

fn difference_line(buffer: &BufferResult) -> Option<String> {
    let first = buffer.differences.first()?;
    Some(format!(
        "the program's own kernel left {} = {}, and the replay {}; {} of the buffer's {} elements differ",
        first.element, first.program, first.replay, buffer.differing, buffer.compared
    ))
}

fn findings_of(session: &Value) -> &[Value] {
    session["findings"].as_array().map_or(&[], Vec::as_slice)
}

/// `1 error, 2 warnings`
pub fn findings_count(session: &Value) -> String {
    let all = findings_of(session);
    let errors = all.iter().filter(|finding| finding["severity"] == "error").count();
    let counts = [(errors, "error"), (all.len() - errors, "warning")].into_iter().filter(|(count, _)| *count > 0);
    let counts: Vec<String> = counts.map(|(count, noun)| counted(count, noun)).collect();
    if all.is_empty() { "none".into() } else { counts.join(", ") }
}

fn finding_line(finding: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let place = &finding["places"][0];
    format!("{}:{}: {}: {}", text(&place["file"]), place["line"], text(&finding["kind"]), text(&finding["message"]))
}

pub fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

/// A column with nothing in it is left out.
fn table(mut rows: Vec<Row>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let columns = (0..HEADINGS.len()).filter(|&column| rows.iter().any(|row| !row.cells[column].is_empty()));
    let columns: Vec<usize> = columns.collect();
    rows.insert(0, Row { cells: HEADINGS.map(String::from), details: Vec::new() });
    let width = |column: usize| rows.iter().map(|row| row.cells[column].chars().count()).max().unwrap_or(0);
    let lines = rows.iter().map(|row| {
        let cells: String =
            columns.iter().map(|&column| format!("{:1$}  ", row.cells[column], width(column))).collect();
        let details: String = row.details.iter().map(|line| format!("  {line}\n")).collect();
        format!("{}\n{details}", cells.trim_end())
    });
    format!("\n{}", lines.collect::<String>())
}

/// The kernels with no row, grouped by the reason.
fn left_out(ledger: &Ledger) -> String {
    if ledger.kernels.is_empty() {
        return "lanewise: the program launched no kernel that lanewise could see\n  \
            help: a built CUDA program needs a GPU, so give its .cu files instead; OpenCL needs a loader with layers\n"
            .into();
    }
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for (index, tally) in ledger.kernels.iter().enumerate() {
        let heading = match &tally.refusal {
            _ if tally.launches == 0 => continue,
            Some(reason) => format!("Not kept, since {reason}"),
            None if ledger.kept.iter().any(|kept| kept.kernel == index) => continue,
            None => "Not chosen:".into(),
        };
        let noun = if tally.launches == 1 { "launch" } else { "launches" };
        let line = format!("  {} ({} {noun})\n", shortened(&tally.name), tally.launches);
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, lines)) => lines.push(line),
            None => groups.push((heading, vec![line])),
        }
    }
    let paragraph = |(heading, lines): &(String, Vec<String>)| {
        let (listed, others) = lines.split_at(lines.len().min(MAX_LISTED));
        let others = (!others.is_empty()).then(|| format!("  and {}\n", counted(others.len(), "other kernel")));
        format!("\n{heading}\n{}{}", listed.concat(), others.unwrap_or_default())
    };
    groups.iter().map(paragraph).collect()
}

/// The launches that may have faulted with no copy, each with the command that keeps it.
fn missed(ledger: &Ledger, again: &[String]) -> String {
    let paragraph = |tally: &Tally| {
        let Missed { numbers, event, reason } = tally.missed.as_ref().filter(|_| tally.refusal.is_none())?;
        let which = match (numbers.start(), numbers.end()) {
            (first, last) if first == last => format!("Launch {first}"),
            (first, last) => format!("Launches {first} to {last}"),
        };
        let is_unique = ledger.kernels.iter().filter(|other| other.name == tally.name).count() == 1;
        let name = if is_unique { &tally.name } else { &tally.symbol };
        let skip = (numbers.start() - 1).to_string();
        let choice = ["lanewise", "run", "--kernel", name, "--launch-skip", &skip, "--when", "fault"];
        let command = shlex::try_join(choice.into_iter().chain(again.iter().map(String::as_str))).ok()?;
        Some(format!(
            "\n{which} of {} had not been seen to finish when {event}.\nThere is no copy, since {reason}.\nhelp: {command}\n",
            shortened(&tally.name)
        ))
    };
    ledger.kernels.iter().filter_map(paragraph).collect()
}
