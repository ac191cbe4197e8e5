//! Which accesses of a block happen before which. Barriers and whole-warp syncs, nearly all that kernels use, each
//! raise one number; only partial syncs and flags need vector clocks.
//!
//! Where the memory model leaves room, this errs towards order: a thread that has passed a fence, or has synchronised
//! with one that has, releases all that it knows at each atomic or volatile write, and each such read acquires.
//! Between blocks, the scopes of the fence, the write and the read must all take in both.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::access::{Reach, Touch};
use crate::{Access, Lanes, Party, Release, WARP, each_lane};

/// Flags share this many clocks, which bounds their memory. Sharing can only add order.
const FLAG_CLOCKS: u64 = 4093;

/// For each thread, the latest time up to which its accesses are known.
pub type Clock = Arc<Vec<u32>>;

/// What lanes have done, or have learnt of by synchronising with those that did.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    fenced: Lanes,
    /// Since the last barrier of the whole block.
    pub acquired: Lanes,
    /// Each of these is for the other blocks of the cluster, and then for the rest.
    fenced_for: [Lanes; 2],
    pub acquired_from: [Lanes; 2],
}

impl Facts {
    const COUNT: usize = 6;

    fn each(&mut self) -> [&mut Lanes; Self::COUNT] {
        let [fenced_near, fenced_far] = &mut self.fenced_for;
        let [acquired_near, acquired_far] = &mut self.acquired_from;
        [&mut self.fenced, &mut self.acquired, fenced_near, fenced_far, acquired_near, acquired_far]
    }
}

#[derive(Clone, Default)]
struct Warp {
    /// Its lanes' accesses up to this time are known to all of them.
    floor: u32,
    /// When its lanes last arrived at a barrier without waiting.
    left_at: u32,
    facts: Facts,
    cluster_arrivals: [u32; WARP],
    with_clocks: Lanes,
    clocks: [Option<Clock>; WARP],
}

#[derive(Default)]
pub struct Order {
    /// The time of an access made now. It goes on rising from block to block, so old records need no erasing.
    pub now: u32,
    /// Accesses up to this time are known to every thread.
    pub floor: u32,
    /// To the other blocks of the cluster, and to the rest.
    pub last_releases: [u32; 2],
    /// How many of the cluster's barriers the block has passed.
    pub cluster_waits: u32,
    pub is_guessed: bool,
    warps: Vec<Warp>,
    flags: FxHashMap<u64, Clock>,
    /// The address of the latest compare-and-swap, which is likely a lock.
    lock: Option<u64>,
}

fn join(into: &mut [u32], from: &[u32]) {
    into.iter_mut().zip(from).for_each(|(time, &other)| *time = other.max(*time));
}

impl Warp {
    /// Adds all that some lanes know at a time.
    fn tell(&self, party: Party, now: u32, clock: &mut [u32]) {
        let mut last: Option<&Clock> = None;
        for lane_clock in each_lane(party.lanes & self.with_clocks).filter_map(|lane| self.clocks[lane].as_ref()) {
            if last.replace(lane_clock).is_none_or(|last| !Arc::ptr_eq(last, lane_clock)) {
                join(clock, lane_clock);
            }
        }
        let own = &mut clock[party.warp * WARP..][..WARP];
        join(own, &[self.floor; WARP]);
        each_lane(party.lanes).for_each(|lane| own[lane] = now.max(own[lane]));
    }

    fn drop_clocks(&mut self) {
        each_lane(std::mem::take(&mut self.with_clocks)).for_each(|lane| self.clocks[lane] = None);
    }
}

impl Order {
    pub fn is_nearly_spent(&self) -> bool {
        self.now > u32::MAX / 4
    }

    /// Gives the time that has just ended.
    pub fn tick(&mut self) -> u32 {
        let now = self.now;
        self.now = now.saturating_add(1);
        now
    }

    pub fn begin(&mut self, n_threads: u32, is_guessed: bool) {
        self.warps.resize((n_threads as usize).div_ceil(WARP), Warp::default());
        for warp in &mut self.warps {
            warp.drop_clocks();
            warp.facts = Facts::default();
            warp.cluster_arrivals = [0; WARP];
        }
        self.cluster_waits = 0;
        self.flags.clear();
        (self.floor, self.is_guessed, self.lock) = (self.tick(), is_guessed, None);
    }

    #[inline]
    pub fn facts(&self, warp: usize) -> Facts {
        self.warps[warp].facts
    }

    /// Whether what `other` did at a time happens before what `thread` does now, barriers of the whole block aside.
    #[inline(always)]
    pub fn knows(&self, thread: u32, other: u32, time: u32) -> bool {
        if thread == other {
            return true;
        }
        let warp = &self.warps[thread as usize / WARP];
        (thread ^ other) < 32 && time <= warp.floor
            || warp.with_clocks != 0
                && warp.clocks[thread as usize % WARP].as_ref().is_some_and(|clock| time <= clock[other as usize])
    }

    /// The times up to which a warp's lanes all know of the whole block's accesses, and of one another's.
    pub fn floors(&self, warp: usize) -> (u32, u32) {
        (self.floor, self.warps[warp].floor)
    }

    /// What some lanes know beyond the floors. Those that share a clock come together.
    pub fn clocks(&self, party: Party) -> impl Iterator<Item = (Lanes, Option<&Clock>)> {
        let warp = &self.warps[party.warp];
        let mut rest = party.lanes;
        std::iter::from_fn(move || {
            let clock = warp.clocks[each_lane(rest).next()?].as_ref();
            let shares = |&lane: &usize| warp.clocks[lane].as_ref().map(Arc::as_ptr) == clock.map(Arc::as_ptr);
            let lanes = each_lane(rest).filter(shares).fold(0, |lanes, lane| lanes | 1 << lane);
            rest &= !lanes;
            Some((lanes, clock))
        })
    }

    /// Those who `listen` learn all that any of the parties knows.
    fn meet(&mut self, parties: impl Iterator<Item = (Party, bool)> + Clone, needs_clock: bool) {
        let mut holds = [false; Facts::COUNT];
        for (party, _) in parties.clone() {
            holds
                .iter_mut()
                .zip(self.warps[party.warp].facts.each())
                .for_each(|(holds, lanes)| *holds |= *lanes & party.lanes != 0);
        }
        let clock = needs_clock.then(|| {
            let mut clock = vec![0; self.warps.len() * WARP];
            for (party, listens) in parties.clone() {
                let warp = &self.warps[party.warp];
                warp.tell(party, if listens { self.now } else { warp.left_at }, &mut clock);
            }
            Arc::new(clock)
        });
        for (party, _) in parties.filter(|&(_, listens)| listens) {
            let warp = &mut self.warps[party.warp];
            holds
                .iter()
                .zip(warp.facts.each())
                .for_each(|(&holds, lanes)| *lanes |= if holds { party.lanes } else { 0 });
            if clock.is_some() {
                each_lane(party.lanes).for_each(|lane| warp.clocks[lane].clone_from(&clock));
                warp.with_clocks |= party.lanes;
            }
        }
    }

    pub fn barrier(&mut self, release: &Release) {
        let is_whole = release.threads.is_none() && release.arrivals.iter().all(|arrival| arrival.waits);
        self.meet(release.arrivals.iter().map(|arrival| (arrival.party, arrival.waits)), !is_whole);
        let time = self.tick();
        if is_whole {
            self.floor = time;
            for warp in &mut self.warps {
                warp.drop_clocks();
                warp.facts.acquired = 0;
            }
        }
    }

    #[inline]
    pub fn exchange(&mut self, party: Party, is_whole_warp: bool) {
        self.meet([(party, true)].into_iter(), !is_whole_warp || self.warps[party.warp].with_clocks != 0);
        let time = self.tick();
        if is_whole_warp {
            self.warps[party.warp].floor = time;
        }
    }

    /// A shuffle orders nothing. But a lane may well have told the others of a flag that it has seen.
    #[inline]
    pub fn share_facts(&mut self, party: Party) {
        let facts = &mut self.warps[party.warp].facts;
        if facts.acquired | facts.acquired_from[0] | facts.fenced != 0 {
            self.meet([(party, true)].into_iter(), false);
        }
    }

    pub fn arrive_in_cluster(&mut self, party: Party) {
        each_lane(party.lanes).for_each(|lane| self.warps[party.warp].cluster_arrivals[lane] += 1);
    }

    pub fn cluster_arrivals(&self, warp: usize, lane: usize) -> u32 {
        self.warps[warp].cluster_arrivals[lane]
    }

    /// Whether any thread may have heard from another block.
    pub fn has_acquired(&self) -> bool {
        self.warps.iter().any(|warp| warp.facts.acquired_from[0] != 0)
    }

    pub fn has_fenced(&self) -> bool {
        !self.flags.is_empty() || self.warps.iter().any(|warp| warp.facts.fenced != 0)
    }

    pub fn pass_by(&mut self, party: Party) {
        self.warps[party.warp].left_at = self.tick();
    }

    pub fn fence(&mut self, party: Party, reach: Reach) {
        let facts = &mut self.warps[party.warp].facts;
        facts.fenced |= party.lanes;
        facts.fenced_for[..reach.n_levels()].iter_mut().for_each(|lanes| *lanes |= party.lanes);
    }

    /// After a fence, a volatile write is a flag being raised, and a plain write to a lock is taken to open it.
    #[inline]
    pub fn touch(&self, access: &Access) -> Touch {
        let Party { warp, lanes, .. } = access.party;
        match access.manner.touch {
            touch if lanes & !self.warps[warp].facts.fenced != 0 => touch,
            Touch::VolatileWrite => Touch::AtomicWrite,
            Touch::Write if each_lane(lanes).all(|lane| Some(access.address(lane)) == self.lock) => {
                Touch::VolatileWrite
            }
            touch => touch,
        }
    }

    /// `reach` is the access's own, where other blocks can touch its memory.
    pub fn acquire(&mut self, access: &Access, reach: Reach) {
        let warp = &mut self.warps[access.party.warp];
        let lanes = access.party.lanes;
        warp.facts.acquired |= lanes;
        warp.facts.acquired_from[..reach.n_levels()].iter_mut().for_each(|acquired| *acquired |= lanes);
        if access.manner.touch == Touch::Swap {
            self.lock = Some(access.address(crate::first_lane(lanes)));
        }
        // Lanes that knew the same, and read the same flag, share the result.
        let mut last: Option<(Clock, &Clock, Clock)> = None;
        for lane in each_lane(if self.flags.is_empty() { 0 } else { lanes }) {
            let Some(flag) = self.flags.get(&(access.address(lane) % FLAG_CLOCKS)) else { continue };
            warp.with_clocks |= 1 << lane;
            warp.clocks[lane] = Some(match (warp.clocks[lane].take(), &last) {
                (Some(own), Some((before, same, after))) if Arc::ptr_eq(&own, before) && Arc::ptr_eq(flag, same) => {
                    after.clone()
                }
                (Some(own), _) if !Arc::ptr_eq(&own, flag) => {
                    let mut joined = Vec::clone(&own);
                    join(&mut joined, flag);
                    last.insert((own, flag, if joined == **flag { flag.clone() } else { Arc::new(joined) })).2.clone()
                }
                _ => flag.clone(),
            });
        }
    }

    pub fn release(&mut self, access: &Access, reach: Reach) {
        let party = access.party;
        let n_threads = self.warps.len() * WARP;
        let warp = &self.warps[party.warp];
        let mut lanes = party.lanes & if access.manner.releases { Lanes::MAX } else { warp.facts.fenced };
        if lanes == 0 {
            return;
        }
        while lanes != 0 {
            let address = access.address(crate::first_lane(lanes));
            let same =
                each_lane(lanes).filter(|&lane| access.address(lane) == address).fold(0, |same, lane| same | 1 << lane);
            let flag = self.flags.entry(address % FLAG_CLOCKS).or_insert_with(|| Arc::new(vec![0; n_threads]));
            warp.tell(party.only(same), self.now, Arc::make_mut(flag).as_mut_slice());
            lanes &= !same;
        }
        let time = self.tick();
        let fenced_for = self.warps[party.warp].facts.fenced_for;
        for (last, fenced) in self.last_releases.iter_mut().zip(fenced_for).take(reach.n_levels()) {
            if access.manner.releases || fenced & party.lanes != 0 {
                *last = time;
            }
        }
    }
}
