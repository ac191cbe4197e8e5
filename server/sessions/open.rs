//! Opens a stored session for the debugger, and gets it the runs that it asks for.
//! The caches hold only what never changes, so they need no invalidating.

use std::sync::Arc;

use lanewise_debugger::{Debugger, Error, Recorder, Recording};
use lanewise_kernel::Compiled;
use lanewise_plan::Plan;
use lanewise_stored::Stored;
use lanewise_trace::{Matches, Request, Run};
use quick_cache::{OptionsBuilder, Weighter, sync};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::facts::{SessionCompiler, with_facts};
use crate::app::App;
use crate::config::{Config, mebibytes};
use crate::device::{Choice, Device};
use crate::events::Change;
use crate::jobs::Job;
use crate::kernel::Ready;
use crate::problem::{Problem, Result};
use crate::store::{Hash, NewRun, SessionRow};
use crate::worker::Wanted;

/// A debugger also keeps indices of the blocks that it has shown, whose size it does not tell.
const DEBUGGER_BYTES: u64 = 64 << 20;
/// Roughly how much a run grows when it is unpacked.
const RUN_EXPANSION: u64 = 8;
const REMEMBERED_ANSWERS: usize = 256;

/// Values are kept with their size in bytes.
#[derive(Clone)]
struct BySize {
    /// Even the largest value must stay, or every step would load it again.
    most: u64,
}

type Sized<K, V> = sync::Cache<K, (Arc<V>, u64), BySize>;

pub struct Cache {
    sessions: Sized<i64, Ready>,
    runs: Sized<Hash, Run>,
    /// These two also make people who ask the same thing at once share one run.
    numbers: sync::Cache<(i64, String), u32>,
    searches: sync::Cache<(i64, Hash), Matches>,
}

impl<K, V> Weighter<K, (V, u64)> for BySize {
    fn weight(&self, _: &K, (_, bytes): &(V, u64)) -> u64 {
        (*bytes).clamp(1, self.most)
    }
}

fn sized<K: Eq + std::hash::Hash, V>(capacity: u64) -> Sized<K, V> {
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(256).weight_capacity(capacity).build();
    sync::Cache::with_options(
        options.expect("valid options"),
        BySize { most: capacity / 4 },
        Default::default(),
        Default::default(),
    )
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        let half = mebibytes(config.cache_mib.max(1)) / 2;
        let (numbers, searches) = (sync::Cache::new(REMEMBERED_ANSWERS), sync::Cache::new(REMEMBERED_ANSWERS));
        Self { sessions: sized(half), runs: sized(half), numbers, searches }
    }

    pub(super) fn keep_session(&self, id: i64, ready: Arc<Ready>) {
        self.sessions.insert(id, with_size(ready));
    }

    pub(super) fn keep_run(&self, hash: Hash, run: Arc<Run>, stored_bytes: usize) {
        self.runs.insert(hash, (run, stored_bytes as u64 * RUN_EXPANSION));
    }

    pub fn forget(&self, session: i64) {
        self.sessions.remove(&session);
    }
}

fn with_size(ready: Arc<Ready>) -> (Arc<Ready>, u64) {
    let buffers: usize = ready.launch.allocations.iter().map(|allocation| allocation.bytes.len()).sum();
    (ready, buffers as u64 + DEBUGGER_BYTES)
}

pub async fn open(app: &App, session: &SessionRow) -> Result<Arc<Ready>> {
    let load = async {
        let (blobs, made) = (app.store.blobs.clone(), session.made.clone());
        let program = spawn_blocking(move || blobs.load(&made.program_blob)).await??;
        let program = with_facts(app, session, program).await;
        let (blobs, made) = (app.store.blobs.clone(), session.made.clone());
        let read = move || {
            let compiled = Compiled::read(program)?;
            Ready::new(&compiled.kernel_with(blobs.load(&made.plan_blob)?)?, blobs.launch(&made.launch_blob)?)
        };
        let ready = spawn_blocking(read).await??;
        ready.debugger.set_compiler(SessionCompiler::new(app, session, Handle::current()));
        Ok::<_, Problem>(with_size(Arc::new(ready)))
    };
    Ok(app.cache.sessions.get_or_insert_async(&session.id, load).await?.0)
}

/// Asks a session's debugger one question, off the threads that serve requests.
pub async fn ask<T: Send + 'static>(
    app: &App,
    job: &Arc<Job>,
    session: &SessionRow,
    question: impl FnOnce(&Debugger, &dyn Recorder) -> Result<T, Error> + Send + 'static,
) -> Result<T> {
    let recorder = SessionRecorder::new(app, job, session).await?;
    Ok(spawn_blocking(move || question(&recorder.ready.debugger, &recorder)).await??)
}

/// Serves one request, whose job shows the progress of any run that it needs.
pub struct SessionRecorder {
    pub ready: Arc<Ready>,
    app: App,
    job: Arc<Job>,
    session: SessionRow,
    runtime: Handle,
}

impl SessionRecorder {
    pub async fn new(app: &App, job: &Arc<Job>, session: &SessionRow) -> Result<Self> {
        let ready = open(app, session).await?;
        Ok(Self { ready, app: app.clone(), job: job.clone(), session: session.clone(), runtime: Handle::current() })
    }

    /// The session's own device, unless that is not of the model that made the first run and another here is.
    async fn device(&self) -> Result<Device> {
        let (runner, session, language) = (&self.app.runner, &self.session, self.ready.program.language);
        let own = runner.choose(&Choice::of_id(&session.device), language).await;
        if own.as_ref().is_ok_and(|own| own.name == session.device_name || own.engine != session.engine) {
            return own;
        }
        let of_model = Choice { engine: Some(session.engine), device: Some(session.device_name.clone()) };
        runner.choose(&of_model, language).await.or(own)
    }

    /// Gives the run, and its stored form.
    fn run(&self, wanted: Wanted) -> Result<(Run, Vec<u8>)> {
        let device = self.runtime.block_on(self.device())?;
        let bytes = self.runtime.block_on(self.app.runner.run(&self.job, &device, &self.ready, wanted))?;
        Ok((unpack_run(&self.app, &bytes)?, bytes))
    }

    fn add_run(&self, request: &Request) -> Result<u32> {
        let (store, id) = (&self.app.store, self.session.id);
        if let Some(kept) = self.runtime.block_on(store.runs(id))?.iter().find(|run| run.made.request == *request) {
            return Ok(kept.number);
        }
        let (run, bytes) = self.run(Wanted::Recording(request.clone()))?;
        let blocks = self.ready.whole_blocks(request, &run);
        let new = NewRun { request: request.clone(), blocks, run_blob: store.blobs.put(&bytes)? };
        let number = self.runtime.block_on(store.add_run(id, &new))?;
        self.app.cache.keep_run(new.run_blob, run.into(), bytes.len());
        self.app.events.changed(id, Change::Runs);
        Ok(number)
    }
}

pub(super) fn unpack_run(app: &App, bytes: &[u8]) -> Result<Run> {
    Run::from_bytes_within(bytes, mebibytes(app.config.max_run_mib)).map_err(Problem::invalid)
}

impl Recorder for SessionRecorder {
    fn recording(&self, number: u32) -> Result<Option<Recording>, Error> {
        let runs = self.runtime.block_on(self.app.store.runs(self.session.id))?;
        let Some(row) = runs.into_iter().find(|run| run.number == number) else { return Ok(None) };
        let load = || {
            let bytes = self.app.store.blobs.get(&row.made.run_blob)?;
            Ok::<_, Problem>((Arc::new(unpack_run(&self.app, &bytes)?), bytes.len() as u64 * RUN_EXPANSION))
        };
        Ok(Some(Recording { number, run: self.app.cache.runs.get_or_insert_with(&row.made.run_blob, load)?.0 }))
    }

    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error> {
        let runs = self.runtime.block_on(self.app.store.runs(self.session.id))?;
        Ok(runs.into_iter().map(|run| (run.number, run.made.blocks)).collect())
    }

    fn record(&self, request: &Request) -> Result<Recording, Error> {
        let key = (self.session.id, format!("{request:?}"));
        let number = self.app.cache.numbers.get_or_insert_with(&key, || self.add_run(request))?;
        self.recording(number)?.ok_or_else(|| Problem::not_found("such session any more").into())
    }

    fn search(&self, plan: &Plan) -> Result<Matches, Error> {
        let key = (self.session.id, Hash::of(&plan.to_bytes()));
        let search = || self.run(Wanted::Matches(plan.clone().into())).map(|(run, _)| run.matches);
        Ok(self.app.cache.searches.get_or_insert_with(&key, search)?)
    }
}
