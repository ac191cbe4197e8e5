//! Spreads blocks over the cores, with the result of running them in index order.
//!
//! Blocks run in waves of chunks. Each chunk sees memory as it was before the wave, and keeps its writes to itself.
//! A chunk is made of whole clusters, which for most launches are single blocks.
//! Chunks are then committed in order, and one that read what an earlier one wrote is run again.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lanewise_checks::{BetweenBlocks, Observed, Observer, Suspects};
use lanewise_launch::Launch;
use lanewise_plan::{Counters, Runnable};
use lanewise_trace::{EngineError, Hits, Job, Trace};

use crate::code::{Code, Variant};
use crate::decode::decode;
use crate::machine::{Halt, MAX_PRINTED, Machine, Outcome, PastTrace, Resident, World, run_together};
use crate::memory::{AddressMap, Extents, Footprint, Global, Overlay};

/// Long enough to hide the cost of starting a chunk, and short enough that its overlay stays in the cache.
const CHUNK_TIME: Duration = Duration::from_millis(1);
/// Cores idle at the end of a wave, for about half a chunk.
const CHUNKS_PER_CORE: u64 = 16;
const MAX_CHUNK_CLUSTERS: u64 = 4096;
/// After this many surprises, every buffer is taken to be mutable.
const MAX_PROMOTIONS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    InOrder,
    /// All at once, as one chunk, so that any block may wait for any other.
    Together,
}

impl Schedule {
    fn between_blocks(self, launch: &Launch) -> BetweenBlocks {
        if self == Self::Together || launch.cluster.count() > 1 {
            BetweenBlocks::in_unknown_order()
        } else {
            BetweenBlocks::default()
        }
    }
}

struct Core<'a> {
    /// One for each of the grid's codes.
    machines: [Option<Machine>; 2],
    observer: Observer<'a>,
}

struct Chunk {
    outcome: Outcome,
    observed: Vec<Observed>,
    extents: Extents,
    halt: Option<Halt>,
    /// The codes that the block which halted may have run.
    halted_codes: Range<usize>,
    time: Duration,
}

pub struct Grid<'a> {
    job: Job<'a>,
    map: &'a AddressMap,
    pub schedule: Schedule,
    /// Given on a second run, which judges the lines where the first found blocks colliding.
    suspects: Option<&'a Suspects>,
    /// For blocks that are not traced, and for those that are.
    runnables: [Option<Runnable>; 2],
    codes: [Option<Code>; 2],
    pub global: Global<'a>,
    /// Of the blocks committed so far. Its overlay stays empty.
    pub total: Outcome,
    pub between: BetweenBlocks,
    pub is_hung: bool,
    pub past_trace: PastTrace,
    /// The blocks that run untraced after all, and those of their traces that were complete.
    pub outran: Vec<u64>,
    pub cut_traces: Vec<Trace>,
    promotions: u32,
}

/// `index` is the code's among the grid's.
fn decode_for(
    job: Job,
    map: &AddressMap,
    runnable: &Runnable,
    index: usize,
    follows_flow: bool,
) -> Result<Code, EngineError> {
    let checks = job.request.checks;
    let is_observed = checks.need_history();
    let code = decode(job, runnable, map, Variant { traces: index == 1, is_observed, follows_flow })?;
    if checks.uninitialized && code.reads_unassigned && !follows_flow {
        return decode_for(job, map, runnable, index, true);
    }
    Ok(code)
}

/// Whether all ran to their end, and none can have read what an earlier one wrote.
fn are_independent(chunks: &[Option<Chunk>]) -> bool {
    let whole = chunks.iter().flatten().filter(|chunk| chunk.halt.is_none());
    let extents: Vec<&Extents> = whole.map(|chunk| &chunk.extents).collect();
    let is_free = |index: usize| !extents[..index].iter().any(|earlier| extents[index].may_depend_on(earlier));
    extents.len() == chunks.len() && (0..extents.len()).all(is_free)
}

impl<'a> Grid<'a> {
    pub fn new(
        job: Job<'a>,
        map: &'a AddressMap,
        schedule: Schedule,
        suspects: Option<&'a Suspects>,
    ) -> Result<Self, EngineError> {
        let runnables =
            [Some(job.runnable(false)), (!job.request.traced_blocks.is_empty()).then(|| job.runnable(true))];
        let mut grid = Self {
            job,
            map,
            schedule,
            suspects,
            runnables,
            codes: [None, None],
            global: Global::new(job.plan, job.launch, map),
            total: Outcome::default(),
            between: schedule.between_blocks(job.launch),
            is_hung: false,
            past_trace: if schedule == Schedule::Together { PastTrace::GoesOn } else { PastTrace::Halts },
            outran: Vec::new(),
            cut_traces: Vec::new(),
            promotions: 0,
        };
        grid.decode(0..2, false)?;
        grid.total = grid.blank_outcome();
        for buffer in grid.codes[0].iter().flat_map(Code::written_buffers) {
            grid.global.buffers[buffer as usize].is_mutable = true;
        }
        Ok(grid)
    }

    fn decode(&mut self, indices: Range<usize>, follows_flow: bool) -> Result<(), EngineError> {
        for index in indices {
            let decode = |runnable| decode_for(self.job, self.map, runnable, index, follows_flow);
            self.codes[index] = self.runnables[index].as_ref().map(decode).transpose()?;
        }
        Ok(())
    }

    /// Traced blocks count only single stops, which are the first of these.
    fn counters(&self) -> &Counters {
        &self.runnables[0].as_ref().expect("every grid has code for untraced blocks").counters
    }

    pub fn take_hits(&mut self) -> Vec<Hits> {
        let totals = std::mem::take(&mut self.total.hits);
        self.counters().by_stop(totals)
    }

    fn blank_outcome(&self) -> Outcome {
        let n_counters = if self.job.request.count_hits { self.counters().count() } else { 0 };
        Outcome { hits: vec![Hits::default(); n_counters], ..Outcome::default() }
    }

    /// Runs the first `n_clusters`, unless a block hangs.
    pub fn run(&mut self, n_clusters: u64) -> Result<(), EngineError> {
        let is_together = self.schedule == Schedule::Together;
        // Blocks share the heap's allocator, so with one they run in turn.
        let n_cores = if self.map.heap.is_some() || is_together { 1 } else { rayon::current_num_threads() };
        let (Job { plan, launch, request, .. }, suspects) = (self.job, self.suspects);
        let core = || Core { machines: [None, None], observer: Observer::new(plan, launch, request.checks, suspects) };
        let mut cores: Vec<Core> = std::iter::repeat_with(core).take(n_cores).collect();
        let mut next = 0;
        let mut chunk_clusters = 1;
        let mut serial_waves = 0u32;
        let mut backoff = 8u32;
        while next < n_clusters && !self.is_hung {
            let n_chunks = if n_cores == 1 || serial_waves > 0 { 1 } else { n_cores as u64 * CHUNKS_PER_CORE };
            let size =
                if is_together { n_clusters } else { chunk_clusters.min((n_clusters - next).div_ceil(n_chunks)) };
            let starts = (next..n_clusters).step_by(size as usize).take(n_chunks as usize);
            let ranges: Vec<Range<u64>> = starts.map(|start| start..(start + size).min(n_clusters)).collect();
            let chunks = self.speculate(&ranges, &mut cores);
            let mut footprint = Footprint::default();
            let mut n_rerun = 0;
            let is_independent = are_independent(&chunks);
            for (index, (clusters, chunk)) in ranges.iter().zip(chunks).enumerate() {
                let is_valid = |chunk: &Chunk| {
                    chunk.halt != Some(Halt::Abandoned)
                        && (is_independent || !chunk.outcome.overlay.depends_on(&footprint))
                };
                let chunk = chunk.filter(is_valid).unwrap_or_else(|| {
                    n_rerun += 1;
                    self.run_chunk(clusters.clone(), &mut cores[0], &|_| true)
                });
                if let Some(Halt::NeedsMutable(buffer)) = chunk.halt {
                    self.promote(buffer);
                    // The race check has not seen earlier blocks read it.
                    if request.checks.races && next > 0 {
                        next = 0;
                        self.restart();
                    }
                    break;
                } else if chunk.halt == Some(Halt::NeedsFlow) {
                    self.decode(chunk.halted_codes, true)?;
                    cores.fill_with(core);
                    break;
                } else if let Some(Halt::OutranTrace(block)) = chunk.halt {
                    self.outran.push(block);
                    self.cut_traces.extend(chunk.outcome.traces.into_iter().filter(|trace| trace.block == block));
                    break;
                }
                if index + 1 < ranges.len() && !is_independent {
                    chunk.outcome.overlay.add_writes_to(&mut footprint);
                }
                let fitting =
                    CHUNK_TIME.as_nanos() * u128::from(clusters.end - clusters.start) / chunk.time.as_nanos().max(1);
                (next, chunk_clusters) = (clusters.end, (fitting as u64).clamp(1, MAX_CHUNK_CLUSTERS));
                self.commit(chunk);
                if self.is_hung {
                    break;
                }
            }
            // Where blocks feed one another, running ahead is wasted, so it is tried ever more seldom.
            serial_waves = serial_waves.saturating_sub(1);
            if 2 * n_rerun > ranges.len() {
                (serial_waves, backoff) = (backoff, backoff.saturating_mul(4));
            }
            (self.job.progress)(next * launch.cluster.count());
        }
        Ok(())
    }

    fn restart(&mut self) {
        let old = std::mem::replace(&mut self.global, Global::new(self.job.plan, self.job.launch, self.map));
        self.global.buffers.iter_mut().zip(old.buffers).for_each(|(new, old)| new.is_mutable = old.is_mutable);
        (self.total, self.between) = (self.blank_outcome(), self.schedule.between_blocks(self.job.launch));
    }

    fn promote(&mut self, buffer: u32) {
        self.promotions += 1;
        for (index, own) in (0..).zip(&mut self.global.buffers) {
            own.is_mutable |= index == buffer || self.promotions > MAX_PROMOTIONS;
        }
    }

    /// Chunks after one that halts are not wanted, and may be missing.
    fn speculate(&self, ranges: &[Range<u64>], cores: &mut [Core]) -> Vec<Option<Chunk>> {
        let chunks: Vec<OnceLock<Chunk>> = ranges.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let first_halted = AtomicUsize::new(usize::MAX);
        let work = |core: &mut Core| {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for index in indices.take_while(|&index| index < ranges.len().min(first_halted.load(Relaxed))) {
                // A block that spins until an earlier one writes would otherwise burn all its fuel first.
                let n_asked = AtomicUsize::new(1);
                let is_stale = |overlay: &Overlay| {
                    let mut footprint = Footprint::default();
                    chunks[..index]
                        .iter()
                        .filter_map(OnceLock::get)
                        .for_each(|chunk| chunk.outcome.overlay.add_writes_to(&mut footprint));
                    overlay.depends_on(&footprint)
                };
                let is_wanted = |overlay: &Overlay| {
                    index < first_halted.load(Relaxed)
                        && !(n_asked.fetch_add(1, Relaxed).is_power_of_two() && is_stale(overlay))
                };
                let chunk = self.run_chunk(ranges[index].clone(), core, &is_wanted);
                if chunk.halt.is_some() {
                    first_halted.fetch_min(index, Relaxed);
                }
                chunks[index].get_or_init(|| chunk);
            }
        };
        // This thread works too. Were it to sleep, the pool's threads would often wake on one core.
        let (own, others) = cores.split_first_mut().expect("there is a core");
        let work = &work;
        rayon::in_place_scope(|scope| {
            others.iter_mut().take(ranges.len() - 1).for_each(|core| scope.spawn(move |_| work(core)));
            work(own);
        });
        chunks.into_iter().map(OnceLock::into_inner).collect()
    }

    fn run_chunk(&self, mut clusters: Range<u64>, core: &mut Core, is_wanted: &dyn Fn(&Overlay) -> bool) -> Chunk {
        let world =
            World { job: self.job, map: self.map, global: &self.global, past_trace: self.past_trace, is_wanted };
        let started = Instant::now();
        let mut outcome = Outcome { heap: self.total.heap.clone(), ..self.blank_outcome() };
        let variant =
            |block| usize::from(self.job.request.traced_blocks.contains(&block) && !self.outran.contains(&block));
        let mut halted_codes = 0..2;
        let launch = self.job.launch;
        let mut observed = Vec::new();
        let mut run_at_once = |clusters: Range<u64>, outcome: &mut Outcome| {
            let ranks = 0..launch.cluster.count() as u32;
            let blocks = clusters.flat_map(|cluster| ranks.clone().map(move |rank| launch.block_in(cluster, rank)));
            let resident = |block: u64| {
                let code = self.codes[variant(block)].as_ref()?;
                let observer = Observer::new(self.job.plan, launch, self.job.request.checks, self.suspects);
                Some(Resident { block, code, machine: Machine::new(world, code), observer })
            };
            let mut all: Vec<Resident> = blocks.filter_map(resident).collect();
            let halt = run_together(world, &mut all, outcome).err();
            observed.extend(all.iter_mut().map(|block| block.observer.take()));
            halt
        };
        let halt = if self.schedule == Schedule::Together {
            run_at_once(clusters, &mut outcome)
        } else if launch.cluster.count() > 1 {
            clusters.find_map(|cluster| run_at_once(cluster..cluster + 1, &mut outcome))
        } else {
            let halt = clusters.find_map(|block| {
                let code = self.codes[variant(block)].as_ref()?;
                let machine = core.machines[variant(block)].get_or_insert_with(|| Machine::new(world, code));
                halted_codes = variant(block)..variant(block) + 1;
                machine.run(world, code, block, &mut core.observer, &mut outcome).err()
            });
            observed.push(core.observer.take());
            halt
        };
        Chunk { extents: outcome.overlay.extents(), outcome, observed, halt, halted_codes, time: started.elapsed() }
    }

    fn commit(&mut self, Chunk { outcome, observed, halt, .. }: Chunk) {
        let Outcome { overlay, heap, faults, hits, matches, mut printed, printed_lost, traces } = outcome;
        let total = &mut self.total;
        overlay.commit(&mut self.global);
        (total.heap, self.is_hung) = (heap, halt == Some(Halt::Hung));
        total.faults.merge(faults);
        for Observed { faults, visits } in observed {
            total.faults.merge(faults);
            self.between.add(visits, &mut total.faults);
        }
        self.between.end_clusters(&mut total.faults);
        total.hits.iter_mut().zip(hits).for_each(|(sum, more)| *sum += more);
        total.matches.first = total.matches.first.into_iter().chain(matches.first).min();
        total.matches.blocks.extend(matches.blocks);
        let kept = printed.len().min(MAX_PRINTED - total.printed.len());
        total.printed_lost += printed_lost + (printed.len() - kept) as u64;
        total.printed.extend(printed.drain(..kept));
        total.traces.extend(traces);
    }
}
