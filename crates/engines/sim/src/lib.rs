//! The simulator: runs a plan on the processor, with the bits and the warp semantics of an NVIDIA GPU.
//! A launch that ends always gives one run, whatever the number of cores.

mod code;
mod decode;
mod grid;
mod machine;
mod memory;
mod optimize;
mod rows;
mod semantics;

use std::time::Instant;

use lanewise_checks::{Suspects, Tally};
use lanewise_plan::Feature;
use lanewise_trace::{Checks, Coverage, Engine, EngineError, Fault, FaultKind, Job, Request, Run, Unprobed};

pub use decode::operand::literal;
use grid::{Grid, Schedule};
use machine::PastTrace;
use memory::AddressMap;
pub use semantics::{Formula, formula};

pub const FEATURES: &[Feature] = &[
    Feature::Clusters,
    Feature::WarpMatrices,
    Feature::WarpExchanges,
    Feature::PartialBarriers,
    Feature::Mbarriers,
    Feature::Recursion,
    Feature::Heap,
];

/// What an H100 holds at once: 64 warps on each of 132 multiprocessors.
const MAX_RESIDENT_WARPS: u64 = 64 * 132;

pub fn run(job: Job) -> Result<Run, EngineError> {
    let Job { plan, launch, request, .. } = job;
    let map = AddressMap::new(plan, launch)?;
    let n_blocks = launch.grid.count();
    let started = Instant::now();
    let mut grid = Grid::new(job, &map, Schedule::InOrder, None)?;
    grid.run(launch.clusters().count())?;
    if grid.is_hung && grid.global.is_grid_waiting() {
        check_residency(job)?;
        grid = Grid::new(job, &map, Schedule::Together, None)?;
        grid.run(launch.clusters().count())?;
    }
    let hits = grid.take_hits();
    let mut total = grid.total;
    let is_complete = !grid.is_hung;
    let schedule = grid.schedule;
    let checks = request.checks;
    total.traces.append(&mut grid.cut_traces);
    // The blocks of a cluster take turns, and need not be neighbours in the grid.
    total.printed.sort_by_key(|printed| printed.witness.block);
    total.matches.blocks.sort_unstable();
    let layout = grid.global.into_layout(plan, launch, &map, &total.heap);
    let suspects = std::mem::take(&mut grid.between).suspects;
    if !suspects.is_empty() {
        total.faults.merge(races_between_blocks(job, &map, schedule, &suspects)?);
    }
    let mut run = Run {
        engine: Engine::Sim,
        device: "simulator".into(),
        kernel_seconds: started.elapsed().as_secs_f64(),
        layout,
        error_blocks: Some(total.faults.error_blocks()),
        faults: total.faults.into_faults(),
        coverage: Coverage { whole_grid: checks, traced_blocks: checks },
        is_complete,
        hits,
        matches: total.matches,
        printed: total.printed,
        printed_lost: total.printed_lost,
        unprobed: Unprobed::NotTried,
        traces: total.traces,
        unconfirmed_blocks: 0,
        survey: None,
    };
    for &block in request.traced_blocks.iter().filter(|&&block| block < n_blocks) {
        match run.trace(block) {
            Some(_) => {}
            None if grid.outran.contains(&block) => trace_again(job, &map, schedule, block, &mut run)?,
            None => run.traces.push(machine::unstarted_trace(job, block)),
        }
    }
    if let Some(first) =
        run.faults.first().filter(|first| request.trace_first_fault && run.trace(first.witness.block).is_none())
    {
        trace_again(job, &map, schedule, first.witness.block, &mut run)?;
    }
    Ok(run)
}

/// Offsets within a buffer are 32 bits wide.
pub fn buffer_size(bytes: u64) -> Result<u32, EngineError> {
    let too_large =
        |_| EngineError::Refused(format!("a buffer has {bytes} bytes, and the simulator takes less than 4 GiB"));
    bytes.try_into().map_err(too_large)
}

fn check_residency(Job { launch, .. }: Job) -> Result<(), EngineError> {
    let n_blocks = launch.grid.count();
    let most = MAX_RESIDENT_WARPS / launch.block.count().div_ceil(32);
    if n_blocks <= most {
        return Ok(());
    }
    Err(EngineError::Refused(format!(
        "the kernel synchronises its whole grid of {n_blocks} blocks, and the simulator holds {most} of that size at once"
    )))
}

/// Runs the grid once more, to learn who touched the lines where blocks collided.
fn races_between_blocks(
    job: Job,
    map: &AddressMap,
    schedule: Schedule,
    suspects: &Suspects,
) -> Result<Tally, EngineError> {
    let request = Request { checks: Checks { races: true, ..Checks::default() }, ..Request::default() };
    let mut grid = Grid::new(Job { request: &request, progress: &|_| {}, ..job }, map, schedule, Some(suspects))?;
    grid.run(job.launch.clusters().count())?;
    grid.total.faults.retain(|fault| matches!(fault.kind, FaultKind::Race { .. }));
    Ok(grid.total.faults)
}

/// Runs the grid as far as a block once more, to trace it and to learn on which pass each of its faults came.
fn trace_again(job: Job, map: &AddressMap, schedule: Schedule, block: u64, run: &mut Run) -> Result<(), EngineError> {
    let checks = Checks { nan: job.request.checks.nan, ..Checks::default() };
    let request = Request { traced_blocks: vec![block], checks, count_hits: false, ..job.request.clone() };
    let mut grid = Grid::new(Job { request: &request, progress: &|_| {}, ..job }, map, schedule, None)?;
    let hangs = run.faults.iter().any(|fault| fault.kind.crowds().is_some() && fault.witness.block == block);
    grid.past_trace = PastTrace::Ends { hangs };
    let (cluster, _) = job.launch.cluster_of(block);
    grid.run(if schedule == Schedule::Together { job.launch.clusters().count() } else { cluster + 1 })?;
    run.traces.append(&mut grid.total.traces);
    for again in grid.total.faults.into_faults() {
        let is_same = |fault: &&mut Fault| {
            fault.kind == again.kind && fault.witness == lanewise_trace::Witness { pass: None, ..again.witness }
        };
        run.faults.iter_mut().filter(is_same).for_each(|fault| fault.witness = again.witness);
    }
    Ok(())
}
