//! Counts a breakpoint over the whole grid.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::condition::plan_with_condition;
use crate::{Debugger, Error, Recorder};

/// The map of the grid is told of this many blocks with a match.
const MAX_BLOCKS: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct FirstMatch {
    pub block: [u32; 3],
    pub thread: u32,
    pub hit: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct BlockMatches {
    pub block: [u32; 3],
    pub threads: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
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

impl Debugger {
    pub fn count_breakpoint(
        &self,
        recorder: &dyn Recorder,
        request: &BreakpointRequest,
    ) -> Result<BreakpointCount, Error> {
        let (subject, text) = (&self.subject, request.condition().unwrap_or("true"));
        let (line, moved) = subject.line_with_code(request.file.as_deref(), request.line)?;
        let plan = plan_with_condition(subject, line, text)
            .map_err(|error| Error::Invalid(format!("at line {}, {error}", line.number)))?;
        let matches = recorder.search(&plan)?;

        let run = self.recording(recorder, 1)?.run;
        let arrivals: u64 = subject.stops_by_line[&line]
            .iter()
            .filter_map(|stop| run.hits.get(stop.index()))
            .map(|hits| hits.threads)
            .sum();
        let never = matches.first.is_none().then(|| match arrivals {
            0 if request.condition().is_none() || !run.hits.is_empty() => {
                format!("no {} reaches this line", subject.words().0)
            }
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
            note: [moved, never, partial].into_iter().flatten().reduce(|first, then| format!("{first}; {then}")),
        })
    }
}
