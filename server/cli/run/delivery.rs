//! Makes a session of each kept launch while the program goes on, several at a time. A launch that no daemon takes is
//! saved as a file.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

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

const IDLE_TIME: Duration = Duration::from_secs(15);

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
    /// `None` until it is next needed.
    daemon: Mutex<Option<Result<Arc<Client>, ()>>>,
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
            daemon: Mutex::default(),
            has_program_ended: AtomicBool::new(false),
            n_under_way: AtomicUsize::new(0),
            delivered: Mutex::default(),
        }
    }

    /// Until the queue is closed and empty.
    pub fn work_through(&self, queue: &Mutex<Receiver<Kept>>) {
        while let Some(kept) = self.next(queue) {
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

    fn next(&self, queue: &Mutex<Receiver<Kept>>) -> Option<Kept> {
        let queue = queue.lock().expect("no holder panics");
        loop {
            match queue.recv_timeout(IDLE_TIME) {
                Err(RecvTimeoutError::Timeout) => self.let_go_of_daemon(),
                received => return received.ok(),
            }
        }
    }

    /// A program may run for hours, and other commands wait for a daemon that serves only this one.
    fn let_go_of_daemon(&self) {
        let is_idle = |client: &Arc<Client>| Arc::strong_count(client) == 1 && client.keeps_others_waiting();
        self.daemon.lock().expect("no holder panics").take_if(|daemon| daemon.as_ref().is_ok_and(is_idle));
    }

    /// From now on it is the sessions that keep the person waiting.
    pub fn hear_of_end(&self) {
        self.has_program_ended.store(true, Ordering::SeqCst);
    }

    fn has_program_ended(&self) -> bool {
        self.has_program_ended.load(Ordering::SeqCst)
    }

    /// Gives the daemon too, if it has any of the sessions.
    pub fn finish(self) -> (Vec<(Kept, Result<Fate>)>, Option<Client>) {
        self.terminal.progress(None);
        let delivered = std::mem::take(&mut *self.delivered.lock().expect("no holder panics"));
        let has_sessions = delivered.iter().any(|(_, fate)| matches!(fate, Ok(Fate::Opened { .. })));
        let client = has_sessions.then(|| self.client()).flatten();
        drop(self.daemon);
        (delivered, client.and_then(Arc::into_inner))
    }

    /// A daemon takes a second to find its devices, which it can do while the program starts.
    pub fn get_ready(&self) {
        if self.save.is_none() {
            let mut daemon = self.daemon.lock().expect("no holder panics");
            if daemon.is_none() {
                *daemon = Client::connect_beside_program(AT_ONCE).ok().map(|client| Ok(client.into()));
            }
        }
    }

    fn client(&self) -> Option<Arc<Client>> {
        let connect = || {
            let client = Client::connect_beside_program(AT_ONCE);
            client.map(Arc::new).map_err(|error| self.terminal.warn(&format!("{error:#}")))
        };
        let mut daemon = self.save.is_none().then(|| self.daemon.lock().expect("no holder panics"))?;
        daemon.get_or_insert_with(connect).clone().ok()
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
        match self.client().as_deref().map(open) {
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
