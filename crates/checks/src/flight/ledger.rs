//! Which waits cover which asynchronous work. Work has landed for a thread once a wait that covers it happens before.

use std::collections::VecDeque;

use lanewise_plan::Queue;
use rustc_hash::FxHashMap;

use crate::{Lanes, Party, WARP, each_lane};

/// What one thread has put in one queue, with no commit or signal in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BatchId(u32);

#[derive(Clone, Copy)]
pub struct Batch {
    pub issuer: u32,
    pub queue: Queue,
    /// How many commits came before it.
    group: u32,
    /// When its own thread had waited for what it reads, and for all of it.
    read_at: Option<u32>,
    done_at: Option<u32>,
    phase: Option<usize>,
}

/// The waits on a signal, from when work was attached to it until more is.
#[derive(Default)]
struct Phase {
    /// A warp, some of its lanes, and when they first waited.
    waits: Vec<(usize, Lanes, u32)>,
    next: Option<usize>,
}

#[derive(Clone, Default)]
struct Backlog {
    open: Option<BatchId>,
    n_commits: u32,
    /// Oldest first.
    unawaited: VecDeque<BatchId>,
}

#[derive(Default)]
pub struct Ledger {
    batches: Vec<Batch>,
    phases: Vec<Phase>,
    latest_phases: FxHashMap<u64, usize>,
    backlogs: FxHashMap<(u32, u8), Backlog>,
}

impl Ledger {
    pub fn batch(&self, id: BatchId) -> Batch {
        self.batches[id.0 as usize]
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.batches[..]) + self.phases.iter().map(|phase| size_of_val(&phase.waits[..])).sum::<usize>()
    }

    /// The batch that a thread's next work joins.
    pub fn open(&mut self, issuer: u32, queue: Queue) -> BatchId {
        let backlog = self.backlogs.entry((issuer, queue as u8)).or_default();
        *backlog.open.get_or_insert_with(|| {
            let id = BatchId(self.batches.len() as u32);
            self.batches.push(Batch {
                issuer,
                queue,
                group: backlog.n_commits,
                read_at: None,
                done_at: None,
                phase: None,
            });
            backlog.unawaited.push_back(id);
            id
        })
    }

    pub fn commit(&mut self, thread: u32, queue: Queue) {
        let backlog = self.backlogs.entry((thread, queue as u8)).or_default();
        backlog.open = None;
        backlog.n_commits += 1;
    }

    /// Work that was never committed is in no group, so no wait covers it.
    pub fn wait(&mut self, thread: u32, queue: Queue, pending: u32, for_reads: bool, time: u32) {
        let Some(backlog) = self.backlogs.get_mut(&(thread, queue as u8)) else { return };
        let n_covered = backlog.n_commits.saturating_sub(pending);
        let end = backlog.unawaited.partition_point(|id| self.batches[id.0 as usize].group < n_covered);
        for id in backlog.unawaited.range(..end).rev() {
            match &mut self.batches[id.0 as usize].read_at {
                Some(_) => break,
                read_at => *read_at = Some(time),
            }
        }
        if !for_reads {
            backlog.unawaited.drain(..end).for_each(|id| self.batches[id.0 as usize].done_at = Some(time));
        }
    }

    /// With no `signal`, the waits are another block's and cannot be seen, so the work counts as done.
    pub fn attach(&mut self, thread: u32, queue: Queue, signal: Option<u64>) {
        let phase = signal.map(|signal| self.phase_to_come(signal));
        let Some(backlog) = self.backlogs.get_mut(&(thread, queue as u8)) else { return };
        backlog.open = None;
        for id in backlog.unawaited.iter().rev() {
            let batch = &mut self.batches[id.0 as usize];
            match (batch.phase, phase) {
                (Some(_), _) => break,
                (None, Some(_)) => batch.phase = phase,
                (None, None) => (batch.read_at, batch.done_at) = (Some(0), Some(0)),
            }
        }
        if queue == Queue::Signalled {
            backlog.unawaited.clear();
        }
    }

    fn phase_to_come(&mut self, signal: u64) -> usize {
        let latest = self.latest_phases.get(&signal).copied();
        if let Some(phase) = latest.filter(|&phase| self.phases[phase].waits.is_empty()) {
            return phase;
        }
        let phase = self.phases.len();
        self.phases.push(Phase::default());
        latest.into_iter().for_each(|latest| self.phases[latest].next = Some(phase));
        self.latest_phases.insert(signal, phase);
        phase
    }

    /// Says whether that covers anything new.
    pub fn land(&mut self, party: Party, signal: u64, time: u32) -> bool {
        let Some(&phase) = self.latest_phases.get(&signal) else { return false };
        let waits = &mut self.phases[phase].waits;
        let earlier = waits.iter().filter(|(warp, ..)| *warp == party.warp);
        let lanes = earlier.fold(party.lanes, |lanes, (_, waited, _)| lanes & !waited);
        waits.extend((lanes != 0).then_some((party.warp, lanes, time)));
        lanes != 0
    }

    pub fn has_unawaited(&self, thread: u32, queue: Queue) -> bool {
        self.backlogs.get(&(thread, queue as u8)).is_some_and(|backlog| !backlog.unawaited.is_empty())
    }

    /// `knows` says whether what a thread did at a time happens before what `thread` does now.
    #[inline]
    pub fn has_landed(&self, id: BatchId, is_source: bool, thread: u32, knows: impl Fn(u32, u32) -> bool) -> bool {
        let batch = self.batch(id);
        if (if is_source { batch.read_at } else { batch.done_at }).is_some_and(|time| knows(batch.issuer, time)) {
            return true;
        }
        let phases = std::iter::successors(batch.phase, |&phase| self.phases[phase].next);
        phases.map(|phase| &self.phases[phase].waits).any(|waits| {
            let is_own = |&&(warp, lanes, _): &&(usize, Lanes, u32)| {
                warp == thread as usize / WARP && lanes >> (thread % 32) & 1 == 1
            };
            waits.iter().find(is_own).is_some_and(|&(.., time)| knows(thread, time))
                || waits
                    .iter()
                    .any(|&(warp, lanes, time)| each_lane(lanes).any(|lane| knows((warp * WARP + lane) as u32, time)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Place;

    fn is_done(ledger: &Ledger, batch: BatchId) -> bool {
        ledger.has_landed(batch, false, 0, |thread, _| thread == 0)
    }

    #[test]
    fn a_wait_covers_all_but_the_latest_groups_and_nothing_uncommitted() {
        for pending in 0..4 {
            let mut ledger = Ledger::default();
            let commit = |_| {
                let batch = ledger.open(0, Queue::Copies);
                ledger.commit(0, Queue::Copies);
                batch
            };
            let mut batches: Vec<BatchId> = (0..3).map(commit).collect();
            batches.push(ledger.open(0, Queue::Copies));
            ledger.wait(0, Queue::BulkCopies, 0, false, 1);
            ledger.wait(0, Queue::Copies, pending, false, 1);
            let done: Vec<bool> = batches.iter().map(|&batch| is_done(&ledger, batch)).collect();
            assert_eq!(done, [0, 1, 2, 3].map(|group| group + pending < 3));
        }
    }

    #[test]
    fn a_wait_for_reads_frees_only_the_source() {
        let mut ledger = Ledger::default();
        let batch = ledger.open(0, Queue::BulkCopies);
        ledger.commit(0, Queue::BulkCopies);
        ledger.wait(0, Queue::BulkCopies, 0, true, 1);
        assert!(ledger.has_landed(batch, true, 0, |_, _| true) && !is_done(&ledger, batch));
    }

    #[test]
    fn an_earlier_wait_on_a_signal_covers_no_later_copy() {
        let mut ledger = Ledger::default();
        let waiter = Party { warp: 0, lanes: 1, place: Place::default() };
        let send = |ledger: &mut Ledger| {
            let batch = ledger.open(40, Queue::Signalled);
            ledger.attach(40, Queue::Signalled, Some(8));
            batch
        };
        let first = send(&mut ledger);
        ledger.land(waiter, 8, 1);
        let second = send(&mut ledger);
        assert!(is_done(&ledger, first) && !is_done(&ledger, second));
    }
}
