//! Makes a session. Nothing is stored until its first run is in hand, so no session is ever half made.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanewise_compile::{Unit, language_of};
use lanewise_debugger::Recording;
use lanewise_kernel::Compiled;
use lanewise_launch::{Results, Spec};
use lanewise_program::{Language, Program};
use lanewise_stored::Stored;
use serde_json::Value;
use sqlx::types::Json;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::KeptRun;
use super::facts::{SessionCompiler, lacks_facts};
use super::open::unpack_run;
use crate::allocator::Scale;
use crate::app::App;
use crate::config::mebibytes;
use crate::device::{Choice, Device};
use crate::events::Change;
use crate::jobs::Job;
use crate::kernel::{LIBRARY_PLAN_FILE, Ready, first_request};
use crate::problem::{Problem, Result};
use crate::store::{NewMark, NewRun, NewSession, Person, SessionRow, Visibility};
use crate::worker::Wanted;

pub type Files = BTreeMap<String, Vec<u8>>;

/// Who is making a session, and what they say of it.
#[derive(Clone)]
pub struct Maker {
    pub app: App,
    pub job: Arc<Job>,
    pub owner: Person,
    pub name: Option<String>,
    pub visibility: Option<Visibility>,
    pub choice: Choice,
}

/// Something made for a session, and the memory that making it left allocated.
pub(super) struct Weighed<T> {
    pub value: T,
    pub bytes: i64,
}

/// Makes the launch, which may take gigabytes, and so waits for the job's turn.
type Build = Box<dyn FnOnce(&Files) -> Result<Weighed<Ready>> + Send>;

pub(super) struct Draft {
    build: Build,
    language: Language,
    device: Device,
    pub kept: Kept,
}

/// What is stored beside the launch.
#[derive(Default)]
pub(super) struct Kept {
    pub parent: Option<i64>,
    pub spec: Option<Value>,
    pub data_files: Files,
    /// With none, the first is made now.
    pub runs: Vec<KeptRun>,
    /// A snapshot comes with its table, in its stored form.
    pub marks: Vec<(NewMark, Option<Vec<u8>>)>,
}

/// The source may go unnamed where only one file could be it.
pub fn unit_from(files: Files, source: Option<&str>, options: Vec<String>) -> Result<Unit> {
    let is_source = |name: &&String| language_of(name).is_ok() && !name.ends_with('h');
    let main = match (source, &files.keys().filter(is_source).collect::<Vec<_>>()[..]) {
        (Some(source), _) => source.to_owned(),
        (None, [only]) => (*only).clone(),
        (None, _) => return Err(Problem::invalid("set `source` to the name of the .cu or .cl file to compile")),
    };
    Ok(Unit::new(&main, files, options)?)
}

/// It blocks.
pub(super) fn read_program(program: &Program) -> Result<Weighed<Compiled>> {
    let scale = Scale::new();
    Ok(Weighed { value: Compiled::read(program.clone())?, bytes: scale.bytes() })
}

fn reader(data_files: &Files) -> impl Fn(&str) -> Result<Vec<u8>, String> {
    |name| data_files.get(name).cloned().ok_or("it is not among the files that were sent".into())
}

impl Draft {
    /// `build` gets the data files.
    pub fn new(
        compiled: Weighed<Compiled>,
        device: Device,
        kept: Kept,
        build: impl FnOnce(&Compiled, &Files) -> Result<Ready> + Send + 'static,
    ) -> Self {
        let language = compiled.value.program.language;
        let weighing = move |data_files: &Files| {
            let scale = Scale::new();
            let ready = build(&compiled.value, data_files)?;
            drop(compiled.value);
            Ok(Weighed { value: ready, bytes: compiled.bytes + scale.bytes() })
        };
        Self { build: Box::new(weighing), language, device, kept }
    }
}

impl Maker {
    /// `files` holds the sources, and the files that buffers are read from.
    pub async fn with_sources(&self, spec: Spec, files: Files) -> Result<SessionRow> {
        self.finish(self.draft(spec, files).await?).await
    }

    pub(super) async fn draft(&self, mut spec: Spec, mut files: Files) -> Result<Draft> {
        if spec.program.is_some() {
            return Err(Problem::invalid(
                "a daemon runs no whole `program`: use `lanewise run`, which sends it the launches",
            ));
        }
        let data_files: Files = spec.data_files().into_iter().filter_map(|name| files.remove_entry(name)).collect();
        let unit = unit_from(files, spec.source.as_deref(), spec.options.clone())?.for_kernel(spec.kernel.as_deref());
        spec.source = Some(unit.main.clone());
        let (compiled, device) = self.compile(unit).await?;
        let max_bytes = mebibytes(self.app.config.max_buffer_mib);
        let rehearse = move || {
            device.admit(&compiled.value.rehearse(&spec, &reader(&data_files), max_bytes)?)?;
            let kept = Kept { spec: Some(spec.to_json()), data_files, ..Kept::default() };
            Ok(Draft::new(compiled, device, kept, move |compiled, data_files| {
                Ready::planned(compiled, compiled.bind(&spec, &reader(data_files), max_bytes)?)
            }))
        };
        spawn_blocking(rehearse).await?
    }

    pub(super) async fn compile(&self, unit: Unit) -> Result<(Weighed<Compiled>, Device)> {
        self.begin(format!("reading {}", unit.main)).await?;
        let device = self.app.runner.choose(&self.choice, unit.language).await?;
        let program = self.app.runner.compile(&self.job, unit, &device).await?;
        Ok((spawn_blocking(move || read_program(&program)).await??, device))
    }

    /// Quotas are checked here, before anything large is made.
    pub(super) async fn begin(&self, stage: String) -> Result<()> {
        let most = self.app.config.sessions_per_person;
        if self.app.store.count_sessions(self.owner.id).await? >= most {
            return Err(Problem::forbidden(format!("you have {most} sessions, which is the limit: delete some")));
        }
        self.job.begin(stage).await
    }

    pub(super) async fn finish(&self, draft: Draft) -> Result<SessionRow> {
        let Draft { build, language, mut device, kept } = draft;
        let runner = &self.app.runner;
        let turn = if kept.runs.is_empty() {
            // Others may have chosen the same device while this was compiling.
            let freest = runner.choose(&self.choice, language).await?;
            if freest.name == device.name {
                device = freest;
            }
            runner.devices_turn(&self.job, &device).await?
        } else {
            runner.compilers_turn(&self.job, "reading the launch".into()).await?
        };
        let (built, mut kept) = spawn_blocking(move || build(&kept.data_files).map(|built| (built, kept))).await??;
        let ready = Arc::new(built.value);
        if kept.runs.is_empty() {
            device.admit(&ready.launch)?;
            let mut request = first_request(device.engine, &ready);
            // The program's own kernel has already run without probes, and a second compile takes seconds.
            request.compare_unprobed &= !kept.data_files.contains_key(Results::FILE);
            let bytes = runner.run(&self.job, turn, &device, &ready, Wanted::Recording(request.clone())).await?;
            kept.runs.push(KeptRun { request, bytes });
        }
        self.job.begin("saving the recording".into()).await?;
        let _writing = self.app.store.writing_blobs().await;
        let maker = self.clone();
        let save = move || {
            let session = maker.save(&ready, device, kept)?;
            // Opening it afresh gets it its facts.
            if !lacks_facts(&ready.program) {
                ready.debugger.set_compiler(SessionCompiler::new(&maker.app, &session, Handle::current()));
                maker.app.cache.keep(session.id, ready, built.bytes);
            }
            Ok::<_, Problem>(session)
        };
        let session = spawn_blocking(save).await??;
        self.app.events.changed(session.id, Change::Created);
        Ok(session)
    }

    fn save(&self, ready: &Ready, device: Device, kept: Kept) -> Result<SessionRow> {
        let app = &self.app;
        let blobs = &app.store.blobs;
        let mut runs = Vec::new();
        let mut first = None;
        let library_plan = kept.data_files.get(LIBRARY_PLAN_FILE).map(|bytes| ready.read_plan(bytes)).transpose()?;
        for KeptRun { request, bytes } in kept.runs {
            let run = Arc::new(unpack_run(app, &bytes)?);
            // Findings come from the first run, which must be under the session's own plan.
            let library_plan = library_plan.as_ref().filter(|_| first.is_some());
            ready.check_run(&request, &run, library_plan, mebibytes(app.config.max_run_mib))?;
            runs.push(NewRun { blocks: ready.whole_blocks(&request, &run), request, run_blob: blobs.put(&bytes)? });
            first.get_or_insert(run);
        }
        let mut marks = Vec::new();
        for (mut mark, table) in kept.marks {
            mark.table_blob = table.map(|table| blobs.put(&table)).transpose()?;
            marks.push(mark);
        }
        let first = first.expect("a draft has a run by now");
        let findings = ready.debugger.findings(&[Recording { number: 1, run: first.clone(), opens_libraries: false }]);
        let data_files = kept.data_files.into_iter().map(|(name, bytes)| Ok((name, blobs.put(&bytes)?)));
        let data_files: Vec<_> = data_files.collect::<Result<_>>()?;
        let (launch_blob, buffers) = blobs.put_launch(&ready.launch)?;
        let new = NewSession {
            owner: self.owner.id,
            parent: kept.parent,
            name: self.name.clone().unwrap_or_else(|| ready.kernel_name().to_owned()),
            visibility: self.visibility.unwrap_or(app.config.default_visibility),
            kernel: ready.kernel_name().to_owned(),
            language: Json(ready.program.language),
            engine: first.engine.into(),
            device: device.id,
            device_name: first.device.clone(),
            program_blob: blobs.put(&ready.program.to_bytes())?,
            launch_blob,
            plan_blob: blobs.put(&ready.plan.to_bytes())?,
            spec: kept.spec.map(|spec| spec.to_string()),
            findings: serde_json::to_string(&findings).map_err(Problem::internal)?,
        };
        Handle::current().block_on(app.store.add_session(&new, &buffers, &runs, &data_files, &marks))
    }
}
