//! Runs every sample on a real GPU and on the simulator, and compares the runs. Skips where there is no GPU.
//!
//! Each sample has a process of its own, so that one that hangs or spoils its context hides no other.
//! `LANEWISE_GPU_RUNS` names a folder that keeps the GPU's runs, which a machine with no GPU can then compare.

#[path = "../common/mod.rs"]
mod common;
mod compare;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::Sample;
use lanewise_plan::{Plan, SegmentId};
use lanewise_stored::Stored;
use lanewise_testkit::{Case, Device};
use lanewise_trace::{Checks, Fault, Request, Run, Window};
use rayon::prelude::*;

/// For all of a sample's trials, on a GPU that the other samples share.
const SAMPLE_SECONDS: &str = "60";
/// Before this trial, the launch's own addresses are taken from the engine.
const MOVED: &str = "moved";

fn trials(case: &Case) -> [(&'static str, Plan, Request); 4] {
    let last = case.launch.grid.count() - 1;
    let cut =
        Request { traced_blocks: vec![last, 0], traced_threads: 1..35, trace_words: 2000, ..common::everything() };
    let window = Some(Window { segments: (0..case.plan.segments.len() as u32).map(SegmentId).collect(), entry: 25 });
    [
        ("traced", Plan::clone(&case.plan), Request { compare_unprobed: true, ..common::everything() }),
        ("condition", common::with_condition(case), Request::default()),
        ("window", Plan::clone(&case.plan), Request { window, ..common::everything() }),
        (MOVED, Plan::clone(&case.plan), cut),
    ]
}

fn run_file(folder: &Path, sample: &str, trial: &str) -> PathBuf {
    folder.join(format!("{}.{trial}", sample.replace(':', "-")))
}

fn occupy(address: u64) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: this replaces no mapping, and nothing reads the page.
    let page = unsafe { libc::mmap((address & !0xfff) as *mut _, 1, libc::PROT_NONE, flags, -1, 0) };
    assert!(page != libc::MAP_FAILED || lanewise_cuda_engine::is_spent(), "the engine did not give {address:#x} back");
}

#[test]
#[ignore = "the other test runs it, once for each sample"]
fn record_one_sample() {
    let (Ok(name), Ok(folder)) = (std::env::var("LANEWISE_SAMPLE"), std::env::var("LANEWISE_GPU_RUNS")) else { return };
    let case = common::samples().iter().find(|sample| sample.name == name).unwrap().case();
    let device = lanewise_cuda_engine::devices().remove(0);
    for (trial, plan, request) in trials(&case) {
        if trial == MOVED {
            occupy(case.launch.allocations[0].address);
        }
        let run = lanewise_cuda_engine::run(common::job(&case, &plan, &request), &device);
        let run = run.unwrap_or_else(|error| panic!("{trial}: {error}"));
        std::fs::write(run_file(folder.as_ref(), &name, trial), run.to_bytes()).unwrap();
    }
}

fn record(sample: &Sample, folder: &Path) -> Option<String> {
    let mut child = Command::new("timeout");
    child.args(["-s", "KILL", SAMPLE_SECONDS]).arg(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", "record_one_sample", "--nocapture"]);
    let output = child.env("LANEWISE_SAMPLE", &sample.name).env("LANEWISE_GPU_RUNS", folder).output().unwrap();
    (!output.status.success()).then(|| format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)))
}

fn differences(sample: &Sample, folder: &Path) -> Vec<String> {
    let case = sample.case();
    let mut found = Vec::new();
    for (trial, plan, request) in trials(&case) {
        let Ok(bytes) = std::fs::read(run_file(folder, &sample.name, trial)) else {
            found.push(format!("{trial}: no run"));
            continue;
        };
        let run = Run::from_bytes(&bytes).unwrap();
        found.extend(run.check(&case.plan, &case.launch, u64::MAX).err().map(|error| format!("{trial}: {error}")));
        let own = compare::differences(sample, common::job(&case, &plan, &request), &run);
        found.extend(own.into_iter().map(|difference| format!("{trial}: {difference}")));
    }
    found
}

#[test]
fn the_gpu_agrees_with_the_simulator() {
    let has_gpu = !lanewise_cuda_engine::devices().is_empty();
    let kept = std::env::var_os("LANEWISE_GPU_RUNS");
    if !has_gpu && kept.is_none() {
        return lanewise_testkit::skip("no NVIDIA GPU");
    }
    let temporary = tempfile::tempdir().unwrap();
    let folder = kept.map_or_else(|| temporary.path().to_owned(), PathBuf::from);
    let check = |sample: &Sample| {
        let failure = has_gpu.then(|| record(sample, &folder)).flatten();
        let problems: Vec<_> = failure.into_iter().chain(differences(sample, &folder)).collect();
        problems.iter().for_each(|problem| println!("{}: {problem}", sample.name));
        problems.len()
    };
    assert_eq!(common::samples().par_iter().map(check).sum::<usize>(), 0, "the problems are listed above");
}

#[test]
fn a_race_in_any_one_block_is_found() {
    let Some(device) = lanewise_cuda_engine::devices().pop() else { return lanewise_testkit::skip("no NVIDIA GPU") };
    let source = "__global__ void rotate(int *out, int bug) {
        __shared__ int tile[128];
        int t = threadIdx.x, is_odd_one = blockIdx.x == 2777;
        tile[t] = t;
        if (!is_odd_one || bug != 1) __syncthreads();
        int value = tile[(t + 40) % 128];
        out[is_odd_one && bug == 2 ? 1234 * 128 + t : blockIdx.x * 128 + t] = value + blockIdx.x;
    }";
    for (bug, blocks) in [(0, &[][..]), (1, &[2777]), (2, &[1234, 2777])] {
        let case =
            Case::new(source, &format!("grid = 4096\nblock = 128\nargs = {{ out = {{ len = 524288 }}, bug = {bug} }}"));
        let request = Request { traced_blocks: vec![0], checks: Checks::ALL, ..Request::default() };
        let run = case.run(&Device::Cuda(device.clone()), &request).unwrap();
        let blamed: BTreeSet<u64> =
            run.faults.iter().flat_map(Fault::all_witnesses).map(|witness| witness.block).collect();
        assert_eq!(Vec::from_iter(blamed), blocks);
        assert!(run.coverage.whole_grid.races);
    }
}
