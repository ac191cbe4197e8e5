//! Finds the stop where a step ends, in one trace or through one window after another.

use lanewise_plan::Stop;
use lanewise_symbols::{Line, ScopeId};
use lanewise_trace::Position;
use rustc_hash::FxHashSet;

use super::breakpoints::BreakpointRequest;
use super::stepping::StepAction::*;
use super::stepping::StepRequest;
use crate::block::Activation;
use crate::cursor::Cursor;
use crate::values::evaluator::Evaluator;
use crate::{Debugger, Error, Recorder};

pub struct Search<'a> {
    request: &'a StepRequest,
    /// Each with the index of its condition.
    breakpoints: Vec<(Line, Option<usize>)>,
    conditions: Vec<String>,
    /// How many of the outermost frames a step over or out may end in.
    n_frames: usize,
    is_from_library: bool,
}

impl<'a> Search<'a> {
    /// A breakpoint whose line is gone is passed over.
    pub fn new(from: &Cursor, request: &'a StepRequest, wanted: &[BreakpointRequest]) -> Self {
        let subject = &from.block.subject;
        let mut breakpoints = Vec::new();
        let mut conditions = Vec::new();
        for breakpoint in wanted {
            let Ok((line, _)) = subject.line_with_code(breakpoint.file.as_deref(), breakpoint.line) else { continue };
            conditions.extend(breakpoint.condition().map(str::to_owned));
            breakpoints.push((line, breakpoint.condition().map(|_| conditions.len() - 1)));
        }
        let n_left = if matches!(request.action, Out | BackOut) { request.frame.saturating_add(1) } else { 0 };
        let n_frames = from.block.stack(from.thread, from.position).count().saturating_sub(n_left);
        Self { request, breakpoints, conditions, n_frames, is_from_library: !subject.symbols.is_user(from.stop().line) }
    }

    pub fn goes_back(&self) -> bool {
        matches!(self.request.action, BackOver | BackInto | BackOut | BackContinue)
    }

    fn frames(&self, from: &Cursor) -> FxHashSet<(Activation, ScopeId)> {
        let stack: Vec<_> = from.block.stack(from.thread, from.position).collect();
        stack.iter().rev().take(self.n_frames).map(|frame| (frame.activation, frame.scope)).collect()
    }

    /// In a prelude, it takes every condition to hold.
    pub fn next_stop(&self, from: &Cursor) -> Option<Position> {
        let block = &*from.block;
        let thread = from.thread;
        let frames = self.frames(from);
        let mut evaluator = Evaluator::new(block, &self.conditions);
        let lands = |&(position, stop): &(Position, &Stop)| {
            let is_on_stack = || frames.contains(&(block.activation(thread, position), stop.frame));
            let is_user = block.subject.symbols.is_user(stop.line);
            let is_shown = is_user || self.request.toolchain || self.is_from_library && is_on_stack();
            let mut holds = |index| position < block.start(thread) || evaluator.holds(thread, position, index);
            match self.request.action {
                Into | BackInto | First | Last => is_shown,
                Over | BackOver | Out | BackOut => is_shown && is_on_stack(),
                Continue | BackContinue => self
                    .breakpoints
                    .iter()
                    .any(|&(line, condition)| line == stop.line && condition.is_none_or(&mut holds)),
            }
        };
        let found = match self.request.action {
            Over | Into | Out | Continue => block.stops(thread, from.position.next()..Position::END).find(lands),
            BackOver | BackInto | BackOut | BackContinue => {
                block.stops(thread, Position::START..from.position).rfind(lands)
            }
            First => block.stops(thread, Position::START..Position::END).find(lands),
            Last => block.stops(thread, Position::START..Position::END).rfind(lands),
        };
        found.map(|(position, _)| position)
    }

    /// A step out of the outermost frame has nowhere to go.
    pub fn may_end(&self) -> bool {
        self.request.action != Out || self.n_frames > 0
    }

    fn has_condition_on(&self, line: Line) -> bool {
        let mut on_line = self.breakpoints.iter().filter(|(set_on, _)| *set_on == line);
        self.request.action == BackContinue && on_line.all(|(_, condition)| condition.is_some())
    }
}

impl Debugger {
    /// Gives where the step ends, and the furthest stop that the search came to.
    pub(super) fn search_windows(
        &self,
        recorder: &dyn Recorder,
        mut search: Search,
        mut from: Cursor,
    ) -> Result<(Option<Cursor>, Cursor), Error> {
        let thread = from.thread;
        match search.request.action {
            First => from.block = self.block_under(recorder, &from.block.subject, from.block.index(), None)?,
            Last if from.block.is_cut(thread) => from.block = self.last_passes(recorder, &from.block, thread)?,
            _ => {}
        }
        if matches!(search.request.action, First | Last) {
            from.position = Position::START;
        }
        loop {
            if let Some(position) = search.next_stop(&from) {
                let found = Cursor { position, ..from.clone() };
                if position >= from.block.start(thread) {
                    return Ok((Some(found), from));
                }
                if search.has_condition_on(found.stop().line) {
                    return Err(Error::Invalid(
                        "this far into the run, a condition is not searched backwards; go to an earlier hit, and continue \
                         from there"
                            .to_owned(),
                    ));
                }
                let found = self.reopened(recorder, &found)?;
                let afresh =
                    |found: Cursor| self.arrive_afresh(recorder, &found, found.block.index(), thread, found.hit());
                return Ok((found.map(afresh).transpose()?, from));
            }
            let goes_on = !search.goes_back() && from.block.is_cut(thread) && search.may_end();
            let last = from.block.stops(thread, from.position..Position::END).next_back();
            let last = last.filter(|&(position, _)| goes_on && position > from.block.start(thread));
            let Some((position, _)) = last else { return Ok((None, from)) };
            let last = Cursor { position, ..from.clone() };
            search.n_frames = search.frames(&last).intersection(&search.frames(&from)).count();
            let Some(next) = self.reopened(recorder, &last)? else { return Ok((None, from)) };
            // A window that must open before a long recursion may get no further.
            if next.block.is_cut(thread) && next.block.stops(thread, next.position..Position::END).nth(1).is_none() {
                return Ok((None, next));
            }
            from = next;
        }
    }
}
