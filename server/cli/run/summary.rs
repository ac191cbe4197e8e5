//! Makes a session of each kept launch, and ends the command with a table of them. A launch that no daemon takes is
//! saved as a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use lanewise_capture::{Kept, Ledger, Missed, Tally};
use serde_json::Value;

use crate::cli::client::Client;
use crate::cli::counted;
use crate::device::Choice;
use crate::sessions::Bundle;

const FALLBACK_FOLDER: &str = "lanewise-launches";
const MAX_NAME_CHARS: usize = 48;
const MAX_LISTED: usize = 8;
const MAX_FINDINGS: usize = 3;
const IN_GRAPHS: &str = "Not kept inside a CUDA graph, since memory cannot be read between a graph's nodes\n\
    help: give `lanewise run` the program's .cu files instead, or launch the kernel once outside the graph";

struct Row {
    cells: [String; 5],
    /// Lines to show under it.
    details: Vec<String>,
}

/// `again` is the command's words after `run`, without those that choose launches.
pub fn deliver(ledger: &Ledger, choice: &Choice, save: Option<&Path>, again: &[String]) -> Result<()> {
    let mut client = None;
    if save.is_none() && !ledger.kept.is_empty() {
        client = Client::connect().inspect_err(|error| eprintln!("lanewise: {error:#}")).ok();
    }
    let mut rows = Vec::new();
    for kept in &ledger.kept {
        let Tally { name, launches, .. } = &ledger.kernels[kept.kernel];
        let mut bundle = Bundle::of_launch(&kept.program, &ledger.launch(kept)?);
        bundle.name = Some(format!("{}, launch {}", shortened(name), kept.number));
        let bytes = bundle.to_bytes();
        let opened =
            client.as_ref().map(|client| client.import(&bytes, choice).and_then(|it| Ok((client.link(&it)?, it))));
        let (found, link, details) = match opened {
            Some(Ok((link, session))) => {
                let (found, details) = findings(&session);
                (found, link, details)
            }
            unopened => {
                let file = write(save.unwrap_or(FALLBACK_FOLDER.as_ref()), kept, name, &bytes)?;
                let reason = unopened.and_then(Result::err).map(|error| format!("{error:#}")).unwrap_or_default();
                let command = format!("lanewise import {}", shlex::try_quote(&file.to_string_lossy())?);
                ("not checked".into(), command, reason.lines().map(str::to_owned).collect())
            }
        };
        let (number, memory) = (format!("{} of {launches}", kept.number), HumanBytes(kept.memory_bytes()).to_string());
        rows.push(Row { cells: [shortened(name), number, memory, found, link], details });
    }
    eprint!("{}{}{}", table(rows), left_out(ledger), missed(ledger, again));
    match client {
        // A deadlocked kernel holds the GPU until this process ends.
        Some(_) if lanewise_kernel::Device::is_process_spent() => Ok(()),
        Some(client) => client.finish(),
        None => Ok(()),
    }
}

/// Never over an earlier run's file.
fn write(folder: &Path, kept: &Kept, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let stem = shortened(name).replace(|c: char| !c.is_alphanumeric(), "_");
    let file = |copy: u32| {
        folder.join(format!(
            "{stem}-{}{}.lanewise",
            kept.number,
            if copy > 1 { format!("-{copy}") } else { String::new() }
        ))
    };
    let path = (1..).map(file).find(|path| !path.exists()).expect("names never run out");
    let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn findings(session: &Value) -> (String, Vec<String>) {
    let all = session["findings"].as_array().map_or(&[][..], Vec::as_slice);
    let errors = all.iter().filter(|finding| finding["severity"] == "error").count();
    let counts = [(errors, "error"), (all.len() - errors, "warning")];
    let counts: Vec<String> =
        counts.into_iter().filter(|it| it.0 > 0).map(|(count, noun)| counted(count, noun)).collect();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let line = |finding: &Value| {
        let place = &finding["places"][0];
        format!("{}:{}: {}: {}", text(&place["file"]), place["line"], text(&finding["kind"]), text(&finding["message"]))
    };
    (if all.is_empty() { "none".into() } else { counts.join(", ") }, all.iter().take(MAX_FINDINGS).map(line).collect())
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

fn table(mut rows: Vec<Row>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    rows.insert(
        0,
        Row { cells: ["kernel", "launch", "memory", "findings", "open"].map(String::from), details: Vec::new() },
    );
    let width = |column: usize| rows.iter().map(|row| row.cells[column].chars().count()).max().unwrap_or(0);
    let lines = rows.iter().map(|row| {
        let cells: String = (0..).zip(&row.cells).map(|(column, cell)| format!("{cell:0$}  ", width(column))).collect();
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
            Some(reason) => Some(format!("Not kept, since {reason}")),
            None if ledger.kept.iter().any(|kept| kept.kernel == index) => None,
            None => Some("Not chosen:".into()),
        };
        let entries =
            heading.map(|it| (it, tally.launches)).into_iter().chain([(IN_GRAPHS.into(), tally.graph_launches)]);
        for (heading, launches) in entries.filter(|(_, launches)| *launches > 0) {
            let noun = if launches == 1 { "launch" } else { "launches" };
            let line = format!("  {} ({launches} {noun})\n", shortened(&tally.name));
            match groups.iter_mut().find(|(own, _)| *own == heading) {
                Some((_, lines)) => lines.push(line),
                None => groups.push((heading, vec![line])),
            }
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
        let (name, skip) = (if is_unique { &tally.name } else { &tally.symbol }, (numbers.start() - 1).to_string());
        let own = ["lanewise", "run", "--kernel", name, "--launch-skip", &skip, "--when", "fault"];
        let command = shlex::try_join(own.into_iter().chain(again.iter().map(String::as_str))).ok()?;
        Some(format!(
            "\n{which} of {} had not been seen to finish when {event}.\nThere is no copy, since {reason}.\nhelp: {command}\n",
            shortened(&tally.name)
        ))
    };
    ledger.kernels.iter().filter_map(paragraph).collect()
}
