//! The editor's breakpoints, and their hits in other threads and blocks, which an editor has no other way to reach.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use dapts::{Breakpoint, SetBreakpointsArguments, SetBreakpointsResponse};
use lanewise_debugger::{BreakpointCount, BreakpointRequest, FocusRequest, HitsRequest, Stop};

use crate::Target;

const PAGE_ROWS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forwards,
    Backwards,
}

/// A thread's place in the grid's order.
type Rank = ([u32; 3], u32);

fn rank([x, y, z]: [u32; 3], thread: u32) -> Rank {
    ([z, y, x], thread)
}

#[derive(Default)]
pub struct Breakpoints {
    by_file: BTreeMap<String, Vec<BreakpointCount>>,
}

fn as_request(counted: &BreakpointCount) -> BreakpointRequest {
    BreakpointRequest { file: Some(counted.file.clone()), line: counted.line, condition: counted.condition.clone() }
}

/// The moment of a block's first or last hit among the threads that are wanted.
fn hit_in_block(
    target: &dyn Target,
    breakpoint: &BreakpointCount,
    block: [u32; 3],
    direction: Direction,
    is_wanted: impl Fn(u32) -> bool,
) -> Result<Option<String>> {
    let BreakpointRequest { file, line, condition } = as_request(breakpoint);
    let mut request =
        HitsRequest { file, line, condition, block: Some(block.into()), count: Some(PAGE_ROWS), ..Default::default() };
    let mut last = None;
    loop {
        let page = target.hits(&request)?;
        let mut moments = page.rows.into_iter().filter(|row| is_wanted(row.thread)).map(|row| row.moment);
        match direction {
            Direction::Backwards => last = moments.next_back().or(last),
            Direction::Forwards => {
                if let Some(first) = moments.next() {
                    return Ok(Some(first));
                }
            }
        }
        let Some(next) = page.next else { return Ok(last) };
        request.start = next;
    }
}

fn nearest_hit(
    target: &dyn Target,
    breakpoint: &BreakpointCount,
    from: Option<Rank>,
    direction: Direction,
) -> Result<Option<Stop>> {
    let is_beyond = |place: Rank| match direction {
        Direction::Forwards => from.is_none_or(|from| from < place),
        Direction::Backwards => from.is_none_or(|from| place < from),
    };
    let mut blocks: Vec<[u32; 3]> = breakpoint.blocks.iter().map(|matches| matches.block).collect();
    blocks.retain(|&block| is_beyond(rank(block, 0)) || is_beyond(rank(block, u32::MAX)));
    if direction == Direction::Backwards {
        blocks.reverse();
    }
    for block in blocks {
        let moment = hit_in_block(target, breakpoint, block, direction, |thread| is_beyond(rank(block, thread)))?;
        if moment.is_some() {
            return target.focus(&FocusRequest { moment, ..Default::default() }).map(Some);
        }
    }
    Ok(None)
}

impl Breakpoints {
    pub fn requests(&self) -> Vec<BreakpointRequest> {
        self.by_file.values().flatten().map(as_request).collect()
    }

    pub fn set(&mut self, target: &dyn Target, arguments: SetBreakpointsArguments) -> Result<SetBreakpointsResponse> {
        let source = arguments.source;
        let given = source.path.or(source.name).context("the source has no path")?;
        let on_disk = Path::new(&given).canonicalize().ok();
        let is_given = |name: &String| *name == given || on_disk.is_some() && target.path_of(name) == on_disk;
        let file = target.files().into_iter().find(is_given);
        let mut kept = Vec::new();
        let mut replies = Vec::new();
        for wanted in arguments.breakpoints.unwrap_or_default() {
            let request = BreakpointRequest { file: file.clone(), line: wanted.line, condition: wanted.condition };
            let counted = match file {
                Some(_) => target.count(&request),
                None => Err(anyhow!("this file is no part of the kernel")),
            };
            replies.push(match &counted {
                Ok(found) => {
                    let count = format!("holds in {} of the grid's threads", found.threads);
                    let message = found.note.clone().or(Some(count));
                    Breakpoint { verified: true, line: Some(found.line), message, ..Default::default() }
                }
                Err(error) => Breakpoint { message: Some(error.to_string()), ..Default::default() },
            });
            kept.extend(counted);
        }
        self.by_file.insert(given, kept);
        Ok(SetBreakpointsResponse { breakpoints: replies })
    }

    pub fn recount(&mut self, target: &dyn Target) -> Result<()> {
        for breakpoint in self.by_file.values_mut().flatten() {
            *breakpoint = target.count(&as_request(breakpoint))?;
        }
        Ok(())
    }

    /// The nearest hit of any breakpoint in a thread beyond `from`'s, or else from an end of the grid.
    pub fn hit_beyond(&self, target: &dyn Target, from: Option<&Stop>, direction: Direction) -> Result<Option<Stop>> {
        let from = from.map(|stop| rank(stop.block, stop.thread));
        let mut stops = Vec::new();
        for breakpoint in self.by_file.values().flatten() {
            stops.extend(nearest_hit(target, breakpoint, from, direction)?);
        }
        stops.sort_by_key(|stop| (rank(stop.block, stop.thread), stop.time));
        Ok(if direction == Direction::Forwards { stops.into_iter().next() } else { stops.pop() })
    }

    /// A count lists only so many blocks.
    pub fn has_unlisted_blocks(&self) -> bool {
        self.by_file.values().flatten().any(|breakpoint| breakpoint.n_blocks > breakpoint.blocks.len() as u64)
    }
}
