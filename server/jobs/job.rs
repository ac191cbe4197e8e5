//! A request's progress and cancellation. A request that never needs a worker never becomes visible as a job.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{OnceCell, watch};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use crate::events::{Event, Events};
use crate::problem::{Problem, Result};
use crate::store::Store;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    #[default]
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Job)]
pub struct JobStatus {
    pub id: i64,
    pub state: JobState,
    /// What is going on, for people: `compiling blur.cu`.
    pub stage: String,
    /// The session that the request is about, if it has one yet.
    pub session: Option<i64>,
    /// The id of the person who began it, unless that was a guest.
    pub person: Option<i64>,
    /// How many jobs go first, while it is queued.
    pub position: Option<usize>,
    /// From 0 to 1 within the stage, where that is known.
    pub progress: Option<f64>,
    /// Once done, what a request with `wait=false` would have answered.
    pub result: Option<Value>,
    pub problem: Option<Problem>,
}

/// The jobs that have begun and not ended.
pub struct Jobs {
    live: Mutex<BTreeMap<i64, Arc<Job>>>,
    per_person: usize,
    store: Store,
    events: Events,
    /// Cancels every job when the daemon stops.
    pub stopping: CancellationToken,
}

pub struct Job {
    /// A person's id, or minus the id of a guest's link.
    pub owner: i64,
    /// Whose turn it takes in queues.
    pub account: i64,
    pub cancellation: CancellationToken,
    /// Cancelled with the job, and also when nobody waits for its reply any more.
    pub abandonment: CancellationToken,
    status: watch::Sender<JobStatus>,
    begun: OnceCell<()>,
    jobs: Arc<Jobs>,
}

impl Jobs {
    pub fn new(store: Store, events: Events, per_person: usize) -> Arc<Self> {
        Arc::new(Self { live: Mutex::default(), per_person, store, events, stopping: CancellationToken::new() })
    }

    pub fn prepare(self: &Arc<Self>, owner: i64, account: i64) -> Arc<Job> {
        let cancellation = self.stopping.child_token();
        Arc::new(Job {
            owner,
            account,
            abandonment: cancellation.child_token(),
            cancellation,
            status: watch::Sender::new(JobStatus { person: (owner > 0).then_some(owner), ..JobStatus::default() }),
            begun: OnceCell::new(),
            jobs: self.clone(),
        })
    }

    pub fn live(&self) -> Vec<Arc<Job>> {
        self.live.lock().expect("no holder panics").values().cloned().collect()
    }

    pub fn find_live(&self, id: i64) -> Option<Arc<Job>> {
        self.live.lock().expect("no holder panics").get(&id).cloned()
    }

    /// With its owner. A job that is neither live nor ended was cut off by a crash.
    pub async fn status(&self, id: i64) -> Result<(i64, JobStatus)> {
        if let Some(job) = self.find_live(id) {
            return Ok((job.owner, job.status()));
        }
        let (owner, mut status) = self.store.job(id).await?.ok_or_else(|| Problem::not_found(format!("job {id}")))?;
        if matches!(status.state, JobState::Queued | JobState::Running) {
            status.state = JobState::Failed;
            status.problem = Some(interrupted());
        }
        Ok((owner, status))
    }
}

fn interrupted() -> Problem {
    Problem::unavailable("the daemon stopped before this job ended\nhelp: send the request again")
}

impl Job {
    pub fn status(&self) -> JobStatus {
        self.status.borrow().clone()
    }

    pub fn set_session(&self, session: i64) {
        self.status.send_modify(|status| status.session = Some(session));
    }

    pub async fn begin(self: &Arc<Self>, stage: String) -> Result<()> {
        self.enter(stage, JobState::Running).await
    }

    /// Starts a stage, and makes the job visible if this is its first.
    pub(super) async fn enter(self: &Arc<Self>, stage: String, state: JobState) -> Result<()> {
        let register = async || {
            let id = self.jobs.store.add_job(self.owner, &JobStatus { stage: stage.clone(), ..self.status() }).await?;
            let mut live = self.jobs.live.lock().expect("no holder panics");
            if live.values().filter(|job| job.owner == self.owner).count() >= self.jobs.per_person {
                let detail =
                    format!("you already have {} jobs under way; wait for one, or cancel it", self.jobs.per_person);
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
            }
            live.insert(id, self.clone());
            self.status.send_modify(|status| (status.id, status.stage) = (id, stage.clone()));
            Ok(())
        };
        self.begun.get_or_try_init(register).await?;
        self.update(|status| (status.stage, status.state, status.progress) = (stage, state, None));
        Ok(())
    }

    pub async fn has_begun(&self) {
        self.status.subscribe().wait_for(|status| status.id != 0).await.ok();
    }

    pub fn update(&self, change: impl FnOnce(&mut JobStatus)) {
        self.status.send_modify(change);
        if self.begun.initialized() {
            self.jobs.events.send(Some(self.owner), Event::Job { job: JobStatus { result: None, ..self.status() } });
        }
    }

    /// Resolves when the job must stop, with the reason.
    pub async fn cancelled(&self) -> Problem {
        self.cancellation.cancelled().await;
        self.why_cancelled()
    }

    pub fn why_cancelled(&self) -> Problem {
        if self.jobs.stopping.is_cancelled() { interrupted() } else { Problem::conflict("the job was cancelled") }
    }

    pub async fn end(&self, reply: Result<Option<Value>>) {
        if !self.begun.initialized() {
            return;
        }
        let was_cancelled = self.cancellation.is_cancelled() && !self.jobs.stopping.is_cancelled();
        let mut ended = JobStatus { position: None, progress: None, ..self.status() };
        match reply {
            Ok(result) => (ended.state, ended.result) = (JobState::Done, result),
            Err(problem) => {
                ended.state = if was_cancelled { JobState::Cancelled } else { JobState::Failed };
                ended.problem = Some(problem);
            }
        }
        if let Err(problem) = self.jobs.store.save_job(&ended).await {
            tracing::error!(job = ended.id, %problem, "cannot save how a job ended");
        }
        tracing::info!(job = ended.id, owner = self.owner, state = ?ended.state, stage = ended.stage, "job ended");
        self.jobs.live.lock().expect("no holder panics").remove(&ended.id);
        self.update(|status| *status = ended);
    }
}
