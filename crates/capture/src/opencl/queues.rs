//! Knows which launches each queue may still be running, and which of those that were not chosen are worth a copy.
//! A copy waits for its queue, so the time from a launch to the next wait is the time that the launch earned.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanewise_launch::Launch;

use super::enqueued::Enqueued;
use crate::budget::Budget;
use crate::copy::kernel::Kernel;
use crate::ledger::choose::{Ticket, Want};
use crate::shared::Shared;
use crate::watch::{Spare, TOO_DEAR};

/// How drivers tell of a fault: `CL_OUT_OF_RESOURCES`, an error in a wait list, `CL_INVALID_COMMAND_QUEUE`, and NVIDIA's own.
const FAULTS: [i32; 4] = [-5, -14, -36, -9999];
/// How large a launch may be whose copy has not been timed, for each second that its kernel takes, and at the least.
const BYTES_PER_KERNEL_SECOND: f64 = 64e6;
const MIN_COPIED_BYTES: u64 = 1 << 20;
/// What a copy costs before it begins: waking this process, and letting the queue run dry.
const ASKING_TIME: Duration = Duration::from_micros(150);
/// After a launch that was not worth a copy.
const UNASKED_LAUNCHES: u64 = 63;

/// The launches since a queue was last seen idle.
struct Unwaited {
    since: Instant,
    /// Each kernel's first, and the number of its last.
    kernels: BTreeMap<usize, (Ticket, u64)>,
    count: u32,
    /// Of the first.
    spare: Option<Spare>,
}

#[derive(Default)]
struct Habit {
    time: Duration,
    /// The bytes of its last copy, and the least time that so many took.
    copy: (u64, Duration),
}

pub struct Queues<'a> {
    shared: &'a Shared<'a>,
    unwaited: HashMap<u64, Unwaited>,
    /// By the ledger's index.
    habits: HashMap<usize, Habit>,
    budget: Budget,
}

impl<'a> Queues<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        Self { shared, unwaited: HashMap::new(), habits: HashMap::new(), budget: Budget::default() }
    }

    /// Says whether the layer should wait for the launch, which tells how long its kernel takes, and for how many of
    /// the kernel's next launches it need not ask.
    pub fn consider(&mut self, ticket: Ticket, offer: &mut Enqueued) -> (bool, u64) {
        let followed = (ticket.want != Want::Leave).then(|| self.take(ticket, offer));
        let spare = followed.and_then(|outcome| self.shared.decided(ticket, outcome));
        let is_awaited = ticket.want.is_chosen() && spare.is_some();
        let spare = spare.flatten();
        let is_dull = spare.is_none() && matches!(ticket.want, Want::Leave | Want::Watch { is_for_good: true });
        self.add(offer.queue, ticket, spare);
        (is_awaited, if is_dull { UNASKED_LAUNCHES } else { 0 })
    }

    pub fn add(&mut self, queue: u64, ticket: Ticket, spare: Option<Spare>) {
        let first = || Unwaited { since: Instant::now(), kernels: BTreeMap::new(), count: 0, spare };
        let unwaited = self.unwaited.entry(queue).or_insert_with(first);
        unwaited.count += 1;
        unwaited.kernels.entry(ticket.kernel).or_insert((ticket, 0)).1 = ticket.number;
    }

    /// For the latest launch, which the driver has turned down.
    pub fn withdraw(&mut self, queue: u64) {
        if self.unwaited.get(&queue).is_some_and(|unwaited| unwaited.count == 1) {
            self.unwaited.remove(&queue);
        }
    }

    fn take(&mut self, ticket: Ticket, offer: &mut Enqueued) -> Result<Option<Spare>> {
        let kernel = offer.kernel()?;
        let max_bytes = self.shared.options.max_bytes;
        if ticket.want.is_chosen() {
            return self.shared.take_chosen(ticket, kernel.clone(), || self.copy(ticket, offer, &kernel, max_bytes));
        }
        let &mut Habit { time, copy: (bytes, cost) } = self.habits.entry(ticket.kernel).or_default();
        if offer.may_be_held_up || !self.budget.affords(cost + ASKING_TIME, Duration::ZERO, time) {
            return Ok(None);
        }
        let most = bytes.max(MIN_COPIED_BYTES).max((time.as_secs_f64() * BYTES_PER_KERNEL_SECOND) as u64);
        let launch = self.copy(ticket, offer, &kernel, most.min(max_bytes));
        // Waiting for a copy that cannot be made would only slow the program.
        self.habits
            .entry(ticket.kernel)
            .and_modify(|habit| habit.copy.1 = if launch.is_ok() { habit.copy.1 } else { Duration::MAX / 2 });
        Ok(Some(Spare { launch: launch?, kernel }))
    }

    fn copy(&mut self, ticket: Ticket, offer: &mut Enqueued, kernel: &Kernel, max_bytes: u64) -> Result<Launch> {
        let status = offer.settle()?;
        self.waited(offer.queue, status);
        ensure!(status == 0, "it waits for an event that the application sets later, or for work that has failed");
        let start = Instant::now();
        let launch = offer.copy(kernel, max_bytes)?;
        let bytes = launch.allocations.iter().map(|allocation| allocation.bytes.len() as u64).sum();
        let time = start.elapsed();
        let last = &mut self.habits.entry(ticket.kernel).or_default().copy;
        *last = (bytes, if last.0 == bytes && !last.1.is_zero() { time.min(last.1) } else { time });
        Ok(launch)
    }

    pub fn waited(&mut self, queue: u64, status: i32) {
        if FAULTS.contains(&status) {
            self.blame_unwaited(&format!("the device reported OpenCL error {status}"));
        } else if status == 0
            && let Some(Unwaited { since, kernels, count, .. }) = self.unwaited.remove(&queue)
        {
            kernels
                .into_keys()
                .for_each(|kernel| self.habits.entry(kernel).or_default().time = since.elapsed() / count);
        }
    }

    pub fn blame_unwaited(&mut self, event: &str) {
        for (_, Unwaited { kernels, count, mut spare, .. }) in self.unwaited.drain() {
            for (first, last) in kernels.into_values() {
                self.shared.blame(first, last, event, spare.take().filter(|_| count == 1).context(TOO_DEAR));
            }
        }
    }
}
