//! The debugger of one session: finds or records the block that a question is about.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use lanewise_launch::Launch;
use lanewise_plan::{Plan, Site};
use lanewise_program::Program;
use lanewise_symbols::{Line, Symbols};
use lanewise_trace::{Checks, Ending, Engine, Fault, Request, Run, ThreadId, Witness};

use crate::block::{Block, Point};
use crate::cursor::Cursor;
use crate::moment::Moment;
use crate::provenance::witness::{find_witness, nearest_to};
use crate::subject::Subject;
use crate::subject::witnesses;
use crate::windows::{NOT_REACHED_AGAIN, lacks_history};
use crate::{Compiler, Error, Recorder, Recording};

/// How many blocks keep their indexes.
const OPEN_BLOCKS: usize = 8;

/// Each public method is one question. All may block on the recorder, and all may be asked at once.
pub struct Debugger {
    pub(crate) subject: Arc<Subject>,
    /// The same under the plan that opens library code, once someone has gone there.
    opened: OnceLock<Arc<Subject>>,
    /// The most recently used last.
    blocks: Mutex<VecDeque<Arc<Block>>>,
    pub(crate) suppressions: Mutex<crate::Suppressions>,
}

impl Debugger {
    /// Reads nothing from any run, and so is cheap.
    pub fn new(program: Arc<Program>, symbols: Arc<Symbols>, plan: Arc<Plan>, launch: Arc<Launch>) -> Self {
        Self {
            subject: Arc::new(Subject::new(program, symbols, plan, launch)),
            opened: OnceLock::new(),
            blocks: Mutex::default(),
            suppressions: Mutex::default(),
        }
    }

    /// Without one, a constant that the program has no answer for says so. Only the first that is given counts.
    pub fn set_compiler(&self, compiler: impl Compiler + 'static) {
        self.subject.facts.compiler.get_or_init(|| Box::new(compiler));
    }

    pub(crate) fn recording(&self, recorder: &dyn Recorder, number: u32) -> Result<Recording, Error> {
        recorder.recording(number)?.ok_or_else(|| Error::NotFound(format!("this session has no run {number}")))
    }

    /// What is debugged, with stops and variables in all of its code.
    pub(crate) fn opened(&self, recorder: &dyn Recorder) -> Result<&Arc<Subject>, Error> {
        if !self.subject.hides_libraries() {
            return Ok(&self.subject);
        }
        if !self.subject.plan.what_ifs().is_empty() {
            return Err(Error::Invalid(
                "a what-if passes over library code; go into it in the session that this was forked from".to_owned(),
            ));
        }
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let opened = self.subject.with_library_plan(recorder.library_plan()?);
        Ok(self.opened.get_or_init(|| opened.into()))
    }

    /// The one that has every stop in a file.
    pub(crate) fn subject_for(&self, recorder: &dyn Recorder, file: Option<&str>) -> Result<&Arc<Subject>, Error> {
        if self.subject.is_library(self.subject.file(file)?) { self.opened(recorder) } else { Ok(&self.subject) }
    }

    pub(crate) fn open_blocks(&self) -> Vec<Arc<Block>> {
        self.blocks.lock().expect("nothing here panics").iter().cloned().collect()
    }

    pub(crate) fn block_of(
        &self,
        recorder: &dyn Recorder,
        run: u32,
        index: u64,
        load: impl FnOnce() -> Result<Recording, Error>,
    ) -> Result<Arc<Block>, Error> {
        let blocks = || self.blocks.lock().expect("nothing here panics");
        let mut open = blocks();
        let known = open.iter().position(|block| block.recording.number == run && block.index() == index);
        if let Some(block) = known.and_then(|at| open.remove(at)) {
            open.push_back(block.clone());
            return Ok(block);
        }
        drop(open);
        let absent = || Error::NotFound(format!("run {run} did not record {}", self.subject.block_name(index)));
        let recording = load()?;
        let subject = if recording.opens_libraries { self.opened(recorder)? } else { &self.subject };
        if subject.opens_libraries != recording.opens_libraries {
            return Err(absent());
        }
        let block = Arc::new(Block::new(subject.clone(), recording, index).ok_or_else(absent)?);
        let mut open = blocks();
        open.push_back(block.clone());
        if open.len() > OPEN_BLOCKS {
            open.pop_front();
        }
        Ok(block)
    }

    fn record(
        &self,
        recorder: &dyn Recorder,
        subject: &Subject,
        index: u64,
        threads: std::ops::Range<u32>,
    ) -> Result<Arc<Block>, Error> {
        // The simulator's first run has checked every block already; a device's has not.
        let is_checked = self.recording(recorder, 1)?.run.engine == Engine::Sim;
        let is_usual = threads.end == u32::MAX && !subject.opens_libraries;
        let checks = if is_usual && !is_checked { Checks::ALL } else { Checks::default() };
        let recording = recorder.record(&Request {
            traced_blocks: vec![index],
            traced_threads: threads,
            opens_libraries: subject.opens_libraries,
            checks,
            ..Request::default()
        })?;
        self.block_of(recorder, recording.number, index, || Ok(recording))
    }

    /// The block as `preferred` recorded it, or else its first recording, which is made now if there is none.
    pub(crate) fn block(
        &self,
        recorder: &dyn Recorder,
        index: u64,
        preferred: Option<u32>,
    ) -> Result<Arc<Block>, Error> {
        let runs =
            recorder.traced_blocks()?.into_iter().filter(|(_, blocks)| blocks.contains(&index)).map(|(run, _)| run);
        match runs.min_by_key(|&run| (Some(run) != preferred, run)) {
            Some(run) => self.block_of(recorder, run, index, || self.recording(recorder, run)),
            None => self.record(recorder, &self.subject, index, 0..u32::MAX),
        }
    }

    /// The same, under one subject's plan.
    pub(crate) fn block_under(
        &self,
        recorder: &dyn Recorder,
        subject: &Subject,
        index: u64,
        preferred: Option<u32>,
    ) -> Result<Arc<Block>, Error> {
        match subject.opens_libraries {
            true => self.record(recorder, subject, index, 0..u32::MAX),
            false => self.block(recorder, index, preferred),
        }
    }

    /// The first line with code from one on, a note if that is another, and a block that has the line's stops.
    pub(crate) fn block_with_line(
        &self,
        recorder: &dyn Recorder,
        file: Option<&str>,
        number: u32,
        coordinates: Option<&[u32]>,
    ) -> Result<(Arc<Block>, Line, Option<String>), Error> {
        let subject = self.subject_for(recorder, file)?;
        let (line, note) = subject.line_with_code(file, number)?;
        Ok((self.block_under(recorder, subject, self.block_index(coordinates)?, None)?, line, note))
    }

    /// The same stop, in a recording that also has those of library code.
    pub(crate) fn in_libraries(&self, recorder: &dyn Recorder, cursor: &Cursor) -> Result<Cursor, Error> {
        let opened = self.opened(recorder)?;
        let thread = cursor.thread;
        let stop = cursor.stop();
        // A library's line has more arrivals there, but each instruction has as many.
        let pass = cursor.block.path(thread).passes_before(stop.segment, cursor.position) as usize;
        let twin = opened.plan.stops.iter().find(|twin| (twin.pc, twin.frame) == (stop.pc, stop.frame));
        let position_in = |block: &Arc<Block>| block.path(thread).positions(twin?.segment).get(pass).copied();
        let block = self.block_under(recorder, opened, cursor.block.index(), None)?;
        let block = self.reaching(recorder, block, thread, |block| position_in(block).is_some())?;
        let absent = || {
            let name = opened.thread_name(thread);
            Error::NotFound(format!("recorded with its library code, the trace of {name} does not get this far"))
        };
        Ok(Cursor { position: position_in(&block).ok_or_else(absent)?, block, thread })
    }

    /// A recording that reaches further in one thread than `block` does: of just its warp, and then of it alone.
    pub(crate) fn deeper(
        &self,
        recorder: &dyn Recorder,
        block: &Block,
        thread: ThreadId,
    ) -> Result<Option<Arc<Block>>, Error> {
        let n_traced = block.threads().filter(|&other| block.ending(other) != Ending::NotTraced).count();
        let warp = thread.at_lane(0).0..thread.at_lane(0).0 + 32;
        let has_shared_its_room = block.recording.number == 1 && block.recording.run.engine != Engine::Sim;
        let threads = match block.ending(thread) {
            _ if block.is_window() => return Ok(None),
            Ending::Cut if has_shared_its_room => 0..u32::MAX,
            Ending::NotTraced => warp,
            Ending::Cut if n_traced > 32 => warp,
            Ending::Cut if n_traced > 1 || block.n_threads() == 1 => thread.0..thread.0 + 1,
            _ => return Ok(None),
        };
        let deeper = self.record(recorder, &block.subject, block.index(), threads)?;
        Ok(Some(deeper).filter(|deeper| {
            deeper.path(thread).end() > block.path(thread).end() || n_traced > 1 || has_shared_its_room
        }))
    }

    /// The first of `block` and the deeper recordings of a thread that is enough, or else the deepest.
    pub(crate) fn reaching(
        &self,
        recorder: &dyn Recorder,
        mut block: Arc<Block>,
        thread: ThreadId,
        mut is_enough: impl FnMut(&Arc<Block>) -> bool,
    ) -> Result<Arc<Block>, Error> {
        while !is_enough(&block)
            && let Some(deeper) = self.deeper(recorder, &block, thread)?
        {
            block = deeper;
        }
        Ok(block)
    }

    /// The same stop, in the first recording that is enough, or else the deepest that has it.
    pub(crate) fn extended(
        &self,
        recorder: &dyn Recorder,
        mut cursor: Cursor,
        mut is_enough: impl FnMut(&Cursor) -> bool,
    ) -> Result<Cursor, Error> {
        while !is_enough(&cursor)
            && let Some(block) = self.deeper(recorder, &cursor.block, cursor.thread)?
            && let Some(moved) = cursor.moved_to(block)
        {
            cursor = moved;
        }
        Ok(cursor)
    }

    pub(crate) fn block_index(&self, coordinates: Option<&[u32]>) -> Result<u64, Error> {
        let grid = self.subject.launch.grid;
        let given = coordinates.unwrap_or_default();
        let linear =
            grid.linear([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(0))).filter(|_| given.len() <= 3);
        linear.ok_or_else(|| {
            Error::Invalid(format!("{} {given:?} is outside the grid of {:?}", self.subject.words().1, grid.0))
        })
    }

    pub(crate) fn check_thread(&self, thread: u32) -> Result<ThreadId, Error> {
        let (word, block) = self.subject.words();
        let n_threads = self.subject.n_threads();
        (thread < n_threads)
            .then_some(ThreadId(thread))
            .ok_or_else(|| Error::Invalid(format!("there is no {word} {thread}: a {block} has {n_threads}")))
    }

    /// The step that a moment names. For a stop it is the start of its segment.
    pub(crate) fn point(&self, recorder: &dyn Recorder, text: &str) -> Result<(Arc<Block>, ThreadId, Point), Error> {
        let unknown = || Error::NotFound(format!("this session has no moment `{text}`"));
        // Findings and output come only from runs under the session's own plan.
        let usual =
            |run| Some(self.recording(recorder, run)?).filter(|found| !found.opens_libraries).ok_or_else(unknown);
        let (run, index, thread, position, site) = match text.parse()? {
            Moment::Stop { run, block, thread, position } => (run, block, thread, position, None),
            Moment::Step { run, block, thread, position, site, .. } => (run, block, thread, position, Some(Site(site))),
            Moment::Fault { run, fault, place } => {
                let recording = usual(run)?;
                let fault = recording.run.faults.get(fault).ok_or_else(unknown)?;
                return self.witnessed(
                    recorder,
                    run,
                    *witnesses(fault).get(place).ok_or_else(unknown)?,
                    Some((fault, place)),
                );
            }
            Moment::Printed { run, index } => {
                let witness = usual(run)?.run.printed.get(index).ok_or_else(unknown)?.witness;
                return self.witnessed(recorder, run, witness, None);
            }
        };
        let block = self.block_of(recorder, run, index, || self.recording(recorder, run))?;
        if !block.has(thread) || position >= block.path(thread).end() {
            return Err(unknown());
        }
        let is_stop = site.is_none();
        let steps = block.subject.plan.steps_of(block.path(thread).at(position));
        let site = steps
            .iter()
            .map(|step| step.site)
            .find(|&candidate| site.is_none_or(|site| candidate == site))
            .ok_or_else(unknown)?;
        let point = Point { position, site };
        if is_stop {
            return (position >= block.start(thread)).then_some((block, thread, point)).ok_or_else(unknown);
        }
        let (block, point) = self
            .with_statement(recorder, block, thread, point)?
            .ok_or_else(|| Error::NotFound(NOT_REACHED_AGAIN.to_owned()))?;
        Ok((block, thread, point))
    }

    pub(crate) fn cursor(&self, recorder: &dyn Recorder, moment: &str) -> Result<Cursor, Error> {
        let (block, thread, point) = self.point(recorder, moment)?;
        match (moment.parse()?, block.stop_at(thread, point.position)) {
            (Moment::Stop { .. }, Some(_)) => Ok(Cursor { block, thread, position: point.position }),
            (Moment::Fault { .. }, _) => Ok(Cursor::of_step(block, thread, point)?.on_line_of(point)),
            _ => Cursor::of_step(block, thread, point),
        }
    }

    /// For the questions that a window cannot answer.
    pub(crate) fn cursor_with_history(&self, recorder: &dyn Recorder, moment: &str) -> Result<Cursor, Error> {
        Some(self.cursor(recorder, moment)?).filter(|cursor| !cursor.block.is_window()).ok_or_else(lacks_history)
    }

    /// A moment's cursor and run, or else the first run.
    pub(crate) fn run_at(
        &self,
        recorder: &dyn Recorder,
        moment: Option<&str>,
    ) -> Result<(Option<Cursor>, Arc<Run>), Error> {
        let Some(moment) = moment else { return Ok((None, self.recording(recorder, 1)?.run)) };
        let cursor = self.cursor(recorder, moment)?;
        let run = cursor.block.recording.run.clone();
        Ok((Some(cursor), run))
    }

    fn witnessed(
        &self,
        recorder: &dyn Recorder,
        run: u32,
        witness: Witness,
        fault: Option<(&Fault, usize)>,
    ) -> Result<(Arc<Block>, ThreadId, Point), Error> {
        let block = self.block(recorder, witness.block, Some(run))?;
        let block = self.reaching(recorder, block, ThreadId(witness.thread), |block| {
            find_witness(block, witness, fault).is_some()
        })?;
        let point = find_witness(&block, witness, fault).or_else(|| nearest_to(&block, witness));
        let point = point.ok_or_else(|| {
            Error::NotFound(format!(
                "{} did not start in this recording",
                self.subject.thread_name(ThreadId(witness.thread))
            ))
        })?;
        Ok((block, ThreadId(witness.thread), point))
    }
}
