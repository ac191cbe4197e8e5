//! The commands that make or fetch a session through a daemon.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use lanewise_compile::Target;
use lanewise_launch::Spec;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::serve::Serve;
use super::spinner::Spinner;
use crate::device::Choice;
use crate::local::{folder_of, python_launch, python_source, unit_of};
use crate::sessions::Bundle;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanewise demo --engine sim")]
pub struct Demo {
    #[command(flatten)]
    serve: Serve,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanewise debug launch.toml
  LANEWISE_URL=https://gpu.example.org LANEWISE_TOKEN=... lanewise debug launch.toml --engine cuda")]
pub struct Debug {
    launch: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanewise export 7 -o race.lanewise")]
pub struct Export {
    /// The number in the session's link
    session: i64,
    /// [default: session-ID.lanewise]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanewise import race.lanewise")]
pub struct Import {
    file: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn announce(client: &Client, session: &Value) -> Result<()> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let findings = session["findings"].as_array().map_or(&[][..], Vec::as_slice);
    eprintln!(
        "{} on {}: {}",
        text(&session["kernel"]),
        text(&session["device"]),
        super::counted(findings.len(), "finding")
    );
    findings
        .iter()
        .take(5)
        .for_each(|finding| eprintln!("  {}: {}", text(&finding["severity"]), text(&finding["message"])));
    println!("{}", client.link(session)?);
    Ok(())
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let client = Client::local(self.serve.config()?)?;
        let example = crate::examples::all().swap_remove(0);
        let Choice { engine, device } = self.choice;
        let request = json!({ "files": example.files, "launch": example.launch, "engine": engine, "device": device });
        announce(&client, &client.create_session(&request)?)?;
        client.keep_serving()
    }
}

impl Debug {
    pub fn run(self) -> Result<()> {
        let mut spec = Spec::read(&self.launch)?;
        let folder = folder_of(&self.launch);
        if let Some(source) = python_source(&spec, folder) {
            let spinner = Spinner::default();
            let progress = |line: &str| spinner.say(line);
            let (compiled, launch) = python_launch(&spec, &source, folder, &Target::default(), &progress)?;
            let client = Client::connect()?;
            let session =
                client.import(&Bundle::of_launch(&compiled.program, &launch).to_bytes(), &self.choice, &progress)?;
            drop(spinner);
            announce(&client, &session)?;
            return client.finish();
        }
        let mut unit = unit_of(&spec, folder)?;
        for name in spec.data_files() {
            unit.files.insert(name.to_owned(), read(&folder.join(name))?);
        }
        spec.source = Some(unit.main);
        spec.options = unit.options;
        let encode = |(name, bytes)| (name, json!({ "base64": base64::prelude::BASE64_STANDARD.encode(bytes) }));
        let files = unit.files.into_iter().map(encode).collect::<Map<_, _>>();
        let Choice { engine, device } = self.choice;
        let client = Client::connect()?;
        let request = json!({ "files": files, "launch": spec.to_json(), "engine": engine, "device": device });
        announce(&client, &client.create_session(&request)?)?;
        client.finish()
    }
}

impl Export {
    pub fn run(self) -> Result<()> {
        let path = self.output.unwrap_or(format!("session-{}.lanewise", self.session).into());
        let client = Client::connect()?;
        let bytes =
            client.get(&format!("/sessions/{}/export", self.session))?.with_config().limit(u64::MAX).read_to_vec()?;
        std::fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        println!("{}", path.display());
        Ok(())
    }
}

impl Import {
    pub fn run(self) -> Result<()> {
        let bundle = read(&self.file)?;
        let client = Client::connect()?;
        let spinner = Spinner::default();
        let session = client.import(&bundle, &self.choice, &|line| spinner.say(line))?;
        drop(spinner);
        announce(&client, &session)?;
        client.finish()
    }
}
