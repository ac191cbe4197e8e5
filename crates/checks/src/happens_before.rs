//! What happens before what in one traced block: the race check's own ordering, kept for every step of every thread.
//! It claims no order that the trace leaves in doubt.

use std::ops::Range;
use std::sync::Arc;

use lanewise_launch::Launch;
use lanewise_plan::{Plan, Site};
use lanewise_trace::{Ending, Layout, Position, ThreadId, Trace};
use rustc_hash::FxHashMap;

use crate::flight::{BatchId, Ledger};
use crate::race::{Clock, Order};
use crate::{Lanes, Party, WARP, each_lane};

/// Past this, the rest of a trace has no known order.
const MAX_BYTES: usize = 256 << 20;

/// A time in one thread: just before a step of the segment at a position of its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub position: Position,
    /// The step's site, which grows within a segment.
    pub site: Site,
}

impl Point {
    pub const END: Self = Self::start_of(Position::END);

    pub const fn start_of(position: Position) -> Self {
        Self { position, site: Site(0) }
    }

    /// After every step of the segment at a position.
    pub const fn end_of(position: Position) -> Self {
        Self { position, site: Site(u32::MAX) }
    }

    /// Just after the step that this is just before.
    pub fn after(self) -> Self {
        Self { site: Site(self.site.0 + 1), ..self }
    }
}

/// Steps with no synchronisation among them but the last.
struct Stretch {
    start: Point,
    /// The order's time of its accesses.
    stamp: u32,
    /// When it begins on the block's clock.
    time: u32,
    /// Its first entry among its group's `knowledge`.
    first_knowledge: u32,
}

/// A vector clock as runs: each run's first thread, and the stamp that its threads have.
type Runs = Arc<[(u32, u32)]>;

/// Up to which stamp some lanes know of others' accesses.
struct Knowledge {
    lanes: Lanes,
    of_block: u32,
    of_warp: u32,
    of_threads: Option<Runs>,
}

/// Some lanes met at a warp-wide instruction, which need not order anything.
struct Meeting {
    position: Position,
    /// Counts up through the block.
    number: u32,
    lanes: Lanes,
}

/// Lanes of one warp on one path.
#[derive(Default)]
struct Group {
    stretches: Vec<Stretch>,
    knowledge: Vec<Knowledge>,
    /// The positions of its barriers for the whole block.
    barriers: Vec<Position>,
    meetings: Vec<Meeting>,
    /// The position of the warp-wide instruction that it last came to.
    offered_at: Position,
    /// How far it has come on the block's clock.
    time: u32,
    /// Where the replay left it, if that was before its end.
    abandoned_at: Option<Point>,
}

impl Group {
    fn stretch_at(&self, point: Point) -> usize {
        self.stretches.partition_point(|stretch| stretch.start <= point).saturating_sub(1)
    }

    fn start_of(&self, stretch: usize) -> Point {
        self.stretches.get(stretch).map_or(self.abandoned_at.unwrap_or(Point::END), |stretch| stretch.start)
    }

    /// The latest stamp of `other` that `thread` knows of during a stretch.
    fn known_stamp(&self, stretch: &Stretch, thread: ThreadId, other: ThreadId) -> u32 {
        let mut entries = self.knowledge[stretch.first_knowledge as usize..].iter();
        let knowledge = entries.find(|entry| entry.lanes >> thread.lane() & 1 == 1).expect("each lane has an entry");
        let in_runs = |runs: &Runs| runs[runs.partition_point(|&(first, _)| first <= other.0) - 1].1;
        let of_warp = if thread.warp() == other.warp() { knowledge.of_warp } else { 0 };
        knowledge.of_block.max(of_warp).max(knowledge.of_threads.as_ref().map_or(0, in_runs))
    }
}

#[derive(Default)]
pub struct HappensBefore {
    groups: Vec<Group>,
    /// For each thread, the index of its group.
    threads: Vec<usize>,
    /// The threads that did more than their traces tell, each with the stamp at which its trace ends.
    partial_threads: Vec<(ThreadId, u32)>,
    /// For each thread that made any, the steps of its asynchronous copies, in order.
    copies: FxHashMap<ThreadId, Vec<(Range<Point>, BatchId)>>,
    ledger: Ledger,
    bytes: usize,
}

impl HappensBefore {
    pub fn of(plan: &Plan, launch: &Launch, layout: &Layout, trace: &Trace) -> Self {
        crate::replay::order(plan, launch, layout, trace)
    }

    fn group(&self, thread: ThreadId) -> &Group {
        &self.groups[self.threads[thread.index()]]
    }

    /// The position at which `other` took part in the warp-wide instruction that ends a segment of `thread`.
    pub fn partner(&self, thread: ThreadId, position: Position, other: ThreadId) -> Option<Position> {
        let both: Lanes = 1 << thread.lane() | 1 << other.lane();
        let ours = &self.group(thread).meetings;
        let later = &ours[ours.partition_point(|meeting| meeting.position < position)..];
        let met =
            later.iter().take_while(|meeting| meeting.position == position).find(|met| met.lanes & both == both)?;
        let theirs = &self.group(other).meetings;
        Some(theirs[theirs.binary_search_by_key(&met.number, |meeting| meeting.number).ok()?].position)
    }

    /// The steps of `other` that nothing orders with a point of `thread`. Its earlier steps happen before that point,
    /// and its later ones after it.
    pub fn unordered(&self, thread: ThreadId, point: Point, other: ThreadId) -> Range<Point> {
        if thread == other {
            return point..point;
        }
        let ours = self.group(thread);
        let theirs = self.group(other);
        let Some(now) = ours.stretches.get(ours.stretch_at(point)) else {
            return Point::start_of(Position::START)..Point::END;
        };
        let known = ours.known_stamp(now, thread, other);
        let start = theirs.start_of(theirs.stretches.partition_point(|stretch| stretch.stamp <= known));
        let first_aware =
            theirs.stretches.partition_point(|stretch| theirs.known_stamp(stretch, other, thread) < now.stamp);
        let is_replayed = ours.abandoned_at.is_none_or(|end| point < end);
        let end = theirs.stretches.get(first_aware).filter(|_| is_replayed).map_or(Point::END, |stretch| stretch.start);
        start..end.max(start)
    }

    pub fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    /// Whether a step of `issuer` is part of an asynchronous copy, which `thread` cannot yet rely on at a point.
    pub fn is_in_flight(&self, thread: ThreadId, point: Point, issuer: ThreadId, step: Point) -> bool {
        let copies = self.copies.get(&issuer).map_or(&[][..], Vec::as_slice);
        let copy = copies.get(copies.partition_point(|(steps, _)| steps.end <= step));
        let Some(&(_, batch)) = copy.filter(|(steps, _)| steps.contains(&step)) else { return false };
        let group = self.group(thread);
        let Some(now) = group.stretches.get(group.stretch_at(point)) else { return true };
        let knows = |other: u32, time: u32| {
            let other = ThreadId(other);
            if other == thread { time < now.stamp } else { time <= group.known_stamp(now, thread, other) }
        };
        !self.ledger.has_landed(batch, false, thread.0, knows)
    }

    /// Whether something that happens before a point may be missing from the trace, or from this ordering.
    pub fn has_gap(&self, thread: ThreadId, point: Point) -> bool {
        let group = self.group(thread);
        let Some(now) = group.stretches.get(group.stretch_at(point)) else { return true };
        group.abandoned_at.is_some_and(|end| end <= point)
            || self
                .partial_threads
                .iter()
                .any(|&(other, end)| other != thread && end <= group.known_stamp(now, thread, other))
    }

    /// The positions of a thread's barriers for the whole block.
    pub fn barriers(&self, thread: ThreadId) -> &[Position] {
        &self.group(thread).barriers
    }

    /// When a point is on a clock that the block's threads share. It counts segments, and a thread that waits skips
    /// ahead, so what happens before a point is never later than it. Between unordered steps it means nothing.
    pub fn time(&self, thread: ThreadId, point: Point) -> u32 {
        let group = self.group(thread);
        let since = |stretch: &Stretch| stretch.time.saturating_add(point.position.since(stretch.start.position));
        group.stretches.get(group.stretch_at(point)).map_or(point.position.0, since)
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Takes down the order as a replay goes.
#[derive(Default)]
pub(crate) struct Scribe {
    record: HappensBefore,
    /// When each flag was last written, on the block's clock.
    flag_times: FxHashMap<u64, u32>,
    /// The clock that was last turned into runs, which many groups share after a barrier.
    last_clock: Option<(Clock, Runs)>,
    n_meetings: u32,
}

impl Scribe {
    pub fn new(n_threads: u32, groups: impl Iterator<Item = (usize, Lanes)>) -> Self {
        let mut record = HappensBefore { threads: vec![0; n_threads as usize], ..HappensBefore::default() };
        // Threads that do not exist are in no group, and stay in this one, which does nothing.
        record.groups.push(Group::default());
        for (warp, lanes) in groups {
            each_lane(lanes).for_each(|lane| record.threads[warp * WARP + lane] = record.groups.len());
            record.groups.push(Group::default());
        }
        Self { record, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.record.bytes > MAX_BYTES
    }

    fn group(&mut self, thread: ThreadId) -> &mut Group {
        &mut self.record.groups[self.record.threads[thread.index()]]
    }

    fn runs(&mut self, clock: &Clock) -> Runs {
        if let Some((_, runs)) = self.last_clock.as_ref().filter(|(last, _)| Arc::ptr_eq(last, clock)) {
            return runs.clone();
        }
        let starts = (0..clock.len()).filter(|&thread| thread == 0 || clock[thread] != clock[thread - 1]);
        let runs: Runs = starts.map(|thread| (thread as u32, clock[thread])).collect();
        self.record.bytes += size_of_val(&*runs);
        self.last_clock.insert((clock.clone(), runs)).1.clone()
    }

    /// A group goes on from a point, knowing what the order now says that it does.
    pub fn resume(&mut self, party: Party, start: Point, order: &Order) {
        let thread = party.first_thread();
        let group = self.group(thread);
        let first_knowledge = group.knowledge.len() as u32;
        group.stretches.push(Stretch { start, stamp: order.now, time: group.time, first_knowledge });
        self.record.bytes += size_of::<Stretch>();
        let (of_block, of_warp) = order.floors(party.warp);
        for (lanes, clock) in order.clocks(party) {
            let of_threads = clock.map(|clock| self.runs(clock));
            self.group(thread).knowledge.push(Knowledge { lanes, of_block, of_warp, of_threads });
            self.record.bytes += size_of::<Knowledge>();
        }
    }

    /// A thread's group has run up to the end of the segment at a position.
    pub fn pause(&mut self, thread: ThreadId, position: Position) {
        self.group(thread).time =
            self.record.time(thread, Point::start_of(position.next())).max(self.group(thread).time);
    }

    /// None of the `waiters` goes on before all the `awaited` have come.
    pub fn meet(&mut self, awaited: impl Iterator<Item = ThreadId>, waiters: impl Iterator<Item = ThreadId>) {
        let time = awaited.map(|thread| self.record.group(thread).time).max().unwrap_or(0);
        waiters.for_each(|thread| self.delay(thread, time));
    }

    pub fn offer(&mut self, thread: ThreadId, position: Position) {
        self.group(thread).offered_at = position;
    }

    /// These lanes have all made their offers.
    pub fn exchange(&mut self, party: Party) {
        let threads = || each_lane(party.lanes).map(|lane| party.thread_id(lane));
        self.meet(threads(), threads());
        self.n_meetings += 1;
        let number = self.n_meetings;
        for thread in threads() {
            let group = self.group(thread);
            if group.meetings.last().is_none_or(|last| last.number != number) {
                group.meetings.push(Meeting { position: group.offered_at, number, lanes: party.lanes });
                self.record.bytes += size_of::<Meeting>();
            }
        }
    }

    fn delay(&mut self, thread: ThreadId, until: u32) {
        let group = self.group(thread);
        group.time = group.time.max(until);
    }

    pub fn touch_flag(&mut self, thread: ThreadId, address: u64, writes: bool) {
        self.delay(thread, self.flag_times.get(&address).copied().unwrap_or(0));
        if writes {
            self.flag_times.insert(address, self.record.group(thread).time);
        }
    }

    pub fn barrier(&mut self, thread: ThreadId, position: Position) {
        self.group(thread).barriers.push(position);
    }

    /// A thread's trace ends, at the order's present stamp.
    pub fn end(&mut self, thread: ThreadId, ending: Ending, order: &Order) {
        if matches!(ending, Ending::Cut | Ending::NotTraced) {
            self.record.partial_threads.push((thread, order.now));
        }
    }

    pub fn abandon(&mut self, thread: ThreadId, point: Point) {
        self.group(thread).abandoned_at = Some(point);
    }

    pub fn begin_copy(&mut self, thread: ThreadId, point: Point, batch: BatchId) {
        self.record.copies.entry(thread).or_default().push((point..Point::END, batch));
        self.record.bytes += size_of::<(Range<Point>, BatchId)>();
    }

    pub fn end_copy(&mut self, thread: ThreadId, point: Point) {
        if let Some((steps, _)) = self.record.copies.get_mut(&thread).and_then(|copies| copies.last_mut()) {
            steps.end = point;
        }
    }

    pub fn finish(self, ledger: Ledger) -> HappensBefore {
        HappensBefore { bytes: self.record.bytes + ledger.bytes(), ledger, ..self.record }
    }
}
