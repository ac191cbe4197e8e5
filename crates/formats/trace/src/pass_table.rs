//! How a device keeps a [`crate::Window`]'s prelude. Each thread's words begin with a table that has an entry for each
//! segment: when the thread last entered it, how often it has, and the words of that last pass. Its stream follows.

use lanewise_plan::{Plan, SegmentId};

use crate::{Ending, EngineError, Job, Stream, Trace};

/// Empty for a run with no window.
#[derive(Debug, Default)]
pub struct PassTable {
    starts: Vec<u32>,
    n_words: u32,
    /// A bit for each segment, set where entering it counts towards the window's opening.
    pub opening_bits: Vec<u32>,
}

impl PassTable {
    /// Offsets in an entry, which starts as zeros. The time counts the thread's passes from 1, and stops at its maximum.
    pub const TIME: u32 = 0;
    pub const COUNT: u32 = 1;
    pub const PASS: u32 = 2;

    pub fn of(job: Job) -> Self {
        let mut table = Self::default();
        let Some(window) = &job.request.window else { return table };
        for segment in &job.plan.segments {
            table.starts.push(table.n_words);
            table.n_words += Self::PASS + segment.words;
        }
        table.opening_bits = vec![0; table.starts.len().div_ceil(32)];
        for segment in window.segments.iter().filter(|segment| segment.index() < table.starts.len()) {
            table.opening_bits[segment.index() / 32] |= 1 << (segment.0 % 32);
        }
        table
    }

    pub fn n_words(&self) -> u32 {
        self.n_words
    }

    /// Where a segment's entry is. `None` in a run with no window.
    pub fn start(&self, segment: SegmentId) -> Option<u32> {
        self.starts.get(segment.index()).copied()
    }

    /// The words with their table turned into a prelude, and for each pass in that, how many earlier ones are left out.
    fn unfold(&self, plan: &Plan, words: &[u32]) -> Result<(Vec<u32>, Vec<u32>), EngineError> {
        let Some((table, stream)) = words.split_at_checked(self.n_words as usize) else {
            return Ok(Default::default());
        };
        let entries = self.starts.iter().zip(&plan.segments);
        let entries =
            entries.map(|(&start, segment)| &table[start as usize..][..(Self::PASS + segment.words) as usize]);
        let mut entries: Vec<&[u32]> = entries.filter(|entry| entry[Self::TIME as usize] > 0).collect();
        entries.sort_unstable_by_key(|entry| entry[Self::TIME as usize]);
        if entries.last().is_some_and(|entry| entry[Self::TIME as usize] == u32::MAX) {
            let reason = "a device records no further than about four billion statements into a thread";
            return Err(EngineError::Refused(reason.into()));
        }
        let passes = entries.iter().flat_map(|entry| &entry[Self::PASS as usize..]);
        let passes_left_out = entries.iter().map(|entry| entry[Self::COUNT as usize] - 1);
        Ok((passes.chain(stream).copied().collect(), passes_left_out.collect()))
    }

    /// Takes what a device has written for each thread of a block.
    pub fn trace(&self, plan: &Plan, block: u64, threads: &[(Vec<u32>, Ending)]) -> Result<Trace, EngineError> {
        let tabled = threads.iter().filter(|_| self.n_words > 0);
        let unfolded: Vec<_> = tabled.map(|(words, _)| self.unfold(plan, words)).collect::<Result<_, _>>()?;
        let streams = threads.iter().enumerate().map(|(thread, (words, ending))| Stream {
            words: unfolded.get(thread).map_or(words, |(words, _)| words),
            ending: *ending,
        });
        let trace = Trace::from_streams(plan, block, &streams.collect::<Vec<_>>());
        let mut trace = trace.map_err(|error| EngineError::Failed(error.to_string()))?;
        trace.preludes = (self.n_words > 0).then(|| unfolded.into_iter().map(|(_, left_out)| left_out).collect());
        Ok(trace)
    }
}
