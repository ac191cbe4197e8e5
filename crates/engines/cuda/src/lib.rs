//! Runs a plan on an NVIDIA GPU: prints it as PTX with its guards and probes, lets the driver optimise that, and
//! launches the whole grid. Never stops or attaches to the GPU, and needs the driver only once it is asked to run.

mod driver;
mod effort;
mod execute;
mod harvest;
mod memory;
mod placement;
mod print;
mod recorder;
mod records;
mod residence;
mod target;
mod unprobed;

use lanewise_plan::Feature;
use lanewise_trace::{Copies, EngineError, Job, PassTable};

pub use driver::{Device, devices, is_spent};
pub use execute::{run, warm_up};
pub use residence::Residence;
pub use target::Target;

use crate::effort::Effort;
use crate::placement::Placement;
use crate::print::{Build, Care};

pub const FEATURES: &[Feature] = &[
    Feature::Clusters,
    Feature::Opaque,
    Feature::WarpMatrices,
    Feature::WarpExchanges,
    Feature::PartialBarriers,
    Feature::Mbarriers,
    Feature::Recursion,
    Feature::Heap,
];

/// Every text that running this job could give a driver, the usual one first. Needs no GPU.
pub fn ptx(job: Job, target: &Target) -> Result<[String; 3], EngineError> {
    let Job { plan, launch, request, .. } = job;
    target.check(plan)?;
    let placement = &Placement::new(plan, launch, target.max_shared_bytes)?;
    let copies = &Copies::of(job);
    let shadow = placement.shadow(job, copies);
    let pass_table = &PassTable::of(job);
    let usual = Build::usual(job, copies, placement, target, shadow.as_ref(), pass_table, &request.traced_blocks);
    Ok([usual.print()?, Build { care: Care::Watchful, is_moved: true, ..usual }.print()?, unprobed::print(job, target)])
}
