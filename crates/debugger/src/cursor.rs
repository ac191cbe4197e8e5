//! One thread at one stop, and how the others stand to it.

use std::sync::Arc;

use lanewise_symbols::Line;
use lanewise_trace::{Position, ThreadId};

use crate::Error;
use crate::block::{Block, Point, StackFrame};
use crate::scope::viewpoint::Viewpoint;

#[derive(Clone)]
pub struct Cursor {
    pub block: Arc<Block>,
    pub thread: ThreadId,
    pub position: Position,
}

impl Cursor {
    pub fn stop(&self) -> &lanewise_plan::Stop {
        self.block.stop_at(self.thread, self.position).expect("a cursor is at a stop")
    }

    pub fn moment(&self) -> String {
        self.block.moment(self.thread, self.position)
    }

    pub fn hit(&self) -> u32 {
        self.block.hit_at(self.thread, self.position, self.stop().line)
    }

    /// The same arrival of the same thread, if another recording has it.
    pub fn moved_to(&self, block: Arc<Block>) -> Option<Self> {
        let position = block.arrival(self.thread, self.stop().line, self.hit())?;
        Some(Self { block, thread: self.thread, position })
    }

    /// A step can carry a line before the thread has arrived there, as the test of a loop's fuel does.
    /// The thread's nearest arrival at that line then stands for it.
    pub fn on_line_of(self, point: Point) -> Self {
        let line = self.block.subject.plan[point.site].user_line.filter(|&line| line != self.stop().line);
        let Some(line) = line else { return self };
        let next = self.block.user_stops(self.thread, point.position.next()..Position::END).next();
        let arrival = match next {
            Some((position, stop)) if stop.line == line => Some(position),
            Some(_) => None,
            None => self.block.arrivals(self.thread, line).last().copied(),
        };
        Self { position: arrival.unwrap_or(self.position), ..self }
    }

    /// The frame of another thread's stack at a stop that is this one's frame `index`: the same function's, with as
    /// many calls of that function inside it.
    pub fn same_frame(&self, index: usize, other: ThreadId, position: Position) -> Option<usize> {
        if index == 0 {
            return Some(0);
        }
        let function = |frame: StackFrame| {
            let kind = &self.block.subject.symbols.scope(frame.scope).kind;
            (kind.declared(), kind.name())
        };
        let ours = || self.block.stack(self.thread, self.position).map(function);
        let wanted = ours().nth(index)?;
        let n_inner = ours().take(index).filter(|inner| *inner == wanted).count();
        let theirs = self.block.stack(other, position).map(function).enumerate();
        theirs.filter(|(_, theirs)| *theirs == wanted).nth(n_inner).map(|(index, _)| index)
    }

    /// The innermost frame, from `index` outwards, whose function has a line.
    pub fn frame_with(&self, line: Option<Line>, index: usize) -> usize {
        let Some(line) = line else { return index };
        let mut outwards = self.block.stack(self.thread, self.position).skip(index).take(64);
        let has_line = |frame: StackFrame| Viewpoint::new(&self.block.subject.symbols, frame.scope, line).is_in_frame();
        index + outwards.position(has_line).unwrap_or(0)
    }

    pub fn of_step(block: Arc<Block>, thread: ThreadId, point: Point) -> Result<Self, Error> {
        let position = block.statement_of(thread, point);
        let nowhere =
            || Error::NotFound(format!("{} reached no line in this recording", block.subject.thread_name(thread)));
        Ok(Self { position: position.ok_or_else(nowhere)?, block, thread })
    }

    /// Where another thread of a block is, as seen from here: at its arrival of the same number, or else at the first
    /// stop where it went another way. The flag tells which.
    pub fn counterpart(&self, block: &Block, other: ThreadId) -> Option<(Position, bool)> {
        // Enough to get out of most branches. Past it, asking each line for its arrivals is quicker.
        const LOOK_BACK: usize = 512;
        if let Some(position) = block.arrival(other, self.stop().line, self.hit()) {
            return Some((position, true));
        }
        let mut earlier = self.block.user_stops(self.thread, Position::START..self.position).rev().take(LOOK_BACK);
        let nearby = earlier.find_map(|(position, stop)| {
            block.arrival(other, stop.line, self.block.hit_at(self.thread, position, stop.line))
        });
        let last_shared_on = |&line: &Line| {
            let theirs = block.arrivals(other, line);
            let ours = self.block.arrivals(self.thread, line);
            let hit = ours.partition_point(|&position| position < self.position).min(theirs.len()).checked_sub(1)?;
            Some((ours[hit], theirs[hit]))
        };
        let lines = block.subject.stops_by_line.keys().filter(|&&line| block.subject.symbols.is_user(line));
        let shared = nearby.or_else(|| lines.filter_map(last_shared_on).max().map(|(_, theirs)| theirs));
        let next = block.user_stops(other, shared.map_or(Position::START, Position::next)..Position::END).next();
        next.map(|(position, _)| position).or(shared).map(|position| (position, false))
    }
}
