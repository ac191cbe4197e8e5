//! Counts a breakpoint over the whole grid.

use std::collections::BTreeMap;

use lanewise_plan::{Action, Plan, Probe};
use lanewise_symbols::Line;
use lanewise_trace::{Ending, Match, Matches, ThreadId};
use serde::{Deserialize, Serialize};

use crate::block::Block;
use crate::condition::mirrors::needs_traces;
use crate::condition::plan_with_condition;
use crate::subject::Subject;
use crate::values::evaluator::Evaluator;
use crate::{Debugger, Error, Recorder};

/// The map of the grid is told of this many blocks with a match.
const MAX_BLOCKS: usize = 4096;
/// At most this many blocks are recorded to confirm a count, each if it has no more arrivals than these.
const MAX_CONFIRMED: usize = 8;
const MAX_ARRIVALS: usize = 1 << 18;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BreakpointRequest {
    pub file: Option<String>,
    pub line: u32,
    pub condition: Option<String>,
}

impl BreakpointRequest {
    pub(crate) fn condition(&self) -> Option<&str> {
        self.condition.as_deref().filter(|text| !text.trim().is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FirstMatch {
    pub block: [u32; 3],
    pub thread: u32,
    pub hit: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BlockMatches {
    pub block: [u32; 3],
    pub threads: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BreakpointCount {
    pub file: String,
    /// The next line with code, if the one asked for has none.
    pub line: u32,
    pub condition: Option<String>,
    /// The threads of the whole grid for which it ever holds.
    pub threads: u64,
    /// The lowest block, then thread, then hit.
    pub first: Option<FirstMatch>,
    /// The first 4,096 blocks with a match, out of `n_blocks`.
    pub blocks: Vec<BlockMatches>,
    pub n_blocks: u64,
    /// Why it moved, or is never hit.
    pub note: Option<String>,
}

/// A condition in one block, as its trace has it.
struct Recount {
    threads: u32,
    first: Option<Match>,
    reads_contended: bool,
}

/// `None` where the trace is cut short, or too long to go through.
fn recount(block: &Block, line: Line, text: &str) -> Option<Recount> {
    let arrivals: Vec<_> = block.threads().map(|thread| block.arrivals(thread, line)).collect();
    let is_whole = block.threads().all(|thread| matches!(block.ending(thread), Ending::Finished | Ending::Faulted));
    (is_whole && arrivals.iter().map(|positions| positions.len()).sum::<usize>() <= MAX_ARRIVALS).then_some(())?;
    let texts = [text.to_owned()];
    let mut evaluator = Evaluator::new(block, &texts);
    let first_hit = |thread: ThreadId| {
        let earlier = arrivals[thread.index()].iter().position(|&position| evaluator.holds(thread, position, 0))?;
        Some(Match { block: block.index(), thread: thread.0, hit: earlier as u32 + 1 })
    };
    let matches: Vec<Match> = block.threads().filter_map(first_hit).collect();
    let reads_contended = evaluator.has_read_contended();
    Some(Recount { threads: matches.len() as u32, first: matches.first().copied(), reads_contended })
}

fn count_peeks(plan: &Plan) -> usize {
    let steps = plan.functions.iter().flat_map(|function| &function.steps);
    steps.filter(|step| matches!(step.action, Action::Probe(Probe::Peek { .. }))).count()
}

impl Debugger {
    /// An engine tests whatever bytes memory has, also those that nothing has written or that another thread is
    /// writing. A table shows no value there, so the traces have the last word. Gives a note if they differ.
    fn confirm(
        &self,
        recorder: &dyn Recorder,
        subject: &Subject,
        line: Line,
        text: &str,
        matches: &mut Matches,
    ) -> Result<Option<String>, Error> {
        let mut counts: BTreeMap<u64, u32> = matches.blocks.iter().copied().collect();
        let mut suspects: Vec<u64> = counts.keys().copied().collect();
        let n_blocks = self.subject.launch.grid.count();
        if n_blocks <= MAX_CONFIRMED as u64 {
            suspects.extend((0..n_blocks).filter(|block| !counts.contains_key(block)));
        } else if suspects.is_empty() {
            suspects.push(0);
        }
        let n_unconfirmed = suspects.len().saturating_sub(MAX_CONFIRMED);
        // A grid's last block is the one most likely to be unlike the first.
        suspects[1..].rotate_right(usize::from(n_unconfirmed > 0));
        let mut firsts = Vec::new();
        let mut has_changed = false;
        for (n_done, &index) in suspects.iter().take(MAX_CONFIRMED).enumerate() {
            let Some(found) = recount(&*self.block_under(recorder, subject, index, None)?, line, text) else { break };
            if !found.reads_contended && n_done == 0 {
                break;
            }
            has_changed |= counts.insert(index, found.threads).unwrap_or(0) != found.threads;
            firsts.extend(found.first);
            matches.first.take_if(|first| first.block == index);
            if n_done == 1 && n_unconfirmed > 0 && !has_changed {
                break;
            }
        }
        matches.first = firsts.into_iter().chain(matches.first).min();
        matches.blocks = counts.into_iter().filter(|&(_, threads)| threads > 0).collect();
        let block_word = self.subject.words().1;
        Ok(has_changed.then(|| match n_unconfirmed {
            0 => "where it reads memory that is unwritten or in a race, it holds only as the table shows it".to_owned(),
            _ => format!(
                "it reads memory that is unwritten or in a race, so in {n_unconfirmed} {block_word}s that were not recorded \
                 the count may be off"
            ),
        }))
    }

    fn count_in_traces(
        &self,
        recorder: &dyn Recorder,
        subject: &Subject,
        line: Line,
        text: &str,
    ) -> Result<Matches, Error> {
        let too_large = || {
            Error::Invalid(format!(
                "a condition with a call is counted from whole traces, and so in at most {MAX_CONFIRMED} {}s; write out \
                 what the call computes, or filter a table by it",
                self.subject.words().1
            ))
        };
        let n_blocks = Some(self.subject.launch.grid.count()).filter(|&count| count <= MAX_CONFIRMED as u64);
        let mut matches = Matches::default();
        for index in 0..n_blocks.ok_or_else(too_large)? {
            let found =
                recount(&*self.block_under(recorder, subject, index, None)?, line, text).ok_or_else(too_large)?;
            matches.first = matches.first.or(found.first);
            matches.blocks.extend((found.threads > 0).then_some((index, found.threads)));
        }
        Ok(matches)
    }

    pub fn count_breakpoint(
        &self,
        recorder: &dyn Recorder,
        request: &BreakpointRequest,
    ) -> Result<BreakpointCount, Error> {
        let subject = self.subject_for(recorder, request.file.as_deref())?;
        let text = request.condition().unwrap_or("1");
        let (line, moved) = subject.line_with_code(request.file.as_deref(), request.line)?;
        let plan = plan_with_condition(subject, line, text)
            .map_err(|error| Error::Invalid(format!("at line {}, {error}", line.number)))?;
        let needs_traces = needs_traces(subject, line, text);
        let plan = plan.filter(|_| !needs_traces);
        let reads_memory = plan.as_ref().is_some_and(|plan| count_peeks(plan) > count_peeks(&subject.plan));
        let mut matches = match plan {
            Some(plan) => recorder.search(&plan)?,
            None if needs_traces => self.count_by_recording(recorder, line, text)?,
            None => self.count_in_traces(recorder, subject, line, text)?,
        };
        let corrected = if reads_memory { self.confirm(recorder, subject, line, text, &mut matches)? } else { None };
        self.spread_over_programs(recorder, line, text, &mut matches)?;

        let run = self.recording(recorder, 1)?.run;
        // The first run has counted the arrivals at the stops of its own plan.
        let hits = if subject.opens_libraries { &[][..] } else { &run.hits };
        let counted = subject.stops_by_line[&line].iter().filter_map(|stop| hits.get(stop.index()));
        let arrivals: u64 = counted.map(|hits| hits.threads).sum();
        let never = matches.blocks.is_empty().then(|| match arrivals {
            0 if request.condition().is_none() || !hits.is_empty() => {
                format!("no {} reaches this line", subject.words().0)
            }
            0 => "the condition never holds on this line".to_owned(),
            _ => "the line runs, but the condition never holds there".to_owned(),
        });
        let partial =
            (!run.is_complete).then(|| "a hang stopped the grid, so the count is of what ran until then".to_owned());
        let grid = subject.launch.grid;
        let in_block = |&(block, threads)| BlockMatches { block: grid.coordinates(block), threads };
        Ok(BreakpointCount {
            file: subject.file_name(line.file).to_owned(),
            line: line.number,
            condition: request.condition().map(str::to_owned),
            threads: matches.threads(),
            first: matches.first.map(|first| FirstMatch {
                block: grid.coordinates(first.block),
                thread: first.thread,
                hit: first.hit,
            }),
            blocks: matches.blocks.iter().take(MAX_BLOCKS).map(in_block).collect(),
            n_blocks: matches.blocks.len() as u64,
            note: [moved, never, corrected, partial]
                .into_iter()
                .flatten()
                .reduce(|first, then| format!("{first}; {then}")),
        })
    }
}
