//! Holds a run from a worker or a file to what the debugger takes for granted: every number names something.

use lanewise_launch::Launch;
use lanewise_plan::Plan;

use crate::{Owner, Region, Run, Witness};

#[derive(Debug, thiserror::Error)]
pub enum MalformedRun {
    #[error("the run's {0} do not fit its launch")]
    Unfit(&'static str),
    #[error("the run's traces unpack to more than {0} bytes")]
    TooLarge(u64),
}

impl Run {
    /// Unpacks the paths, and nothing else.
    pub fn check(&self, plan: &Plan, launch: &Launch, max_bytes: u64) -> Result<(), MalformedRun> {
        if self.traces.iter().map(|trace| trace.unpacked_bytes()).sum::<u64>() > max_bytes {
            return Err(MalformedRun::TooLarge(max_bytes));
        }
        let require = |what, holds: bool| holds.then_some(()).ok_or(MalformedRun::Unfit(what));
        let n_blocks = launch.grid.count();
        let n_threads = launch.block.count();
        let is_witness = |Witness { block, thread, site, caller, .. }: Witness| {
            block < n_blocks
                && u64::from(thread) < n_threads
                && caller.into_iter().chain([site]).all(|named| plan.has_site(named))
        };
        require("faults", self.faults.iter().flat_map(|fault| fault.all_witnesses()).all(is_witness))?;
        require("printed texts", self.printed.iter().map(|printed| printed.witness).all(is_witness))?;
        require("regions", self.layout.regions.iter().all(|region| fits(region, launch)))?;
        require("traces", self.traces.iter().all(|trace| trace.block < n_blocks && trace.fits(plan, n_threads)))
    }
}

fn fits(region: &Region, launch: &Launch) -> bool {
    let is_placed = match region.owner {
        Owner::Allocation(index) => {
            launch.allocations.get(index as usize).is_some_and(|allocation| allocation.addresses() == region.addresses)
        }
        _ => region.addresses.start <= region.addresses.end && region.addresses.end <= i64::MAX as u64,
    };
    let mut contents = region.before.iter().chain(&region.after);
    is_placed && contents.all(|bytes| bytes.len() as u64 == region.addresses.end - region.addresses.start)
}
