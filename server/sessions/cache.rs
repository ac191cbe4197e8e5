//! The sessions that are open, within `cache_mib`. A session weighs what its opening and its questions were seen to
//! leave allocated, so no index goes uncounted. Nothing here ever changes, so nothing needs invalidating.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use lanewise_plan::Plan;
use lanewise_trace::{Matches, Run};

use crate::allocator::return_freed_memory;
use crate::config::{Config, mebibytes};
use crate::kernel::Ready;
use crate::problem::Result;
use crate::store::Hash;

const REMEMBERED_ANSWERS: usize = 256;

/// Loaded by whoever needs it first, while the others wait.
pub(super) struct Lazy<T>(Mutex<Option<Arc<T>>>);

#[derive(Default)]
pub(super) struct OpenSession {
    pub ready: Lazy<Ready>,
    pub library_plan: Lazy<Plan>,
    runs: Mutex<HashMap<u32, Arc<Lazy<Run>>>>,
}

struct Entry {
    session: Arc<OpenSession>,
    bytes: u64,
    /// The most that one question has added.
    largest_growth: u64,
    used: Instant,
}

pub struct Cache {
    capacity: u64,
    entries: Mutex<HashMap<i64, Entry>>,
    /// These two also make people who ask the same thing at once share one run.
    pub(super) numbers: quick_cache::sync::Cache<(i64, String), u32>,
    pub(super) searches: quick_cache::sync::Cache<(i64, Hash), Matches>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Lazy<T> {
    pub fn get_or_load(&self, load: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        // A load that panicked left nothing behind.
        let mut value = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(load()?).clone()),
        }
    }
}

impl OpenSession {
    pub fn run(&self, number: u32) -> Arc<Lazy<Run>> {
        self.runs.lock().expect("no holder panics").entry(number).or_default().clone()
    }
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        Self {
            capacity: mebibytes(config.cache_mib),
            entries: Mutex::default(),
            numbers: quick_cache::sync::Cache::new(REMEMBERED_ANSWERS),
            searches: quick_cache::sync::Cache::new(REMEMBERED_ANSWERS),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.entries.lock().expect("no holder panics").values().map(|entry| entry.bytes).sum()
    }

    pub(super) fn session(&self, id: i64) -> Arc<OpenSession> {
        let new = || Entry { session: Arc::default(), bytes: 0, largest_growth: 0, used: Instant::now() };
        let mut entries = self.entries.lock().expect("no holder panics");
        let entry = entries.entry(id).or_insert_with(new);
        entry.used = Instant::now();
        entry.session.clone()
    }

    /// For a session that was just made.
    pub(super) fn keep(&self, id: i64, ready: Arc<Ready>, bytes: i64) {
        let session = self.session(id);
        session.ready.get_or_load(|| Ok(ready)).ok();
        self.charge(id, &session, bytes);
    }

    /// Notes that a session has grown, and closes others to make room. It blocks while their memory is freed.
    pub(super) fn charge(&self, id: i64, session: &Arc<OpenSession>, growth: i64) {
        let mut entries = self.entries.lock().expect("no holder panics");
        // It may have been closed meanwhile, and then it goes with its last question.
        let Some(entry) = entries.get_mut(&id).filter(|entry| Arc::ptr_eq(&entry.session, session)) else { return };
        let growth = growth.max(0) as u64;
        entry.bytes += growth;
        entry.largest_growth = entry.largest_growth.max(growth);
        // What a single question needs stays even where it does not fit, or every step would build it again.
        let has_outgrown_all = entry.bytes > self.capacity.saturating_add(entry.largest_growth);
        let mut closed = Vec::from_iter(has_outgrown_all.then(|| entries.remove(&id)).flatten());
        while let Some(victim) = self.next_to_close(&entries, id) {
            closed.extend(entries.remove(&victim));
        }
        drop(entries);
        if !closed.is_empty() {
            drop(closed);
            return_freed_memory();
        }
    }

    /// The large and long unused go first. An eighth of the room stays with the others, however large `spared` is.
    fn next_to_close(&self, entries: &HashMap<i64, Entry>, spared: i64) -> Option<i64> {
        let others = || entries.iter().filter(|&(&id, _)| id != spared);
        let spared_bytes = entries.get(&spared).map_or(0, |entry| entry.bytes);
        let room = self.capacity.saturating_sub(spared_bytes).max(self.capacity / 8);
        let is_over = others().map(|(_, entry)| entry.bytes).sum::<u64>() > room;
        let waste = |entry: &Entry| u128::from(entry.bytes) * (entry.used.elapsed().as_millis() + 1);
        others().filter(|_| is_over).max_by_key(|(_, entry)| waste(entry)).map(|(&id, _)| id)
    }

    /// It blocks while the memory is freed.
    pub fn close(&self, id: i64) {
        let closed = self.entries.lock().expect("no holder panics").remove(&id);
        drop(closed);
        return_freed_memory();
    }
}
