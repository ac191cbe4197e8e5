//! A trace that begins far into a run. Its prelude has each thread's last pass through each segment, which is enough
//! for its registers and its stack. Memory is known only where no pass that was left out can have changed it.

use std::ops::Range;

use lanewise_plan::{Access, AccessKind, Action, Bounds, Probe, SegmentId, Site, Slot};
use lanewise_ptx::{Register, Space};
use lanewise_symbols::Line;
use lanewise_trace::{Address, Position, Region, ThreadId};

use super::memory::{last_before, may_change};
use super::{Block, Found, Point, Source, Touch};

/// A thread's own access tells of memory for at most this many segments.
const MAX_QUIET_SEGMENTS: u32 = 1 << 10;

/// Passes of a store that were left out, which came before a position and went somewhere among these addresses.
pub struct LostWrites {
    before: Position,
    addresses: Range<u64>,
}

impl Block {
    pub fn is_window(&self) -> bool {
        self.trace().preludes.is_some()
    }

    /// Each position of the prelude, with its segment and how many earlier passes through that were left out.
    fn prelude(&self, thread: ThreadId) -> impl Iterator<Item = (Position, SegmentId, u32)> {
        let left_out = self.trace().preludes.iter().flat_map(move |preludes| &preludes[thread.index()]);
        self.path(thread).passes().zip(left_out).map(|((position, segment), &n_passes)| (position, segment, n_passes))
    }

    /// The first position from which the trace leaves nothing out.
    pub fn start(&self, thread: ThreadId) -> Position {
        Position(self.trace().preludes.as_ref().map_or(0, |preludes| preludes[thread.index()].len() as u32))
    }

    fn passes_left_out(&self, thread: ThreadId, segment: SegmentId) -> u32 {
        let Some(preludes) = &self.trace().preludes else { return 0 };
        let first = self.path(thread).positions(segment).first();
        first.and_then(|&position| preludes[thread.index()].get(position.index())).copied().unwrap_or(0)
    }

    pub(super) fn hits_left_out(&self, thread: ThreadId, line: Line) -> u32 {
        let stops = self.subject.stops_by_line.get(&line).into_iter().flatten();
        stops.map(|&stop| self.passes_left_out(thread, self.subject.plan[stop].segment)).fold(0, u32::saturating_add)
    }

    /// The segment at a position, and which of the thread's entries to it that is, from 1.
    pub fn entry_at(&self, thread: ThreadId, position: Position) -> (SegmentId, u32) {
        let segment = self.path(thread).at(position);
        let n_kept = self.path(thread).passes_before(segment, position) + 1;
        (segment, n_kept.saturating_add(self.passes_left_out(thread, segment)))
    }

    /// The other way round. `None` for a pass that is before the trace's start or past its end.
    pub fn position_of(&self, thread: ThreadId, segment: SegmentId, entry: u32) -> Option<Position> {
        let index = entry.checked_sub(1)?.checked_sub(self.passes_left_out(thread, segment))?;
        self.path(thread)
            .positions(segment)
            .get(index as usize)
            .copied()
            .filter(|&position| position >= self.start(thread))
    }

    /// How often the thread had entered a segment by the end of its trace.
    pub fn n_entries(&self, thread: ThreadId, segment: SegmentId) -> u32 {
        (self.path(thread).positions(segment).len() as u32).saturating_add(self.passes_left_out(thread, segment))
    }

    /// Whether the trace has all that a step's statement did before it.
    pub fn has_statement(&self, thread: ThreadId, point: Point) -> bool {
        let is_inside = |position| position >= self.start(thread);
        !self.is_window() || is_inside(point.position) && self.statement_of(thread, point).is_some_and(is_inside)
    }

    /// Whether what seems to be a register's last write before a point really is. From inside a prelude, a later pass may
    /// have taken the true one's place.
    pub fn is_sure_of_write(&self, thread: ThreadId, point: Point, register: Register, write: Option<Point>) -> bool {
        let plan = &self.subject.plan;
        let is_only_pass = |&site: &Site| self.passes_left_out(thread, plan[site].segment) == 0;
        point.position >= self.start(thread)
            || write.is_some_and(|write| {
                write.position == point.position
                    || self.subject.writers(plan[point.site].function, register).iter().all(is_only_pass)
            })
    }

    /// Whether a thread's pass logged what one in another run did. Addresses may differ between runs.
    pub fn logged_alike(&self, thread: ThreadId, position: Position, other: &Self, theirs: Position) -> bool {
        let is_address =
            |block: &Self, bits: u64| block.is_local(Address(bits)) || block.region_at(Address(bits)).is_some();
        self.subject.plan[self.path(thread).at(position)].slots.clone().map(Slot).all(|slot| {
            let both = self.logged(thread, position, slot).zip(other.logged(thread, theirs, slot));
            both.is_none_or(|(own, their)| own == their || is_address(self, own) && is_address(other, their))
        })
    }

    /// Whether a region has its bytes of the launch all through the run. One that ends as it began may have been
    /// written and restored in between, as a lock is.
    pub(super) fn stays_as_launched(&self, region: &Region) -> bool {
        let subject = &self.subject;
        let accesses = || subject.accesses.iter().filter_map(|&site| subject.access(site));
        let stays = |region: &&Region| {
            let is_written = subject.unseen_write.is_some()
                || accesses().any(|access| region.owner.may_be_written_by(access, &subject.launch));
            region.space == Space::Const || !may_change(region) && !is_written
        };
        let find =
            || self.recording.run.layout.regions.iter().filter(stays).map(|region| region.addresses.start).collect();
        self.unchanging.get_or_init(find).contains(&region.addresses.start)
    }

    /// Where the activation of each position of the prelude began, and the same for the calls that are in progress as
    /// the window opens, innermost last. A pass in any other call is an activation of its own.
    pub(super) fn calls_in_prelude(&self, thread: ThreadId) -> (Vec<Position>, Vec<Position>) {
        let plan = &self.subject.plan;
        let path = self.path(thread);
        let start = self.start(thread);
        let mut entries: Vec<Position> = Position::START.until(start).collect();
        let mut in_progress = Vec::new();
        let mut inner = path.end().previous().filter(|_| start > Position::START).map(|last| last.min(start));
        // Outside recursion, a function's last entry is that of its call in progress, and comes just after that call.
        while let Some(position) = inner {
            let function = plan[path.at(position)].function;
            let entered = path.positions(plan[plan[function].steps[0].site].segment);
            let entry = entered.iter().copied().rfind(|&entry| entry <= position).unwrap_or(Position::START);
            let own = entry.until(start).filter(|&at| plan[path.at(at)].function == function);
            own.for_each(|at| entries[at.index()] = entry);
            in_progress.insert(0, entry);
            inner = entry.previous();
        }
        (entries, in_progress)
    }

    /// `None` where it is never local memory, or is the same bytes on every pass.
    fn local_reach(&self, thread: ThreadId, position: Position, access: &Access) -> Option<Range<u64>> {
        let may_be_local = access.kind != AccessKind::Load && matches!(access.space, Space::Generic | Space::Local);
        let last = self.accessed(thread, position, access).filter(|address| !address.is_refused());
        match (&access.bounds, last) {
            _ if !may_be_local => None,
            (Bounds::Proven, _) => None,
            (Bounds::Argument { .. }, Some(last)) if !self.is_local(last) => None,
            (&Bounds::Variable { bytes: Some(bytes), .. }, Some(last)) => {
                Some(last.0.saturating_sub(bytes)..last.0.saturating_add(bytes))
            }
            _ => Some(0..u64::MAX),
        }
    }

    fn lost_writes(&self, thread: ThreadId) -> Vec<LostWrites> {
        let mut lost = Vec::new();
        for (before, segment, _) in self.prelude(thread).filter(|&(.., n_left_out)| n_left_out > 0) {
            for step in self.subject.plan.steps_of(segment) {
                if let Action::Access(access) = &step.action {
                    lost.extend(
                        self.local_reach(thread, before, access).map(|addresses| LostWrites { before, addresses }),
                    );
                }
            }
        }
        lost
    }

    /// Whether a pass that was left out may have written a local byte after a position.
    pub fn may_lack_write(&self, thread: ThreadId, address: Address, position: Position) -> bool {
        let lost = self.threads[thread.index()].lost_writes.get_or_init(|| self.lost_writes(thread));
        lost.iter().any(|writes| writes.before > position && address.is_in(&writes.addresses))
    }

    /// Whether nothing between two points orders the thread with another, or moves memory out of sight.
    fn is_quiet(&self, thread: ThreadId, from: Point, to: Point) -> bool {
        let plan = &self.subject.plan;
        let is_loud = |position: Position| {
            let mut steps = plan.steps_of(self.path(thread).at(position)).iter();
            steps.any(|step| {
                let orders = match &step.action {
                    Action::Access(access) => access.order().0 != lanewise_ptx::op::Order::Weak,
                    action => {
                        matches!(action, Action::Sync(_) | Action::Probe(Probe::Note(_))) || action.writes_unseen()
                    }
                };
                orders && (from..to).contains(&Point { position, site: step.site })
            })
        };
        from.position >= self.start(thread)
            && to.position.since(from.position) <= MAX_QUIET_SEGMENTS
            && !from.position.until(to.position.next()).any(is_loud)
    }

    /// What the thread itself has just read or written in shared or global memory, or is about to read.
    pub(super) fn own_knowledge(&self, thread: ThreadId, point: Point, address: Address) -> Option<Found> {
        let writes = self.writes_to(thread, address);
        let writes = &writes[writes.partition_point(|touch| touch.thread < thread)..];
        let writes = &writes[..writes.partition_point(|touch| touch.thread == thread)];
        let loaded =
            |load: Touch| Some(Found { word: self.word_read(&load)?, source: Source::Load(load), is_unordered: false });
        let written = last_before(writes, address, point);
        let is_current = |load: &Touch| {
            last_before(writes, address, load.point) == written && self.is_quiet(thread, point, load.point)
        };
        if let Some(load) = self.statement_load(thread, point, address).filter(is_current) {
            return loaded(load);
        }
        let read = last_before(self.loads_of(thread, address), address, point);
        let last = read.into_iter().chain(written).max_by_key(|touch| touch.point)?;
        match self.is_quiet(thread, last.point, point) {
            false => None,
            true if Some(last) == written => {
                Some(Found { word: self.word_written(&last)?, source: Source::Write(last), is_unordered: false })
            }
            true => loaded(last),
        }
    }
}
