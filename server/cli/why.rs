//! `lanewise why` and `lanewise sessions`: what the pages show of a daemon's sessions, in a terminal.

use std::io::Write;

use anyhow::Result;
use lanewise_debugger::{ChainLink, SourceKind};
use serde_json::{Value, json};

use super::client::Client;
use super::print::write_text;
use super::{counted, print_json};
use crate::api::Chain;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanewise why 7 'out[4][37]'               Where a NaN, an infinity or an unwritten value began
  lanewise why 7 'out[4][37]' --against 6   Where it first differs from a good run")]
pub struct Why {
    /// The number in the session's link
    session: i64,
    /// An element of a buffer after the run
    element: String,
    /// A session with a good run of the same launch
    #[arg(long, value_name = "SESSION")]
    against: Option<i64>,
    /// Print the chain as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Sessions {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

fn write_link(out: &mut impl Write, ChainLink { origin, folded, .. }: &ChainLink) -> std::io::Result<()> {
    writeln!(out, "{} = {}", origin.name, origin.text)?;
    match (&origin.at, origin.source) {
        (Some(at), _) => {
            let [x, y, z] = at.block;
            let function = at.stack.first().map_or("", |frame| &frame.function);
            writeln!(
                out,
                "  {}:{} in {function}, pass {}, thread {} of block ({x},{y},{z})",
                at.file, at.line, at.hit, at.thread
            )
        }
        (None, SourceKind::Argument) => writeln!(out, "  a kernel argument"),
        (None, SourceKind::Position) => writeln!(out, "  the thread's position"),
        (None, SourceKind::Launch) => writeln!(out, "  in memory at the launch"),
        (None, SourceKind::WhatIf) => writeln!(out, "  set by this fork"),
        (None, SourceKind::OtherBlock) => writeln!(out, "  written by another block"),
        (None, SourceKind::Unwritten) => writeln!(out, "  never written"),
        (None, SourceKind::Assignment | SourceKind::Unknown) => writeln!(out, "  the trace cannot tell where from"),
    }?;
    let operands: Vec<_> =
        origin.operands.iter().map(|operand| format!("{} = {}", operand.name, operand.text)).collect();
    let details = [
        origin.statement.as_ref().map(|statement| format!("| {statement}")),
        (!operands.is_empty()).then(|| format!("from {}", operands.join(", "))),
        origin.note.as_ref().map(|note| format!("note: {note}")),
        (*folded > 0).then(|| format!("… through {} more in a loop", counted(*folded, "step"))),
    ];
    details.into_iter().flatten().try_for_each(|detail| writeln!(out, "  {detail}"))
}

impl Why {
    pub fn run(self) -> Result<()> {
        let request = json!({ "expression": self.element, "against": self.against });
        let reply = Client::connect()?.ask(&format!("/sessions/{}/follow", self.session), &request)?;
        if self.json {
            return print_json(&reply);
        }
        let Chain { chain } = serde_json::from_value(reply)?;
        let mut out = std::io::stdout().lock();
        let mut session = self.session;
        for link in chain {
            if std::mem::replace(&mut session, link.session) != link.session {
                writeln!(out, "in session {session}:")?;
            }
            write_link(&mut out, &link.link)?;
        }
        Ok(())
    }
}

impl Sessions {
    pub fn run(self) -> Result<()> {
        let client = Client::connect()?;
        let mut sessions: Vec<Value> = Vec::new();
        let mut query = Some(String::new());
        while let Some(after) = query {
            let mut page: Value = client.get(&format!("/sessions{after}"))?.read_json()?;
            sessions.extend(serde_json::from_value::<Vec<Value>>(page["sessions"].take())?);
            query = page["next"].as_i64().map(|next| format!("?after={next}"));
        }
        if self.json {
            return print_json(&json!({ "sessions": sessions }));
        }
        let fields = ["id", "name", "kernel", "device", "created", "findings"];
        let cell = |value: &Value| match value {
            Value::String(text) => text.replace(char::is_control, " "),
            Value::Array(findings) => findings.len().to_string(),
            other => other.to_string(),
        };
        let rows = sessions.iter().map(|session| fields.iter().map(|field| cell(&session[field])).collect());
        let table: Vec<Vec<String>> = [fields.map(str::to_owned).into()].into_iter().chain(rows).collect();
        Ok(write_text(&mut std::io::stdout().lock(), &table)?)
    }
}
