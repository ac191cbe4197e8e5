//! Runs small kernels on the simulator, and holds the results to what CUDA and OpenCL define.

mod admission;
mod cases;
mod checks;
mod control;
mod generated;
mod libraries;
mod litmus;
mod whole_grid;

use std::collections::BTreeSet;

use lanewise_plan::{Action, Demand, Probe};
use lanewise_testkit::{Case, Device};
use lanewise_trace::{Checks, EngineError, Fault, FaultKind, Owner, Request, Run};

fn try_run(case: &Case, request: &Request) -> Result<Run, EngineError> {
    case.run(&Device::Simulator, request)
}

/// With every check, over the whole grid.
fn run(case: &Case) -> Run {
    try_run(case, &Request { checks: Checks::ALL, ..Request::default() }).unwrap()
}

/// As a device's run is checked: guards and NaN as it runs, and the rest from its traces.
fn replayed(case: &Case) -> Run {
    replayed_after(case, |_| {})
}

/// As if the device had run the blocks from the last to the first.
fn replayed_backwards(case: &Case) -> Run {
    replayed_after(case, |run| run.traces.reverse())
}

fn replayed_after(case: &Case, change: fn(&mut Run)) -> Run {
    let traced_blocks = (0..case.launch.grid.count().min(4)).collect();
    let checks = Checks { nan: true, ..Checks::default() };
    let mut run =
        try_run(case, &Request { traced_blocks, checks, trace_words: 1 << 22, ..Request::default() }).unwrap();
    change(&mut run);
    lanewise_checks::replay(&case.plan, &case.launch, &mut run, Checks::ALL);
    run
}

/// A launch of a kernel whose first parameter is `out`, a buffer of zeros.
fn launch(kernel: &str, blocks: u32, threads: u32) -> String {
    let length = (blocks * threads + 1).max(2048);
    format!(
        "kernel = '{kernel}'\ngrid = [{blocks}]\nblock = [{threads}]\n[args]\nout = {{ len = {length}, fill = 0 }}\n"
    )
}

fn buffer<T: bytemuck::Pod>(case: &Case, run: &Run, name: &str) -> Vec<T> {
    let index = case.launch.allocations.iter().position(|allocation| allocation.name == name).unwrap();
    let region = run.layout.region_of(&Owner::Allocation(index as u32)).unwrap();
    let bytes = region.after.as_ref().unwrap_or(&case.launch.allocations[index].bytes);
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

fn line_of(case: &Case, fault: &Fault) -> usize {
    let site = fault.witness.caller.unwrap_or(fault.witness.site);
    case.plan[site].user_line.map_or(0, |line| line.number as usize)
}

fn kinds(case: &Case, run: &Run) -> BTreeSet<&'static str> {
    run.faults.iter().map(|fault| name_of(case, fault)).collect()
}

fn name_of(case: &Case, fault: &Fault) -> &'static str {
    match fault.kind {
        FaultKind::OutOfBounds { .. } => "out-of-bounds",
        FaultKind::Misaligned { .. } => "misaligned",
        FaultKind::Assert { .. } => "assert",
        FaultKind::Trap => "trap",
        FaultKind::StackOverflow => "stack-overflow",
        FaultKind::BadFree { .. } => "bad-free",
        FaultKind::StepLimit { .. } => "step-limit",
        FaultKind::Stopped { .. } => "stopped",
        FaultKind::Deadlock { .. } => "deadlock",
        FaultKind::DivergentBarrier { .. } => "divergent-barrier",
        FaultKind::BadBarrier { .. } => "bad-barrier",
        FaultKind::BadWarpMask { .. } => "bad-warp-mask",
        FaultKind::Race { is_certain: true, .. } => "race",
        FaultKind::Race { is_certain: false, .. } => "possible-race",
        FaultKind::Uninitialized { .. } => "uninitialized",
        FaultKind::UnwrittenOutput { .. } => "unwritten-output",
        FaultKind::Nan => "nan",
        FaultKind::Infinity => "infinity",
        FaultKind::Unmet { .. } => match &case.plan.step(fault.witness.site).action {
            Action::Probe(Probe::Require { demand: Demand::Divisor, .. }) => "division-by-zero",
            Action::Probe(Probe::Require { demand: Demand::AlignedRow, .. }) => "misaligned",
            Action::Probe(Probe::Require { demand: Demand::MemberIndex { .. }, .. }) => "member-overrun",
            Action::Probe(Probe::Require { demand: Demand::Stack, .. }) => "deep-stack",
            _ => "bad-tensor-map",
        },
        FaultKind::InFlight { .. } | FaultKind::UnawaitedProduct => "in-flight",
        FaultKind::Aliased { .. } => "aliased-restrict",
        FaultKind::Forbidden { .. } => "forbidden",
        FaultKind::UnevenCopy { .. } => "uneven-copy",
        FaultKind::PeerGone { .. } => "peer-gone",
    }
}
