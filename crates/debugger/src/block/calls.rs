//! Call stacks: which call of which function each position of a path is in.

use lanewise_plan::Site;
use lanewise_ptx::Pc;
use lanewise_symbols::{Line, ScopeId};
use lanewise_trace::{Address, Position, ThreadId};

use super::{Block, Point};
use crate::subject::Exit;

/// One call of a function, known by the position at which it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Activation {
    pub entry: Position,
}

/// For each position, where its activation began.
pub struct Calls(Vec<Position>);

/// A real or inlined frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackFrame {
    pub activation: Activation,
    pub scope: ScopeId,
    pub pc: Pc,
    pub line: Option<Line>,
}

impl Block {
    pub fn activation(&self, thread: ThreadId, position: Position) -> Activation {
        let build = || {
            let (mut entries, mut callers) = self.calls_in_prelude(thread);
            let mut current = callers.pop().unwrap_or(Position::START);
            let entry_of = |(position, segment): (Position, lanewise_plan::SegmentId)| {
                let entry = current;
                match self.subject.exits[segment.index()] {
                    Exit::Calls => callers.push(std::mem::replace(&mut current, position.next())),
                    Exit::Returns => current = callers.pop().unwrap_or(Position::START),
                    Exit::Stays => {}
                }
                entry
            };
            let n_prelude = entries.len();
            entries.extend(self.path(thread).passes().skip(n_prelude).map(entry_of));
            Calls(entries)
        };
        let calls = self.paths[self.path_index(thread)].calls.get_or_init(build);
        Activation { entry: calls.0.get(position.index()).copied().unwrap_or(Position::START) }
    }

    /// The call that began an activation, or `None` for the kernel's.
    pub fn call_of(&self, thread: ThreadId, activation: Activation) -> Option<Point> {
        let position = activation.entry.previous()?;
        Some(Point { position, site: self.subject.last_site(self.path(thread).at(position)) })
    }

    /// The position at which the thread goes on after the call or the sync at this point.
    pub fn resumes(&self, thread: ThreadId, point: Point) -> Option<Position> {
        let next = lanewise_plan::SegmentId(self.subject.plan[point.site].segment.0 + 1);
        let positions = self.path(thread).positions(next);
        let activation = self.activation(thread, point.position);
        let later = &positions[positions.partition_point(|&position| position <= point.position)..];
        later.iter().copied().find(|&position| self.activation(thread, position) == activation)
    }

    /// Whether a local address is in one call's own frame, rather than in a caller's.
    pub fn is_in_frame_of(&self, thread: ThreadId, activation: Activation, address: Address) -> bool {
        let function = &self.subject.plan[self.function_of(thread, activation)];
        let bytes = function.locals.iter().map(|local| local.bytes()).max().unwrap_or(0);
        let after_entry = Point::start_of(activation.entry.next());
        function.homes.iter().any(|home| match home {
            lanewise_plan::Home::Memory { address: frame, .. } => self
                .last_logged(thread, activation, *frame, after_entry)
                .and_then(|logged| logged.1)
                .is_some_and(|start| address.past(Address(start)) < bytes),
            _ => false,
        })
    }

    /// The step that a point is just before, or the last one where it is at the end of its segment.
    fn site_of(&self, thread: ThreadId, point: Point) -> Site {
        let steps = self.subject.plan.steps_of(self.path(thread).at(point.position));
        point.site.clamp(steps[0].site, steps[steps.len() - 1].site)
    }

    /// A point, and then each call that is in progress there, from the innermost out.
    pub fn callers(&self, thread: ThreadId, point: Point) -> impl Iterator<Item = Point> + '_ {
        std::iter::successors(Some(point), move |inner| self.call_of(thread, self.activation(thread, inner.position)))
    }

    /// The frames around a step, innermost first. Functions with no debug information are left out.
    pub fn frames(&self, thread: ThreadId, point: Point) -> impl Iterator<Item = StackFrame> + '_ {
        let plan = &self.subject.plan;
        let symbols = &self.subject.symbols;
        let has_stub = self.subject.is_stub(lanewise_plan::FunctionId(0));
        let activations = self
            .callers(thread, point)
            .map(move |point| (self.activation(thread, point.position), plan[self.site_of(thread, point)].pc));
        activations.filter(move |(activation, _)| !(has_stub && activation.entry == Position::START)).flat_map(
            |(activation, pc)| {
                symbols.frames_at(pc).map(move |(scope, line)| StackFrame { activation, scope, pc, line })
            },
        )
    }

    /// The frames at a stop. Several stops can share an instruction, one for each frame that arrives there.
    pub fn stack(&self, thread: ThreadId, position: Position) -> impl Iterator<Item = StackFrame> + '_ {
        let frame = self.stop_at(thread, position).map(|stop| stop.frame);
        self.frames(thread, Point::start_of(position))
            .skip_while(move |candidate| frame.is_some_and(|frame| candidate.scope != frame))
    }

    /// The first stop after one, and before `limit`, that is not in something that it calls.
    pub fn next_statement(&self, thread: ThreadId, position: Position, limit: Position) -> Option<Position> {
        let frames: Vec<_> = self.stack(thread, position).map(|frame| (frame.activation, frame.scope)).collect();
        let mut later = self.stops(thread, position.next()..limit);
        later.find(|&(at, stop)| frames.contains(&(self.activation(thread, at), stop.frame))).map(|(at, _)| at)
    }

    /// The stop of the user's own statement that a step is part of.
    pub fn statement_of(&self, thread: ThreadId, point: Point) -> Option<Position> {
        let is_user = |line: Line| self.subject.symbols.is_user(line);
        let frame = self.frames(thread, point).find(|frame| frame.line.is_some_and(is_user));
        let is_own = |&(position, stop): &(Position, &lanewise_plan::Stop)| {
            frame.is_none_or(|frame| stop.frame == frame.scope && self.activation(thread, position) == frame.activation)
        };
        let in_frame = self
            .stops(thread, frame.map_or(Position::START, |frame| frame.activation.entry)..point.position.next())
            .rfind(is_own);
        // What a prologue does belongs to the call, or to the kernel's first statement.
        let before =
            || self.stops(thread, Position::START..point.position.next()).rfind(|(_, stop)| is_user(stop.line));
        in_frame
            .or_else(before)
            .or_else(|| self.stops(thread, Position::START..Position::END).next())
            .map(|(position, _)| position)
    }
}
