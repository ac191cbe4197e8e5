//! Chooses, from a device's survey of the whole grid, the few blocks whose traces can confirm or clear the rest.

use std::collections::{BTreeMap, BTreeSet};

use lanewise_launch::Launch;
use lanewise_trace::{Ending, Run, Survey, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most blocks that one more run traces, and the most that their traces may unpack to.
const MAX_NOMINEES: u64 = 24;
const MAX_TRACE_BYTES: u64 = 256 << 20;
/// Past this many, suspicions only add to the count of blocks that stay unconfirmed.
const MAX_SUSPICIONS: usize = 1 << 16;

/// One block twice, or two that must be traced together.
type Suspicion = [u64; 2];

/// Doubts of one kind: some blocks, and whether they are a class, for which any one stands.
type Doubts<'a> = Box<dyn Iterator<Item = (&'a [u64], bool)> + 'a>;

pub struct Nominations {
    /// The blocks that synchronised alike, and those that also touched shared memory alike. The rarest come first.
    classes: [Vec<Vec<u64>>; 2],
    /// For each buffer: between blocks, and inside one.
    suspicions: BTreeMap<(bool, usize), BTreeSet<Suspicion>>,
    /// For each block, whether it is in a suspicion that there was no room for.
    is_unlisted: Vec<bool>,
}

fn classes(signatures: &[[u32; 2]], depth: usize) -> Vec<Vec<u64>> {
    let mut by_signature: FxHashMap<&[u32], Vec<u64>> = FxHashMap::default();
    (0..)
        .zip(signatures)
        .for_each(|(block, signature)| by_signature.entry(&signature[..depth]).or_default().push(block));
    let mut classes: Vec<Vec<u64>> = by_signature.into_values().collect();
    classes.sort_unstable_by_key(|blocks| (blocks.len(), blocks[0]));
    classes
}

fn is_whole(trace: &Trace) -> bool {
    (0..trace.n_threads()).all(|thread| matches!(trace.ending(thread), Ending::Finished | Ending::Faulted))
}

impl Nominations {
    pub fn of(survey: &Survey, launch: &Launch) -> Self {
        let classes = [1, 2].map(|depth| classes(&survey.signatures, depth));
        let is_unlisted = vec![false; launch.grid.count() as usize];
        let mut nominations = Self { classes, suspicions: BTreeMap::new(), is_unlisted };
        let n_threads = launch.block.count() as u32;
        let block_of = |thread: u64| u64::from(thread as u32 / n_threads);
        for (index, buffer) in survey.shadow.buffers.iter().enumerate() {
            let n_cells = (buffer.addresses.end - buffer.addresses.start).div_ceil(survey.shadow.grain);
            let mut last = None;
            for cell in &survey.cells[buffer.first_cell as usize..][..n_cells as usize] {
                let early_reader = cell.early_reader().filter(|_| buffer.is_blank).map(|thread| [thread; 2]);
                let Some(blocks) = cell.conflict().or(early_reader).map(|threads| threads.map(block_of)) else {
                    continue;
                };
                if last.replace(blocks) != Some(blocks) {
                    nominations.suspect(index, blocks);
                }
            }
        }
        nominations
    }

    fn suspect(&mut self, buffer: usize, mut blocks: Suspicion) {
        blocks.sort_unstable();
        let listed = self.suspicions.entry((blocks[0] == blocks[1], buffer)).or_default();
        if listed.len() < MAX_SUSPICIONS {
            listed.insert(blocks);
        } else {
            for block in blocks {
                self.is_unlisted.get_mut(block as usize).into_iter().for_each(|is_unlisted| *is_unlisted = true);
            }
        }
    }

    /// The blocks to trace besides those that a run has. It takes one from each kind of doubt in turn.
    /// The next run has `growth` times the room for each trace.
    pub fn nominees(&self, run: &Run, growth: u64) -> Vec<u64> {
        let next_bytes = |trace: &Trace| trace.unpacked_bytes() * if trace.has_cut() { growth } else { 1 };
        let largest = run.traces.iter().map(next_bytes).max().unwrap_or(0).max(1);
        let room = (MAX_TRACE_BYTES / largest).clamp(2, MAX_NOMINEES) as usize;
        let mut chosen: FxHashSet<u64> = run.traces.iter().map(|trace| trace.block).collect();
        let mut doubts: Vec<Doubts> = Vec::new();
        for classes in &self.classes {
            doubts.push(Box::new(classes.iter().map(|blocks| (&blocks[..], true))));
        }
        for suspicions in self.suspicions.values() {
            doubts.push(Box::new(suspicions.iter().map(|blocks| (&blocks[..], false))));
        }
        let mut nominees = Vec::new();
        while nominees.len() < room && !doubts.is_empty() {
            doubts.retain_mut(|doubt| {
                let is_open = |&(blocks, is_class): &(&[u64], bool)| match is_class {
                    true => !blocks.iter().any(|block| chosen.contains(block)),
                    false => !blocks.iter().all(|block| chosen.contains(block)),
                };
                let Some((blocks, is_class)) = doubt.find(is_open).filter(|_| nominees.len() < room) else {
                    return false;
                };
                let wanted = if is_class { &blocks[..1] } else { blocks };
                nominees.extend(wanted.iter().filter(|&&block| chosen.insert(block)));
                true
            });
        }
        nominees
    }

    /// Says in a run, whose traces have been checked, how much of the grid they vouch for.
    pub fn settle(&self, run: &mut Run) {
        let confirmed: FxHashSet<u64> =
            run.traces.iter().filter(|trace| is_whole(trace)).map(|trace| trace.block).collect();
        let is_confirmed = |block: &u64| confirmed.contains(block);
        let unlisted = (0..).zip(&self.is_unlisted).filter_map(|(block, &is_unlisted)| is_unlisted.then_some(block));
        let mut unconfirmed: FxHashSet<u64> = unlisted.collect();
        unconfirmed.extend(self.classes[1].iter().filter(|blocks| !blocks.iter().any(is_confirmed)).flatten());
        unconfirmed
            .extend(self.suspicions.values().flatten().filter(|blocks| !blocks.iter().all(is_confirmed)).flatten());
        run.unconfirmed_blocks = unconfirmed.len() as u64;
        if unconfirmed.is_empty() && run.is_complete {
            // A survey does not see variables, so unwritten ones are still found only where there is a trace.
            run.coverage.whole_grid.races = run.coverage.traced_blocks.races;
            run.coverage.whole_grid.sync |= run.coverage.traced_blocks.sync;
        }
    }
}
