//! What a GPU would have told the program about a run. Many faults that lanewise finds go unnoticed there.

use lanewise_launch::Launch;
use lanewise_ptx::Space;
use lanewise_trace::{Fault, FaultKind, Layout, Run};

use crate::copy::kernel::Kernel;

pub const SUCCESS: u64 = 0;
pub const INVALID_VALUE: u64 = 1;
const ILLEGAL_ADDRESS: u64 = 700;
const LAUNCH_TIMEOUT: u64 = 702;
const ASSERT: u64 = 710;
pub const ALREADY_REGISTERED: u64 = 712;
pub const NOT_REGISTERED: u64 = 713;
const MISALIGNED_ADDRESS: u64 = 716;
const LAUNCH_FAILURE: u64 = 719;
pub const NOT_SUPPORTED: u64 = 801;

/// A GPU maps memory in pages of 2 MiB, and notices only an access to a page that is not mapped.
const UNNOTICED_GLOBAL_BYTES: u64 = 1 << 20;
const UNNOTICED_SHARED_BYTES: u64 = 1 << 10;

fn is_mapped(layout: &Layout, address: u64) -> bool {
    layout.local_window.contains(&address)
        || layout.regions.iter().any(|region| {
            let slack = if region.space == Space::Shared { UNNOTICED_SHARED_BYTES } else { UNNOTICED_GLOBAL_BYTES };
            (region.addresses.start.saturating_sub(slack)..region.addresses.end + slack).contains(&address)
        })
}

/// The `cudaError_t` of the first fault that a GPU notices.
pub fn status(run: &Run) -> u64 {
    let noticed = |fault: &Fault| match fault.kind {
        FaultKind::OutOfBounds { address } if !is_mapped(&run.layout, address) => Some(ILLEGAL_ADDRESS),
        FaultKind::StackOverflow => Some(ILLEGAL_ADDRESS),
        FaultKind::Misaligned { .. } => Some(MISALIGNED_ADDRESS),
        FaultKind::Assert { .. } => Some(ASSERT),
        FaultKind::Trap => Some(LAUNCH_FAILURE),
        ref kind if kind.crowds().is_some() => Some(LAUNCH_TIMEOUT),
        _ => None,
    };
    run.faults.iter().find_map(noticed).unwrap_or(SUCCESS)
}

/// What to tell the person at once, since the program's own message will say less.
pub fn remark(fault: &Fault, kernel: &Kernel, launch: &Launch) -> Option<String> {
    let sites = [Some(fault.witness.site), fault.witness.caller];
    let line = sites.into_iter().flatten().find_map(|site| kernel.plan.sites[site.index()].user_line)?;
    let place = format!("{}:{}", kernel.compiled.program.files[line.file.0 as usize].name, line.number);
    let block = launch.grid.coordinates(fault.witness.block);
    let thread = launch.block.coordinates(fault.witness.thread.into());
    match &fault.kind {
        FaultKind::Assert { condition } => {
            Some(format!("{place}: block {block:?}, thread {thread:?}: assertion `{condition}` failed"))
        }
        FaultKind::StepLimit { .. } => Some(match launch.fuel {
            Some(fuel) => format!(
                "{place}: a thread was stopped after {fuel} loop passes and calls\nhelp: if it is no hang, raise --fuel"
            ),
            None => format!("{place}: a thread does not leave this loop"),
        }),
        FaultKind::Stopped { .. } => {
            Some(format!("{place}: a thread was stopped at the time limit\nhelp: if it is no hang, give --fuel"))
        }
        _ => None,
    }
}

/// For a kernel that ran with no guards, from the driver's words for its end.
pub fn status_of_crash(words: &str) -> u64 {
    let known = [("illegal memory access", ILLEGAL_ADDRESS), ("assert", ASSERT), ("misaligned", MISALIGNED_ADDRESS)];
    known.into_iter().find(|(sign, _)| words.contains(sign)).map_or(LAUNCH_FAILURE, |(_, status)| status)
}
