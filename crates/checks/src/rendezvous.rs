//! Decides when a barrier or a warp exchange is complete, as the hardware does. A thread that has exited holds up
//! neither. The simulator and the replay of a trace both wait here, so that they agree on who met whom.

use std::hash::BuildHasher;

use lanewise_launch::Launch;
use lanewise_plan::{SyncKind, Team};
use lanewise_ptx::Instruction;
use lanewise_ptx::op::{Op, WarpOp};
use rustc_hash::FxBuildHasher;

use crate::{Lanes, Party, WARP, each_lane, first_lane};

/// The hardware's own barriers come first, and then one for each team. Only CUDA has clusters, and it has few teams.
const BARRIERS: usize = 32;
const CLUSTER_ARRIVAL: u32 = 30;
const CLUSTER_WAIT: u32 = 31;

/// A sync that works as a barrier does, and has no number in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gathering {
    /// Of each run of so many threads.
    Team(u32),
    ClusterArrival,
    /// Inside the block it is taken for a barrier. Waiting for the other blocks is the engine's part.
    ClusterWait,
}

impl Gathering {
    pub fn of(kind: &SyncKind, launch: &Launch) -> Option<Self> {
        match kind {
            SyncKind::Team(Team::WarpGroup) => Some(Self::Team(4 * WARP as u32)),
            SyncKind::Team(Team::SubGroup) => Some(Self::Team(launch.sub_group.max(2 * WARP as u32))),
            SyncKind::Cluster { arrives: true } => Some(Self::ClusterArrival),
            SyncKind::Cluster { arrives: false } => Some(Self::ClusterWait),
            SyncKind::Barrier { .. } | SyncKind::Warp { .. } | SyncKind::Fence => None,
        }
    }

    pub fn waits(self) -> bool {
        self != Self::ClusterArrival
    }
}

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
    pub gathering: Option<Gathering>,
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
    pub kind: ExchangeKind,
}

/// The same for instructions that can meet one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExchangeKind {
    id: u32,
    /// Shuffles and votes order no memory.
    pub orders_memory: bool,
}

impl ExchangeKind {
    pub fn of(instruction: &Instruction) -> Self {
        let op = instruction.op();
        let orders_memory = !matches!(op, Op::Warp(exchange) if exchange != WarpOp::Sync);
        Self { id: (FxBuildHasher.hash_one(op) >> 32) as u32, orders_memory }
    }
}

#[derive(Clone, Debug, Default)]
struct Warp {
    live: Lanes,
    waiting: Vec<Exchange>,
}

#[derive(Debug, Default)]
pub struct Rendezvous {
    warps: Vec<Warp>,
    live_warps: u32,
    /// Up to the last that has a thread.
    n_started_warps: u32,
    barriers: [Barrier; BARRIERS],
    /// One bit for each barrier that somebody has arrived at.
    open: u32,
    finished: Option<Party>,
    has_faulted: bool,
}

impl Rendezvous {
    /// Starts a block of 1 to 1,024 threads. The absent ones hold nobody up, and do not count as finished.
    pub fn reset(&mut self, n_threads: u32, absent: impl IntoIterator<Item = u32>) {
        let warp =
            |first: u32| Warp { live: Lanes::MAX >> (first + 32).saturating_sub(n_threads), waiting: Vec::new() };
        self.warps.clear();
        self.warps.extend((0..n_threads).step_by(WARP).map(warp));
        absent.into_iter().for_each(|thread| self.warps[thread as usize / WARP].live &= !(1 << (thread % 32)));
        self.live_warps = self.warps.iter().rfold(0, |live, warp| live << 1 | u32::from(warp.live != 0));
        self.n_started_warps = u32::BITS - self.live_warps.leading_zeros();
        each_lane(std::mem::take(&mut self.open)).for_each(|id| self.barriers[id] = Barrier::default());
        self.finished = None;
        self.has_faulted = false;
    }

    #[inline]
    pub fn live(&self, warp: usize) -> Lanes {
        self.warps[warp].live
    }

    /// The first threads that ran to their end, if any have.
    pub fn finished(&self) -> Option<Party> {
        self.finished
    }

    /// Whether every thread has run to its end.
    pub fn have_all_finished(&self) -> bool {
        self.live_warps == 0 && !self.has_faulted
    }

    pub fn exit(&mut self, party: Party, is_finished: bool) {
        self.has_faulted |= !is_finished;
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
        self.arrive_at((id % lanewise_plan::BARRIERS) as usize, threads, arrival);
    }

    pub fn gather(&mut self, gathering: Gathering, party: Party) {
        let (id, threads) = match gathering {
            Gathering::Team(size) => {
                let team = (party.warp * WARP) as u32 / size;
                let rest = self.n_started_warps * WARP as u32 - team * size;
                (lanewise_plan::BARRIERS + team, Some(size.min(rest)))
            }
            Gathering::ClusterArrival => (CLUSTER_ARRIVAL, None),
            Gathering::ClusterWait => (CLUSTER_WAIT, None),
        };
        self.barriers[id as usize].release.gathering = Some(gathering);
        self.arrive_at(id as usize, threads, Arrival { party, waits: gathering.waits(), is_aligned: false, votes: 0 });
    }

    fn arrive_at(&mut self, id: usize, threads: Option<u32>, arrival: Arrival) {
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
        Some(std::mem::replace(&mut next.release, Release { arrivals, ..Release::default() }))
    }

    /// Lanes meet when they give the same mask to the same `kind` of instruction, wherever in the code that is.
    pub fn offer(&mut self, warp: usize, mut lanes: Lanes, masks: &[Lanes; WARP], kind: ExchangeKind) {
        let waiting = &mut self.warps[warp].waiting;
        while lanes != 0 {
            let mask = masks[first_lane(lanes)];
            let present = lanes & (0..WARP).fold(0, |same, lane| same | Lanes::from(masks[lane] == mask) << lane);
            lanes &= !present;
            match waiting.iter_mut().find(|exchange| exchange.kind == kind && exchange.mask == mask) {
                Some(exchange) => exchange.present |= present,
                None => waiting.push(Exchange { mask, present, kind }),
            }
        }
    }

    pub fn take_exchange(&mut self, warp: usize) -> Option<Exchange> {
        let Warp { live, waiting } = &mut self.warps[warp];
        let index = waiting.iter().position(|exchange| exchange.mask & *live & !exchange.present == 0)?;
        Some(waiting.remove(index))
    }

    /// For when no thread can go on: an exchange, with its warp, whose mask names lanes that will never come.
    pub fn take_stuck_exchange(&mut self) -> Option<(usize, Exchange)> {
        let warp = self.warps.iter().position(|warp| !warp.waiting.is_empty())?;
        Some((warp, self.warps[warp].waiting.remove(0)))
    }
}
