//! Makes a session. Nothing is stored until its first run is in hand, so no session is ever half made.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanewise_compile::{Unit, language_of};
use lanewise_debugger::Recording;
use lanewise_kernel::Compiled;
use lanewise_launch::Spec;
use lanewise_stored::Stored;
use serde_json::Value;
use sqlx::types::Json;
use tokio::task::spawn_blocking;

use super::KeptRun;
use super::facts::{SessionCompiler, lacks_facts};
use super::open::unpack_run;
use crate::app::App;
use crate::config::mebibytes;
use crate::device::{Choice, Device};
use crate::events::Change;
use crate::jobs::Job;
use crate::kernel::{Ready, first_request};
use crate::problem::{Problem, Result};
use crate::store::{MarkKind, NewRun, NewSession, Person, SessionRow, Visibility};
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

pub(super) struct Draft {
    pub ready: Arc<Ready>,
    pub device: Device,
    pub parent: Option<i64>,
    pub spec: Option<Value>,
    pub data_files: Files,
    /// With none, the first is made now.
    pub runs: Vec<KeptRun>,
    pub marks: Vec<(MarkKind, Value)>,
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

impl Draft {
    pub fn new(ready: Ready, device: Device) -> Self {
        Self {
            ready: ready.into(),
            device,
            parent: None,
            spec: None,
            data_files: Files::new(),
            runs: Vec::new(),
            marks: Vec::new(),
        }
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
        let bind = move || {
            let read_file =
                |name: &str| data_files.get(name).cloned().ok_or("it is not among the files that were sent".into());
            let ready = Ready::planned(&compiled, compiled.bind(&spec, &read_file, max_bytes)?)?;
            Ok(Draft { spec: Some(spec.to_json()), data_files, ..Draft::new(ready, device) })
        };
        spawn_blocking(bind).await?
    }

    pub(super) async fn compile(&self, unit: Unit) -> Result<(Compiled, Device)> {
        self.begin(format!("reading {}", unit.main)).await?;
        let device = self.app.runner.choose(&self.choice, unit.language).await?;
        let program = self.app.runner.compile(&self.job, unit, &device).await?;
        Ok((spawn_blocking(|| Compiled::read(program)).await??, device))
    }

    /// Quotas are checked here, before anything large is made.
    pub(super) async fn begin(&self, stage: String) -> Result<()> {
        let most = self.app.config.sessions_per_person;
        if self.app.store.count_sessions(self.owner.id).await? >= most {
            return Err(Problem::forbidden(format!("you have {most} sessions, which is the limit: delete some")));
        }
        self.job.begin(stage).await
    }

    pub(super) async fn finish(&self, mut draft: Draft) -> Result<SessionRow> {
        if draft.runs.is_empty() {
            // Others may have chosen the same device while this was compiling.
            let freest = self.app.runner.choose(&self.choice, draft.ready.program.language).await?;
            if freest.name == draft.device.name {
                draft.device = freest;
            }
            let request = first_request(draft.device.engine, &draft.ready.launch);
            let wanted = Wanted::Recording(request.clone());
            let bytes = self.app.runner.run(&self.job, &draft.device, &draft.ready, wanted).await?;
            draft.runs.push(KeptRun { request, bytes });
        }
        self.job.begin("saving the recording".into()).await?;
        let (maker, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let session = spawn_blocking(move || maker.save(draft, runtime)).await??;
        self.app.events.changed(session.id, Change::Created);
        Ok(session)
    }

    fn save(&self, draft: Draft, runtime: tokio::runtime::Handle) -> Result<SessionRow> {
        let (app, blobs, ready) = (&self.app, &self.app.store.blobs, &draft.ready);
        let (mut runs, mut first) = (Vec::new(), None);
        for KeptRun { request, bytes } in draft.runs {
            let run = Arc::new(unpack_run(app, &bytes)?);
            run.check(&ready.plan, &ready.launch, mebibytes(app.config.max_run_mib)).map_err(Problem::invalid)?;
            first.get_or_insert_with(|| run.clone());
            let run_blob = blobs.put(&bytes)?;
            runs.push(NewRun { blocks: ready.whole_blocks(&request, &run), request, run_blob: run_blob.clone() });
            app.cache.keep_run(run_blob, run, bytes.len());
        }
        let first = first.expect("a draft has a run by now");
        let findings = ready.debugger.findings(&[Recording { number: 1, run: first.clone() }]);
        let data_files = draft.data_files.into_iter().map(|(name, bytes)| Ok((name, blobs.put(&bytes)?)));
        let data_files: Vec<_> = data_files.collect::<Result<_>>()?;
        let (launch_blob, buffers) = blobs.put_launch(&ready.launch)?;
        let new = NewSession {
            owner: self.owner.id,
            parent: draft.parent,
            name: self.name.clone().unwrap_or_else(|| ready.kernel_name().to_owned()),
            visibility: self.visibility.unwrap_or(app.config.default_visibility),
            kernel: ready.kernel_name().to_owned(),
            language: Json(ready.program.language),
            engine: first.engine.into(),
            device: draft.device.id,
            device_name: first.device.clone(),
            program_blob: blobs.put(&ready.program.to_bytes())?,
            launch_blob,
            plan_blob: blobs.put(&ready.plan.to_bytes())?,
            spec: draft.spec.map(|spec| spec.to_string()),
            findings: serde_json::to_string(&findings).map_err(Problem::internal)?,
        };
        let session = runtime.block_on(app.store.add_session(&new, &buffers, &runs, &data_files, &draft.marks))?;
        // Opening it afresh gets it its facts.
        if !lacks_facts(&ready.program) {
            ready.debugger.set_compiler(SessionCompiler::new(app, &session, runtime));
            app.cache.keep_session(session.id, draft.ready);
        }
        Ok(session)
    }
}
