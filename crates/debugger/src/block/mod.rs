//! One traced block of one run, with the indexes over it. Each index is built when first needed.

mod calls;
mod index;
pub mod matrix;
mod memory;
mod peers;
mod schedule;
mod window;

use std::sync::{Arc, Mutex, OnceLock};

use lanewise_checks::HappensBefore;
use lanewise_plan::{Access, FunctionId, Site, Slot, Stop};
use lanewise_ptx::Register;
use lanewise_symbols::Line;
use lanewise_trace::{Address, Ending, Path, Position, Region, ThreadId, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

pub use calls::{Activation, StackFrame};
pub use index::Touch;
pub use lanewise_checks::Point;
pub use memory::{Found, Source};

use crate::Recording;
use crate::moment::Moment;
use crate::subject::Subject;

/// When a probe ran, which pass of its thread that was, and its slot.
pub type Log = ((Point, u32), Slot);

#[derive(Default)]
struct PathIndexes {
    calls: OnceLock<calls::Calls>,
    arrivals: Mutex<FxHashMap<Line, Arc<[Position]>>>,
}

#[derive(Default)]
struct ThreadIndexes {
    local_writes: OnceLock<index::Index>,
    loads: OnceLock<index::Index>,
    lost_writes: OnceLock<Vec<window::LostWrites>>,
    /// Of the statement that was last asked about.
    statement_loads: Mutex<Option<(Point, index::Index)>>,
}

pub struct Block {
    pub subject: Arc<Subject>,
    pub recording: Recording,
    trace: usize,
    paths: Vec<PathIndexes>,
    threads: Vec<ThreadIndexes>,
    /// Of shared and global memory, by every thread.
    writes: OnceLock<index::Index>,
    order: OnceLock<HappensBefore>,
    peer_writes: OnceLock<Option<FxHashSet<u64>>>,
    /// For a window, the starts of the regions that nothing can write.
    unchanging: OnceLock<FxHashSet<u64>>,
    /// For each warp.
    schedules: Vec<OnceLock<schedule::Schedule>>,
    /// Whether any thread did more than its trace tells.
    pub has_partial_threads: bool,
}

impl Block {
    pub fn new(subject: Arc<Subject>, recording: Recording, block: u64) -> Option<Self> {
        let at = recording.run.traces.iter().position(|trace| trace.block == block)?;
        let trace = &recording.run.traces[at];
        let n_paths = if trace.preludes.is_some() { trace.n_threads() as usize } else { trace.paths().len() };
        let paths = (0..n_paths).map(|_| PathIndexes::default()).collect();
        let threads = (0..trace.n_threads()).map(|_| ThreadIndexes::default()).collect();
        let has_partial_threads =
            (0..trace.n_threads()).any(|thread| matches!(trace.ending(thread), Ending::Cut | Ending::NotTraced));
        let schedules = (0..trace.n_threads().div_ceil(32)).map(|_| OnceLock::new()).collect();
        Some(Self {
            subject,
            recording,
            trace: at,
            paths,
            threads,
            writes: OnceLock::new(),
            order: OnceLock::new(),
            peer_writes: OnceLock::new(),
            unchanging: OnceLock::new(),
            schedules,
            has_partial_threads,
        })
    }

    pub fn order(&self) -> &HappensBefore {
        let Subject { plan, launch, .. } = &*self.subject;
        self.order.get_or_init(|| HappensBefore::of(plan, launch, &self.recording.run.layout, self.trace()))
    }

    /// Sorting by this puts each step after all that happen before it. A window orders only a thread's own.
    pub fn time(&self, thread: ThreadId, point: Point) -> u32 {
        if self.is_window() { point.position.0 } else { self.order().time(thread, point) }
    }

    pub fn trace(&self) -> &Trace {
        &self.recording.run.traces[self.trace]
    }

    pub fn index(&self) -> u64 {
        self.trace().block
    }

    pub fn n_threads(&self) -> u32 {
        self.trace().n_threads()
    }

    pub fn threads(&self) -> impl DoubleEndedIterator<Item = ThreadId> + Clone + use<> {
        (0..self.n_threads()).map(ThreadId)
    }

    pub fn has(&self, thread: ThreadId) -> bool {
        thread.0 < self.n_threads()
    }

    pub fn ending(&self, thread: ThreadId) -> Ending {
        match self.trace().ending(thread.0) {
            // A window is of a launch that had time enough, so only its recording has run out.
            Ending::Stopped if self.is_window() && self.recording.run.was_out_of_time() => Ending::Cut,
            ending => ending,
        }
    }

    /// Threads that took the same way have the same one, but in a window, where one path can stand for several ways.
    pub fn path_index(&self, thread: ThreadId) -> usize {
        if self.is_window() { thread.index() } else { self.trace().path_index(thread.0) }
    }

    /// What a slot held on one of a thread's passes through its segment.
    pub fn value(&self, thread: ThreadId, slot: Slot, pass: u32) -> Option<u64> {
        self.trace().value(thread.0, slot, pass)
    }

    /// The positions at which a thread meets the whole block.
    pub fn barriers(&self, thread: ThreadId) -> &[Position] {
        self.order().barriers(thread)
    }

    /// The steps of another thread that happen neither before nor after a point.
    pub fn unordered(&self, thread: ThreadId, point: Point, other: ThreadId) -> std::ops::Range<Point> {
        self.order().unordered(thread, point, other)
    }

    /// Whether a thread did more than its trace tells.
    pub fn is_cut(&self, thread: ThreadId) -> bool {
        matches!(self.ending(thread), Ending::Cut | Ending::NotTraced)
    }

    pub fn path(&self, thread: ThreadId) -> &Path {
        self.trace().path(thread.0)
    }

    pub fn stop_at(&self, thread: ThreadId, position: Position) -> Option<&Stop> {
        let plan = &self.subject.plan;
        let path = self.path(thread);
        (position < path.end()).then(|| plan[path.at(position)].stop).flatten().map(|stop| &plan[stop])
    }

    /// The stops among these positions.
    pub fn stops(
        &self,
        thread: ThreadId,
        positions: std::ops::Range<Position>,
    ) -> impl DoubleEndedIterator<Item = (Position, &Stop)> {
        let positions = positions.start.until(positions.end.min(self.path(thread).end()));
        positions.filter_map(move |position| Some((position, self.stop_at(thread, position)?)))
    }

    /// The positions of a thread's arrivals at a line, in order.
    pub fn arrivals(&self, thread: ThreadId, line: Line) -> Arc<[Position]> {
        let mut known = self.paths[self.path_index(thread)].arrivals.lock().expect("nothing here panics");
        let find = || {
            let stops = self.subject.stops_by_line.get(&line).into_iter().flatten();
            let mut positions: Vec<Position> =
                stops.flat_map(|&stop| self.path(thread).positions(self.subject.plan[stop].segment)).copied().collect();
            positions.sort();
            positions.into()
        };
        known.entry(line).or_insert_with(find).clone()
    }

    /// Which of the thread's arrivals at its line a stop is, from 1.
    pub fn hit_at(&self, thread: ThreadId, position: Position, line: Line) -> u32 {
        let n_kept = self.arrivals(thread, line).partition_point(|&arrival| arrival <= position) as u32;
        n_kept.saturating_add(self.hits_left_out(thread, line))
    }

    pub fn arrival(&self, thread: ThreadId, line: Line, hit: u32) -> Option<Position> {
        let index = hit.checked_sub(1)?.checked_sub(self.hits_left_out(thread, line))?;
        self.arrivals(thread, line).get(index as usize).copied().filter(|&position| position >= self.start(thread))
    }

    /// How many arrivals at a line the thread had made by the end of its trace.
    pub fn n_hits(&self, thread: ThreadId, line: Line) -> u32 {
        self.hit_at(thread, Position::END, line)
    }

    /// What a slot held on the pass through its segment at this position.
    pub fn logged(&self, thread: ThreadId, position: Position, slot: Slot) -> Option<u64> {
        let pass = self.path(thread).passes_before(self.subject.plan[slot].segment, position);
        self.value(thread, slot, pass)
    }

    /// Where an access went on the pass through its segment at this position.
    pub fn accessed(&self, thread: ThreadId, position: Position, access: &Access) -> Option<Address> {
        self.logged(thread, position, access.address).map(Address)
    }

    pub fn region_at(&self, address: Address) -> Option<&Region> {
        self.recording.run.layout.region_at(address.0)
    }

    /// The last time before a point that one call of a function ran a step, and which pass of the thread that was.
    pub fn last_pass(
        &self,
        thread: ThreadId,
        activation: Activation,
        site: Site,
        before: Point,
    ) -> Option<(Point, u32)> {
        let positions = self.path(thread).positions(self.subject.plan[site].segment);
        let earlier = &positions[..positions.partition_point(|&position| Point { position, site } < before)];
        let mut in_call = earlier.iter().enumerate().rev().take_while(|&(_, &position)| position >= activation.entry);
        let found = in_call.find(|&(_, &position)| self.activation(thread, position).entry == activation.entry);
        found.map(|(pass, &position)| (Point { position, site }, pass as u32))
    }

    pub fn function_of(&self, thread: ThreadId, activation: Activation) -> FunctionId {
        self.subject.plan[self.path(thread).at(activation.entry)].function
    }

    /// The step that last wrote a register.
    pub fn last_write(
        &self,
        thread: ThreadId,
        activation: Activation,
        register: Register,
        before: Point,
    ) -> Option<Point> {
        let writers = self.subject.writers(self.function_of(thread, activation), register);
        writers
            .iter()
            .filter_map(|&site| self.last_pass(thread, activation, site, before))
            .map(|(point, _)| point)
            .max()
    }

    /// When a register's value was last logged, and that value unless the trace ends first.
    pub fn last_logged(
        &self,
        thread: ThreadId,
        activation: Activation,
        register: Register,
        before: Point,
    ) -> Option<(Point, Option<u64>)> {
        self.last_of(thread, activation, self.subject.logs(self.function_of(thread, activation), register), before)
    }

    /// The same, of any probes with their slots.
    pub fn last_of(
        &self,
        thread: ThreadId,
        activation: Activation,
        logs: &[(Site, Slot)],
        before: Point,
    ) -> Option<(Point, Option<u64>)> {
        self.last_log(thread, activation, logs, before).map(|log| self.value_of(thread, log))
    }

    /// The same in every thread of one path.
    pub fn last_log(
        &self,
        thread: ThreadId,
        activation: Activation,
        logs: &[(Site, Slot)],
        before: Point,
    ) -> Option<Log> {
        logs.iter().filter_map(|&(site, slot)| Some((self.last_pass(thread, activation, site, before)?, slot))).max()
    }

    pub fn value_of(&self, thread: ThreadId, ((point, pass), slot): Log) -> (Point, Option<u64>) {
        (point, self.value(thread, slot, pass))
    }

    /// The last position up to `position` at which one call of a function entered any of these steps' segments.
    pub fn last_entered(
        &self,
        thread: ThreadId,
        activation: Activation,
        sites: &[Site],
        position: Position,
    ) -> Option<Position> {
        let before = Point::start_of(position.next());
        sites
            .iter()
            .filter_map(|&site| self.last_pass(thread, activation, site, before))
            .map(|(point, _)| point.position)
            .max()
    }

    pub fn user_stops(
        &self,
        thread: ThreadId,
        positions: std::ops::Range<Position>,
    ) -> impl DoubleEndedIterator<Item = (Position, &Stop)> {
        self.stops(thread, positions).filter(|(_, stop)| self.subject.symbols.is_user(stop.line))
    }

    pub fn moment(&self, thread: ThreadId, position: Position) -> String {
        Moment::Stop { run: self.recording.number, block: self.index(), thread, position }.to_string()
    }

    pub fn step_moment(&self, thread: ThreadId, Point { position, site }: Point, offset: u8) -> String {
        Moment::Step { run: self.recording.number, block: self.index(), thread, position, site: site.0, offset }
            .to_string()
    }
}
