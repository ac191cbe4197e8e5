//! What one question may take. A quick one never waits. One that goes on must wait for a turn, and is stopped at its
//! limits of time and memory, or when nobody wants its answer any more.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::allocator::Scale;
use crate::app::App;
use crate::config::mebibytes;
use crate::jobs::{Job, Queue, Room, Turn};
use crate::problem::{Problem, Result};

/// A step and its table take far less.
const QUICK: Duration = Duration::from_millis(50);
const LONG_QUESTIONS_EACH: usize = 2;
/// Each holds a thread, even while it waits. It is more than a person's jobs, so that those leave room for steps.
const QUESTIONS_EACH: usize = 24;
/// Half of the runtime's threads for blocking work.
const QUESTIONS: usize = 256;

pub struct QuestionQueues {
    pub(super) all: Queue,
    long: Queue,
}

/// It belongs to the thread that answers the question.
pub(super) struct Budget {
    app: App,
    job: Arc<Job>,
    stop: CancellationToken,
    runtime: Handle,
    start: Instant,
    scale: Scale,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    turn: Option<Turn>,
    excused_time: Duration,
    excused_bytes: i64,
    peak_bytes: i64,
}

impl QuestionQueues {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let room = |slots, slots_each| Room { slots, slots_each, spare_slots: 8, patience: QUICK };
        Self {
            all: Queue::new(room(QUESTIONS, QUESTIONS_EACH)),
            long: Queue::new(room(cores.clamp(LONG_QUESTIONS_EACH, 8), LONG_QUESTIONS_EACH)),
        }
    }

    /// How many long questions are being answered or waiting.
    pub fn load(&self) -> usize {
        self.long.load()
    }
}

pub(super) async fn wait_for_turn(queue: &Queue, job: &Job, stop: &CancellationToken) -> Result<Turn> {
    let turn = queue.join(job.account);
    stop.run_until_cancelled(turn.wait(drop)).await.ok_or_else(|| job.why_cancelled())?;
    Ok(turn)
}

impl Budget {
    pub fn new(app: App, job: Arc<Job>, stop: CancellationToken) -> Self {
        Self {
            app,
            job,
            stop,
            runtime: Handle::current(),
            start: Instant::now(),
            scale: Scale::new(),
            state: Mutex::default(),
        }
    }

    /// Blocks while a long question waits for its turn.
    pub fn check(&self) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(self.job.why_cancelled());
        }
        let config = &self.app.config;
        let too_much = |limit: String| {
            Problem::invalid(format!(
                "this question was stopped at its limit of {limit}\nhelp: ask for fewer expressions, threads or rows at a time"
            ))
        };
        let mut state = self.state();
        let bytes = self.scale.bytes() - state.excused_bytes;
        state.peak_bytes = state.peak_bytes.max(bytes);
        if bytes.max(0) as u64 > mebibytes(config.question_mib) {
            return Err(too_much(format!("{} MiB of memory", config.question_mib)));
        }
        let time = self.start.elapsed().saturating_sub(state.excused_time);
        if time.as_secs() >= config.question_seconds {
            return Err(too_much(format!("{} s", config.question_seconds)));
        }
        if time > QUICK && state.turn.is_none() {
            drop(state);
            let turn =
                self.excuse(|| self.runtime.block_on(wait_for_turn(&self.app.questions.long, &self.job, &self.stop)))?;
            self.state().turn = Some(turn);
        }
        Ok(())
    }

    /// For what the asker cannot make smaller, such as reading a run.
    pub fn excuse<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let scale = Scale::new();
        let result = work();
        let mut state = self.state();
        state.excused_time += start.elapsed();
        state.excused_bytes += scale.bytes();
        result
    }

    /// Before a wait for a device.
    pub fn give_up_turn(&self) {
        self.state().turn = None;
    }

    pub fn peak_bytes(&self) -> i64 {
        self.state().peak_bytes
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
