//! How each thread of a block stands to one arrival: there, or else what it did instead.

use lanewise_expr::Missing;
use lanewise_plan::{Action, Probe, Step};
use lanewise_symbols::Line;
use lanewise_trace::{Ending, Position, ThreadId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::block::Block;
use crate::cursor::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ThreadState {
    Here,
    /// It went another way, and does not have this arrival, or has it in another call than the frame asked for.
    Diverged,
    /// It returned instead.
    Finished,
    Faulted,
    /// A hang stopped the grid first.
    Stopped,
    NotRecorded,
}

#[derive(Clone)]
pub(super) struct Standing {
    pub state: ThreadState,
    /// The line that the thread is on, or took instead.
    pub line: Option<u32>,
    /// Its stop, and which frame of its stack to show, or why it has none.
    pub place: Result<(Position, usize), Missing>,
}

impl Standing {
    /// Of each thread at its own arrival of one number. `frame` counts in the cursor's stack.
    pub fn of_all(block: &Block, line: Line, hit: u32, cursor: Option<&Cursor>, frame: usize) -> Vec<Self> {
        // Threads that share a path and an ending stand alike.
        let mut known = FxHashMap::default();
        let standing = |thread| {
            let key = (block.path_index(thread), block.ending(thread) as u8);
            let of_thread = || Self::of(block, thread, block.arrival(thread, line, hit), cursor, frame);
            known.entry(key).or_insert_with(of_thread).clone()
        };
        block.threads().map(standing).collect()
    }

    /// `position` is the thread's arrival.
    pub fn of(
        block: &Block,
        thread: ThreadId,
        position: Option<Position>,
        cursor: Option<&Cursor>,
        frame: usize,
    ) -> Self {
        let Some((position, cursor)) = position.zip(cursor) else {
            let (state, line) = absence(block, thread, cursor);
            let missing = if state == ThreadState::NotRecorded { Missing::NotRecorded } else { Missing::NotHere };
            return Self { state, line, place: Err(missing) };
        };
        let here =
            Self { state: ThreadState::Here, line: Some(cursor.stop().line.number), place: Err(Missing::OutOfScope) };
        match cursor.same_frame(frame, thread, position) {
            Some(frame) => Self { place: Ok((position, frame)), ..here },
            None if block.stack(cursor.thread, cursor.position).nth(frame).is_none() => here,
            None => {
                let instead = block.stack(thread, position).take(frame + 1).last().and_then(|frame| frame.line);
                let line = instead.map(|line| line.number);
                Self { state: ThreadState::Diverged, line, place: Err(Missing::NotInFrame) }
            }
        }
    }
}

/// Whether a thread does no more from a stop on than return.
fn only_returns(block: &Block, thread: ThreadId, position: Position) -> bool {
    let subject = &block.subject;
    let path = block.path(thread);
    let is_brace = |pc| subject.symbols.line_starting_at(pc).is_some_and(|start| start.is_closing_brace);
    let mut statements = block.user_stops(thread, position..Position::END).filter(|(_, stop)| !is_brace(stop.pc));
    let Some((start, _)) = statements.next() else { return true };
    let end = block.user_stops(thread, start.next()..Position::END).next().map_or(path.end(), |(end, _)| end);
    let has_effect = |step: &Step| match &step.action {
        Action::Access(_) | Action::Call(_) | Action::Sync(_) => true,
        &Action::Probe(Probe::Log { value, .. }) => {
            subject.held_in(thread, subject.plan[step.site].function, value).is_some()
        }
        _ => false,
    };
    statements.next().is_none() && !start.until(end).flat_map(|at| subject.plan.steps_of(path.at(at))).any(has_effect)
}

/// The state of a thread that does not have the arrival, and the line that it took instead.
fn absence(block: &Block, thread: ThreadId, cursor: Option<&Cursor>) -> (ThreadState, Option<u32>) {
    // A window does not have the place where two threads parted.
    let cursor = cursor.filter(|_| !block.is_window());
    let instead = cursor.and_then(|cursor| cursor.counterpart(block, thread)).map(|(position, _)| position);
    let goes_on = instead.is_none_or(|position| !only_returns(block, thread, position));
    let state = match block.ending(thread) {
        Ending::Cut | Ending::NotTraced => ThreadState::NotRecorded,
        Ending::Stopped => ThreadState::Stopped,
        Ending::Faulted => ThreadState::Faulted,
        Ending::Finished if goes_on => ThreadState::Diverged,
        Ending::Finished => ThreadState::Finished,
    };
    (state, instead.and_then(|position| block.stop_at(thread, position)).map(|stop| stop.line.number))
}
