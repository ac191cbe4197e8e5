//! Runs a block, a warp at a time. Only the time limit reads a clock, so a launch that ends always gives one run.

mod access;
mod control;
mod cycle;
mod external;
mod interpret;
mod observe;
mod prelude;
mod probe;
mod streams;
mod sync;
mod together;
mod transfer;
mod warp;

use std::time::{Duration, Instant};

use lanewise_checks::{NeedsFlow, Observer, Party, Rendezvous, Tally, WARP};
use lanewise_trace::{Ending, FaultKind, Hits, Job, Matches, Printed, Trace};

use crate::code::Code;
use crate::memory::{AddressMap, Global, Heap, Overlay, Store};
use crate::rows::Row;
use cycle::{Cycle, Lap};
pub use external::MAX_PRINTED;
use streams::Streams;
use together::Cluster;
pub use together::{Resident, run_together};
use warp::Warp;

/// How many loop passes a group makes before other lanes and warps have a turn. A pass that polls counts for many,
/// since what it waits for can only happen in somebody else's turn.
const SLICE: i64 = 1 << 16;
const POLL_COST: i64 = SLICE / 8;
/// In a hang, a fair share would have every warp burn all of its fuel. One warp gets this many shares instead.
const FAVOUR: i64 = 64;
/// Warps that all poll are treated fairly until memory has not changed for this many rounds.
const QUIET_ROUNDS: u32 = 256;
/// How often a block asks whether its work is still wanted, in loop passes.
const CHECK_INTERVAL: u64 = 1 << 14;
/// A block is watched for a cycle after this many passes for each warp, which leaves plenty of a hang in its trace.
const SUSPICIOUS_PASSES: u64 = 1 << 12;
/// Once some streams are full, a block makes this many passes before it is taken to be too long to check as it is traced.
const OVERLONG_PASSES: u64 = 1 << 18;

/// Why blocks stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// A hang or a deadlock, which stops the grid.
    Hung,
    /// The work is no longer wanted.
    Abandoned,
    /// A block is about to write this buffer, which was taken to be read-only.
    NeedsMutable(u32),
    /// The checks can judge a block only if it runs again with flows.
    NeedsFlow,
    /// This block has outrun its trace, and the rest of it is better run untraced.
    OutranTrace(u64),
}

impl From<NeedsFlow> for Halt {
    fn from(_: NeedsFlow) -> Self {
        Self::NeedsFlow
    }
}

/// All that a run of consecutive blocks has done.
#[derive(Default)]
pub struct Outcome {
    pub overlay: Overlay,
    pub heap: Heap,
    pub faults: Tally,
    pub hits: Vec<Hits>,
    pub matches: Matches,
    pub printed: Vec<Printed>,
    pub printed_lost: u64,
    pub traces: Vec<Trace>,
}

/// What a traced block does once its streams are full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PastTrace {
    GoesOn,
    /// With [`Halt::OutranTrace`], and with its trace if that is all there.
    Halts,
    /// Only the trace is wanted. Where the block `hangs`, lanes that wait will never need their room.
    Ends {
        hangs: bool,
    },
}

/// What stays the same while blocks run.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub job: Job<'a>,
    pub map: &'a AddressMap,
    pub global: &'a Global<'a>,
    pub past_trace: PastTrace,
    /// Asked now and then, with what has been read so far.
    pub is_wanted: &'a dyn Fn(&Overlay) -> bool,
}

/// One core's storage for running blocks of one variant of the code.
pub struct Machine {
    /// Of the block that it holds.
    index: u64,
    warps: Vec<Warp>,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    shared: Vec<u8>,
    rendezvous: Rendezvous,
    streams: Streams,
    /// Each barrier counts once for each warp of the block.
    barrier_passes: u64,
    /// How often all its threads have come to the cluster's wait.
    cluster_waits: u32,
    /// Before the block last paused.
    time_spent: Duration,
    lap: Lap,
    /// The operands and results of a warp exchange.
    operands: Vec<Row>,
    results: Vec<Row>,
}

/// A block waits, and has given way to the others.
#[derive(Clone, Copy)]
struct Pause {
    /// Since it last did so, it has done something that another block may be waiting for.
    has_told_others: bool,
}

/// One block while it runs. Its warps are kept apart, so that one can be borrowed beside it.
struct Block<'a, 'o> {
    index: u64,
    observer: &'a mut Observer<'o>,
    /// Set by an exchange, which may complete where no error can be returned.
    needs_flow: bool,
    world: World<'a>,
    code: &'a Code,
    scratch: &'a mut Scratch,
    cluster: &'a mut Cluster,
    out: &'a mut Outcome,
    /// What is left of the running group's slice.
    budget: i64,
    /// Through loops, by all groups.
    passes: u64,
    resumed: Instant,
    is_out_of_time: bool,
    /// In this round.
    has_changed_shared: bool,
    has_changed_global: bool,
}

impl Machine {
    pub fn new(world: World, code: &Code) -> Self {
        let launch = world.job.launch;
        let warps =
            (0..launch.block.count().div_ceil(WARP as u64) as usize).map(|index| Warp::new(index, code, launch));
        Self {
            index: 0,
            warps: warps.collect(),
            scratch: Scratch { shared: vec![0; world.map.shared_bytes as usize], ..Scratch::default() },
        }
    }

    pub fn run(
        &mut self,
        world: World,
        code: &Code,
        index: u64,
        observer: &mut Observer,
        out: &mut Outcome,
    ) -> Result<(), Halt> {
        self.begin(world, code, index, observer);
        let result = self.resume(world, code, observer, out, false, &mut Cluster::default()).map(drop);
        if matches!(result, Ok(()) | Err(Halt::Hung)) {
            self.end(world, code, observer, out);
        }
        result
    }

    fn begin(&mut self, world: World, code: &Code, index: u64, observer: &mut Observer) {
        let Job { launch, request, .. } = world.job;
        let scratch = &mut self.scratch;
        let n_threads = launch.block.count() as u32;
        world
            .map
            .shared_targets()
            .for_each(|target| scratch.shared[target.at as usize..][..target.bytes as usize].fill(0));
        scratch.rendezvous.reset(n_threads, launch.absent_threads(index));
        scratch.streams = if code.variant.traces { Streams::new(request, n_threads) } else { Streams::default() };
        launch.absent_threads(index).for_each(|thread| scratch.streams.leave_out(thread));
        self.index = index;
        scratch.barrier_passes = 0;
        scratch.cluster_waits = 0;
        scratch.time_spent = Duration::ZERO;
        let fuel = launch.fuel.unwrap_or(u32::MAX);
        for warp in &mut self.warps {
            warp.start(code, launch.grid.coordinates(index), scratch.rendezvous.live(warp.index), fuel);
            warp.tracing = scratch.streams.traced_lanes(warp.index);
        }
        if code.variant.is_observed {
            observer.begin(index, n_threads, code.variant.follows_flow);
        }
    }

    /// Gives nothing once every thread has ended.
    fn resume(
        &mut self,
        world: World,
        code: &Code,
        observer: &mut Observer,
        out: &mut Outcome,
        may_pause: bool,
        cluster: &mut Cluster,
    ) -> Result<Option<Pause>, Halt> {
        // Blocks that only ever answer one another must run out of time too.
        let may_pause =
            may_pause && (world.job.launch.fuel.is_some() || self.scratch.time_spent <= world.job.request.time_limit);
        let mut block = Block {
            index: self.index,
            observer,
            needs_flow: false,
            world,
            code,
            scratch: &mut self.scratch,
            cluster,
            out,
            budget: 0,
            passes: 0,
            resumed: Instant::now(),
            is_out_of_time: false,
            has_changed_shared: false,
            has_changed_global: false,
        };
        let pause = block.run(&mut self.warps, may_pause)?;
        if pause.is_some() {
            block.scratch.time_spent += block.resumed.elapsed();
        }
        Ok(pause)
    }

    fn end(&mut self, world: World, code: &Code, observer: &mut Observer, out: &mut Outcome) {
        if code.variant.is_observed {
            observer.end(self.scratch.rendezvous.have_all_finished());
        }
        probe::count_matches(self.index, &self.warps, &mut out.matches);
        if code.variant.traces {
            out.traces.push(std::mem::take(&mut self.scratch.streams).into_trace(world.job.plan, self.index));
        }
    }
}

/// The trace of a block that a hang kept from starting.
pub fn unstarted_trace(job: Job, block: u64) -> Trace {
    Streams::new(job.request, job.launch.block.count() as u32).into_trace(job.plan, block)
}

impl Block<'_, '_> {
    fn run(&mut self, warps: &mut [Warp], may_pause: bool) -> Result<Option<Pause>, Halt> {
        let mut favourite = None;
        let mut quiet_rounds = 0;
        let mut cycle = Cycle::default();
        let mut pause = Pause { has_told_others: false };
        let mut barriers_seen = self.scratch.barrier_passes;
        let mut spin = Cycle::default();
        let mut passes_at_first_cut = None;
        loop {
            let mut has_run = false;
            for index in 0..warps.len() {
                if !warps[index].can_run() || self.is_held_by_cluster() {
                    continue;
                }
                has_run = true;
                if let Err(halt) =
                    self.turn(&mut warps[index], if favourite == Some(index) { FAVOUR * SLICE } else { SLICE })
                {
                    return Err(if halt == Halt::Hung { self.step_limit(warps, index) } else { halt });
                }
                self.release_barriers(warps);
            }
            if self.needs_flow {
                return Err(Halt::NeedsFlow);
            }
            if warps.iter().all(|warp| warp.groups.is_empty()) {
                return Ok(None);
            }
            if may_pause && self.is_held_by_cluster() {
                return Ok(Some(Pause { has_told_others: pause.has_told_others || self.has_changed_global }));
            }
            if !has_run && !self.force_exchange(warps) {
                let waiting = Party::census(self.parties(warps), self.index);
                self.out.faults.add_one(FaultKind::Deadlock { waiting: waiting.clone() }, waiting[0].0);
                return Err(Halt::Hung);
            }
            let changes = [&mut self.has_changed_shared, &mut self.has_changed_global].map(std::mem::take);
            let is_trace_full = self.code.variant.traces && self.watch_trace(warps, &mut passes_at_first_cut)?;
            // Barriers keep warps in step, so no one of them can be left to burn its fuel alone.
            let has_burnt_fuel_together =
                self.world.job.launch.fuel.is_some_and(|fuel| self.scratch.barrier_passes > fuel.into());
            let repeats = |cycle: &mut Cycle| cycle.repeats(self.code, warps, &self.scratch.shared, changes[1]);
            let is_in_cycle = self.is_suspicious() && repeats(&mut cycle);
            if may_pause {
                // A wait for the grid comes straight after a barrier, so watching from there finds it in two rounds.
                let is_polling = warps.iter().all(|warp| warp.is_polling || !warp.can_run());
                if !is_polling || barriers_seen != self.scratch.barrier_passes {
                    (spin, barriers_seen) = (Cycle::default(), self.scratch.barrier_passes);
                }
                pause.has_told_others |= changes[1];
                if is_in_cycle || is_polling && repeats(&mut spin) {
                    return Ok(Some(pause));
                }
            }
            if is_trace_full || has_burnt_fuel_together || is_in_cycle {
                warps.iter_mut().for_each(|warp| warp.fuel = Row::ZERO);
            }
            quiet_rounds = if changes.contains(&true) { 0 } else { quiet_rounds + 1 };
            let mut runnable = warps.iter().filter(|warp| warp.can_run());
            let working = runnable.clone().find(|warp| !warp.is_polling);
            favourite = working.or(runnable.next().filter(|_| quiet_rounds > QUIET_ROUNDS)).map(|warp| warp.index);
        }
    }

    #[inline]
    fn is_held_by_cluster(&self) -> bool {
        !self.cluster.have_all_arrived(self.scratch.cluster_waits)
    }

    fn is_suspicious(&self) -> bool {
        self.passes > SUSPICIOUS_PASSES * self.world.job.launch.block.count().div_ceil(WARP as u64)
    }

    /// Due every so many passes.
    #[cold]
    fn look_around(&mut self) -> Result<(), Halt> {
        let Job { launch, request, .. } = self.world.job;
        let time = self.scratch.time_spent + self.resumed.elapsed();
        self.is_out_of_time = launch.fuel.is_none() && time > request.time_limit;
        if (self.world.is_wanted)(&self.out.overlay) { Ok(()) } else { Err(Halt::Abandoned) }
    }

    /// Says whether the block should end here, since its trace is all there and nothing else is wanted.
    fn watch_trace(&mut self, warps: &[Warp], passes_at_first_cut: &mut Option<u64>) -> Result<bool, Halt> {
        let is_full = warps.iter().all(|warp| warp.tracing & self.scratch.rendezvous.live(warp.index) == 0);
        let is_overlong = self.scratch.streams.has_cut
            && self.passes - *passes_at_first_cut.get_or_insert(self.passes) > OVERLONG_PASSES;
        match self.world.past_trace {
            PastTrace::Ends { hangs } => Ok(is_full || hangs && is_overlong),
            PastTrace::Halts if is_full && self.scratch.streams.has_cut => {
                let streams = std::mem::take(&mut self.scratch.streams);
                self.out.traces.push(streams.into_trace(self.world.job.plan, self.index));
                Err(Halt::OutranTrace(self.index))
            }
            PastTrace::Halts if is_overlong => Err(Halt::OutranTrace(self.index)),
            PastTrace::Halts | PastTrace::GoesOn => Ok(false),
        }
    }

    fn parties<'w>(&'w self, warps: &'w [Warp]) -> impl Iterator<Item = Party> + 'w {
        warps.iter().flat_map(|warp| warp.groups.iter().map(|group| warp.party(group, self.code)))
    }

    /// The lanes that ran out of fuel are the last group of their warp.
    fn step_limit(&mut self, warps: &[Warp], warp: usize) -> Halt {
        if let Some(group) = warps[warp].groups.last() {
            let party = warps[warp].party(group, self.code);
            let others = Party::census(self.parties(warps), self.index);
            let kind =
                if self.is_out_of_time { FaultKind::Stopped { others } } else { FaultKind::StepLimit { others } };
            self.out.faults.add_party(kind, self.index, party);
        }
        Halt::Hung
    }

    #[inline]
    fn note_change(&mut self, store: Store) {
        self.has_changed_shared |= store == Store::Shared;
        self.has_changed_global |= match store {
            Store::Global(_) | Store::Peer(_) => true,
            Store::Shared => self.cluster.shared.len() > 1,
            Store::Local => false,
        };
    }

    fn end(&mut self, warp: &mut Warp, party: Party, ending: Ending) {
        self.scratch.streams.end(party.only(warp.tracing), ending);
        self.scratch.rendezvous.exit(party, ending == Ending::Finished);
        self.complete_exchanges(warp);
    }

    fn kill(&mut self, warp: &mut Warp, party: Party, kind: FaultKind) {
        self.fault(party, kind);
        self.end(warp, party, Ending::Faulted);
    }

    /// One fault for each lane.
    #[cold]
    fn fault(&mut self, party: Party, kind: FaultKind) {
        let mut witness = party.witness(self.index);
        witness.pass = self.scratch.streams.pass(self.world.job.plan, witness);
        self.out.faults.add(lanewise_trace::Fault { kind, witness, count: party.lanes.count_ones().into() });
    }
}
