//! Watches one block after another, and hands each event to the checks that want it.

use std::ops::Range;

use lanewise_launch::Launch;
use lanewise_plan::{AccessKind, Action, Event, Plan, Site};
use lanewise_program::Language;
use lanewise_ptx::op::Fence;
use lanewise_ptx::op::{self, AtomicOp, Scope};
use lanewise_ptx::{Instruction, Op, Space};
use lanewise_trace::{Checks, Fault, FaultKind};

use crate::access::Reach;
use crate::agreement::Agreement;
use crate::flight::Flights;
use crate::pointers::Pointers;
use crate::race::{Order, Races, Visitor, Visits};
use crate::unwritten::Unwritten;
use crate::{Access, Arrival, Exchange, Flow, Gathering, Lanes, Party, Release, Suspects, Tally, WARP};
use crate::{each_lane, first_lane};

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
    launch: &'a Launch,
    checks: Checks,
    /// Given on the second run of a grid, which looks only for races between blocks.
    suspects: Option<&'a Suspects>,
    /// The events come from a trace, which does not tell in which order threads saw one another's flags.
    pub(crate) is_order_guessed: bool,
    /// Nor, in this block, which phase of an `mbarrier` each wait saw.
    is_phase_guessed: bool,
    pub(crate) is_replay: bool,
    pub(crate) faults: Tally,
    visitor: Visitor,
    n_threads: u32,
    follows_flow: bool,
    has_diverged: bool,
    trusts_shuffles: bool,
    races: Races,
    pub(crate) flights: Flights,
    agreement: Agreement,
    pointers: Pointers<'a>,
    unwritten: Unwritten,
}

/// Cooperative groups' tiles of several warps meet at a barrier made of this one atomic. NVIDIA's code for them relies on
/// shuffles to order memory, which the memory model does not promise, and which no user can mend.
fn has_large_tiles(plan: &Plan) -> bool {
    plan.functions.iter().flat_map(|function| &function.steps).any(|step| {
        matches!(&step.action, lanewise_plan::Action::Access(access)
            if access.atomic_op() == Some(AtomicOp::Or) && access.order() == (op::Order::AcquireRelease, Scope::Block))
    })
}

impl<'a> Observer<'a> {
    pub fn new(plan: &'a Plan, launch: &'a Launch, checks: Checks, suspects: Option<&'a Suspects>) -> Self {
        Self {
            plan,
            launch,
            checks,
            suspects,
            is_order_guessed: false,
            is_phase_guessed: false,
            is_replay: false,
            faults: Tally::default(),
            visitor: Visitor::default(),
            n_threads: 0,
            follows_flow: false,
            has_diverged: false,
            trusts_shuffles: has_large_tiles(plan),
            races: Races::default(),
            flights: Flights::default(),
            agreement: Agreement::default(),
            pointers: Pointers::new(plan, launch),
            unwritten: Unwritten::default(),
        }
    }

    pub fn begin(&mut self, block: u64, n_threads: u32, follows_flow: bool) {
        let (cluster, rank) = self.launch.cluster_of(block);
        let has_peers = self.plan.reaches_peers && self.launch.cluster.count() > 1;
        self.visitor = Visitor { block, cluster, rank, has_peers };
        self.n_threads = n_threads;
        self.follows_flow = follows_flow;
        self.has_diverged = false;
        self.is_phase_guessed = false;
        self.races.begin(self.visitor, n_threads, self.is_order_guessed);
        self.flights.begin(has_peers);
        self.agreement.begin();
        self.pointers.begin();
        self.unwritten.begin(block, n_threads, self.checks);
    }

    /// `have_all_finished` is false where a fault or a hang has ended any thread.
    pub fn end(&mut self, have_all_finished: bool) {
        self.races.end(false);
        if have_all_finished && self.suspects.is_none() {
            self.agreement.compare(self.launch, self.visitor.block, &mut self.faults);
            if self.checks.races {
                self.flights.finish(self.visitor.block, self.n_threads, &mut self.faults);
                self.races.visits.finish(&self.races.order);
            }
        }
    }

    /// For a block whose traces stop short.
    pub(crate) fn break_off(&mut self, can_release: bool) {
        self.races.end(can_release);
    }

    /// From here on in this block, a thread that has waited is given the benefit of the doubt.
    pub(crate) fn guess_a_phase(&mut self) {
        self.is_phase_guessed = true;
        self.races.order.is_guessed = true;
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

    /// Such an atomic neither reads anything unwritten nor changes what is written.
    #[inline]
    fn updates_written_bytes(&self, access: &Access) -> bool {
        access.manner.kind == AccessKind::Atomic && self.unwritten.memory.is_surely_written(access)
    }

    /// Comes before the access takes effect.
    #[inline]
    pub fn access(&mut self, access: &Access) -> Result<(), NeedsFlow> {
        // Another block may have written any of a cluster's shared memory.
        let is_reached_by_peers = self.visitor.has_peers && access.space == Space::Shared;
        if let Some((flow, depth)) = access.flow {
            let trusted = if is_reached_by_peers { Lanes::MAX } else { self.trusted_readers(access) };
            self.unwritten.access(access, flow, depth, trusted, &mut self.faults);
        } else if self.checks.uninitialized && !is_reached_by_peers && !self.updates_written_bytes(access) {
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
            self.check_order(access, is_reached_by_peers);
        }
        Ok(())
    }

    /// In a replay, a thread that has read a flag may owe the bytes to a writer that is yet to come or not traced.
    #[inline]
    fn trusted_readers(&self, access: &Access) -> Lanes {
        let order = &self.races.order;
        let facts = order.facts(access.party.warp);
        match access.space {
            Space::Local => 0,
            Space::Global if self.is_replay && order.cluster_waits > 0 => Lanes::MAX,
            _ if !order.is_guessed => 0,
            Space::Shared => facts.acquired,
            _ => facts.acquired | facts.acquired_from[0],
        }
    }

    #[inline]
    fn check_order(&mut self, access: &Access, is_reached_by_peers: bool) {
        let Visitor { block, cluster, rank, .. } = self.visitor;
        if self.checks.races && self.suspects.is_none() {
            if !self.flights.is_idle() && access.peer.is_none() && !self.is_phase_guessed {
                self.flights.access(access, &self.races.order, block, &mut self.faults);
            }
            if access.space == Space::Global {
                self.pointers.access(access, block, &mut self.faults);
            }
        }
        if is_reached_by_peers {
            let public = access.in_cluster(cluster, access.peer.unwrap_or(rank));
            let private = if access.peer.is_some() { &public } else { access };
            self.races.access(private, Some(&public), self.suspects, &mut self.faults);
        } else {
            let public = Some(access).filter(|access| access.space == Space::Global);
            self.races.access(access, public, self.suspects, &mut self.faults);
        }
    }

    /// `value` gives a lane's value of the note. Says whether the lanes have waited for something.
    pub fn note(&mut self, party: Party, event: Event, value: &dyn Fn(usize) -> u64) -> bool {
        if event == Event::Agree && self.checks.sync {
            self.agreement.note(party, self.n_threads, value);
        }
        (self.checks.races || self.is_replay) && self.flights.note(party, event, value, &mut self.races.order)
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
        self.races.order.pass_by(party);
    }

    pub fn gather(&mut self, party: Party, gathering: Gathering) {
        if gathering == Gathering::ClusterArrival {
            self.races.order.arrive_in_cluster(party);
        }
    }

    /// The fence that completes a copy is the copy engine's, and says nothing of the thread's other accesses.
    pub fn fence(&mut self, party: Party, fence: Fence) {
        if let Fence::Memory(order, scope) = fence
            && order.releases()
            && !self.flights.is_copying(party)
        {
            self.races.order.fence(party, Reach::of(scope));
        }
    }

    /// Lanes come to a warp-wide instruction, each with its mask.
    #[inline]
    pub fn offer(&mut self, party: Party, masks: &[Lanes; WARP]) {
        let left_out = party.lanes & !(0..WARP).fold(0, |named, lane| named | masks[lane] & 1 << lane);
        if left_out != 0 && self.checks.sync {
            let kind = FaultKind::BadWarpMask { mask: masks[first_lane(left_out)], present: party.lanes, source: None };
            self.faults.add_party(kind, self.visitor.block, party.only(left_out));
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
            self.races.exchange(warp, exchange, live, exchange.kind.orders_memory || self.trusts_shuffles);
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
        if release.threads.is_none() {
            self.agreement.compare(self.launch, self.visitor.block, &mut self.faults);
        }
        // Once threads are out of step every later barrier is too, so only a block's first is told.
        if self.checks.sync
            && !self.has_diverged
            && let Some((waiting, absent)) = divergence(self.plan, release, finished)
        {
            self.has_diverged = true;
            self.faults.add_one(
                FaultKind::DivergentBarrier { absent: absent.witness(self.visitor.block) },
                waiting.witness(self.visitor.block),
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
    let is_whole_block = release.threads.is_none() && release.gathering.is_none();
    let is_bound = |arrival: &&Arrival| is_whole_block && arrival.waits && (arrival.is_aligned || !is_cuda);
    let mut parties = release.arrivals.iter().filter(is_bound).map(|arrival| arrival.party);
    let first = parties.next()?;
    let elsewhere = parties.find(|other| other.place != first.place && identity(other) != identity(&first));
    Some((first, elsewhere.or(finished.filter(|_| !is_cuda))?))
}
