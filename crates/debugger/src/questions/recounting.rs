//! Counts a Python condition that no one thread can decide, from the traces of whole programs.

use lanewise_program::Language;
use lanewise_symbols::Line;
use lanewise_trace::{Match, Matches, Request, ThreadId};

use crate::block::Block;
use crate::values::evaluator::Evaluator;
use crate::{Debugger, Error, Recorder};

const MAX_RECORDED_BLOCKS: u64 = 1024;
const BLOCKS_PER_RUN: usize = 32;
const WORDS_PER_BLOCK: u64 = 1 << 24;

/// The first hit of each thread that has one. A Triton program's first thread speaks for all.
fn first_hits(block: &Block, line: Line, text: &str) -> Result<Vec<Match>, Error> {
    let subject = &block.subject;
    let texts = [text.to_owned()];
    let mut evaluator = Evaluator::new(block, &texts);
    let first_hit = |thread: ThreadId| {
        let earlier = block.arrivals(thread, line).iter().position(|&position| evaluator.holds(thread, position, 0))?;
        Some(Match { block: block.index(), thread: thread.0, hit: earlier as u32 + 1 })
    };
    let is_triton = subject.program.language == Language::Triton;
    let matches: Vec<Match> =
        block.threads().filter(|&thread| thread == ThreadId::FIRST || !is_triton).filter_map(first_hit).collect();
    match block.has_partial_threads && (!is_triton || matches.is_empty()) {
        true => Err(Error::Invalid(format!("{} is too long to record whole", subject.block_name(block.index())))),
        false => Ok(matches),
    }
}

impl Debugger {
    pub(crate) fn count_by_recording(&self, recorder: &dyn Recorder, line: Line, text: &str) -> Result<Matches, Error> {
        let subject = &self.subject;
        let n_blocks = subject.launch.grid.count();
        if n_blocks > MAX_RECORDED_BLOCKS {
            return Err(Error::Invalid(format!(
                "this condition brings several elements together, so it is counted from traces, and in at most \
                 {MAX_RECORDED_BLOCKS} {}s\nhelp: test one element, or each by itself, as in `isnan(x)`",
                subject.words().1
            )));
        }
        let mut matches = Matches::default();
        for batch in Vec::from_iter(0..n_blocks).chunks(BLOCKS_PER_RUN) {
            let request = Request { traced_blocks: batch.to_vec(), trace_words: WORDS_PER_BLOCK, ..Request::default() };
            let recording = recorder.record(&request)?;
            for block in batch.iter().filter_map(|&index| Block::new(subject.clone(), recording.clone(), index)) {
                let found = first_hits(&block, line, text)?;
                matches.first = matches.first.or(found.first().copied());
                matches.blocks.extend((!found.is_empty()).then_some((block.index(), found.len() as u32)));
            }
        }
        Ok(matches)
    }

    /// What holds in one thread of a Triton program holds in all, from the first hit at which it does in any.
    pub(crate) fn spread_over_programs(
        &self,
        recorder: &dyn Recorder,
        line: Line,
        text: &str,
        matches: &mut Matches,
    ) -> Result<(), Error> {
        let Some(first) = matches.first.filter(|_| self.subject.program.language == Language::Triton) else {
            return Ok(());
        };
        let is_by_element = matches.blocks.iter().any(|&(_, threads)| threads < self.subject.n_threads());
        matches.blocks.iter_mut().for_each(|(_, threads)| *threads = self.subject.n_threads());
        if is_by_element || first.hit > 1 {
            let earliest = first_hits(&*self.block(recorder, first.block, None)?, line, text).unwrap_or_default();
            matches.first = earliest.first().copied().or(Some(first));
        }
        Ok(())
    }
}
