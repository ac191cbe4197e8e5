//! Fetches the traced threads' streams, and only as much of them as was written.

use std::collections::BTreeMap;

use lanewise_plan::Plan;
use lanewise_trace::{Ending, EngineError, PassTable, Trace, Witness};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::recorder::Recorder;
use crate::records::{CUT, END_FAULTED, END_FINISHED, ROW_BYTES};

/// Rows are fetched 8 MiB at a time, and parted into streams in batches that fit the processor's cache.
const FETCHED_ROWS: u64 = 1 << 16;
const PARTED_ROWS: usize = 256;

type Words = (Vec<u32>, Ending);

pub struct Streams<'a> {
    plan: &'a Plan,
    pass_table: &'a PassTable,
    blocks: BTreeMap<u64, Vec<Words>>,
}

/// The streams of up to 32 threads, which begin at `address`.
fn read_warp(recorder: &Recorder, address: u64, ends: &[[u32; 2]]) -> Result<Vec<Words>, EngineError> {
    let lengths: Vec<_> = ends.iter().map(|&[at, _]| (u64::from(at) & !CUT).min(recorder.stream_words)).collect();
    let mut streams: Vec<Vec<u32>> = lengths.iter().map(|&length| Vec::with_capacity(length as usize)).collect();
    let longest = lengths.iter().copied().max().unwrap_or(0);
    for first in (0..longest).step_by(FETCHED_ROWS as usize) {
        let rows: Vec<[u32; 32]> =
            recorder.context.read(address + first * ROW_BYTES, FETCHED_ROWS.min(longest - first))?;
        for batch in rows.chunks(PARTED_ROWS) {
            for (lane, (words, &length)) in streams.iter_mut().zip(&lengths).enumerate() {
                words.extend(batch.iter().take(length as usize - words.len()).map(|row| row[lane]));
            }
        }
    }
    let table_words = u64::from(recorder.pass_table.n_words());
    let never_opened = |at: u32| table_words > 0 && u64::from(at) == CUT | table_words;
    let ending = |&[at, ending]: &[u32; 2]| match u64::from(ending) {
        _ if u64::from(at) & CUT != 0 && !never_opened(at) => Ending::Cut,
        END_FINISHED => Ending::Finished,
        END_FAULTED => Ending::Faulted,
        _ => Ending::Stopped,
    };
    Ok(streams.into_iter().zip(ends.iter().map(ending)).collect())
}

impl<'a> Streams<'a> {
    pub fn read(recorder: &Recorder<'a>) -> Result<Self, EngineError> {
        let ends: Vec<[u32; 2]> = recorder.ends.all()?;
        let mut warps = (0..).zip(ends.chunks(32));
        let mut blocks = BTreeMap::new();
        for &block in recorder.blocks {
            let mut threads = vec![(Vec::new(), Ending::NotTraced); recorder.job.launch.block.count() as usize];
            let traced = threads.iter_mut().skip(recorder.threads.start as usize);
            let mut traced = traced.take(recorder.threads.len());
            for (index, ends) in warps.by_ref().take(recorder.threads.len().div_ceil(32)) {
                let address = recorder.streams.address + index * recorder.stream_words * ROW_BYTES;
                read_warp(recorder, address, ends)?
                    .into_iter()
                    .zip(&mut traced)
                    .for_each(|(read, thread)| *thread = read);
            }
            blocks.insert(block, threads);
        }
        Ok(Self { plan: recorder.job.plan, pass_table: recorder.pass_table, blocks })
    }

    /// Gives each witness its pass, where its stream is from the start and reaches that far. Each comes with its stream's position then,
    /// or with none if it never went on.
    pub fn set_passes<'b>(&self, witnesses: impl IntoIterator<Item = (&'b mut Witness, Option<u32>)>) {
        if self.pass_table.n_words() > 0 {
            return;
        }
        let mut by_thread: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (witness, at) in witnesses {
            by_thread.entry((witness.block, witness.thread)).or_default().push((witness, at));
        }
        for ((block, thread), mut own) in by_thread {
            let Some((words, ending)) = self.blocks.get(&block).and_then(|all| all.get(thread as usize)) else {
                continue;
            };
            let is_whole = !matches!(ending, Ending::Cut | Ending::NotTraced);
            own.sort_by_key(|&(_, at)| at.unwrap_or(u32::MAX));
            let mut passes = FxHashMap::<u32, u32>::default();
            let mut position = 0;
            let mut last = None;
            for (witness, at) in own {
                let at = at.or(is_whole.then_some(words.len() as u32)).filter(|&at| u64::from(at) & CUT == 0);
                let Some(at) = at else { continue };
                while let Some(&segment) = words.get(position).filter(|_| position < at as usize) {
                    *passes.entry(segment).or_default() += 1;
                    position += self.plan.segments.get(segment as usize).map_or(1, |known| known.words as usize);
                    last = Some(segment);
                }
                let segment = self.plan[witness.site].segment.0;
                witness.pass = Some(passes.get(&segment).unwrap_or(&0) - u32::from(last == Some(segment)));
            }
        }
    }

    pub fn into_traces(self) -> Result<Vec<Trace>, EngineError> {
        self.blocks.into_par_iter().map(|(block, threads)| self.pass_table.trace(self.plan, block, &threads)).collect()
    }
}
