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
use lanewise_trace::{EngineError, Job, Run};
pub use unprobed::run_unprobed;

use crate::record::Recorder;

pub const FEATURES: &[Feature] = &[];

/// `program` is what the plan was made from. Its source is the unprobed kernel.
pub fn run(job: Job, device: &Device, program: &Program) -> Result<Run, EngineError> {
    let request = job.request;
    let recorder = Recorder::new(job, device, &program.options)?;
    let mut run = recorder.record(&request.traced_blocks)?;
    let first_fault = run.faults.first().map(|fault| fault.witness.block);
    if let Some(block) = first_fault.filter(|block| request.trace_first_fault && !request.traced_blocks.contains(block))
    {
        // Traces of different runs are never mixed, so the second run replaces the first whole.
        run = recorder.record(&[&request.traced_blocks[..], &[block]].concat())?;
    }
    if request.compare_unprobed && !run.faults.iter().any(|fault| fault.kind.is_error()) {
        run.unprobed = unprobed::compare(&run, job.launch, program, device);
    }
    (job.progress)(job.launch.grid.count());
    Ok(run)
}
