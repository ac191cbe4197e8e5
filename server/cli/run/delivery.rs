//! Makes a session of each kept launch while the program goes on, several at a time. A launch that no daemon takes is
//! saved as a file.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use lanewise_capture::{Host, Kept};
use lanewise_debugger::ResultsComparison;
use lanewise_launch::Results;
use lanewise_stored::Stored;
use serde_json::Value;

use super::host::Terminal;
use super::summary::{findings_count, shortened};
use crate::cli::client::Client;
use crate::device::Choice;
use crate::sessions::Bundle;

const FALLBACK_FOLDER: &str = "lanewise-launches";
/// Most of a session's time goes to the driver's compiler, which uses one core.
pub const AT_ONCE: usize = 4;

pub enum Fate {
    Opened {
        link: String,
        session: Value,
        results: Option<Result<ResultsComparison>>,
    },
    /// With the reason, where a daemon turned it down.
    Saved {
        file: PathBuf,
        refusal: Option<anyhow::Error>,
    },
}

pub struct Delivery<'a> {
    terminal: &'a Terminal,
    choice: &'a Choice,
    save: Option<&'a Path>,
    /// Reached for the first launch.
    client: OnceLock<Option<Client>>,
    has_program_ended: AtomicBool,
    n_under_way: AtomicUsize,
    delivered: Mutex<Vec<(Kept, Result<Fate>)>>,
}

impl<'a> Delivery<'a> {
    pub fn new(terminal: &'a Terminal, choice: &'a Choice, save: Option<&'a Path>) -> Self {
        Self {
            terminal,
            choice,
            save,
            client: OnceLock::new(),
            has_program_ended: AtomicBool::new(false),
            n_under_way: AtomicUsize::new(0),
            delivered: Mutex::default(),
        }
    }

    /// Until the queue is closed and empty.
    pub fn work_through(&self, queue: &Mutex<Receiver<Kept>>) {
        let next = || queue.lock().expect("no holder panics").recv().ok();
        while let Some(kept) = next() {
            self.n_under_way.fetch_add(1, Ordering::SeqCst);
            let fate = self.deliver(&kept);
            let is_last = self.n_under_way.fetch_sub(1, Ordering::SeqCst) == 1 && self.has_program_ended();
            // The table follows the last at once.
            if let Ok(Fate::Opened { link, session, .. }) = &fate
                && !is_last
            {
                self.terminal.warn(&format!(
                    "{} is ready (findings: {}): {link}",
                    title(&kept),
                    findings_count(session)
                ));
            }
            self.delivered.lock().expect("no holder panics").push((kept, fate));
        }
    }

    /// From now on it is the sessions that keep the person waiting.
    pub fn hear_of_end(&self) {
        self.has_program_ended.store(true, Ordering::SeqCst);
    }

    fn has_program_ended(&self) -> bool {
        self.has_program_ended.load(Ordering::SeqCst)
    }

    pub fn finish(self) -> (Vec<(Kept, Result<Fate>)>, Option<Client>) {
        self.terminal.progress(None);
        (self.delivered.into_inner().expect("no holder panics"), self.client.into_inner().flatten())
    }

    fn client(&self) -> Option<&Client> {
        let warn = |error: &anyhow::Error| self.terminal.warn(&format!("{error:#}"));
        let connect = || self.save.is_none().then(|| Client::connect_beside_program(AT_ONCE).inspect_err(warn).ok())?;
        self.client.get_or_init(connect).as_ref()
    }

    fn deliver(&self, kept: &Kept) -> Result<Fate> {
        let mut bundle = Bundle::of_launch(&kept.program, &kept.launch()?);
        bundle.name = Some(title(kept));
        bundle.data_files.extend(kept.results()?.map(|results| (Results::FILE.to_owned(), results.to_bytes())));
        let has_results = !bundle.data_files.is_empty();
        let bytes = bundle.to_bytes();
        drop(bundle);
        let open = |client: &Client| {
            let session = client.import(&bytes, self.choice, &|stage| self.show(kept, stage))?;
            let compare = || Ok(client.get(&format!("/sessions/{}/results", session["id"]))?.read_json()?);
            Ok(Fate::Opened { link: client.link(&session)?, results: has_results.then(compare), session })
        };
        match self.client().map(open) {
            Some(Ok(opened)) => Ok(opened),
            unopened => {
                let file = write(self.save.unwrap_or(FALLBACK_FOLDER.as_ref()), kept, &bytes)?;
                Ok(Fate::Saved { file, refusal: unopened.and_then(Result::err) })
            }
        }
    }

    /// While the program runs, the terminal is the program's.
    fn show(&self, kept: &Kept, stage: &str) {
        if self.has_program_ended() {
            self.terminal.progress(Some(&format!("{}: {stage}", title(kept))));
        }
    }
}

fn title(kept: &Kept) -> String {
    format!("{}, launch {}", shortened(&kept.name), kept.number)
}

/// Never over another launch's file.
fn write(folder: &Path, kept: &Kept, bytes: &[u8]) -> Result<PathBuf> {
    let stem = shortened(&kept.name).replace(|letter: char| !letter.is_alphanumeric(), "_");
    let path = |copy: u32| {
        let suffix = if copy > 1 { format!("-{copy}") } else { String::new() };
        folder.join(format!("{stem}-{}{suffix}.lanewise", kept.number))
    };
    let save = || {
        std::fs::create_dir_all(folder)?;
        for path in (1..).map(path) {
            match std::fs::File::create_new(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                file => return std::io::Write::write_all(&mut file?, bytes).map(|()| path),
            }
        }
        unreachable!("names never run out")
    };
    save().with_context(|| format!("cannot write {}", path(1).display()))
}
