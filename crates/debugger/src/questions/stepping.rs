//! Moving the cursor. Stepping follows the source, and never changes thread.

use lanewise_symbols::{Line, ScopeKind};
use lanewise_trace::{Ending, Position, ThreadId};
use serde::{Deserialize, Serialize};

use super::breakpoints::BreakpointRequest;
use super::search::Search;
use crate::block::Block;
use crate::cursor::Cursor;
use crate::{Debugger, Error, Recorder};

/// A stack deeper than this is listed only so far.
const MAX_FRAMES: usize = 256;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct LocateRequest {
    /// The kernel's own by default.
    pub file: Option<String>,
    pub line: u32,
    /// Which arrival at the line, from 1.
    pub hit: Option<u32>,
    pub block: Option<Vec<u32>>,
    /// A linear index in the block. By default, the first thread that has this arrival.
    pub thread: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum StepAction {
    Over,
    Into,
    Out,
    Continue,
    BackOver,
    BackInto,
    BackOut,
    BackContinue,
    /// To the thread's first stop.
    First,
    /// To the thread's last stop.
    Last,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct StepRequest {
    pub moment: String,
    /// The moment's own by default. Another thread starts from its arrival of the same number.
    pub thread: Option<u32>,
    pub action: StepAction,
    /// Also stop in library code, such as the toolchain's headers. The first step into it records the block again.
    #[serde(default)]
    pub toolchain: bool,
    /// The frame that `out` and `back-out` leave, 0 being the innermost.
    #[serde(default)]
    pub frame: usize,
}

/// A moment as it is, or seen from another thread or block, or at another pass of its line.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FocusRequest {
    /// By default the first finding, or else the kernel's first line.
    pub moment: Option<String>,
    pub block: Option<Vec<u32>>,
    pub thread: Option<u32>,
    pub hit: Option<u32>,
    /// Go to this time on the timeline instead.
    pub time: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub is_inlined: bool,
    pub is_user: bool,
}

/// One thread, just before it runs a line.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Stop {
    pub moment: String,
    pub file: String,
    pub line: u32,
    pub block: [u32; 3],
    pub thread: u32,
    /// Which of the thread's arrivals at this line it is, and how many its trace has.
    pub hit: u32,
    pub hits: u32,
    /// The thread goes on past the end of this trace, so it may have more hits. Going there records it again.
    pub is_cut: bool,
    /// Where it is on the timeline.
    pub time: u32,
    /// The innermost 256 frames, innermost first, out of `n_frames`.
    pub stack: Vec<Frame>,
    pub n_frames: usize,
    /// The step would have gone past an end of the trace, so the cursor stayed.
    pub end: bool,
    /// Why this is not quite where the request pointed.
    pub note: Option<String>,
}

impl Stop {
    pub(crate) fn at(cursor: &Cursor, note: Option<String>) -> Self {
        let block = &cursor.block;
        let thread = cursor.thread;
        let line = cursor.stop().line;
        let subject = &block.subject;
        let frame = |frame: crate::block::StackFrame| {
            let kind = &subject.symbols.scope(frame.scope).kind;
            Frame {
                function: kind.name().to_owned(),
                file: frame.line.map(|line| subject.file_name(line.file).to_owned()),
                line: frame.line.map(|line| line.number),
                is_inlined: matches!(kind, ScopeKind::Inlined { .. }),
                is_user: frame.line.is_some_and(|line| subject.symbols.is_user(line)),
            }
        };
        Self {
            moment: block.moment(thread, cursor.position),
            file: subject.file_name(line.file).to_owned(),
            line: line.number,
            block: subject.launch.grid.coordinates(block.index()),
            thread: thread.0,
            hit: cursor.hit(),
            hits: block.n_hits(thread, line),
            is_cut: block.is_cut(thread),
            time: if block.is_window() { 0 } else { block.timeline_time(thread, cursor.position) },
            stack: block.stack(thread, cursor.position).take(MAX_FRAMES).map(frame).collect(),
            n_frames: block.stack(thread, cursor.position).count(),
            end: false,
            note,
        }
    }
}

/// Whether a step may end in library code, of which the cursor's trace lacks some stops.
fn needs_libraries(from: &Cursor, request: &StepRequest, breakpoints: &[BreakpointRequest]) -> bool {
    let subject = &from.block.subject;
    let is_in_library = |breakpoint: &BreakpointRequest| {
        subject.file(breakpoint.file.as_deref()).is_ok_and(|file| subject.is_library(file))
    };
    let enters_library = || {
        let path = from.block.path(from.thread);
        let end = if request.action == StepAction::Into { path.end() } else { Position::START };
        let landing = Search::new(from, request, &[]).next_stop(from).unwrap_or(end);
        let mut passed = from.position.min(landing).until(from.position.max(landing));
        from.block.stop_at(from.thread, landing).is_some_and(|stop| subject.is_library(stop.line.file))
            || passed.any(|position| subject.is_in_closed_library(path.at(position)))
    };
    subject.hides_libraries()
        && match request.action {
            StepAction::Into | StepAction::BackInto => request.toolchain && enters_library(),
            StepAction::Continue | StepAction::BackContinue => breakpoints.iter().any(is_in_library),
            _ => false,
        }
}

impl Debugger {
    pub fn locate(&self, recorder: &dyn Recorder, request: &LocateRequest) -> Result<Stop, Error> {
        let (block, line, note) =
            self.block_with_line(recorder, request.file.as_deref(), request.line, request.block.as_deref())?;
        let thread = request.thread.map(|thread| self.check_thread(thread)).transpose()?;
        Ok(Stop::at(&self.arrive(recorder, block, thread, line, request.hit.unwrap_or(1))?, note))
    }

    pub(super) fn arrive(
        &self,
        recorder: &dyn Recorder,
        block: std::sync::Arc<Block>,
        thread: Option<ThreadId>,
        line: Line,
        hit: u32,
    ) -> Result<Cursor, Error> {
        let threads = block.threads().filter(|&candidate| thread.is_none_or(|thread| thread == candidate));
        if let Some((thread, position)) =
            threads.clone().find_map(|thread| Some((thread, block.arrival(thread, line, hit)?)))
        {
            return Ok(Cursor { block, thread, position });
        }
        let furthest = threads.rev().max_by_key(|&thread| block.n_hits(thread, line)).unwrap_or(ThreadId::FIRST);
        if let Some(deeper) = self.deeper(recorder, &block, furthest)?.filter(|_| hit > 0) {
            return self.arrive(recorder, deeper, Some(furthest), line, hit);
        }
        if hit > 0 && block.is_cut(furthest) && !block.is_window() && self.has_windows(recorder)? {
            return self.arrive(recorder, self.window_at(recorder, &block, furthest, line, hit)?, thread, line, hit);
        }
        let subject = &self.subject;
        let count = block.n_hits(furthest, line);
        let place = subject.block_name(block.index());
        let at_most = if thread.is_none() { "at most " } else { "" };
        let who = thread.map_or_else(
            || format!("each {} of {place}", subject.words().0),
            |thread| format!("{} of {place}", subject.thread_name(thread)),
        );
        let why = match block.ending(furthest) {
            Ending::Finished => String::new(),
            _ => format!(" before {}", why_it_ends(&block, furthest)),
        };
        let verdict = match block.is_cut(furthest) {
            true => format!("hit {hit} is not recorded"),
            false => format!("there is no hit {hit}"),
        };
        Err(Error::NotFound(match count {
            0 => format!("{who} never reaches line {}{why}", line.number),
            _ => format!("{who} reaches line {} {at_most}{count} times{why}, so {verdict}", line.number),
        }))
    }

    /// An arrival at a cursor's line, with its history if a trace has room for that.
    pub(super) fn arrive_afresh(
        &self,
        recorder: &dyn Recorder,
        from: &Cursor,
        block: u64,
        thread: ThreadId,
        hit: u32,
    ) -> Result<Cursor, Error> {
        let block = self.block_under(recorder, &from.block.subject, block, None)?;
        self.arrive(recorder, block, Some(thread), from.stop().line, hit)
    }

    fn switch(
        &self,
        recorder: &dyn Recorder,
        from: &Cursor,
        block: u64,
        thread: ThreadId,
    ) -> Result<(Cursor, Option<String>), Error> {
        if from.block.is_window() {
            return Ok((self.arrive_afresh(recorder, from, block, thread, from.hit())?, None));
        }
        let is_recorded = block == from.block.index() && from.block.ending(thread) != Ending::NotTraced;
        let block = if is_recorded {
            from.block.clone()
        } else {
            self.block_under(recorder, &from.block.subject, block, Some(from.block.recording.number))?
        };
        let block = self
            .reaching(recorder, block, thread, |block| block.arrival(thread, from.stop().line, from.hit()).is_some())?;
        let name = self.subject.thread_name(thread);
        let (position, is_here) =
            from.counterpart(&block, thread).ok_or_else(|| Error::NotFound(format!("{name} reached no line")))?;
        let arrival = format!("hit {} of line {}", from.hit(), from.stop().line.number);
        let note = (!is_here).then(|| match block.is_cut(thread) {
            true => format!("{} before any {arrival}", why_it_ends(&block, thread)),
            false => format!("{name} does not get to {arrival}; it goes this way instead"),
        });
        Ok((Cursor { block, thread, position }, note))
    }

    pub fn focus(&self, recorder: &dyn Recorder, request: &FocusRequest) -> Result<Stop, Error> {
        let mut cursor = match &request.moment {
            Some(moment) => self.cursor(recorder, moment)?,
            None => self.opening(recorder)?,
        };
        let thread = self.check_thread(request.thread.unwrap_or(cursor.thread.0))?;
        let block =
            if request.block.is_some() { self.block_index(request.block.as_deref())? } else { cursor.block.index() };
        let mut note = None;
        if (block, thread) != (cursor.block.index(), cursor.thread) {
            (cursor, note) = self.switch(recorder, &cursor, block, thread)?;
        }
        if let Some(hit) = request.hit {
            cursor = match cursor.block.is_window() {
                true => self.arrive_afresh(recorder, &cursor, block, thread, hit)?,
                false => self.arrive(recorder, cursor.block.clone(), Some(thread), cursor.stop().line, hit)?,
            };
        }
        if let Some(position) =
            request.time.filter(|_| !cursor.block.is_window()).and_then(|time| cursor.block.stop_at_time(thread, time))
        {
            cursor.position = position;
            note = None;
        }
        Ok(Stop::at(&cursor, note))
    }

    fn opening(&self, recorder: &dyn Recorder) -> Result<Cursor, Error> {
        let findings = self.findings(&[self.recording(recorder, 1)?]);
        if let Some(place) = findings.iter().flat_map(|finding| &finding.places).next() {
            return self.cursor(recorder, &place.moment);
        }
        let block = self.block(recorder, 0, None)?;
        let first = block
            .user_stops(ThreadId::FIRST, Position::START..Position::END)
            .next()
            .or_else(|| block.stops(ThreadId::FIRST, Position::START..Position::END).next())
            .map(|found| found.0);
        let position = first.ok_or_else(|| Error::NotFound("this kernel has no line to stop at".to_owned()))?;
        Ok(Cursor { block, thread: ThreadId::FIRST, position })
    }

    /// `breakpoints` are the session's, for `continue`. One whose line is gone is passed over.
    pub fn step(
        &self,
        recorder: &dyn Recorder,
        request: &StepRequest,
        breakpoints: &[BreakpointRequest],
    ) -> Result<Stop, Error> {
        let mut cursor = self.cursor(recorder, &request.moment)?;
        if let Some(thread) = request.thread.filter(|&thread| thread != cursor.thread.0) {
            cursor = self.switch(recorder, &cursor, cursor.block.index(), self.check_thread(thread)?)?.0;
        }
        if needs_libraries(&cursor, request, breakpoints) {
            cursor = self.in_libraries(recorder, &self.cursor_with_history(recorder, &cursor.moment())?)?;
        }
        let search = Search::new(&cursor, request, breakpoints);
        let goes_back = search.goes_back();
        let mut found = None;
        let mut is_settled = false;
        let is_enough = |from: &Cursor| {
            found = search.next_stop(from).map(|position| Cursor { position, ..from.clone() });
            is_settled = match request.action {
                StepAction::Last => !from.block.is_cut(from.thread),
                _ => found.is_some() || goes_back || !search.may_end(),
            };
            is_settled
        };
        let mut deepest = self.extended(recorder, cursor.clone(), is_enough)?;
        let is_inside = |found: &Cursor| found.position >= found.block.start(found.thread);
        let is_final = is_settled
            && (!deepest.block.is_window()
                || request.action != StepAction::First && found.as_ref().is_some_and(is_inside));
        if !is_final && self.has_windows(recorder)? {
            (found, deepest) = self.search_windows(recorder, search, deepest)?;
        }
        let stops_short = (request.action == StepAction::Last && deepest.block.is_cut(cursor.thread))
            .then(|| format!("{} here, and it goes on", why_it_ends(&deepest.block, cursor.thread)));
        let why = || match (request.action, goes_back) {
            (StepAction::Continue, _) => {
                format!("{} before it hits a breakpoint", why_it_ends(&deepest.block, cursor.thread))
            }
            (StepAction::BackContinue, _) => "no breakpoint was hit before this".to_owned(),
            (StepAction::Out | StepAction::BackOut, _)
                if cursor.block.stack(cursor.thread, cursor.position).skip(1).nth(request.frame).is_none() =>
            {
                "this is the outermost frame".to_owned()
            }
            (_, true) => "this is the first line".to_owned(),
            (_, false) => format!("{} here", why_it_ends(&deepest.block, cursor.thread)),
        };
        Ok(found.map_or_else(
            || Stop { end: true, ..Stop::at(&cursor, Some(why())) },
            |found| Stop::at(&found, stops_short),
        ))
    }
}

fn why_it_ends(block: &Block, thread: ThreadId) -> String {
    let name = block.subject.thread_name(thread);
    match block.ending(thread) {
        Ending::Finished => format!("{name} finishes"),
        Ending::Faulted => format!("{name} ends with a fault"),
        Ending::Stopped => format!("{name} was stopped with the rest of the grid"),
        Ending::Cut | Ending::NotTraced => format!("the trace of {name} is full"),
    }
}
