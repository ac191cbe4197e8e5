//! What the threads that answer a program's processes have in common.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;

use crate::ledger::Ledger;
use crate::ledger::choose::Ticket;
use crate::ledger::kept::Kept;
use crate::{Host, Options};

pub struct Shared<'a> {
    pub host: &'a dyn Host,
    pub options: &'a Options,
    deliver: &'a (dyn Fn(Kept) + Sync),
    /// Where the program started.
    pub folder: PathBuf,
    ledger: Mutex<Ledger>,
    warned: Mutex<HashSet<String>>,
    /// The program itself, and those of its processes that are on the line.
    process_ids: Mutex<Vec<u32>>,
    has_stopped: AtomicBool,
}

impl<'a> Shared<'a> {
    pub fn new(
        host: &'a dyn Host,
        options: &'a Options,
        deliver: &'a (dyn Fn(Kept) + Sync),
        folder: PathBuf,
    ) -> Result<Self> {
        Ok(Self {
            host,
            options,
            deliver,
            folder,
            ledger: Mutex::new(Ledger::new(options.choosing.clone(), options.max_bytes)?),
            warned: Mutex::default(),
            process_ids: Mutex::default(),
            has_stopped: AtomicBool::new(false),
        })
    }

    /// Gives the host the launches that it has not had yet.
    pub fn finish(self) -> Ledger {
        let mut ledger = self.ledger.into_inner().expect("no holder panics");
        ledger.settle(|_| true).into_iter().for_each(self.deliver);
        ledger
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }

    /// Says each thing once, however often a loop brings it about.
    pub fn warn(&self, message: &str) {
        if self.warned.lock().expect("no holder panics").insert(message.to_owned()) {
            self.host.warn(message);
        }
    }

    fn process_ids(&self) -> MutexGuard<'_, Vec<u32>> {
        self.process_ids.lock().expect("no holder panics")
    }

    pub fn add_process(&self, id: u32) {
        self.process_ids().push(id);
    }

    pub fn forget_process(&self, id: u32) {
        let mut ids = self.process_ids();
        ids.iter().position(|&other| other == id).map(|at| ids.swap_remove(at));
    }

    /// Nothing more will be learnt of this launch, so if it was kept the host may have it.
    pub fn settle(&self, ticket: Ticket) {
        let mut ledger = self.ledger();
        let settled = ledger.settle(|kept| kept.is_for(ticket));
        let is_time_to_stop = self.options.stops && !settled.is_empty() && ledger.has_all();
        drop(ledger);
        settled.into_iter().for_each(self.deliver);
        if is_time_to_stop {
            self.has_stopped.store(true, Ordering::SeqCst);
            for &id in self.process_ids().iter().filter(|&&id| id > 0) {
                // SAFETY: a plain system call, on the program that this started or on a process of that program's.
                unsafe { libc::kill(id as i32, libc::SIGKILL) };
            }
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::SeqCst)
    }
}
