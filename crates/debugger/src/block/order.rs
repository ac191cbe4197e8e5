//! What happens before what, between two threads of a block. Only barriers and warp synchronisation order them.

use std::ops::Range;

use lanewise_plan::{Action, Sync, SyncKind};
use lanewise_ptx::Operand;
use lanewise_trace::Ending;

use super::Block;

const WARP_SIZE: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Block,
    /// A barrier for a stated number of threads. Those that use one id are taken to use it together.
    Named(u32),
    Warp(u32),
}

/// For each group that a thread synchronises with, the positions at which it does, and whether it waits there.
pub struct Syncs(Vec<(Group, Vec<(u32, bool)>)>);

impl Syncs {
    fn of(&self, group: Group) -> &[(u32, bool)] {
        self.0.iter().find(|own| own.0 == group).map_or(&[], |own| &own.1)
    }
}

/// How another thread's positions stand to one moment.
pub struct Order {
    /// Those before these happen before the moment, and those after them happen after it.
    pub unordered: Range<u32>,
    /// Whether the other thread's trace ends before all that happens before the moment.
    pub has_gap: bool,
}

impl Block {
    /// An operand of a sync, on the pass at this position.
    pub fn sync_operand(&self, thread: u32, position: u32, sync: &Sync, operand: &Operand) -> Option<u32> {
        match operand {
            Operand::Int(value) => Some(*value as u32),
            _ => {
                let (_, slot) = sync.logged.iter().find(|(register, _)| Some(*register) == operand.register())?;
                self.logged(thread, position, *slot).map(|value| value as u32)
            }
        }
    }

    fn syncs(&self, thread: u32) -> &Syncs {
        let known = match self.subject.logs_sync_operands {
            true => &self.threads[thread as usize].syncs,
            false => &self.paths[self.trace().path_index(thread)].syncs,
        };
        known.get_or_init(|| {
            let mut events = Vec::new();
            for &site in &self.subject.syncs {
                let Action::Sync(sync) = &self.subject.plan.step(site).action else { continue };
                for &position in self.path(thread).positions(self.subject.plan[site].segment) {
                    let value = |operand| self.sync_operand(thread, position, sync, operand);
                    let event = match &sync.kind {
                        SyncKind::Barrier { id, threads: Some(count), waits }
                            if value(count) < Some(self.subject.n_threads()) =>
                        {
                            value(id).map(|id| (Group::Named(id), *waits))
                        }
                        SyncKind::Barrier { waits, .. } => Some((Group::Block, *waits)),
                        SyncKind::Warp { mask } => value(mask).map(|mask| (Group::Warp(mask), true)),
                        SyncKind::Fence => None,
                    };
                    events.extend(event.map(|(group, waits)| (group, position, waits)));
                }
            }
            events.sort();
            let groups = events.chunk_by(|first, second| first.0 == second.0);
            Syncs(groups.map(|events| (events[0].0, events.iter().map(|event| (event.1, event.2)).collect())).collect())
        })
    }

    pub fn order(&self, thread: u32, position: u32, other: u32) -> Order {
        let mut order = Order { unordered: 0..u32::MAX, has_gap: false };
        let shares_mask = |mask: u32| thread / WARP_SIZE == other / WARP_SIZE && mask >> (other % WARP_SIZE) & 1 == 1;
        for (group, own) in
            self.syncs(thread).0.iter().filter(|own| !matches!(own.0, Group::Warp(mask) if !shares_mask(mask)))
        {
            let theirs = self.syncs(other).of(*group);
            let n_passed = own.partition_point(|&(at, _)| at < position);
            if let Some(last_wait) = own[..n_passed].iter().rposition(|&(_, waits)| waits) {
                let reached = match (theirs.get(last_wait), self.trace().ending(other)) {
                    (Some(&(at, _)), _) => at + 1,
                    (None, _) if matches!(group, Group::Named(_)) => 0,
                    // A thread that has ended no longer holds anyone up.
                    (None, Ending::Finished | Ending::Faulted) => u32::MAX,
                    (None, ending) => {
                        order.has_gap |= ending != Ending::Stopped;
                        u32::MAX
                    }
                };
                order.unordered.start = order.unordered.start.max(reached);
            }
            let next_wait = theirs.get(n_passed..).into_iter().flatten().find(|&&(_, waits)| waits);
            if let Some(&(at, _)) = next_wait.filter(|_| n_passed < own.len() || *group == Group::Block) {
                order.unordered.end = order.unordered.end.min(at + 1);
            }
        }
        order
    }

    /// The position at which another lane takes part in the warp operation at this one.
    pub fn partner(&self, thread: u32, position: u32, mask: u32, other: u32) -> Option<u32> {
        let n_passed = self.syncs(thread).of(Group::Warp(mask)).partition_point(|&(at, _)| at < position);
        self.threads()
            .contains(&other)
            .then(|| self.syncs(other).of(Group::Warp(mask)).get(n_passed))
            .flatten()
            .map(|&(at, _)| at)
    }

    /// The thread's positions from one barrier for the whole block to the next.
    pub fn epoch_positions(&self, thread: u32, epoch: usize) -> Range<u32> {
        let after = |index: usize| {
            self.syncs(thread).of(Group::Block).get(index).map_or(self.path(thread).len(), |&(at, _)| at + 1)
        };
        epoch.checked_sub(1).map_or(0, after)..after(epoch)
    }

    /// The positions of the thread's barriers for the whole block.
    pub fn barriers(&self, thread: u32) -> impl Iterator<Item = u32> + '_ {
        self.syncs(thread).of(Group::Block).iter().map(|&(at, _)| at)
    }

    /// How many barriers for the whole block the thread has passed, and the position just after the last.
    pub fn epoch(&self, thread: u32, position: u32) -> (usize, u32) {
        let barriers = self.syncs(thread).of(Group::Block);
        let n_passed = barriers.partition_point(|&(at, _)| at < position);
        (n_passed, barriers[..n_passed].last().map_or(0, |&(at, _)| at + 1))
    }

    /// When each epoch starts on a clock that all threads share, then when the last ends.
    /// An epoch lasts as long as its longest thread, so that barriers line up.
    pub fn epoch_starts(&self) -> &[u32] {
        self.epochs.get_or_init(|| {
            let mut lengths: Vec<u32> = Vec::new();
            let mut is_done = vec![false; self.paths.len()];
            for thread in
                self.threads().filter(|&thread| !std::mem::replace(&mut is_done[self.trace().path_index(thread)], true))
            {
                let mut start = 0;
                for (epoch, end) in self.barriers(thread).map(|at| at + 1).chain([self.path(thread).len()]).enumerate()
                {
                    lengths.resize(lengths.len().max(epoch + 1), 0);
                    lengths[epoch] = lengths[epoch].max(end - std::mem::replace(&mut start, end));
                }
            }
            let ends = lengths.into_iter().scan(0u32, |time, length| {
                *time = time.saturating_add(length);
                Some(*time)
            });
            std::iter::once(0).chain(ends).collect()
        })
    }

    pub fn time(&self, thread: u32, position: u32) -> u32 {
        let (epoch, start) = self.epoch(thread, position);
        self.epoch_starts().get(epoch).map_or(0, |begins| begins.saturating_add(position - start))
    }
}
