//! What must be the same in a GPU's run and the simulator's, and what a sample's own nature lets differ.

use std::fmt::Debug;

use lanewise_plan::{REFUSED, Slot};
use lanewise_ptx::Space;
use lanewise_trace::{Fault, FaultKind, Job, Layout, Owner, Run, Trace, Unprobed};

use crate::common::Sample;

/// What these do depends on timing or on undefined behaviour, so only their faults' kinds are compared.
const UNDEFINED: [&str; 14] = [
    "cu-value-racing-read",
    "bug-cu-async-missing-wait",
    "bug-cu-hopper-bulk-copy-no-wait",
    "bug-cu-memory-ldmatrix-misaligned",
    "bug-cu-memory-restrict-aliased",
    "bug-cu-sync-shuffle-is-no-fence",
    "bug-cu-global-race",
    "bug-cu-shared-race",
    "bug-cu-shuffle-team-mask",
    "bug-cu-unwritten-shared-slot",
    "bottomless",
    "bulky",
    "parted_barrier",
    "deadlock",
];
/// These end the same on every engine, but threads wait or take turns for as long as they happen to.
const RACING: [&str; 9] = [
    "cu-value-after-barrier-object",
    "bug-cu-sync-block-scope-atomic",
    "cu-hopper-bulk-copy",
    "swizzled_box",
    "wide_tiles",
    "cu-atomic-histogram",
    "cu-spin-lock-in-warp",
    "pipeline",
    "whole_grid",
];
/// The simulator lacks something that these need, so the unprobed kernel is their only judge.
const UNSIMULATED: [&str; 1] = ["on_stack"];
/// Their logged values may differ. They copy bytes that nothing wrote, or hold the address of the grid's workspace, of
/// another block's memory or of a matrix in a descriptor.
const UNSPECIFIED: [&str; 7] = [
    "cu-lambda-captures",
    "groups",
    "grid_ranks",
    "cu-hopper-cluster-exchange",
    "gather_in_first",
    "past_a_peer",
    "cu-hopper-wgmma-tile",
];

#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn note<T: PartialEq + Debug>(&mut self, what: &str, on_gpu: T, expected: T) {
        if on_gpu != expected {
            self.0.push(format!(
                "{what}: {:.400} on the GPU, not {:.400}",
                format!("{on_gpu:?}"),
                format!("{expected:?}")
            ));
        }
    }
}

/// A value in terms that do not depend on where an engine puts things.
#[derive(Debug, PartialEq)]
enum Meaning<'a> {
    Near(&'a Owner, i64),
    Function(&'a str),
    /// A local address, or half of one that is being copied.
    Local,
    Refused,
    Bits(u64),
}

fn meaning(layout: &Layout, bits: u64) -> Meaning<'_> {
    const LOW: u64 = u32::MAX as u64;
    let address = bits & !REFUSED;
    let window = &layout.local_window;
    let past = layout.regions.iter().find(|region| region.addresses.end == address);
    let region = layout.region_at(address).or(past);
    if let Some((name, _)) = layout.functions.iter().find(|(_, entry)| *entry == bits) {
        Meaning::Function(name)
    } else if let Some(region) = region.filter(|region| bits == address || matches!(region.owner, Owner::Allocation(_)))
    {
        let offset = if region.owner == Owner::Heap { 0 } else { address - region.addresses.start };
        Meaning::Near(&region.owner, offset as i64)
    } else if bits & REFUSED != 0 && address >> 32 != 0 {
        Meaning::Refused
    } else if [address, window.start & !LOW | address].iter().any(|whole| window.contains(whole))
        || bits == window.start >> 32
    {
        Meaning::Local
    } else {
        Meaning::Bits(bits)
    }
}

fn kind_name(fault: &Fault) -> String {
    format!("{:?}", fault.kind).chars().take_while(char::is_ascii_alphabetic).collect()
}

/// Without its address, which is the engine's own unless it is near an allocation.
fn told(fault: &Fault, job: Job) -> Fault {
    let mut fault = fault.clone();
    if let FaultKind::OutOfBounds { address } | FaultKind::Misaligned { address } | FaultKind::BadFree { address } =
        &mut fault.kind
    {
        *address = job.launch.allocation_at(*address).map_or(0, |_| *address);
    }
    fault.witness.pass =
        fault.witness.pass.filter(|_| job.request.traced_threads.start == 0 && fault.witness.block == 0);
    fault
}

fn compare_traces(found: &mut Differences, job: Job, runs: [&Run; 2], traces: [&Trace; 2], may_differ: bool) {
    found.note("the passes left out", &traces[0].preludes, &traces[1].preludes);
    let mut told_slots = Vec::new();
    for thread in 0..traces[0].n_threads() {
        let [path, expected] =
            traces.map(|trace| (trace.ending(thread), trace.path(thread).segments().collect::<Vec<_>>()));
        if path != expected {
            return found.note(&format!("the path of thread {thread}"), path, expected);
        }
        for slot in (0..job.plan.slots.len() as u32).map(Slot).filter(|_| !may_differ) {
            for pass in 0..traces[0].path(thread).positions(job.plan[slot].segment).len() as u32 {
                let bits = traces.map(|trace| trace.value(thread, slot, pass));
                let [own, expected] = [0, 1].map(|engine| bits[engine].map(|bits| meaning(&runs[engine].layout, bits)));
                let [own_shared, shared] = [0, 1].map(|engine| {
                    let layout = &runs[engine].layout;
                    bits[engine].map(|bits| meaning(layout, layout.generic(Space::Shared, bits)))
                });
                if matches!(shared, Some(Meaning::Near(..))) && own_shared == shared {
                    continue;
                }
                let is_refused = bits.map(|bits| bits.map(|bits| bits & REFUSED != 0));
                if bits[0] != bits[1]
                    && (own != expected || is_refused[0] != is_refused[1])
                    && !told_slots.contains(&slot)
                    && told_slots.len() < 4
                {
                    told_slots.push(slot);
                    let step = job.plan.step(job.plan[slot].site).action.instruction().map(ToString::to_string);
                    found.0.push(format!(
                        "thread {thread}, pass {pass} of {step:?}: {own:x?} on the GPU, not {expected:x?}"
                    ));
                }
            }
        }
    }
}

pub fn differences(sample: &Sample, job: Job, run: &Run) -> Vec<String> {
    let mut found = Differences::default();
    let is_among = |names: &[&str]| names.iter().any(|name| sample.name.split(':').next() == Some(name));
    let kinds: Vec<_> = run.faults.iter().map(kind_name).collect();
    if let Some((_, line)) = sample.marked {
        let expected = line
            .split_once(';')
            .unwrap()
            .0
            .split_whitespace()
            .filter(|&kind| !matches!(kind, "Nan" | "Infinity") || job.request.checks.nan);
        found.note("faults", kinds.join(" "), expected.collect::<Vec<_>>().join(" "));
    }
    if let Some(first) = run.faults.first().filter(|_| job.request.trace_first_fault) {
        found.note("whether the first fault is traced", run.trace(first.witness.block).is_some(), true);
    }
    if is_among(&UNDEFINED) {
        return found.0;
    }
    if job.request.compare_unprobed && !run.faults.iter().any(|fault| fault.kind.is_error()) {
        found.note("the unprobed run", &run.unprobed, &Unprobed::Same);
    }
    if is_among(&UNSIMULATED) {
        return found.0;
    }
    let simulated = match lanewise_sim::run(job) {
        Ok(simulated) => simulated,
        Err(error) => return vec![format!("the simulator says: {error}")],
    };
    let runs = [run, &simulated];
    found.note("completeness", run.is_complete, simulated.is_complete);
    if !run.is_complete {
        let [own, expected] =
            runs.map(|run| run.faults.iter().map(|fault| (kind_name(fault), fault.witness.block, fault.witness.site)));
        found.note("the hang", own.collect::<Vec<_>>(), expected.collect());
        return found.0;
    }
    let [own, expected] = runs.map(|run| run.faults.iter().map(|fault| told(fault, job)).collect::<Vec<_>>());
    found.note("the number of faults", own.len(), expected.len());
    own.iter().zip(&expected).for_each(|(own, expected)| found.note("a fault", own, expected));
    for region in &run.layout.regions {
        let expected = simulated.layout.region_of(&region.owner).and_then(|region| region.after.as_ref());
        found.note(&format!("{:?}", region.owner), region.after.as_ref(), expected);
    }
    let [own, expected] = runs.map(|run| {
        let mut printed: Vec<_> =
            run.printed.iter().map(|call| (call.witness.block, call.witness.thread, &call.text)).collect();
        printed.sort_by_key(|&(block, thread, _)| (block, thread));
        printed
    });
    found.note("what was printed", own, expected);
    if is_among(&RACING) {
        return found.0;
    }
    found.note("matches", &run.matches, &simulated.matches);
    let [own, expected] = runs.map(|run| run.hits.iter().map(|hits| hits.threads).collect::<Vec<_>>());
    found.note("hits", own, expected);
    for expected in &simulated.traces {
        match run.trace(expected.block) {
            Some(own) => compare_traces(&mut found, job, runs, [own, expected], is_among(&UNSPECIFIED)),
            None => found.0.push(format!("block {} is not traced", expected.block)),
        }
    }
    found.0
}
