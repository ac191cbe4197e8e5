//! Walks one trace and feeds the observer, in an order that its barriers, exchanges and flags allow.
//! Lanes of a warp that took the same path move together.

use lanewise_launch::Launch;
use lanewise_plan::{
    self as plan, AccessKind, Action, Call, Callee, Event, Home, Note, Plan, Probe, REFUSED, SegmentId, Site, Slot,
    Step, Sync, SyncKind,
};
use lanewise_ptx::{Op, Operand, Space};
use lanewise_trace::{Ending, FaultKind, Owner, Path, Position, ThreadId, Trace};
use rustc_hash::FxHashMap;

use super::flags::{FlagAccess, Flags, Turn};
use super::setting::{Prepared, Setting};
use crate::happens_before::Scribe;
use crate::{Access, Arrival, Exchange, ExchangeKind, Gathering, Lanes, Manner, Observer, Party, Place, Rendezvous};
use crate::{HappensBefore, Point, WARP, digest, each_lane, first_lane};

/// Lanes of one warp on one path.
struct Walker<'a> {
    warp: usize,
    lanes: Lanes,
    path: &'a Path,
    /// The next step to run: its segment's position, and its index in that segment.
    position: Position,
    step: usize,
    /// For each segment, the number of its latest pass.
    passes: FxHashMap<SegmentId, u32>,
    calls: Vec<Site>,
    /// Of the step that it last ran.
    place: Place,
    /// It has synchronised, or has not begun.
    is_resuming: bool,
    has_ended: bool,
}

impl Walker<'_> {
    fn party(&self) -> Party {
        Party { warp: self.warp, lanes: self.lanes, place: self.place }
    }

    /// Just after the step that it last ran.
    fn point(&self) -> Point {
        match self.step {
            0 => Point::start_of(self.position),
            _ => Point { position: self.position, site: self.place.site }.after(),
        }
    }
}

fn walkers<'a>(trace: &'a Trace, launch: &Launch) -> Vec<Walker<'a>> {
    let mut walkers = Vec::<Walker>::new();
    let mut absent = launch.absent_threads(trace.block).peekable();
    for thread in (0..trace.n_threads()).filter(|thread| absent.next_if_eq(thread).is_none()) {
        let warp = thread as usize / WARP;
        let lane = 1 << (thread % 32);
        let path = trace.path(thread);
        let mut in_warp = walkers.iter_mut().rev().take_while(|walker| walker.warp == warp);
        match in_warp.find(|walker| std::ptr::eq(walker.path, path)) {
            Some(walker) => walker.lanes |= lane,
            None => walkers.push(Walker {
                warp,
                lanes: lane,
                path,
                position: Position::START,
                step: 0,
                passes: FxHashMap::default(),
                calls: Vec::new(),
                place: Place::default(),
                is_resuming: true,
                has_ended: false,
            }),
        }
    }
    walkers
}

fn threads(party: Party) -> impl Iterator<Item = u32> {
    each_lane(party.lanes).map(move |lane| party.thread(lane))
}

pub struct Replay<'a, 'o> {
    setting: &'a Setting<'a>,
    plan: &'a Plan,
    trace: &'a Trace,
    observer: &'a mut Observer<'o>,
    rendezvous: Rendezvous,
    flags: Flags,
    /// Present when the walk is for the order alone, and so passes over every step that has no part in it.
    scribe: Option<Scribe>,
    /// For each segment, whether the walk needs any of its steps.
    is_needed: Vec<bool>,
    /// For each warp, its lanes that wait or have ended.
    waiting: [Lanes; WARP],
    /// For each warp, the lane that each of those at a shuffle reads from.
    sources: [[Option<u32>; WARP]; WARP],
}

impl<'a, 'o> Replay<'a, 'o> {
    pub fn new(setting: &'a Setting<'a>, trace: &'a Trace, observer: &'a mut Observer<'o>) -> Self {
        let plan = setting.plan;
        Self {
            setting,
            plan,
            trace,
            observer,
            rendezvous: Rendezvous::default(),
            flags: if setting.can_release { Flags::of(setting, trace) } else { Flags::default() },
            scribe: None,
            is_needed: vec![true; plan.segments.len()],
            waiting: Default::default(),
            sources: Default::default(),
        }
    }

    /// Where a trace is cut short, the checks end quietly.
    pub fn check(mut self) {
        if self.walk(&mut walkers(self.trace, self.setting.launch)) {
            self.observer.end(self.rendezvous.have_all_finished());
        } else {
            self.observer.break_off(self.setting.can_release);
        }
    }

    pub fn order(mut self) -> HappensBefore {
        let orders = |step: &Step| match &step.action {
            Action::Access(access) => {
                !self.flags.is_empty() && (access.kind != AccessKind::Load || !Manner::of(access).touch.is_plain())
            }
            action => matches!(action, Action::Sync(_) | Action::Probe(Probe::Note(_))),
        };
        let segments = (0..self.plan.segments.len() as u32).map(SegmentId);
        self.is_needed = segments.map(|segment| self.plan.steps_of(segment).iter().any(orders)).collect();
        let mut walkers = walkers(self.trace, self.setting.launch);
        self.scribe =
            Some(Scribe::new(self.trace.n_threads(), walkers.iter().map(|walker| (walker.warp, walker.lanes))));
        self.walk(&mut walkers);
        let mut scribe = self.scribe.expect("the walk keeps it");
        for walker in walkers.iter().filter(|walker| !walker.has_ended) {
            scribe.abandon(walker.party().first_thread(), walker.point());
        }
        scribe.finish(std::mem::take(&mut self.observer.flights.ledger))
    }

    /// Says whether the traces tell all that the block did.
    fn walk(&mut self, walkers: &mut [Walker]) -> bool {
        let block = self.trace.block;
        let n_threads = self.trace.n_threads();
        if !(1..=(WARP * WARP) as u32).contains(&n_threads) {
            return false;
        }
        let is_whole =
            (0..n_threads).all(|thread| matches!(self.trace.ending(thread), Ending::Finished | Ending::Faulted));
        self.rendezvous.reset(n_threads, self.setting.launch.absent_threads(block));
        self.observer.begin(block, n_threads, self.scribe.is_none());
        while !self.scribe.as_ref().is_some_and(Scribe::is_full) {
            let mut has_moved = false;
            for walker in walkers.iter_mut() {
                while walker.lanes & self.waiting[walker.warp] == 0 {
                    has_moved = true;
                    self.advance(walker);
                    self.settle(walker.warp);
                }
            }
            if has_moved || self.give_turns(walkers) {
                continue;
            }
            let goes_on = is_whole || self.scribe.is_some();
            let Some((warp, exchange)) = self.rendezvous.take_stuck_exchange().filter(|_| goes_on) else { break };
            let Exchange { mask, present, .. } = exchange;
            for walker in walkers.iter().filter(|walker| walker.warp == warp && walker.lanes & present != 0) {
                let party = walker.party().only(present);
                self.observer.faults.add_party(FaultKind::BadWarpMask { mask, present, source: None }, block, party);
            }
            self.complete(warp, exchange);
        }
        is_whole
    }

    fn settle(&mut self, warp: usize) {
        while let Some(exchange) = self.rendezvous.take_exchange(warp) {
            self.complete(warp, exchange);
        }
        while let Some(release) = self.rendezvous.take_release() {
            self.observer.barrier(&release, self.rendezvous.finished());
            let waiters = || release.arrivals.iter().filter(|arrival| arrival.waits).map(|arrival| arrival.party);
            waiters().for_each(|party| self.waiting[party.warp] &= !party.lanes);
            let Some(scribe) = &mut self.scribe else { continue };
            let first_thread = |party: Party| party.first_thread();
            let arrived = release.arrivals.iter().map(|arrival| first_thread(arrival.party));
            match release.threads {
                Some(_) => scribe.meet(arrived, waiters().map(first_thread)),
                None => scribe.meet((0..self.trace.n_threads()).map(ThreadId), waiters().map(first_thread)),
            }
        }
    }

    fn complete(&mut self, warp: usize, exchange: Exchange) {
        let offered = &self.sources[warp];
        let sources = offered[first_lane(exchange.present)].map(|_| offered.map(Option::unwrap_or_default));
        // It follows every flow already.
        _ = self.observer.exchange(warp, exchange, self.rendezvous.live(warp), sources.as_ref());
        self.waiting[warp] &= !exchange.present;
        if let Some(scribe) = &mut self.scribe {
            scribe.exchange(Party { warp, lanes: exchange.present, place: Place::default() });
        }
    }

    /// Lets the next accesses to flags take effect. False when nobody waits at one.
    fn give_turns(&mut self, walkers: &[Walker]) -> bool {
        let turns = self.flags.take_turns();
        if self.flags.has_guessed_a_phase {
            self.observer.guess_a_phase();
        }
        let walker_of = |turn: &Turn| {
            let warp = turn.thread as usize / WARP;
            let in_warp = &walkers[walkers.partition_point(|walker| walker.warp < warp)..];
            in_warp.iter().find(|walker| walker.lanes >> (turn.thread % 32) & 1 == 1).expect("each thread has one")
        };
        let go_together = |turn: &Turn, next: &Turn| {
            turn.is_certain == next.is_certain && std::ptr::eq(walker_of(turn), walker_of(next))
        };
        for together in turns.chunk_by(go_together) {
            let walker = walker_of(&together[0]);
            let party = walker.party().only(together.iter().fold(0, |lanes, turn| lanes | 1 << (turn.thread % 32)));
            let Action::Access(access) = &self.plan.step(party.place.site).action else { continue };
            let pass = walker.passes[&self.plan[party.place.site].segment];
            let mut prepared = self.prepared(party.place.site).clone();
            if let (Some(scribe), Some(manner)) = (&mut self.scribe, &mut prepared.manner) {
                // The checks err towards order, so as to raise no false alarm. A value must not rest on a guess.
                manner.acquires &= together[0].is_certain;
                for thread in threads(party) {
                    let address = self.trace.value(thread, access.address, pass).unwrap_or_default();
                    scribe.touch_flag(ThreadId(thread), address, manner.touch.writes());
                }
            }
            self.access(party, walker.calls.len(), pass, access, &prepared);
            self.waiting[party.warp] &= !party.lanes;
        }
        !turns.is_empty()
    }

    fn prepared(&self, site: Site) -> &'a Prepared {
        self.setting.prepared(site)
    }

    /// To the end of a segment or an access to a flag, or off the end of the path.
    fn advance(&mut self, walker: &mut Walker) {
        if let Some(scribe) = self.scribe.as_mut().filter(|_| std::mem::take(&mut walker.is_resuming)) {
            scribe.resume(walker.party(), walker.point(), self.observer.order());
        }
        let plan = self.plan;
        let path = walker.path;
        let needed = walker.position.until(path.end()).find(|&position| self.is_needed[path.at(position).index()]);
        walker.position = needed.unwrap_or(path.end());
        if needed.is_none() {
            return self.end(walker);
        }
        let position = walker.position;
        let segment = path.at(walker.position);
        let is_new_pass = walker.step == 0;
        let pass = *walker.passes.entry(segment).and_modify(|pass| *pass += u32::from(is_new_pass)).or_default();
        let caller = walker.calls.iter().rev().copied().find(|&call| plan[call].user_line.is_some());
        let steps = plan.steps_of(segment);
        let mut has_synchronised = false;
        while let Some(step) = steps.get(walker.step).filter(|_| !has_synchronised) {
            walker.step += 1;
            walker.place = Place { site: step.site, caller: caller.filter(|_| plan[step.site].user_line.is_none()) };
            if self.scribe.is_none() {
                self.follow(walker, pass, step);
            }
            has_synchronised = match &step.action {
                Action::Access(access) => self.offer_access(walker, pass, access),
                Action::Sync(sync) => {
                    self.sync(walker.party(), position, pass, sync);
                    true
                }
                Action::Probe(Probe::Note(note)) => self.note(walker, pass, note),
                _ => false,
            };
        }
        if walker.step == steps.len() {
            (walker.position, walker.step) = (position.next(), 0);
        }
        if let Some(scribe) = self.scribe.as_mut().filter(|_| has_synchronised) {
            scribe.pause(walker.party().first_thread(), position);
            walker.is_resuming = true;
        }
    }

    fn end(&mut self, walker: &mut Walker) {
        self.waiting[walker.warp] |= walker.lanes;
        walker.has_ended = true;
        for lane in each_lane(walker.lanes) {
            let party = walker.party().only(1 << lane);
            let ending = self.trace.ending(party.thread(lane));
            if let Some(scribe) = &mut self.scribe {
                scribe.pause(party.thread_id(lane), walker.position.back(1));
                scribe.end(party.thread_id(lane), ending, self.observer.order());
            }
            // The checks stop where a thread is missing. The order goes on without it, and notes the gap.
            if self.scribe.is_some() || matches!(ending, Ending::Finished | Ending::Faulted) {
                self.rendezvous.exit(party, ending == Ending::Finished);
            }
        }
    }

    /// Follows unwritten values through a step, and into and out of calls.
    fn follow(&mut self, walker: &mut Walker, pass: u32, &Step { site, ref action }: &Step) {
        let party = walker.party();
        let depth = walker.calls.len();
        let info = self.plan[site];
        let prepared = self.prepared(site);
        for flow in prepared.edge.iter().filter(|_| info.step == 0).chain(&prepared.flow) {
            self.observer.follow(party, depth, flow, &|_, _| None);
        }
        match action {
            Action::Call(Call { callee: Callee::Function(_) | Callee::Pointer(_), .. }) => walker.calls.push(site),
            Action::Return => {
                if let Some(flow) = walker.calls.pop().and_then(|call| self.prepared(call).edge.as_ref()) {
                    self.observer.follow(party, depth - 1, flow, &|_, _| None);
                }
            }
            &Action::Probe(Probe::Log { slot, value }) if self.plan[info.segment].steps.start == 0 => {
                self.renew(party, pass, slot, value)
            }
            _ => {}
        }
    }

    /// Says whether the lanes have waited for something.
    fn note(&mut self, walker: &Walker, pass: u32, note: &Note) -> bool {
        let party = walker.party();
        let slot = self.prepared(party.place.site).operand;
        let value = |lane: usize| {
            slot.and_then(|slot| self.trace.value(party.thread(lane), slot, pass)).unwrap_or(plan::NO_SIGNAL)
        };
        let has_waited = self.observer.note(party, note.event, &value);
        if let Some(scribe) = &mut self.scribe {
            for lane in each_lane(party.lanes) {
                match note.event {
                    Event::Begin(_) => scribe.begin_copy(
                        party.thread_id(lane),
                        walker.point(),
                        self.observer.flights.batch_of(party.warp, lane),
                    ),
                    Event::End => scribe.end_copy(party.thread_id(lane), walker.point()),
                    _ => {}
                }
            }
        }
        has_waited
    }

    /// A plain access takes effect at once. Says whether this is one to a flag, which waits for its turn.
    fn offer_access(&mut self, walker: &Walker, pass: u32, access: &plan::Access) -> bool {
        let party = walker.party();
        let prepared = self.prepared(walker.place.site);
        let mut offered = 0;
        if !self.flags.is_empty() {
            for lane in each_lane(party.lanes) {
                let thread = party.thread(lane);
                match FlagAccess::of(self.trace, thread, pass, access, prepared) {
                    Some(made) => {
                        self.flags.offer(thread, made);
                        offered |= 1 << lane;
                    }
                    None => self.overwrite_flags(thread, pass, access),
                }
            }
        }
        self.waiting[party.warp] |= offered;
        if self.scribe.is_none() {
            self.access(party.only(!offered), walker.calls.len(), pass, access, prepared);
        }
        offered != 0
    }

    fn overwrite_flags(&mut self, thread: u32, pass: u32, access: &plan::Access) {
        let Some(address) = self.trace.value(thread, access.address, pass) else { return };
        let bytes = access.element_bytes();
        for (index, &slot) in (0..).zip(&access.written) {
            let element = address.wrapping_add((index * bytes).into());
            self.flags.overwrite(element, bytes, self.trace.value(thread, slot, pass));
        }
    }

    /// A function logs the address of each of its frames as it begins.
    fn renew(&mut self, party: Party, pass: u32, slot: Slot, logged: lanewise_ptx::Register) {
        let function = &self.plan[self.plan[party.place.site].function];
        let local = function.homes.iter().find_map(|home| match home {
            Home::Memory { symbol, address } if *address == logged => {
                function.locals.iter().find(|local| local.name == *symbol)
            }
            _ => None,
        });
        if let Some((local, start)) = local.zip(self.trace.value(party.witness(0).thread, slot, pass)) {
            self.observer.renew(party.warp, party.lanes, start..start.saturating_add(local.bytes()));
        }
    }

    fn digest(&self, thread: u32, pass: u32, access: &plan::Access) -> u32 {
        let bytes = access.element_bytes();
        access.written.iter().fold(0, |so_far, &slot| match self.trace.value(thread, slot, pass).unwrap_or(0) {
            value if bytes == 8 => digest(digest(so_far, value as u32), (value >> 32) as u32),
            value => digest(so_far, value as u32 & !u32::MAX.unbounded_shl(8 * bytes)),
        })
    }

    /// Its space, and whether it began unwritten.
    fn describe(&self, address: u64) -> (Space, bool) {
        if self.setting.layout.shared_window.contains(&address) {
            return (Space::Shared, true);
        } else if self.setting.layout.local_window.contains(&address) {
            return (Space::Local, true);
        }
        let is_blank = self.setting.layout.region_at(address).is_some_and(|region| match region.owner {
            Owner::Allocation(index) => !self.setting.launch.allocations[index as usize].is_written,
            _ => region.owner == Owner::Heap,
        });
        (Space::Global, is_blank)
    }

    fn access(&mut self, party: Party, depth: usize, pass: u32, access: &plan::Access, prepared: &Prepared) {
        let (Some(manner), mut offsets, mut digests) = (prepared.manner, [0; WARP], [0; WARP]) else { return };
        let mut parts: Vec<(_, Lanes)> = Vec::new();
        let is_sound =
            |address: &u64| address & REFUSED == 0 && access.bytes <= 32 && address.is_multiple_of(access.bytes.into());
        for lane in each_lane(party.lanes) {
            let Some(address) = self.trace.value(party.thread(lane), access.address, pass).filter(is_sound) else {
                continue;
            };
            let peer = self.setting.layout.peer_of(self.setting.launch, address);
            let address = peer.map_or(address, |(_, in_peer)| in_peer);
            offsets[lane] = address as u32;
            digests[lane] = self.digest(party.thread(lane), pass, access);
            let part = (address >> 32 << 32, self.describe(address), peer.map(|(rank, _)| rank));
            match parts.iter_mut().find(|(known, _)| *known == part) {
                Some((_, lanes)) => *lanes |= 1 << lane,
                None => parts.push((part, 1 << lane)),
            }
        }
        for ((base, (space, is_blank), peer), lanes) in parts {
            // It follows every flow already.
            _ = self.observer.access(&Access {
                party: party.only(lanes),
                manner,
                space,
                peer,
                bytes: access.bytes,
                base,
                offsets: &offsets,
                digests: &digests,
                is_read_only: false,
                was_blank: is_blank.then_some(&|_| u8::MAX),
                flow: prepared.flow.as_ref().filter(|_| self.scribe.is_none()).map(|flow| (flow, depth)),
            });
        }
    }

    fn sync(&mut self, party: Party, position: Position, pass: u32, sync @ Sync { instruction, kind, logged }: &Sync) {
        let trace = self.trace;
        let value = |operand: &Operand, lane: usize| match operand {
            Operand::Int(value) => *value as u32,
            _ => {
                let slot =
                    logged.iter().find(|&&(register, _)| Some(register) == operand.register()).map(|&(_, slot)| slot);
                slot.and_then(|slot| trace.value(party.thread(lane), slot, pass)).unwrap_or(0) as u32
            }
        };
        let warp = party.warp;
        let first = first_lane(party.lanes);
        match kind {
            SyncKind::Fence => {
                if let Op::Fence(fence) = instruction.op() {
                    self.observer.fence(party, fence);
                }
            }
            SyncKind::Team(_) | SyncKind::Cluster { .. } => {
                let Some(gathering) = Gathering::of(kind, self.setting.launch) else { return };
                if let Some(scribe) = self.scribe.as_mut().filter(|_| gathering == Gathering::ClusterWait) {
                    scribe.barrier(party.thread_id(first), position);
                }
                self.observer.gather(party, gathering);
                self.rendezvous.gather(gathering, party);
                self.waiting[warp] |= if gathering.waits() { party.lanes } else { 0 };
            }
            &SyncKind::Barrier { ref id, ref threads, waits } => {
                let is_aligned = matches!(instruction.op(), Op::Barrier(barrier) if barrier.is_aligned);
                let threads = threads.as_ref().map(|threads| value(threads, first)).filter(|&threads| threads != 0);
                if let Some(scribe) = &mut self.scribe
                    && threads.is_none_or(|threads| threads >= trace.n_threads())
                {
                    scribe.barrier(party.thread_id(first), position);
                }
                self.rendezvous.arrive(value(id, first), threads, Arrival { party, waits, is_aligned, votes: 0 });
                if waits { self.waiting[warp] |= party.lanes } else { self.observer.pass_by(party) }
            }
            SyncKind::Warp { mask } => {
                let mut masks = [0; WARP];
                let shuffle = sync.shuffle();
                for lane in each_lane(party.lanes) {
                    masks[lane] = value(mask, lane);
                    self.sources[warp][lane] = match (shuffle, instruction.sources()) {
                        (Some(mode), [_, b, c, ..]) => {
                            Some(mode.source(lane, value(b, lane), value(c, lane)).unwrap_or(lane) as u32)
                        }
                        _ => None,
                    };
                }
                if let Some(scribe) = &mut self.scribe {
                    scribe.offer(party.thread_id(first), position);
                }
                self.observer.offer(party, &masks);
                self.rendezvous.offer(warp, party.lanes, &masks, ExchangeKind::of(instruction));
                self.waiting[warp] |= party.lanes;
            }
        }
    }
}
