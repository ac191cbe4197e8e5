//! Reaches the moments that no trace from the start has room for, by recording a window round them.
//! A window has values, stops and a thread's own assignments, but no order among threads.

use std::sync::Arc;

use lanewise_plan::SegmentId;
use lanewise_symbols::Line;
use lanewise_trace::{Position, Request, ThreadId, Window};

use crate::block::{Block, Point};
use crate::cursor::Cursor;
use crate::{Debugger, Error, Recorder};

/// A table's window opens at a multiple of this many hits, so that the hits near one share it.
const HITS_PER_WINDOW: u32 = 64;
const SHORT_WORDS: u64 = 1 << 24;
/// A value is followed backwards, so its window opens this many passes early.
const LEAD_PASSES: u32 = 1 << 12;
/// Keeping a prelude slows a block by less than this.
const TIME_FACTOR: u32 = 16;
pub const NOT_REACHED_AGAIN: &str =
    "it lies before this part of the run, and another run did not come to it the same way";

pub fn lacks_history() -> Error {
    Error::Invalid(
        "this moment is too far into the run for its history to be kept; stepping, the table and origins still work here"
            .to_owned(),
    )
}

impl Debugger {
    /// A run that was out of time has no sure end.
    pub(crate) fn has_windows(&self, recorder: &dyn Recorder) -> Result<bool, Error> {
        Ok(!self.recording(recorder, 1)?.run.was_out_of_time())
    }

    /// Of the same block and plan as `like`. A prelude has one pass of each segment, too few for a recursion's stack, so
    /// there it is of one thread, and opens at the call that began the recursion.
    fn window(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        window: Window,
        alone: Option<ThreadId>,
        trace_words: u64,
    ) -> Result<Arc<Block>, Error> {
        let record = |window| {
            let usual = Request::default();
            recorder.record(&Request {
                traced_blocks: vec![like.index()],
                traced_threads: alone.map_or(usual.traced_threads.clone(), |thread| thread.0..thread.0 + 1),
                trace_words,
                window: Some(window),
                opens_libraries: like.subject.opens_libraries,
                time_limit: TIME_FACTOR * usual.time_limit,
                ..usual
            })
        };
        let is_in_recursion = |&segment: &SegmentId| like.subject.is_in_recursion(segment);
        let must_open_earlier = window.segments.iter().any(is_in_recursion);
        let mut recording = record(window)?;
        if must_open_earlier
            && let Some(thread) = alone
            && let Some(inside) = Block::new(like.subject.clone(), recording.clone(), like.index())
            && inside.start(thread) < inside.path(thread).end()
        {
            let is_outside = |&position: &Position| !is_in_recursion(&inside.path(thread).at(position));
            let call = Position::START.until(inside.start(thread)).rfind(is_outside).unwrap_or(Position::START);
            let (segment, entry) = inside.entry_at(thread, call);
            recording = record(Window { segments: vec![segment], entry })?;
        }
        self.block_of(recorder, recording.number, like.index(), || Ok(recording))
    }

    /// A window in which every thread has an arrival, unless it ends without. In a recursion it has only `thread`.
    pub(crate) fn window_at(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        thread: ThreadId,
        line: Line,
        hit: u32,
    ) -> Result<Arc<Block>, Error> {
        let settles = |block: &Block| {
            let never_comes = |thread| !block.is_cut(thread) && block.n_hits(thread, line) < hit;
            block.threads().all(|thread| block.arrival(thread, line, hit).is_some() || never_comes(thread))
        };
        let is_alike = |block: &Block| block.index() == like.index() && Arc::ptr_eq(&block.subject, &like.subject);
        if let Some(open) =
            self.open_blocks().into_iter().rfind(|open| open.is_window() && is_alike(open) && settles(open))
        {
            return Ok(open);
        }
        let stops = like.subject.stops_by_line.get(&line).into_iter().flatten();
        let segments: Vec<SegmentId> = stops.map(|&stop| like.subject.plan[stop].segment).collect();
        if segments.iter().any(|&segment| like.subject.is_in_recursion(segment)) {
            return self.long_window(recorder, like, thread, Window { segments, entry: hit });
        }
        let entry = hit - (hit - 1) % HITS_PER_WINDOW;
        let shared = self.window(recorder, like, Window { segments: segments.clone(), entry }, None, SHORT_WORDS)?;
        if settles(&shared) {
            Ok(shared)
        } else {
            self.window(recorder, like, Window { segments, entry: hit }, None, SHORT_WORDS)
        }
    }

    /// The same stop, early in a window. The cursor may be in a prelude. `None` if time or room ran out first.
    pub(crate) fn reopened(&self, recorder: &dyn Recorder, cursor: &Cursor) -> Result<Option<Cursor>, Error> {
        let thread = cursor.thread;
        let (segment, entry) = cursor.block.entry_at(thread, cursor.position);
        let block = self.long_window(recorder, &cursor.block, thread, Window { segments: vec![segment], entry })?;
        Ok(block.position_of(thread, segment, entry).map(|position| Cursor { block, thread, position }))
    }

    /// A window that never opens, and so has only the thread's last pass through each segment.
    pub(crate) fn last_passes(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        thread: ThreadId,
    ) -> Result<Arc<Block>, Error> {
        self.short_window(recorder, like, thread, Window { segments: Vec::new(), entry: 1 })
    }

    /// A window of one thread, which opens at its `entry`-th entry to any of some segments.
    pub(crate) fn short_window(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        thread: ThreadId,
        window: Window,
    ) -> Result<Arc<Block>, Error> {
        self.window(recorder, like, window, Some(thread), SHORT_WORDS)
    }

    /// The same with all the room that a thread can have.
    fn long_window(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        thread: ThreadId,
        window: Window,
    ) -> Result<Arc<Block>, Error> {
        self.window(recorder, like, window, Some(thread), Request::default().trace_words)
    }

    /// The same step, in a recording that has its whole statement: with its history if the first trace gets that far, and
    /// else in a window. `None` if no run comes to it again with the same values.
    pub(crate) fn with_statement(
        &self,
        recorder: &dyn Recorder,
        block: Arc<Block>,
        thread: ThreadId,
        point: Point,
    ) -> Result<Option<(Arc<Block>, Point)>, Error> {
        if block.has_statement(thread, point) {
            return Ok(Some((block, point)));
        }
        let (segment, entry) = block.entry_at(thread, point.position);
        let step_in = |other: Arc<Block>| {
            let position = other.position_of(thread, segment, entry)?;
            block.logged_alike(thread, point.position, &other, position).then_some((other, Point { position, ..point }))
        };
        let is_whole = |(other, point): &(Arc<Block>, Point)| other.has_statement(thread, *point);
        let opening_at = |(segment, entry): (SegmentId, u32)| {
            self.short_window(recorder, &block, thread, Window { segments: vec![segment], entry }).map(step_in)
        };
        if let Some(found) = step_in(self.block_under(recorder, &block.subject, block.index(), None)?) {
            return Ok(Some(found));
        }
        if let Some(found) = opening_at((segment, entry.saturating_sub(LEAD_PASSES).max(1)))?.filter(is_whole) {
            return Ok(Some(found));
        }
        // Only a window that opens at the step tells where its statement began.
        let Some((near, point)) = opening_at((segment, entry))? else { return Ok(None) };
        let Some(statement) = near.statement_of(thread, point) else { return Ok(None) };
        Ok(opening_at(near.entry_at(thread, statement))?.filter(is_whole))
    }
}
