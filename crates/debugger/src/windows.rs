//! Reaches the moments that no trace from the start has room for, by recording a window round them.
//! A window has values and stops, but not the history that other questions need.

use std::sync::Arc;

use lanewise_plan::SegmentId;
use lanewise_symbols::Line;
use lanewise_trace::{Request, ThreadId, Window};

use crate::block::Block;
use crate::cursor::Cursor;
use crate::moment::Moment;
use crate::{Debugger, Error, Recorder};

/// A table's window opens at a multiple of this many hits, so that the hits near one share it.
const HITS_PER_WINDOW: u32 = 64;
const TABLE_WORDS: u64 = 1 << 24;
/// Keeping a prelude slows a block by less than this.
const TIME_FACTOR: u32 = 16;

impl Debugger {
    /// A prelude has one pass of each segment, so it holds no recursion. A run that was out of time has no sure end.
    pub(crate) fn has_windows(&self, recorder: &dyn Recorder) -> Result<bool, Error> {
        let first = self.recording(recorder, 1)?.run;
        Ok(!first.was_out_of_time() && !self.subject.plan.functions.iter().any(|function| function.is_recursive))
    }

    /// Of the same block and plan as `like`. One thread alone gets more room.
    fn window(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        window: Window,
        alone: Option<ThreadId>,
    ) -> Result<Arc<Block>, Error> {
        let usual = Request::default();
        let recording = recorder.record(&Request {
            traced_blocks: vec![like.index()],
            traced_threads: alone.map_or(usual.traced_threads.clone(), |thread| thread.0..thread.0 + 1),
            trace_words: if alone.is_some() { usual.trace_words } else { TABLE_WORDS },
            window: Some(window),
            opens_libraries: like.subject.opens_libraries,
            time_limit: TIME_FACTOR * usual.time_limit,
            ..usual
        })?;
        self.block_of(recorder, recording.number, like.index(), || Ok(recording))
    }

    /// A window in which every thread has an arrival, unless it ends without.
    pub(crate) fn window_at(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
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
        let entry = hit - (hit - 1) % HITS_PER_WINDOW;
        let shared = self.window(recorder, like, Window { segments: segments.clone(), entry }, None)?;
        if settles(&shared) { Ok(shared) } else { self.window(recorder, like, Window { segments, entry: hit }, None) }
    }

    /// The same stop, at the start of a window. The cursor may be in a prelude. `None` if time ran out first.
    pub(crate) fn reopened(&self, recorder: &dyn Recorder, cursor: &Cursor) -> Result<Option<Cursor>, Error> {
        let thread = cursor.thread;
        let (segment, entry) = cursor.block.entry_at(thread, cursor.position);
        let block = self.window(recorder, &cursor.block, Window { segments: vec![segment], entry }, Some(thread))?;
        let position = block.start(thread);
        Ok(block.stop_at(thread, position).is_some().then_some(Cursor { block: block.clone(), thread, position }))
    }

    /// A window that never opens, and so has only the thread's last pass through each segment.
    pub(crate) fn last_passes(
        &self,
        recorder: &dyn Recorder,
        like: &Block,
        thread: ThreadId,
    ) -> Result<Arc<Block>, Error> {
        self.window(recorder, like, Window { segments: Vec::new(), entry: 1 }, Some(thread))
    }

    /// For the questions that a window can answer.
    pub(crate) fn cursor_anywhere(&self, recorder: &dyn Recorder, moment: &str) -> Result<Cursor, Error> {
        if let Moment::Stop { run, block, thread, position } = moment.parse()?
            && let block = self.block_of(recorder, run, block, || self.recording(recorder, run))?
            && block.has(thread)
            && position >= block.start(thread)
            && block.stop_at(thread, position).is_some()
        {
            return Ok(Cursor { block, thread, position });
        }
        self.cursor(recorder, moment)
    }
}
