//! An editor's session on a daemon's session. The daemon answers, so further blocks are recorded on its device.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use lanewise_dap::Target;
use lanewise_debugger::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Step;
use crate::cli::client::Client;
use crate::device::Choice;

#[derive(Deserialize)]
struct Arguments {
    session: i64,
    /// Where to look for the session's files.
    cwd: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Detail {
    files: Vec<File>,
}

#[derive(Clone, Deserialize)]
struct File {
    name: String,
    #[serde(skip)]
    path: OnceCell<Option<PathBuf>>,
}

#[derive(Deserialize)]
struct Source {
    text: Option<String>,
}

pub struct Attached {
    client: Rc<Client>,
    id: i64,
    files: Vec<File>,
    folder: Option<PathBuf>,
    /// Each link that is made stays in the session's list, so one is reused.
    address: OnceCell<String>,
}

pub fn open(arguments: &Value) -> Result<Box<dyn Target>> {
    let Arguments { session, cwd } =
        Arguments::deserialize(arguments).context("`attach` takes `session`, the number in a session's link")?;
    Ok(Box::new(Attached::new(Client::connect_beside_editor()?.into(), session, cwd)?))
}

fn id_of(session: &Value) -> Result<i64> {
    session["id"].as_i64().context("the daemon gave no session")
}

impl Attached {
    fn new(client: Rc<Client>, id: i64, folder: Option<PathBuf>) -> Result<Self> {
        let Detail { files } = client.get(&format!("/sessions/{id}"))?.read_json()?;
        Ok(Self { client, id, files, folder, address: OnceCell::new() })
    }

    pub fn import(bundle: &[u8], choice: &Choice) -> Result<Self> {
        let client = Client::connect_beside_editor()?;
        let id = id_of(&client.import(bundle, choice, &|_| {})?)?;
        Self::new(client.into(), id, None)
    }

    fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        Ok(self.client.get(&format!("/sessions/{}{route}", self.id))?.read_json()?)
    }

    fn ask<T: DeserializeOwned>(&self, question: &str, request: &impl Serialize) -> Result<T> {
        Ok(serde_json::from_value(self.client.ask(&format!("/sessions/{}/{question}", self.id), request)?)?)
    }

    /// A file that has been edited since would show the wrong lines.
    fn unchanged_in(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let path = folder.join(name).canonicalize().ok().filter(|path| path.is_file())?;
        let on_disk = std::fs::read_to_string(&path).ok()?;
        let recorded = self.text_of(name).ok()??;
        on_disk.trim_start_matches('\u{feff}').lines().eq(recorded.lines()).then_some(path)
    }
}

impl Target for Attached {
    fn overview(&self) -> Result<Overview> {
        self.get("")
    }

    fn output(&self, count: usize) -> Result<Output> {
        self.get(&format!("/output?count={count}"))
    }

    fn focus(&self, request: &FocusRequest) -> Result<Stop> {
        self.ask("focus", request)
    }

    fn locate(&self, request: &LocateRequest) -> Result<Stop> {
        self.ask("locate", request)
    }

    fn step(&self, request: &StepRequest, breakpoints: &[BreakpointRequest]) -> Result<Stop> {
        self.ask("step", &Step { request: request.clone(), breakpoints: Some(breakpoints.to_vec()) })
    }

    fn evaluate(&self, request: &EvaluateRequest) -> Result<Table> {
        self.ask("evaluate", request)
    }

    fn hits(&self, request: &HitsRequest) -> Result<Hits> {
        self.ask("hits", request)
    }

    fn count(&self, request: &BreakpointRequest) -> Result<BreakpointCount> {
        self.ask("count", request)
    }

    fn fork(&self, change: WhatIf) -> Result<Box<dyn Target>> {
        let id = id_of(&self.ask("fork", &json!({ "set": [change] }))?)?;
        Ok(Box::new(Self::new(self.client.clone(), id, self.folder.clone())?))
    }

    fn files(&self) -> Vec<String> {
        self.files.iter().map(|file| file.name.clone()).collect()
    }

    fn text_of(&self, name: &str) -> Result<Option<String>> {
        let mut body = self.client.get_with(&format!("/sessions/{}/source", self.id), &[("file", name)])?;
        Ok(body.read_json::<Source>()?.text)
    }

    fn path_of(&self, name: &str) -> Option<PathBuf> {
        let file = self.files.iter().find(|file| file.name == name)?;
        file.path.get_or_init(|| self.unchanged_in(self.folder.as_ref()?, name)).clone()
    }

    fn link(&self, stop: &Stop, frame: usize) -> Result<String> {
        let address = match self.address.get() {
            Some(address) => address,
            None => {
                let address = self.client.link(&json!({ "id": self.id }))?;
                self.address.get_or_init(|| address)
            }
        };
        let separator = if address.contains('?') { '&' } else { '?' };
        Ok(format!("{address}{separator}at={}&frame={frame}", stop.moment))
    }
}
