//! Feeds a device's traces to the observer, in an order that their barriers and exchanges allow.
//! Lanes of a warp that took the same path move together. Where a trace is cut short, the replay ends quietly.

use std::cell::OnceCell;

use lanewise_launch::Launch;
use lanewise_plan::{
    self as plan, Action, Call, Callee, Home, Plan, Probe, REFUSED, SegmentId, Site, Slot, Step, Sync, SyncKind,
};
use lanewise_ptx::{Operand, Space};
use lanewise_trace::{Checks, Ending, Fault, FaultKind, Layout, Owner, Path, Run, Trace};
use rustc_hash::FxHashMap;

use crate::{Access, Arrival, Exchange, Flow, Lanes, Manner, Observer, Party, Place, Rendezvous, Shuffle, Tally, WARP};
use crate::{BetweenBlocks, Observed, Suspects, digest, each_lane, first_lane};

/// Runs the checks that need history over each of a run's traces, and adds what they find to the run.
pub fn replay(plan: &Plan, launch: &Launch, run: &mut Run, checks: Checks) {
    let is_partial = |trace: &Trace| (0..trace.n_threads()).any(|thread| trace.ending(thread) == Ending::NotTraced);
    // With threads missing, any byte or lane might have come from one of them.
    let checks = if run.traces.iter().any(is_partial) { Checks::default() } else { checks };
    run.coverage.traced_blocks = Checks { nan: run.coverage.whole_grid.nan, ..checks };
    if !(checks.races || checks.uninitialized || checks.sync) {
        return;
    }
    let (mut faults, suspects) = observe(plan, launch, run, checks, None);
    if checks.races && !suspects.is_empty() {
        // A device hands a freed block to any other thread, with no sync that a trace shows.
        let is_heap = |address| run.layout.region_at(address).is_some_and(|region| region.owner == Owner::Heap);
        let (again, _) = observe(plan, launch, run, Checks { races: true, ..Checks::default() }, Some(&suspects));
        let is_race = |fault: &Fault| matches!(fault.kind, FaultKind::Race { address, .. } if !is_heap(address));
        faults.extend(again.into_faults().into_iter().filter(is_race));
    }
    // An engine finds some misuse of barriers and masks by itself, over the whole grid.
    let is_known = |new: &Fault| {
        run.faults.iter().any(|known| match (&known.kind, &new.kind) {
            (FaultKind::DivergentBarrier { .. }, FaultKind::DivergentBarrier { .. }) => true,
            (FaultKind::BadWarpMask { .. }, FaultKind::BadWarpMask { .. }) => {
                Place::of(&known.witness) == Place::of(&new.witness)
            }
            _ => false,
        })
    };
    let found = faults.into_faults().into_iter().filter(|fault| match fault.kind {
        FaultKind::Race { .. } => checks.races,
        FaultKind::BadWarpMask { .. } | FaultKind::DivergentBarrier { .. } => checks.sync && !is_known(fault),
        _ => true,
    });
    let mut all = Tally::default();
    all.extend(found);
    all.extend(run.faults.drain(..));
    run.faults = all.into_faults();
}

/// One walk through all the traces. Also gives the lines where their blocks collide, which a second walk judges.
fn observe(plan: &Plan, launch: &Launch, run: &Run, checks: Checks, suspects: Option<&Suspects>) -> (Tally, Suspects) {
    let mut observer = Observer::new(plan, checks, suspects);
    (observer.is_replay, observer.is_order_guessed) = (true, can_release(plan));
    let prepared = vec![OnceCell::new(); plan.sites.len()];
    for trace in &run.traces {
        let (rendezvous, waiting, sources) = Default::default();
        let (layout, observer, prepared) = (&run.layout, &mut observer, prepared.as_slice());
        Replay { plan, launch, layout, trace, observer, prepared, rendezvous, waiting, sources }.run();
    }
    let (Observed { mut faults, visits }, mut between) = (observer.take(), BetweenBlocks::in_unknown_order());
    between.add(visits, &mut faults);
    (faults, between.suspects)
}

fn can_release(plan: &Plan) -> bool {
    plan.functions.iter().flat_map(|function| &function.steps).any(|step| match &step.action {
        Action::Sync(sync) => sync.kind == SyncKind::Fence,
        Action::Access(access) => Manner::of(access).releases,
        _ => false,
    })
}

/// What is worked out once for each step.
#[derive(Clone)]
struct Prepared {
    flow: Option<Flow>,
    /// For a function's first step, the flow that begins it; for a call, the one after it.
    edge: Option<Flow>,
    manner: Option<Manner>,
}

/// Lanes of one warp on one path.
struct Walker<'a> {
    warp: usize,
    lanes: Lanes,
    path: &'a Path,
    position: u32,
    passes: FxHashMap<SegmentId, u32>,
    calls: Vec<Site>,
    /// Of the step that it last ran.
    place: Place,
}

struct Replay<'a, 'o> {
    plan: &'a Plan,
    launch: &'a Launch,
    layout: &'a Layout,
    trace: &'a Trace,
    observer: &'a mut Observer<'o>,
    prepared: &'a [OnceCell<Prepared>],
    rendezvous: Rendezvous,
    /// For each warp, its lanes that wait or have ended.
    waiting: [Lanes; WARP],
    /// For each warp, the lane that each of those at a shuffle reads from.
    sources: [[Option<u32>; WARP]; WARP],
}

impl<'a> Replay<'a, '_> {
    fn walkers(&self) -> Vec<Walker<'a>> {
        let (trace, mut walkers) = (self.trace, Vec::<Walker>::new());
        for thread in 0..trace.n_threads() {
            let (warp, lane, path) = (thread as usize / WARP, 1 << (thread % 32), trace.path(thread));
            let mut in_warp = walkers.iter_mut().rev().take_while(|walker| walker.warp == warp);
            match in_warp.find(|walker| std::ptr::eq(walker.path, path)) {
                Some(walker) => walker.lanes |= lane,
                None => {
                    let (position, passes, calls, place) = Default::default();
                    walkers.push(Walker { warp, lanes: lane, path, position, passes, calls, place });
                }
            }
        }
        walkers
    }

    fn run(mut self) {
        let (block, n_threads) = (self.trace.block, self.trace.n_threads());
        if !(1..=(WARP * WARP) as u32).contains(&n_threads) {
            return;
        }
        let mut walkers = self.walkers();
        let is_whole =
            (0..n_threads).all(|thread| matches!(self.trace.ending(thread), Ending::Finished | Ending::Faulted));
        self.rendezvous.reset(n_threads);
        self.observer.begin(block, n_threads, true);
        loop {
            let mut has_moved = false;
            for walker in &mut walkers {
                while walker.lanes & self.waiting[walker.warp] == 0 {
                    has_moved = true;
                    self.advance(walker);
                    self.settle(walker.warp);
                }
            }
            if has_moved {
                continue;
            }
            let Some((warp, exchange)) = self.rendezvous.take_stuck_exchange().filter(|_| is_whole) else {
                return if is_whole { self.observer.end() } else { self.observer.break_off() };
            };
            let Exchange { mask, present } = exchange;
            for walker in walkers.iter().filter(|walker| walker.warp == warp && walker.lanes & present != 0) {
                let party = Party { warp, lanes: walker.lanes & present, place: walker.place };
                self.observer.faults.add_party(FaultKind::BadWarpMask { mask, present, source: None }, block, party);
            }
            self.complete(warp, exchange);
        }
    }

    fn settle(&mut self, warp: usize) {
        while let Some(exchange) = self.rendezvous.take_exchange(warp) {
            self.complete(warp, exchange);
        }
        while let Some(release) = self.rendezvous.take_release() {
            self.observer.barrier(&release, self.rendezvous.finished());
            for Arrival { party, .. } in release.arrivals.iter().filter(|arrival| arrival.waits) {
                self.waiting[party.warp] &= !party.lanes;
            }
        }
    }

    fn complete(&mut self, warp: usize, exchange: Exchange) {
        let own = &self.sources[warp];
        let sources = own[first_lane(exchange.present)].map(|_| own.map(Option::unwrap_or_default));
        // It follows every flow already.
        _ = self.observer.exchange(warp, exchange, self.rendezvous.live(warp), sources.as_ref());
        self.waiting[warp] &= !exchange.present;
    }

    fn prepared(&self, site: Site) -> &'a Prepared {
        let (info, step) = (self.plan[site], self.plan.step(site));
        let function = &self.plan[info.function];
        self.prepared[site.index()].get_or_init(|| Prepared {
            flow: Flow::before(function, &step.action),
            edge: match &step.action {
                Action::Call(call) => Some(Flow::after(function, call)),
                _ => (info.step == 0).then(|| Flow::begin(function)),
            },
            manner: if let Action::Access(access) = &step.action { Some(Manner::of(access)) } else { None },
        })
    }

    /// Through one segment, or off the end of the path.
    fn advance(&mut self, walker: &mut Walker) {
        let (plan, warp, lanes) = (self.plan, walker.warp, walker.lanes);
        if walker.position == walker.path.len() {
            self.waiting[warp] |= lanes;
            for party in each_lane(lanes).map(|lane| Party { warp, lanes: 1 << lane, place: walker.place }) {
                if let ending @ (Ending::Finished | Ending::Faulted) = self.trace.ending(party.witness(0).thread) {
                    self.rendezvous.exit(party, ending == Ending::Finished);
                }
            }
            return;
        }
        let segment = walker.path.at(walker.position);
        let pass = walker.passes.entry(segment).and_modify(|pass| *pass += 1).or_default();
        let (pass, depth) = (*pass, walker.calls.len());
        let caller = walker.calls.iter().rev().copied().find(|&call| plan[call].user_line.is_some());
        walker.position += 1;
        for &Step { site, ref action } in plan.steps_of(segment) {
            walker.place = Place { site, caller: caller.filter(|_| plan[site].user_line.is_none()) };
            let (party, prepared) = (Party { warp, lanes, place: walker.place }, self.prepared(site));
            for flow in prepared.edge.iter().filter(|_| plan[site].step == 0).chain(&prepared.flow) {
                self.observer.follow(party, depth, flow, &|_, _| None);
            }
            match action {
                Action::Access(access) => self.access(party, depth, pass, access, prepared),
                Action::Sync(sync) => self.sync(party, pass, sync),
                Action::Call(Call { callee: Callee::Function(_) | Callee::Pointer(_), .. }) => walker.calls.push(site),
                Action::Return => {
                    if let Some(flow) = walker.calls.pop().and_then(|call| self.prepared(call).edge.as_ref()) {
                        self.observer.follow(party, depth - 1, flow, &|_, _| None);
                    }
                }
                &Action::Probe(Probe::Log { slot, value }) if plan[segment].steps.start == 0 => {
                    self.renew(party, pass, slot, value)
                }
                _ => {}
            }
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
        if self.layout.shared_window.contains(&address) {
            return (Space::Shared, true);
        } else if self.layout.local_window.contains(&address) {
            return (Space::Local, true);
        }
        let is_blank = self.layout.region_at(address).is_some_and(|region| match region.owner {
            Owner::Allocation(index) => !self.launch.allocations[index as usize].is_written,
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
            (offsets[lane], digests[lane]) = (address as u32, self.digest(party.thread(lane), pass, access));
            let part = (address >> 32 << 32, self.describe(address));
            match parts.iter_mut().find(|own| own.0 == part) {
                Some(own) => own.1 |= 1 << lane,
                None => parts.push((part, 1 << lane)),
            }
        }
        for ((base, (space, is_blank)), lanes) in parts {
            // It follows every flow already.
            _ = self.observer.access(&Access {
                party: party.only(lanes),
                manner,
                space,
                bytes: access.bytes,
                base,
                offsets: &offsets,
                digests: &digests,
                is_read_only: false,
                was_blank: is_blank.then_some(&|_| u8::MAX),
                flow: prepared.flow.as_ref().map(|flow| (flow, depth)),
            });
        }
    }

    fn sync(&mut self, party: Party, pass: u32, Sync { instruction, kind, logged }: &Sync) {
        let trace = self.trace;
        let value = |operand: &Operand, lane: usize| match operand {
            Operand::Int(value) => *value as u32,
            _ => {
                let slot = logged.iter().find(|own| Some(own.0) == operand.register()).map(|own| own.1);
                slot.and_then(|slot| trace.value(party.thread(lane), slot, pass)).unwrap_or(0) as u32
            }
        };
        let (warp, first) = (party.warp, first_lane(party.lanes));
        match kind {
            SyncKind::Fence => self.observer.fence(party),
            &SyncKind::Barrier { ref id, ref threads, waits } => {
                let is_aligned = instruction.opcode == "bar" || instruction.has("aligned");
                let threads = threads.as_ref().map(|threads| value(threads, first)).filter(|&threads| threads != 0);
                self.rendezvous.arrive(value(id, first), threads, Arrival { party, waits, is_aligned, votes: 0 });
                if waits { self.waiting[warp] |= party.lanes } else { self.observer.pass_by(party) }
            }
            SyncKind::Warp { mask } => {
                let (mut masks, shuffle) = ([0; WARP], Shuffle::of(instruction));
                for lane in each_lane(party.lanes) {
                    masks[lane] = value(mask, lane);
                    self.sources[warp][lane] = match (shuffle, instruction.sources()) {
                        (Some(mode), [_, b, c, ..]) => {
                            Some(mode.source(lane, value(b, lane), value(c, lane)).unwrap_or(lane) as u32)
                        }
                        _ => None,
                    };
                }
                self.observer.offer(party, &masks);
                self.rendezvous.offer(warp, party.lanes, &masks, Exchange::kind_of(instruction));
                self.waiting[warp] |= party.lanes;
            }
        }
    }
}
