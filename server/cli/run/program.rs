//! Joins a run's sessions into one program, and says what was found between its launches.

use anyhow::Result;
use lanewise_capture::Kept;
use lanewise_launch::{History, StreamRace};

use super::delivery::Fate;
use crate::api::{KeptStep, NewProgram};
use crate::cli::client::Client;
use crate::cli::counted;

/// Gives the link to the program's page, if it has a session. Each session gets its findings between launches.
pub fn join(client: &Client, history: &History, delivered: &mut [(Kept, Result<Fate>)]) -> Result<Option<String>> {
    let mut opened = Vec::new();
    for (kept, fate) in delivered {
        if let Ok(Fate::Opened { session, .. }) = fate {
            opened.push((kept.step, session));
        }
    }
    opened.sort_by_key(|(step, _)| *step);
    let kept =
        opened.iter().filter_map(|(step, session)| Some(KeptStep { step: *step, session: session["id"].as_i64()? }));
    let program = NewProgram { sessions: kept.collect(), history: history.clone() };
    let Some(first) = program.sessions.first() else { return Ok(None) };
    let mut joined = client.ask("/programs", &program)?;
    for (index, (_, session)) in opened.into_iter().enumerate() {
        *session = joined["sessions"][index].take();
    }
    client.program_link(first.session).map(Some)
}

pub fn summary(history: &History, link: Option<&str>) -> String {
    let mut lines: Vec<String> = history.races.iter().map(StreamRace::message).collect();
    lines.extend((!lines.is_empty()).then(|| format!("help: {}", StreamRace::HELP)));
    lines.extend((history.n_unchecked > 0).then(|| {
        format!("Not checked for races with work in other streams: {}", counted(history.n_unchecked as usize, "step"))
    }));
    lines.extend(link.map(|link| format!("The whole program: {link}")));
    if lines.is_empty() { String::new() } else { format!("\n{}\n", lines.join("\n")) }
}
