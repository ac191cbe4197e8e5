//! Decides when a barrier or a warp exchange is complete, as the hardware does. A thread that has exited holds up
//! neither. The simulator and the replay of a trace both wait here, so that they agree on who met whom.

use std::hash::BuildHasher;

use lanewise_ptx::Instruction;
use rustc_hash::FxBuildHasher;

use crate::{Lanes, Party, WARP, each_lane, first_lane};

const BARRIERS: usize = lanewise_plan::BARRIERS as usize;

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub party: Party,
    /// False for a `bar.arrive`.
    pub waits: bool,
    /// Whether the instruction promises that the whole block executes this very one.
    pub is_aligned: bool,
    /// The lanes whose predicate is true, in a `bar.red`.
    pub votes: Lanes,
}

/// A barrier that has completed.
#[derive(Clone, Debug, Default)]
pub struct Release {
    pub arrivals: Vec<Arrival>,
    /// Absent when the whole block takes part.
    pub threads: Option<u32>,
}

#[derive(Clone, Debug, Default)]
struct Barrier {
    release: Release,
    arrived: [Lanes; WARP],
    /// One bit for each warp whose live lanes have all arrived.
    complete_warps: u32,
}

/// The lanes that met at a warp-wide instruction, and the mask that they gave.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub mask: Lanes,
    pub present: Lanes,
}

impl Exchange {
    /// The same for instructions that can meet one another.
    pub fn kind_of(instruction: &Instruction) -> u64 {
        FxBuildHasher.hash_one(instruction.op())
    }
}

#[derive(Clone, Debug, Default)]
struct Warp {
    live: Lanes,
    /// Who waits with which mask, for which kind of instruction.
    waiting: Vec<(u64, Exchange)>,
}

#[derive(Debug, Default)]
pub struct Rendezvous {
    warps: Vec<Warp>,
    live_warps: u32,
    barriers: [Barrier; BARRIERS],
    /// One bit for each barrier that somebody has arrived at.
    open: u32,
    finished: Option<Party>,
}

impl Rendezvous {
    /// Starts a block of 1 to 1,024 threads.
    pub fn reset(&mut self, n_threads: u32) {
        let warp =
            |first: u32| Warp { live: Lanes::MAX >> (first + 32).saturating_sub(n_threads), waiting: Vec::new() };
        self.warps.clear();
        self.warps.extend((0..n_threads).step_by(WARP).map(warp));
        self.live_warps = u32::MAX >> (32 - self.warps.len());
        each_lane(std::mem::take(&mut self.open)).for_each(|id| self.barriers[id] = Barrier::default());
        self.finished = None;
    }

    #[inline]
    pub fn live(&self, warp: usize) -> Lanes {
        self.warps[warp].live
    }

    /// The first threads that ran to their end, if any have.
    pub fn finished(&self) -> Option<Party> {
        self.finished
    }

    pub fn exit(&mut self, party: Party, is_finished: bool) {
        let live = &mut self.warps[party.warp].live;
        *live &= !party.lanes;
        if *live == 0 {
            self.live_warps &= !(1 << party.warp);
        }
        if is_finished {
            self.finished.get_or_insert(party);
        }
        each_lane(self.open).for_each(|id| self.count_warp(id, party.warp));
    }

    fn count_warp(&mut self, id: usize, warp: usize) {
        let barrier = &mut self.barriers[id];
        if barrier.arrived[warp] != 0 && self.warps[warp].live & !barrier.arrived[warp] == 0 {
            barrier.complete_warps |= 1 << warp;
        }
    }

    pub fn arrive(&mut self, id: u32, threads: Option<u32>, arrival: Arrival) {
        let id = id as usize % BARRIERS;
        let barrier = &mut self.barriers[id];
        barrier.release.threads = threads.filter(|threads| threads.div_ceil(32) as usize != self.warps.len());
        barrier.release.arrivals.push(arrival);
        barrier.arrived[arrival.party.warp] |= arrival.party.lanes;
        self.open |= 1 << id;
        self.count_warp(id, arrival.party.warp);
    }

    /// Barriers count whole warps, however few of their lanes are left.
    pub fn take_release(&mut self) -> Option<Release> {
        let id = each_lane(self.open).find(|&id| {
            let Barrier { release, complete_warps, .. } = &self.barriers[id];
            match release.threads {
                Some(threads) => complete_warps.count_ones() >= threads.div_ceil(32),
                None => self.live_warps & !complete_warps == 0,
            }
        })?;
        self.open &= !(1 << id);
        let next = &mut self.barriers[id];
        (next.arrived, next.complete_warps) = Default::default();
        let arrivals = Vec::with_capacity(next.release.arrivals.len());
        Some(std::mem::replace(&mut next.release, Release { arrivals, threads: None }))
    }

    /// Lanes meet when they give the same mask to the same `kind` of instruction, wherever in the code that is.
    pub fn offer(&mut self, warp: usize, mut lanes: Lanes, masks: &[Lanes; WARP], kind: u64) {
        let waiting = &mut self.warps[warp].waiting;
        while lanes != 0 {
            let mask = masks[first_lane(lanes)];
            let present = lanes & (0..WARP).fold(0, |same, lane| same | Lanes::from(masks[lane] == mask) << lane);
            lanes &= !present;
            match waiting.iter_mut().find(|(own, exchange)| *own == kind && exchange.mask == mask) {
                Some((_, exchange)) => exchange.present |= present,
                None => waiting.push((kind, Exchange { mask, present })),
            }
        }
    }

    pub fn take_exchange(&mut self, warp: usize) -> Option<Exchange> {
        let Warp { live, waiting } = &mut self.warps[warp];
        let index = waiting.iter().position(|(_, exchange)| exchange.mask & *live & !exchange.present == 0)?;
        Some(waiting.remove(index).1)
    }

    /// For when no thread can go on: an exchange, with its warp, whose mask names lanes that will never come.
    pub fn take_stuck_exchange(&mut self) -> Option<(usize, Exchange)> {
        let warp = self.warps.iter().position(|warp| !warp.waiting.is_empty())?;
        Some((warp, self.warps[warp].waiting.remove(0).1))
    }
}
