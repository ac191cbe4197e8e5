//! Chooses the recordings that a table's rows come from.

use std::sync::Arc;

use lanewise_symbols::Line;
use lanewise_trace::{Ending, ThreadId};

use super::table::At;
use crate::block::Block;
use crate::cursor::Cursor;
use crate::{Debugger, Error, Recorder};

pub(super) struct Arrival {
    pub block: Arc<Block>,
    pub line: Line,
    pub hit: u32,
    pub cursor: Option<Cursor>,
    pub note: Option<String>,
}

impl Debugger {
    pub(super) fn arrival(&self, recorder: &dyn Recorder, at: &At, moment: Option<&String>) -> Result<Arrival, Error> {
        if let Some(moment) = moment.or(at.moment.as_ref()) {
            let cursor = self.cursor(recorder, moment)?;
            return Ok(Arrival {
                block: cursor.block.clone(),
                line: cursor.stop().line,
                hit: cursor.hit(),
                cursor: Some(cursor),
                note: None,
            });
        }
        let line = at.line.ok_or_else(|| Error::Invalid("`at` needs a `moment` or a `line`".to_owned()))?;
        let (block, line, note) = self.block_with_line(recorder, at.file.as_deref(), line, at.block.as_deref())?;
        let hit = Some(at.hit.unwrap_or(1))
            .filter(|&hit| hit > 0)
            .ok_or_else(|| Error::Invalid("hits count from 1".to_owned()))?;
        Ok(Arrival { block, line, hit, cursor: None, note })
    }

    /// The same arrival, in the recording that has it for most of these threads.
    pub(super) fn widest(
        &self,
        recorder: &dyn Recorder,
        arrival: Arrival,
        threads: &[ThreadId],
        is_listed: bool,
    ) -> Result<Arrival, Error> {
        let Arrival { ref block, line, hit, ref cursor, .. } = arrival;
        let is_reached = |block: &Arc<Block>| match threads.first().filter(|_| is_listed && cursor.is_none()) {
            Some(&thread) => block.arrival(thread, line, hit).is_some(),
            None => block.threads().any(|thread| block.arrival(thread, line, hit).is_some()),
        };
        let is_unknown = |&thread: &ThreadId| {
            let may_have_come = block.is_cut(thread) || block.n_hits(thread, line) >= hit;
            may_have_come && block.arrival(thread, line, hit).is_none()
        };
        let Some(first_unknown) = threads.iter().copied().find(is_unknown) else { return Ok(arrival) };
        let is_partial = block.is_window() || block.threads().any(|thread| block.ending(thread) == Ending::NotTraced);
        if (is_partial || !is_reached(block)) && self.has_windows(recorder)? {
            let thread = cursor.as_ref().map_or(first_unknown, |cursor| cursor.thread);
            let window = self.window_at(recorder, block, thread, line, hit)?;
            let cursor = cursor.as_ref().and_then(|cursor| cursor.moved_to(window.clone()));
            return Ok(Arrival { cursor, block: window, ..arrival });
        }
        Ok(Arrival { block: self.reaching(recorder, block.clone(), first_unknown, is_reached)?, ..arrival })
    }

    /// The same stop in a window, if some of these threads did more work than the cursor's, and ran out of room on the
    /// way here. The other rows keep their history.
    pub(super) fn window_for_busier(
        &self,
        recorder: &dyn Recorder,
        cursor: &Cursor,
        threads: &[ThreadId],
    ) -> Result<Option<Cursor>, Error> {
        let block = &cursor.block;
        let line = cursor.stop().line;
        let hit = cursor.hit();
        // Where both fill their room and only one comes to the line, the other went another way, which is not worth a run.
        let is_behind = |&thread: &ThreadId| {
            let n_hits = block.n_hits(thread, line);
            block.is_cut(thread) && n_hits < hit && (n_hits > 0 || !block.is_cut(cursor.thread))
        };
        let window_has_all_threads = !block.subject.is_in_recursion(cursor.stop().segment);
        if block.is_window()
            || !window_has_all_threads
            || !threads.iter().any(is_behind)
            || !self.has_windows(recorder)?
        {
            return Ok(None);
        }
        Ok(cursor.moved_to(self.window_at(recorder, block, cursor.thread, line, hit)?))
    }
}
