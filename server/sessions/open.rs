//! Opens a stored session for the debugger, and gets it the runs that it asks for.

use std::sync::Arc;

use lanewise_debugger::{Debugger, Error, Recorder, Recording, interruptible};
use lanewise_kernel::Compiled;
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_stored::Stored;
use lanewise_trace::{Matches, Request, Run};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, wait_for_turn};
use super::cache::OpenSession;
use super::facts::{SessionCompiler, with_facts};
use crate::allocator::{Scale, return_freed_memory, take_over};
use crate::app::App;
use crate::config::mebibytes;
use crate::device::{Choice, Device};
use crate::events::Change;
use crate::jobs::Job;
use crate::kernel::{LIBRARY_PLAN_FILE, Ready};
use crate::problem::{Problem, Result};
use crate::store::{Hash, NewRun, SessionRow};
use crate::worker::Wanted;

/// After a question that took more than this, the daemon hands its free memory back to the system.
const MUCH_MEMORY_BYTES: i64 = 64 << 20;

/// A session, and the request that asks about it.
#[derive(Clone)]
pub struct Asked {
    pub app: App,
    /// Shows the progress of any run that is needed.
    pub job: Arc<Job>,
    pub session: SessionRow,
}

/// Serves one question, on one thread. Whatever that thread has allocated and kept when it is dropped counts as its
/// session's.
pub struct SessionRecorder {
    ready: Arc<Ready>,
    open: Arc<OpenSession>,
    app: App,
    job: Arc<Job>,
    session: SessionRow,
    budget: Arc<Budget>,
    scale: Scale,
    runtime: Handle,
}

impl Asked {
    pub async fn open(&self) -> Result<Arc<Ready>> {
        self.ask(|_, recorder| Ok(recorder.ready.clone())).await
    }

    /// Asks the session's debugger one question, off the threads that serve requests.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Debugger, &SessionRecorder) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        self.ask_until(&self.job.cancellation, question).await
    }

    /// `stop` ends the question, but not a run that it began, which the next one will want.
    pub async fn ask_until<T: Send + 'static>(
        &self,
        stop: &CancellationToken,
        question: impl FnOnce(&Debugger, &SessionRecorder) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        let _turn = wait_for_turn(&self.app.questions.all, &self.job, stop).await?;
        let asked = self.clone();
        let stop = stop.clone();
        spawn_blocking(move || asked.answer_here(stop, question)).await?
    }

    fn answer_here<T>(
        self,
        stop: CancellationToken,
        question: impl FnOnce(&Debugger, &SessionRecorder) -> Result<T, Error>,
    ) -> Result<T> {
        let budget = Arc::new(Budget::new(self.app.clone(), self.job.clone(), stop));
        let recorder = SessionRecorder::new(self, budget.clone())?;
        let checked = budget.clone();
        let answer = interruptible(move || Ok(checked.check()?), || question(recorder.debugger(), &recorder));
        drop(recorder);
        if budget.peak_bytes() > MUCH_MEMORY_BYTES {
            return_freed_memory();
        }
        Ok(answer?)
    }
}

impl Drop for SessionRecorder {
    fn drop(&mut self) {
        self.app.cache.charge(self.session.id, &self.open, self.scale.bytes());
    }
}

impl SessionRecorder {
    fn new(Asked { app, job, session }: Asked, budget: Arc<Budget>) -> Result<Self> {
        let scale = Scale::new();
        let open = app.cache.session(session.id);
        let blobs = &app.store.blobs;
        let runtime = Handle::current();
        let load = || {
            let program = runtime.block_on(with_facts(&app, &session, blobs.load(&session.program_blob)?));
            let compiled = Compiled::read(program)?;
            let kernel = compiled.kernel_with(blobs.load(&session.plan_blob)?)?;
            let ready = Ready::new(&kernel, blobs.launch(&session.launch_blob)?)?;
            ready.debugger.set_compiler(SessionCompiler::new(&app, &session, runtime.clone()));
            Ok(Arc::new(ready))
        };
        let ready = budget.excuse(|| open.ready.get_or_load(load))?;
        Ok(Self { ready, open, app, job, session, budget, scale, runtime })
    }

    /// For a second session in the same question.
    pub fn beside(&self, session: SessionRow) -> Result<Self> {
        Self::new(Asked { app: self.app.clone(), job: self.job.clone(), session }, self.budget.clone())
    }

    pub fn debugger(&self) -> &Debugger {
        &self.ready.debugger
    }

    /// The session's own device, unless that is not of the model that made the first run and another here is.
    async fn device(&self) -> Result<Device> {
        let runner = &self.app.runner;
        let session = &self.session;
        let language = self.ready.program.language;
        let usual = runner.choose(&Choice::of_id(&session.device), language).await;
        if usual.as_ref().is_ok_and(|usual| usual.name == session.device_name || usual.engine != session.engine) {
            return usual;
        }
        let of_model = Choice { engine: Some(session.engine), device: Some(session.device_name.clone()) };
        runner.choose(&of_model, language).await.or(usual)
    }

    /// Gives the run, and its stored form.
    fn run(&self, wanted: Wanted) -> Result<(Run, Vec<u8>)> {
        self.budget.give_up_turn();
        let runner = &self.app.runner;
        let bytes = self.runtime.block_on(async {
            let device = self.device().await?;
            let turn = runner.devices_turn(&self.job, &device).await?;
            runner.run(&self.job, turn, &device, &self.ready, wanted).await
        })?;
        let bytes = take_over(bytes);
        Ok((unpack_run(&self.app, &bytes)?, bytes))
    }

    /// The one that was kept, or else a new one, which is kept now.
    fn load_library_plan(&self) -> Result<Arc<Plan>> {
        let store = &self.app.store;
        let files = self.runtime.block_on(store.data_files(self.session.id))?;
        if let Some((_, blob)) = files.iter().find(|(name, _)| name == LIBRARY_PLAN_FILE) {
            return Ok(self.ready.read_plan(&store.blobs.get(blob)?)?.into());
        }
        let compiled = Compiled::read(Program::clone(&self.ready.program))?;
        let plan = compiled.kernel_with_open_libraries(&self.ready.launch.kernel)?.plan;
        let _writing = self.runtime.block_on(store.writing_blobs());
        let blob = store.blobs.put(&plan.to_bytes())?;
        self.runtime.block_on(store.add_data_file(self.session.id, LIBRARY_PLAN_FILE, &blob))?;
        Ok(plan)
    }

    fn add_run(&self, request: &Request) -> Result<u32> {
        let store = &self.app.store;
        let id = self.session.id;
        if let Some(kept) = self.runtime.block_on(store.runs(id))?.iter().find(|run| run.made.request == *request) {
            return Ok(kept.number);
        }
        let wanted = match request.opens_libraries {
            true => Wanted::RecordingUnder(Plan::clone(&*self.library_plan()?).into(), request.clone()),
            false => Wanted::Recording(request.clone()),
        };
        let (run, bytes) = self.run(wanted)?;
        let blocks = self.ready.whole_blocks(request, &run);
        let _writing = self.runtime.block_on(store.writing_blobs());
        let new = NewRun { request: request.clone(), blocks, run_blob: store.blobs.put(&bytes)? };
        let number = self.runtime.block_on(store.add_run(id, &new))?;
        self.open.run(number).get_or_load(|| Ok(run.into()))?;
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
        let load = || Ok(Arc::new(unpack_run(&self.app, &self.app.store.blobs.get(&row.made.run_blob)?)?));
        let run = self.budget.excuse(|| self.open.run(number).get_or_load(load))?;
        Ok(Some(Recording { number, run, opens_libraries: row.made.request.opens_libraries }))
    }

    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error> {
        let runs = self.runtime.block_on(self.app.store.runs(self.session.id))?;
        Ok(runs.into_iter().map(|run| (run.number, run.made.blocks)).collect())
    }

    fn library_plan(&self) -> Result<Arc<Plan>, Error> {
        Ok(self.budget.excuse(|| self.open.library_plan.get_or_load(|| self.load_library_plan()))?)
    }

    fn record(&self, request: &Request) -> Result<Recording, Error> {
        let key = (self.session.id, format!("{request:?}"));
        let number =
            self.budget.excuse(|| self.app.cache.numbers.get_or_insert_with(&key, || self.add_run(request)))?;
        self.recording(number)?.ok_or_else(|| Problem::not_found("such session any more").into())
    }

    fn search(&self, plan: &Plan) -> Result<Matches, Error> {
        let key = (self.session.id, Hash::of(&plan.to_bytes()));
        let search = || self.run(Wanted::Matches(plan.clone().into())).map(|(run, _)| run.matches);
        Ok(self.budget.excuse(|| self.app.cache.searches.get_or_insert_with(&key, search))?)
    }
}
