//! Records a launch on any vendor's OpenCL device. The plan is lowered to OpenCL C, which the vendor compiles.
//! The kernel computes with the launch's own addresses, and only its guards know where the bytes really are.

mod control;
mod device;
mod lower;
mod memory;
mod queue;
mod record;
mod unprobed;

pub use device::{Device, Dialect, devices, dialect};
use lanewise_plan::Feature;
use lanewise_program::Program;
use lanewise_trace::{Copies, EngineError, Job, PassTable, Run, Tracing};
pub use unprobed::run_unprobed;

use crate::lower::Build;
use crate::memory::Memory;
use crate::record::Recorder;

pub const FEATURES: &[Feature] = &[];

/// `program` is what the plan was made from. Its source is the unprobed kernel.
pub fn run(job: Job, device: &Device, program: &Program) -> Result<Run, EngineError> {
    let request = job.request;
    let mut memory = Memory::new(job.plan, job.launch);
    memory.initialize(job.plan, job.launch);
    let copies = &Copies::of(job);
    let pass_table = &PassTable::of(job);
    let record = |blocks: &[u64]| {
        let tracing = Tracing::of(blocks, job.launch);
        let build = Build { job, memory: &memory, copies, pass_table, tracing, is_gpu: device.is_gpu };
        Recorder::new(build, device, &program.options)?.record(blocks)
    };
    let mut blocks = request.blocks_to_trace(job.launch);
    let mut run = record(&blocks)?;
    let first_fault = run.faults.first().map(|fault| fault.witness.block);
    if let Some(block) = first_fault.filter(|block| request.trace_first_fault && !blocks.contains(block)) {
        // Traces of different runs are never mixed, so the second run replaces the first whole.
        blocks.insert(blocks.partition_point(|&traced| traced < block), block);
        run = record(&blocks)?;
    }
    if request.compare_unprobed && !run.faults.iter().any(|fault| fault.kind.is_error()) {
        run.unprobed = unprobed::compare(&run, job.launch, program, device);
    }
    (job.progress)(job.launch.grid.count());
    Ok(run)
}
