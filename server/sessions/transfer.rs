//! Sessions to and from bundles. An import needs no compiler, and no device for what was recorded.

use lanewise_kernel::Compiled;
use lanewise_launch::Launch;
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_stored::Stored;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::create::Draft;
use super::{Bundle, KeptRun, Maker};
use crate::app::App;
use crate::config::mebibytes;
use crate::kernel::Ready;
use crate::problem::{Problem, Result};
use crate::store::{Mark, MarkKind, SessionRow};

const MAX_PROGRAM_BYTES: u64 = 1 << 30;

pub(super) fn bodies<T: Mark>(marks: Vec<T>) -> impl Iterator<Item = (MarkKind, Value)> {
    marks.into_iter().map(|mark| (T::KIND, serde_json::to_value(mark).expect("a mark is plain data")))
}

impl Bundle {
    pub async fn of_session(app: &App, session: SessionRow) -> Result<Self> {
        let (store, id) = (app.store.clone(), session.id);
        // Runs are listed last, so that every run that a mark names is among them.
        let marks = (store.all_marks(id).await?, store.all_marks(id).await?, store.all_marks(id).await?);
        let (data_files, runs) = (store.data_files(id).await?, store.runs(id).await?);
        let gather = move || {
            let blobs = &store.blobs;
            let mut bundle =
                Self::new(blobs.get(&session.program_blob)?, blobs.launch(&session.launch_blob)?.to_bytes());
            (bundle.breakpoints, bundle.watches, bundle.snapshots) = marks;
            (bundle.name, bundle.plan) = (Some(session.name.clone()), Some(blobs.get(&session.plan_blob)?));
            bundle.spec = session.spec.as_deref().and_then(|spec| serde_json::from_str(spec).ok());
            for run in runs {
                bundle.runs.push(KeptRun { bytes: blobs.get(&run.made.run_blob)?, request: run.made.request });
            }
            for (name, hash) in data_files {
                bundle.data_files.insert(name, blobs.get(&hash)?);
            }
            Ok(bundle)
        };
        spawn_blocking(gather).await?
    }
}

impl Maker {
    /// The device that is chosen makes any run that the file lacks.
    pub async fn import(mut self, file: axum::body::Bytes) -> Result<SessionRow> {
        self.begin("reading the file".into()).await?;
        let max_bytes = mebibytes(self.app.config.max_buffer_mib);
        let read = move || {
            let mut bundle = Bundle::from_bytes(&file)?;
            let program = Program::from_bytes_within(&bundle.program, MAX_PROGRAM_BYTES).map_err(Problem::invalid)?;
            let launch = Launch::from_bytes_within(&bundle.launch, max_bytes).map_err(Problem::invalid)?;
            let plan = bundle.plan.take().map(|plan| Plan::from_bytes_within(&plan, MAX_PROGRAM_BYTES)).transpose();
            let compiled = Compiled::read(program)?;
            let kernel = match plan.map_err(Problem::invalid)? {
                Some(plan) => compiled.kernel_with(plan)?,
                None => compiled.kernel(&launch.kernel)?,
            };
            Ok::<_, Problem>((Ready::new(&kernel, launch)?, bundle))
        };
        let (ready, bundle) = spawn_blocking(read).await??;
        let device = self.app.runner.choose(&self.choice, ready.program.language).await?;
        self.name = self.name.or(bundle.name);
        let marks = bodies(bundle.breakpoints).chain(bodies(bundle.watches)).chain(bodies(bundle.snapshots)).collect();
        self.finish(Draft {
            spec: bundle.spec,
            data_files: bundle.data_files,
            runs: bundle.runs,
            marks,
            ..Draft::new(ready, device)
        })
        .await
    }
}
