//! Sessions to and from bundles. An import needs no compiler, and no device for what was recorded.

use lanewise_launch::Launch;
use lanewise_plan::Plan;
use lanewise_program::Program;
use lanewise_stored::Stored;
use tokio::task::spawn_blocking;

use super::bundle::{PackedSnapshot, Signed};
use super::create::{Draft, Kept, read_program};
use super::{Bundle, KeptRun, Maker, SnapshotOutline};
use crate::allocator::take_over;
use crate::app::App;
use crate::config::mebibytes;
use crate::kernel::{MAX_PROGRAM_BYTES, Ready};
use crate::problem::{Problem, Result};
use crate::store::{Author, Mark, NewMark, Saved, SessionRow};

/// What a launch holds beside its buffers.
const LAUNCH_OVERHEAD_BYTES: u64 = 64 << 20;

impl<T> From<Saved<T>> for Signed<T> {
    fn from(saved: Saved<T>) -> Self {
        Self { author: Some(saved.author), created: Some(saved.created), body: saved.body }
    }
}

impl<T: Mark> Signed<T> {
    fn imported_by(self, importer: i64) -> NewMark {
        let mut mark = NewMark::new(&self.body, Author { id: importer, name: self.author });
        mark.created = self.created;
        mark
    }
}

impl Bundle {
    pub async fn of_session(app: &App, session: SessionRow) -> Result<Self> {
        let store = app.store.clone();
        let id = session.id;
        // Runs are listed last, so that every run that a mark names is among them.
        let breakpoints = store.all_marks(id).await?;
        let watches = store.all_marks(id).await?;
        let snapshots = store.all_marks::<SnapshotOutline>(id).await?;
        let data_files = store.data_files(id).await?;
        let runs = store.runs(id).await?;
        let gather = move || {
            let blobs = &store.blobs;
            let mut bundle =
                Self::new(blobs.get(&session.program_blob)?, blobs.launch(&session.launch_blob)?.to_bytes());
            bundle.breakpoints = breakpoints.into_iter().map(Signed::from).collect();
            bundle.watches = watches.into_iter().map(Signed::from).collect();
            for snapshot in snapshots {
                bundle.snapshots.push(PackedSnapshot { table: snapshot.table_bytes(blobs)?, outline: snapshot.into() });
            }
            bundle.name = Some(session.name.clone());
            bundle.plan = Some(blobs.get(&session.plan_blob)?);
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
        const STAGE: &str = "reading the file";
        self.begin(STAGE.into()).await?;
        let turn = self.app.runner.compilers_turn(&self.job, STAGE.into()).await?;
        // A snapshot was made within this, and they are unpacked one at a time.
        let spare_bytes = mebibytes(self.app.config.question_mib);
        let read = move || {
            let bundle = Bundle::from_bytes(&file, spare_bytes)?;
            let program = Program::from_bytes_within(&bundle.program, MAX_PROGRAM_BYTES).map_err(Problem::invalid)?;
            Ok::<_, Problem>((read_program(&program)?, bundle))
        };
        let (compiled, bundle) = spawn_blocking(read).await??;
        drop(turn);
        let device = self.app.runner.choose(&self.choice, compiled.value.program.language).await?;
        self.name = self.name.or(bundle.name.filter(|name| !name.trim().is_empty()));

        let importer = self.owner.id;
        let mut kept = Kept { spec: bundle.spec, data_files: bundle.data_files, runs: bundle.runs, ..Kept::default() };
        kept.marks.extend(bundle.breakpoints.into_iter().map(|mark| (mark.imported_by(importer), None)));
        kept.marks.extend(bundle.watches.into_iter().map(|mark| (mark.imported_by(importer), None)));
        kept.marks
            .extend(bundle.snapshots.into_iter().map(|mark| (mark.outline.imported_by(importer), Some(mark.table))));

        let max_bytes = mebibytes(self.app.config.max_buffer_mib).saturating_add(LAUNCH_OVERHEAD_BYTES);
        let draft = Draft::new(compiled, device, kept, move |compiled, _| {
            let launch = Launch::from_bytes_within(&take_over(bundle.launch), max_bytes).map_err(Problem::invalid)?;
            let plan = bundle.plan.map(|plan| Plan::from_bytes_within(&take_over(plan), MAX_PROGRAM_BYTES));
            let kernel = match plan.transpose().map_err(Problem::invalid)? {
                Some(plan) => compiled.kernel_with(plan)?,
                None => compiled.kernel(&launch.kernel)?,
            };
            Ready::new(&kernel, launch)
        });
        self.finish(draft).await
    }
}
