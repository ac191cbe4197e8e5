//! Runs a job's grid, as often as it takes. Whatever is returned comes from one launch alone.

use std::thread::sleep;
use std::time::{Duration, Instant};

use lanewise_trace::{Copies, EngineError, Job, PassTable, Run};

use crate::driver::{Context, Device, Shape, Stack};
use crate::effort::is_slow_to_compile;
use crate::memory::Memory;
use crate::placement::Placement;
use crate::print::{Build, Care, ENTRY, RECURSION_STACK_BYTES};
use crate::recorder::Recorder;
use crate::records::{HEADER_BLOCKS_BEGUN, HEADER_DOUBT, HEADER_OUT_OF_TIME, MAX_TRACED_BLOCKS};
use crate::{harvest, unprobed};

/// How often the host looks at a kernel that is still running.
const LOOK_INTERVAL: Duration = Duration::from_millis(25);
/// With no block begun and no loop turning for this long, the threads that are left may be waiting for each other.
const STALL: Duration = Duration::from_secs(1);
/// For the frame below the last check of the stack's depth, and the runtime's.
const STACK_MARGIN_BYTES: u64 = 4 << 10;
/// A fault that depends on timing can move to another block each time that its own is traced.
const MAX_RETRACES: usize = 3;

pub enum Outcome {
    Ended { seconds: f64 },
    Deadlocked { seconds: f64 },
}

/// Makes the context that the first run would.
pub fn warm_up(device: &Device) {
    Context::with(device.ordinal, |_| Ok(())).ok();
}

pub fn run(job: Job, device: &Device) -> Result<Run, EngineError> {
    let mut blocks = job.request.blocks_to_trace(job.launch);
    if blocks.len() + MAX_RETRACES > MAX_TRACED_BLOCKS as usize {
        let most = MAX_TRACED_BLOCKS as usize - MAX_RETRACES;
        return Err(EngineError::Refused(format!("one run on a GPU traces at most {most} blocks")));
    }
    let copies = &Copies::of(job);
    let mut care = if is_slow_to_compile(copies.get(!blocks.is_empty())) { Care::Careful } else { Care::Hopeful };
    let mut retraces = 0;
    let mut run = loop {
        let Some(run) = Context::with(device.ordinal, |context| attempt(context, job, copies, &blocks, &mut care))?
        else {
            continue;
        };
        match run.faults.first().map(|fault| fault.witness.block) {
            Some(block) if job.request.trace_first_fault && !blocks.contains(&block) && retraces < MAX_RETRACES => {
                blocks.push(block);
                retraces += 1;
            }
            _ => break run,
        }
    };
    run.device.clone_from(&device.name);
    if job.request.compare_unprobed && !run.faults.iter().any(|fault| fault.kind.is_error()) {
        // The probed run stands even where the kernel cannot run without its guards.
        run.unprobed =
            Context::with(device.ordinal, |context| unprobed::compare(context, job, &run)).unwrap_or_default();
    }
    Ok(run)
}

pub fn shape(placement: &Placement) -> Shape {
    Shape {
        shared_bytes: placement.shared_bytes,
        stack: placement.uses.recursion.then_some(Stack {
            entry_bytes: placement.stack_bytes,
            callees_bytes: RECURSION_STACK_BYTES + STACK_MARGIN_BYTES,
        }),
        is_cooperative: placement.uses.grid_sync,
    }
}

/// Sleeps for a tenth of the time so far, so that short kernels are met at once and long ones cost no processor.
pub fn pause(begun: Instant) {
    sleep((begun.elapsed() / 10).min(LOOK_INTERVAL));
}

/// One launch. `None` if it needed more care, which the next then takes.
fn attempt(
    context: &Context,
    job: Job,
    copies: &Copies,
    blocks: &[u64],
    care: &mut Care,
) -> Result<Option<Run>, EngineError> {
    let Job { plan, launch, request, .. } = job;
    let target = &context.target;
    target.check(plan)?;
    let placement = &Placement::new(plan, launch, target.max_shared_bytes)?;
    let memory = Memory::new(context, job, placement)?;
    let is_moved = memory.mapping.is_moved();
    if is_moved && *care == Care::Hopeful {
        *care = Care::Careful;
    }
    let shadow = placement.shadow(job, copies);
    let pass_table = &PassTable::of(job);
    let usual = Build::usual(job, copies, placement, target, shadow.as_ref(), pass_table, blocks);
    let build = Build { care: *care, is_moved, ..usual };
    let kernel = context.kernel(build.print()?, ENTRY, build.effort())?;
    let recorder = Recorder::new(context, job, build, blocks)?;
    recorder.introduce(&kernel, &memory, placement)?;

    let mut header = recorder.read_header()?;
    let running = kernel.launch(launch, shape(placement))?;
    let begun = Instant::now();
    let mut looked = begun;
    let mut changed = begun;
    let mut last_block_begun = begun;
    let outcome = loop {
        if let Some(seconds) = running.seconds()? {
            break Outcome::Ended { seconds };
        }
        pause(begun);
        if looked.elapsed() < LOOK_INTERVAL {
            continue;
        }
        looked = Instant::now();
        let earlier = std::mem::replace(&mut header, recorder.read_header()?);
        if earlier != header {
            changed = looked;
            (job.progress)(header.at(HEADER_BLOCKS_BEGUN).saturating_sub(1));
        }
        // A kernel that has not begun is only queueing behind another process's.
        if header.at(HEADER_BLOCKS_BEGUN) == 0 || header.at(HEADER_BLOCKS_BEGUN) > earlier.at(HEADER_BLOCKS_BEGUN) {
            last_block_begun = looked;
        } else if launch.fuel.is_none() && looked - last_block_begun > request.time_limit {
            context.write(recorder.header.address + HEADER_OUT_OF_TIME, &[1u64])?;
        }
        if placement.uses.waits && header.at(HEADER_BLOCKS_BEGUN) > 0 && looked - changed > STALL {
            if std::mem::replace(care, Care::Watchful) != Care::Watchful {
                return Ok(None);
            }
            if harvest::is_anyone_waiting(&recorder)? {
                break Outcome::Deadlocked { seconds: (changed - begun).as_secs_f64() };
            }
        }
    };
    if recorder.read_header()?.at(HEADER_DOUBT) != 0 {
        *care = Care::Careful;
        return Ok(None);
    }
    (job.progress)(launch.grid.count());
    let run = harvest::run(&recorder, &memory, outcome)?;
    if !run.is_complete && !running.is_all_resident && memory.is_grid_waiting()? {
        let reason =
            "the kernel synchronises its whole grid, which with its probes is more than this GPU holds at once";
        return Err(EngineError::Refused(reason.into()));
    }
    Ok(Some(run))
}
