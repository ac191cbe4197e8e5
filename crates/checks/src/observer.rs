//! Watches one block after another, and hands each event to the checks that want it.

use std::ops::Range;

use lanewise_plan::{AccessKind, Action, Plan, Site};
use lanewise_program::Language;
use lanewise_ptx::{Instruction, Op, Space};
use lanewise_trace::{Checks, Fault, FaultKind};

use crate::race::{Order, Races, Visits};
use crate::unwritten::Unwritten;
use crate::{Access, Arrival, Exchange, Flow, Lanes, Party, Release, Suspects, Tally, WARP, each_lane, first_lane};

/// A value that nobody wrote has reached a register. To learn whether that matters, the engine must run the block
/// again and have the observer follow every step's [`Flow`], which it is spared until then.
#[derive(Clone, Copy, Debug)]
pub struct NeedsFlow;

/// What an observer has seen of some consecutive blocks.
#[derive(Default)]
pub struct Observed {
    pub faults: Tally,
    pub visits: Visits,
}

pub struct Observer<'a> {
    plan: &'a Plan,
    checks: Checks,
    /// Given on the second run of a grid, which looks only for races between blocks.
    suspects: Option<&'a Suspects>,
    /// The events come from a trace, which does not tell in which order threads saw one another's flags.
    pub(crate) is_order_guessed: bool,
    pub(crate) is_replay: bool,
    pub(crate) faults: Tally,
    block: u64,
    follows_flow: bool,
    has_diverged: bool,
    races: Races,
    unwritten: Unwritten,
}

impl<'a> Observer<'a> {
    pub fn new(plan: &'a Plan, checks: Checks, suspects: Option<&'a Suspects>) -> Self {
        let (is_order_guessed, is_replay, faults, block, follows_flow, has_diverged, races, unwritten) =
            Default::default();
        Self {
            plan,
            checks,
            suspects,
            is_order_guessed,
            is_replay,
            faults,
            block,
            follows_flow,
            has_diverged,
            races,
            unwritten,
        }
    }

    pub fn begin(&mut self, block: u64, n_threads: u32, follows_flow: bool) {
        (self.block, self.follows_flow, self.has_diverged) = (block, follows_flow, false);
        self.races.begin(block, n_threads, self.is_order_guessed);
        self.unwritten.begin(block, n_threads, self.checks);
    }

    pub fn end(&mut self) {
        self.races.end(true);
    }

    /// For a block whose traces stop short.
    pub(crate) fn break_off(&mut self) {
        self.races.end(!self.is_order_guessed);
    }

    pub(crate) fn order(&self) -> &Order {
        &self.races.order
    }

    /// All that it has seen since this was last called.
    pub fn take(&mut self) -> Observed {
        let is_padding = |fault: &Fault| {
            matches!(fault.kind, FaultKind::UnwrittenOutput { .. }) && is_piece_of_a_copy(self.plan, fault.witness.site)
        };
        self.faults.retain(|fault| !is_padding(fault));
        Observed { faults: std::mem::take(&mut self.faults), visits: std::mem::take(&mut self.races.visits) }
    }

    /// Comes before the access takes effect.
    #[inline]
    pub fn access(&mut self, access: &Access) -> Result<(), NeedsFlow> {
        if let Some((flow, depth)) = access.flow {
            // In a replay, a thread that has read a flag may owe the bytes to a writer that is yet to come or not traced.
            let (in_block, in_grid) =
                if self.is_order_guessed { self.races.informed(access.party.warp) } else { (0, 0) };
            let trusted = match access.space {
                Space::Local => 0,
                Space::Shared => in_block,
                _ => in_block | in_grid,
            };
            self.unwritten.access(access, flow, depth, trusted, &mut self.faults);
        } else if self.checks.uninitialized {
            if matches!(access.manner.kind, AccessKind::Load | AccessKind::Atomic)
                && self.unwritten.memory.has_marks(access)
            {
                return Err(NeedsFlow);
            }
            if access.manner.kind != AccessKind::Load {
                self.unwritten.memory.write(access);
            }
        }
        if (self.checks.races || self.is_replay) && access.space != Space::Local {
            self.races.access(access, self.block, self.suspects, &mut self.faults);
        }
        Ok(())
    }

    /// `depth` counts the calls in progress. `value` gives a lane's value of one of the flow's `needs`, by index.
    #[inline]
    pub fn follow(&mut self, party: Party, depth: usize, flow: &Flow, value: &dyn Fn(usize, usize) -> Option<u64>) {
        self.unwritten.follow(party, depth, flow, value, &mut self.faults);
    }

    /// A shortcut for [`Self::follow`], which is still needed if this says false.
    #[inline(always)]
    pub fn follow_if_clean(&mut self, warp: usize, lanes: Lanes, depth: usize, flow: &Flow) -> bool {
        self.unwritten.follow_if_clean(warp, lanes, depth, flow)
    }

    /// A call begins, whose local variables have these generic addresses.
    #[inline]
    pub fn renew(&mut self, warp: usize, lanes: Lanes, addresses: Range<u64>) {
        self.unwritten.memory.renew(warp, lanes, addresses);
    }

    /// A shortcut for [`Self::access`], for a whole word of local memory where flows are not followed.
    #[inline]
    pub fn read_local(&self, warp: usize, lanes: Lanes, address: u64) -> Result<(), NeedsFlow> {
        if self.unwritten.memory.locals.written(warp, address, 4) & lanes == lanes { Ok(()) } else { Err(NeedsFlow) }
    }

    #[inline]
    pub fn write_local(&mut self, warp: usize, lanes: Lanes, address: u64) {
        self.unwritten.memory.locals.write(warp, lanes, address, 4);
    }

    /// Lanes arrive at a barrier and go on, so it orders only what they have done until now.
    pub fn pass_by(&mut self, party: Party) {
        self.races.pass_by(party);
    }

    pub fn fence(&mut self, party: Party) {
        self.races.fence(party);
    }

    /// Lanes come to a warp-wide instruction, each with its mask.
    #[inline]
    pub fn offer(&mut self, party: Party, masks: &[Lanes; WARP]) {
        let left_out = party.lanes & !(0..WARP).fold(0, |named, lane| named | masks[lane] & 1 << lane);
        if left_out != 0 && self.checks.sync {
            let kind = FaultKind::BadWarpMask { mask: masks[first_lane(left_out)], present: party.lanes, source: None };
            self.faults.add_party(kind, self.block, party.only(left_out));
        }
    }

    /// They have met. `sources` is the lane that each read from, in a shuffle.
    #[inline]
    pub fn exchange(
        &mut self,
        warp: usize,
        exchange: Exchange,
        live: Lanes,
        sources: Option<&[u32; WARP]>,
    ) -> Result<(), NeedsFlow> {
        let present = exchange.present;
        if self.checks.races || self.is_replay {
            self.races.exchange(Party { warp, lanes: present, place: Default::default() }, live & !present == 0);
        }
        let reads_absent =
            |sources: &[u32; WARP]| each_lane(present).any(|lane| present >> (sources[lane] % 32) & 1 == 0);
        match sources {
            Some(sources) if self.follows_flow => self.unwritten.shuffle(warp, exchange, sources),
            Some(sources) if self.checks.sync && present != Lanes::MAX && reads_absent(sources) => {
                return Err(NeedsFlow);
            }
            _ => {}
        }
        Ok(())
    }

    /// `finished` is some threads of the block that have run to their end.
    pub fn barrier(&mut self, release: &Release, finished: Option<Party>) {
        if self.checks.races || self.is_replay {
            self.races.barrier(release, publishes(self.plan, release));
        }
        // Once threads are out of step every later barrier is too, so only a block's first is told.
        if self.checks.sync
            && !self.has_diverged
            && let Some((waiting, absent)) = divergence(self.plan, release, finished)
        {
            self.has_diverged = true;
            self.faults.add_one(
                FaultKind::DivergentBarrier { absent: absent.witness(self.block) },
                waiting.witness(self.block),
            );
        }
    }
}

/// A struct is stored piece by piece from one address, where separate statements each work out their own.
fn is_piece_of_a_copy(plan: &Plan, site: Site) -> bool {
    let Action::Access(piece) = &plan.step(site).action else { return false };
    plan.steps_of(plan[site].segment).iter().any(|step| {
        matches!(&step.action, Action::Access(other) if other.kind == piece.kind && other.base == piece.base)
            && step.site != site
    })
}

/// Whether a barrier is for shared memory, and for global. Only OpenCL's can leave one out.
fn publishes(plan: &Plan, release: &Release) -> [bool; 2] {
    let first = release.arrivals.first().filter(|_| plan.language == Language::OpenCl);
    let instruction = first.and_then(|arrival| plan.step(arrival.party.place.site).action.instruction());
    match instruction.map(Instruction::op) {
        Some(Op::Barrier(barrier)) => [barrier.orders_shared, barrier.orders_global],
        _ => [true; 2],
    }
}

/// Threads at a barrier for the whole block, and others that are not at the same one.
fn divergence(plan: &Plan, release: &Release, finished: Option<Party>) -> Option<(Party, Party)> {
    // CUDA's hardware leaves out threads that have exited, and its libraries keep their barriers in shared callees.
    let is_cuda = !matches!(plan.language, Language::OpenCl | Language::Amp);
    let identity = |party: &Party| {
        let site = party.place.caller.filter(|_| !is_cuda).unwrap_or(party.place.site);
        // Inlining makes copies of one barrier, which keep its line.
        plan[site].user_line.ok_or(site)
    };
    let is_bound = |arrival: &&Arrival| release.threads.is_none() && arrival.waits && (arrival.is_aligned || !is_cuda);
    let mut parties = release.arrivals.iter().filter(is_bound).map(|arrival| arrival.party);
    let first = parties.next()?;
    let elsewhere = parties.find(|other| other.place != first.place && identity(other) != identity(&first));
    Some((first, elsewhere.or(finished.filter(|_| !is_cuda))?))
}
