//! Walks one trace and feeds the observer, in an order that its barriers, exchanges and flags allow.
//! Lanes of a warp that took the same path move together.

mod steps;
mod walker;

use lanewise_plan::{AccessKind, Action, Call, Callee, Plan, Probe, SegmentId, Site, Step};
use lanewise_trace::{Checks, Ending, FaultKind, ThreadId, Trace};

use walker::{Walker, walkers};

use super::flags::{Flags, Turn};
use super::setting::{Prepared, Setting};
use crate::happens_before::Scribe;
use crate::{Exchange, Lanes, Manner, Observer, Party, Place, Rendezvous};
use crate::{HappensBefore, WARP, each_lane, first_lane};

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
    /// Whether it follows unwritten values.
    follows_flow: bool,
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
            follows_flow: false,
            is_needed: vec![true; plan.segments.len()],
            waiting: Default::default(),
            sources: Default::default(),
        }
    }

    /// Where a trace is cut short, the checks end quietly.
    pub fn check(mut self, checks: Checks) {
        self.follows_flow = checks.uninitialized || checks.sync;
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
        self.observer.begin(block, n_threads, self.follows_flow);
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
            let arrived = release.arrivals.iter().map(|arrival| arrival.party.first_thread());
            match release.threads {
                Some(_) => scribe.meet(arrived, waiters().map(|party| party.first_thread())),
                None => {
                    scribe.meet((0..self.trace.n_threads()).map(ThreadId), waiters().map(|party| party.first_thread()))
                }
            }
        }
    }

    fn complete(&mut self, warp: usize, exchange: Exchange) {
        let offered = &self.sources[warp];
        let sources = offered[first_lane(exchange.present)].map(|_| offered.map(Option::unwrap_or_default));
        // It follows every flow that a check needs.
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
            let place = Place { site: step.site, caller: caller.filter(|_| plan[step.site].user_line.is_none()) };
            walker.place = place;
            if self.follows_flow {
                self.follow(Party { warp: walker.warp, lanes: walker.lanes, place }, &walker.calls, pass, step);
            }
            has_synchronised = match &step.action {
                Action::Access(access) => self.offer_access(walker, pass, access),
                Action::Sync(sync) => {
                    self.sync(walker.party(), position, pass, sync);
                    true
                }
                Action::Probe(Probe::Note(note)) => self.note(walker, pass, note),
                Action::Call(Call { callee: Callee::Function(_) | Callee::Pointer(_), .. })
                    if self.scribe.is_none() =>
                {
                    walker.calls.push(step.site);
                    false
                }
                Action::Return => {
                    walker.calls.pop();
                    false
                }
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
}
