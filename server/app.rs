//! What every request shares.

use std::sync::Arc;

use crate::api::{Metrics, RateLimit};
use crate::config::Config;
use crate::events::Events;
use crate::jobs::{Jobs, Runner};
use crate::sessions::{Cache, QuestionQueues};
use crate::store::{Store, hash_token};

pub type App = Arc<Shared>;

pub struct Shared {
    pub config: Config,
    pub store: Store,
    pub jobs: Arc<Jobs>,
    pub runner: Runner,
    pub events: Events,
    pub cache: Cache,
    pub questions: QuestionQueues,
    pub metrics: Metrics,
    pub rate_limit: RateLimit,
    /// The hash of the daemon's own token. Its `==` takes constant time.
    pub administrator: blake3::Hash,
}

pub fn new(config: Config, store: Store, token: &str) -> anyhow::Result<App> {
    let events = Events::new();
    let runner = Runner::new(config.clone(), &store.folder)?;
    Ok(Arc::new(Shared {
        jobs: Jobs::new(store.clone(), events.clone(), config.jobs_per_person),
        cache: Cache::new(&config),
        questions: QuestionQueues::new(),
        metrics: Metrics::new(&runner),
        rate_limit: RateLimit::new(config.requests_per_second),
        administrator: hash_token(token),
        runner,
        config,
        store,
        events,
    }))
}
