//! What each thread of one block did, turned from the engines' streams into indexed columns.

use lanewise_plan::{Plan, SegmentId, Slot};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Path;
use crate::column::Column;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The thread returned from the kernel, or exited.
    Finished,
    /// A trap, a failed assert or a stack overflow ended it.
    Faulted,
    /// The grid stopped, for a hang or a deadlock, while it was running or before it began.
    Stopped,
    /// It went on, but its stream was full.
    Cut,
    /// The request left it out.
    NotTraced,
}

/// The words that one thread appended. Its last segment may lack some of its slots.
#[derive(Clone, Copy, Debug)]
pub struct Stream<'a> {
    pub words: &'a [u32],
    pub ending: Ending,
}

#[derive(Debug, thiserror::Error)]
#[error("the trace of thread {thread} names segment {segment}, which the plan does not have")]
pub struct MalformedStream {
    pub thread: usize,
    pub segment: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Trace {
    /// Linear.
    pub block: u64,
    /// For each thread, the index of its path.
    pub(crate) threads: Vec<(u32, Ending)>,
    pub(crate) paths: Vec<Path>,
    /// For each slot, the index of the column of its low word and of its high word. Equal columns are kept once.
    pub(crate) slots: Vec<[u32; 2]>,
    pub(crate) columns: Vec<Column>,
    /// In a [`crate::Window`], for each thread and each position of its prelude, how many passes came before that one.
    pub preludes: Option<Vec<Vec<u32>>>,
}

/// The index of the column with nothing in it.
const EMPTY: u32 = 0;

/// A thread's segments, and for each segment where its passes begin in the stream.
type Scanned = (Vec<u32>, FxHashMap<u32, Vec<u32>>);

fn scan(plan: &Plan, thread: usize, words: &[u32]) -> Result<Scanned, MalformedStream> {
    let (mut segments, mut starts) = Scanned::default();
    let mut at = 0;
    while let Some(&segment) = words.get(at) {
        let known = plan.segments.get(segment as usize).ok_or(MalformedStream { thread, segment })?;
        segments.push(segment);
        if known.words > 1 {
            starts.entry(segment).or_default().push(at as u32);
        }
        at += known.words as usize;
    }
    Ok((segments, starts))
}

/// One word of one slot, with a digest of its content.
fn gather(streams: &[Stream], scanned: &[Scanned], segment: SegmentId, offset: u32) -> (blake3::Hash, Column) {
    let mut digest = blake3::Hasher::new();
    let gather_thread = |(stream, (_, starts)): (&Stream, &Scanned)| {
        let starts = starts.get(&segment.0).into_iter().flatten();
        let words: Vec<u32> = starts.map_while(|start| stream.words.get((start + offset) as usize).copied()).collect();
        digest.update(&words.len().to_le_bytes()).update(bytemuck::cast_slice(&words));
        words
    };
    let threads: Vec<Vec<u32>> = streams.iter().zip(scanned).map(gather_thread).collect();
    (digest.finalize(), Column::new(&threads.iter().map(Vec::as_slice).collect::<Vec<_>>()))
}

impl Trace {
    /// Takes one stream for each thread of the block.
    pub fn from_streams(plan: &Plan, block: u64, streams: &[Stream]) -> Result<Self, MalformedStream> {
        let scans = streams.par_iter().enumerate().map(|(thread, stream)| scan(plan, thread, stream.words));
        let scanned: Vec<Scanned> = scans.collect::<Result<_, _>>()?;

        let mut visited = vec![false; plan.segments.len()];
        scanned.iter().flat_map(|(_, starts)| starts.keys()).for_each(|&segment| visited[segment as usize] = true);
        let mut wanted = Vec::new();
        for (segment, known) in (0..).map(SegmentId).zip(&plan.segments).filter(|(id, _)| visited[id.index()]) {
            let halves = known.slots.clone().flat_map(|slot| (0..plan[Slot(slot)].words).map(move |half| (slot, half)));
            wanted.extend(halves.zip(1..).map(|((slot, half), offset)| (slot, half, segment, offset)));
        }

        let mut slots = vec![[EMPTY; 2]; plan.slots.len()];
        let mut columns = vec![Column::default()];
        let mut by_digest = FxHashMap::default();
        // A few at a time, so that duplicates are dropped before they fill memory.
        for batch in wanted.chunks(4 * rayon::current_num_threads()) {
            let gathered: Vec<_> = batch.par_iter().map(|&(.., id, at)| gather(streams, &scanned, id, at)).collect();
            for (&(slot, half, ..), (digest, column)) in batch.iter().zip(gathered) {
                slots[slot as usize][usize::from(half)] = *by_digest.entry(digest).or_insert_with(|| {
                    columns.push(column);
                    columns.len() as u32 - 1
                });
            }
        }
        columns.par_iter().for_each(Column::pack);

        let mut paths = Vec::new();
        let mut by_segments = FxHashMap::default();
        let mut share_path = |segments| {
            *by_segments.entry(segments).or_insert_with(|| {
                paths.push(Path::new(Vec::clone(segments)));
                paths.len() as u32 - 1
            })
        };
        let threads = scanned.iter().zip(streams).map(|(scan, stream)| (share_path(&scan.0), stream.ending)).collect();
        Ok(Self { block, threads, paths, slots, columns, preludes: None })
    }

    pub fn unpacked_bytes(&self) -> u64 {
        self.paths.iter().map(Path::unpacked_bytes).chain(self.columns.iter().map(Column::unpacked_bytes)).sum()
    }

    pub(crate) fn fits(&self, plan: &Plan, n_threads: u64) -> bool {
        self.threads.len() as u64 == n_threads
            && self.threads.iter().all(|&(path, _)| (path as usize) < self.paths.len())
            && self.preludes.as_ref().is_none_or(|preludes| {
                let fits = |(prelude, thread): (&Vec<u32>, u32)| prelude.len() <= self.path(thread).end().index();
                preludes.len() == self.threads.len() && preludes.iter().zip(0..).all(fits)
            })
            && self.slots.len() == plan.slots.len()
            && self.slots.as_flattened().iter().all(|&column| (column as usize) < self.columns.len())
            && self.paths.par_iter().all(|path| path.segments().all(|segment| segment.index() < plan.segments.len()))
    }

    pub fn n_threads(&self) -> u32 {
        self.threads.len() as u32
    }

    pub fn ending(&self, thread: u32) -> Ending {
        self.threads[thread as usize].1
    }

    pub fn has_cut(&self) -> bool {
        self.threads.iter().any(|&(_, ending)| ending == Ending::Cut)
    }

    /// The distinct paths.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    pub fn path_index(&self, thread: u32) -> usize {
        self.threads[thread as usize].0 as usize
    }

    pub fn path(&self, thread: u32) -> &Path {
        &self.paths[self.path_index(thread)]
    }

    /// What a thread logged on its `pass`-th pass through the slot's segment, from 0.
    /// `None` if it made no such pass, or stopped before the slot.
    pub fn value(&self, thread: u32, slot: Slot, pass: u32) -> Option<u64> {
        let [low, high] = self.slots[slot.index()];
        let word = |column: u32| self.columns[column as usize].get(thread, pass).map(u64::from);
        Some(word(low)? | if high == EMPTY { 0 } else { word(high)? << 32 })
    }
}
