//! `lanewise print`: the lane table in a terminal.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use lanewise_debugger::{At, Column, EvaluateRequest, Recorder, Table};
use lanewise_launch::Spec;
use lanewise_program::Language;
use lanewise_trace::Request;
use serde_json::Value;

use super::client::Client;
use super::print_json;
use super::spinner::Spinner;
use crate::device::Choice;
use crate::expect::Line;
use crate::local::{Local, folder_of};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanewise print launch.toml 29                       Every variable at line 29
  lanewise print launch.toml 29 sum 'tile[t]' --hit 3 --block 1,0 --format csv
  lanewise print 7 29 sum                             In session 7; an exported file works too")]
pub struct Print {
    /// A launch file, an exported file, or the number in a session's link
    launch: PathBuf,
    /// A line's number or its comment's @label, perhaps after FILE:
    line: String,
    /// Expressions, in C or for a Python kernel in Python [default: every variable in scope]
    expressions: Vec<String>,
    /// Which arrival at the line, from 1
    #[arg(long)]
    hit: Option<u32>,
    /// The block's coordinates, as in 2,1
    #[arg(long, value_delimiter = ',')]
    block: Option<Vec<u32>>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    choice: Choice,
}

impl Print {
    fn request(&self, (file, line): (Option<String>, u32)) -> EvaluateRequest {
        EvaluateRequest {
            at: At { moment: None, file, line: Some(line), hit: self.hit, block: self.block.clone() },
            variables: self.expressions.is_empty(),
            expressions: self.expressions.clone(),
            ..Default::default()
        }
    }

    fn table_of_session(&self, session: i64, file: Option<&str>, line: &Line) -> Result<(Table, Language)> {
        let client = Client::connect()?;
        let path = format!("/sessions/{session}");
        let detail: Value = client.get(&path)?.read_json()?;
        let mut sources = Vec::new();
        if matches!(line, Line::Label(_)) {
            let files = detail["files"].as_array().into_iter().flatten().filter(|file| file["is_user"] == true);
            for name in files.filter_map(|file| file["name"].as_str()) {
                let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("file", name).finish();
                let source: Value = client.get(&format!("{path}/source?{query}"))?.read_json()?;
                sources.push((name.to_owned(), source["text"].as_str().unwrap_or_default().to_owned()));
            }
        }
        let place = line.resolve_in(sources.iter().map(|(name, text)| (&**name, &**text)), file)?;
        let table = serde_json::from_value(client.ask(&format!("{path}/evaluate"), &self.request(place))?)?;
        Ok((table, serde_json::from_value(detail["language"].clone())?))
    }

    fn table_of_file(&self, file: Option<&str>, line: &Line) -> Result<(Table, Language)> {
        let local = if self.launch.extension().is_some_and(|extension| extension == "lanewise") {
            let bytes =
                std::fs::read(&self.launch).with_context(|| format!("cannot read {}", self.launch.display()))?;
            Local::of_export(&bytes, &self.choice)?
        } else {
            let spinner = Spinner::default();
            Local::open(&Spec::read(&self.launch)?, folder_of(&self.launch), &self.choice, &|line| spinner.say(line))?
        };
        let place = line.resolve(&local.ready.program, file)?;
        if local.recording(1)?.is_none() {
            let coordinates = [0, 1, 2].map(|axis| self.block.iter().flatten().nth(axis).copied().unwrap_or(0));
            let traced_blocks = Vec::from_iter(local.ready.launch.grid.linear(coordinates));
            local.record(&Request { traced_blocks, ..Request::default() })?;
        }
        Ok((local.ready.debugger.evaluate(&local, &self.request(place))?, local.ready.program.language))
    }

    pub fn run(self) -> Result<()> {
        let (file, line) = self.line.rsplit_once(':').map_or((None, &*self.line), |(file, line)| (Some(file), line));
        let line = line.parse().map_or_else(|_| Line::Label(line.to_owned()), Line::Number);
        let (table, language) =
            match self.launch.to_str().and_then(|text| text.parse().ok()).filter(|_| !self.launch.is_file()) {
                Some(session) => self.table_of_session(session, file, &line)?,
                None => self.table_of_file(file, &line)?,
            };
        if let Some((column, error)) = table.columns.iter().find_map(|column| Some((column, column.error.as_ref()?))) {
            bail!("`{}`: {error}", column.expression);
        }
        table.note.iter().for_each(|note| eprintln!("note: {note}"));
        match if self.json { Format::Json } else { self.format } {
            // Every thread of a Triton program shows the whole tensor.
            Format::Text if language == Language::Triton => {
                let said = |column: &Column| format!("{}: {} = {}\n", column.expression, column.ty, column.texts[0]);
                Ok(std::io::stdout().write_all(table.columns.iter().map(said).collect::<String>().as_bytes())?)
            }
            Format::Text => Ok(write_text(&mut std::io::stdout().lock(), &rows(&table))?),
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(Vec::new());
                rows(&table).iter().try_for_each(|row| csv.write_record(row.iter().map(|cell| as_text(cell))))?;
                Ok(std::io::stdout().write_all(&csv.into_inner()?)?)
            }
            Format::Json => print_json(&table),
        }
    }
}

/// The headings first.
fn rows(table: &Table) -> Vec<Vec<String>> {
    let headings =
        ["thread".to_owned()].into_iter().chain(table.columns.iter().map(|column| column.expression.clone()));
    let row = |thread: usize| {
        [thread.to_string()]
            .into_iter()
            .chain(table.columns.iter().map(|column| column.texts[thread].clone()))
            .collect()
    };
    [headings.collect()].into_iter().chain((0..table.states.len()).map(row)).collect()
}

/// A spreadsheet would run a cell that looks like a formula.
fn as_text(cell: &str) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !cell.parse().is_ok_and(f64::is_finite);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}

pub fn write_text(out: &mut impl Write, rows: &[Vec<String>]) -> std::io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
}
