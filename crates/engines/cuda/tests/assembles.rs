//! Whatever the engine could hand a driver is PTX that NVIDIA's assembler takes. Needs no GPU.

mod common;
#[path = "common/condition.rs"]
mod condition;

use std::process::Command;

use lanewise_cuda_engine::Target;
use lanewise_plan::SegmentId;
use lanewise_program::Language;
use lanewise_testkit::Case;
use lanewise_trace::{Checks, EngineError, Request, Window};
use rayon::prelude::*;

const H100: Target =
    Target { capability: 90, driver_version: 13000, max_shared_bytes: 227 << 10, multiprocessors: 132 };

fn complaints(ptx: &str) -> Option<String> {
    let architecture = if ptx.contains(".target sm_90a") { "-arch=sm_90a" } else { "-arch=sm_90" };
    let nvcc = lanewise_compile::require_tool(Language::Cuda, &|_| ()).unwrap().path;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    let mut ptxas = Command::new(nvcc.with_file_name("ptxas"));
    let output = ptxas.args(["-Ofc=max", architecture, "kernel.ptx"]).current_dir(&folder).output().unwrap();
    let quoted = |complaint: &str| {
        let number: Option<usize> =
            complaint.split("line ").nth(1).and_then(|rest| rest.split(';').next()?.parse().ok());
        format!("{complaint}\n    {}\n", number.and_then(|number| ptx.lines().nth(number - 1)).unwrap_or(""))
    };
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).lines().take(4).map(quoted).collect())
}

#[test]
fn every_sample_assembles() {
    let check = |sample: &common::Sample| {
        let case = sample.case();
        let everything = Request { checks: Checks::ALL, ..common::everything() };
        let [traced, _, unprobed] =
            lanewise_cuda_engine::ptx(common::job(&case, &case.plan, &everything), &H100).unwrap();
        let conditional = common::with_condition(&case);
        let [_, watchful, _] =
            lanewise_cuda_engine::ptx(common::job(&case, &conditional, &Request::default()), &H100).unwrap();
        let complaint = [traced, unprobed, watchful].iter().find_map(|ptx| complaints(ptx));
        complaint.map(|complaint| format!("{}: {complaint}", sample.name))
    };
    let failures: String = common::samples().par_iter().filter_map(check).collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn a_breakpoints_condition_assembles() {
    let case = Case::from_file(lanewise_testkit::repository().join("bench/sgemm-cu.toml"));
    let text = "isnan(as[ty][k]) || (char)(a[row % n] / 3.0) > threadIdx.y << 2 && (k ? &bs[k][tx] != c : !sum)";
    let plan = condition::plan_for(&case, 14, text);
    let [ptx, ..] = lanewise_cuda_engine::ptx(common::job(&case, &plan, &Request::default()), &H100).unwrap();
    assert_eq!(complaints(&ptx), None);
}

#[test]
fn every_window_has_the_same_code_which_assembles() {
    let source = "__device__ int half(int x) { return x / 2; }
        __global__ void fill(int *out) { for (int i = 0; i < 9; i++) *out += half(i); }";
    let opening_at = |segment, entry| {
        let window = Some(Window { segments: vec![SegmentId(segment)], entry });
        let request = Request { traced_blocks: vec![0], window, ..Request::default() };
        printed(source, "grid = 2\nblock = 8\nargs.out = [0]", &request).unwrap()
    };
    assert_eq!(opening_at(1, 1), opening_at(3, 7));
    assert_eq!(complaints(&opening_at(1, 1)), None);
}

fn printed(source: &str, launch: &str, request: &Request) -> Result<String, EngineError> {
    let case = Case::new(source, launch);
    lanewise_cuda_engine::ptx(common::job(&case, &case.plan, request), &H100).map(|[usual, ..]| usual)
}

const FILL: &str = "__global__ void fill(float *out) { out[threadIdx.x] = 1.0f / threadIdx.x; }";

#[test]
fn another_block_needs_no_other_code() {
    let launch = "grid = [9]\nblock = [8]\nargs.out = { len = 8 }";
    let tracing = |traced_blocks| printed(FILL, launch, &Request { traced_blocks, ..Request::default() }).unwrap();
    assert_eq!(tracing(vec![0]), tracing(vec![4, 7]));
    assert_ne!(tracing(vec![0]), tracing(vec![]));
}

#[test]
fn more_shared_memory_than_the_gpu_has_is_refused() {
    let pool = "__global__ void pool(int *out) { extern __shared__ int words[]; *out = words[0]; }";
    let small = Target { max_shared_bytes: 1024, ..H100 };
    let case = Case::new(pool, "grid = [1]\nblock = [1]\nshared_bytes = 1028\nargs.out = { len = 1 }");
    assert_eq!(
        lanewise_cuda_engine::ptx(common::job(&case, &case.plan, &Request::default()), &small).unwrap_err().to_string(),
        "a block needs 1028 bytes of shared memory, and this GPU gives one at most 1024"
    );
}

#[test]
fn only_a_loop_that_is_sure_to_end_soon_goes_without_fuel() {
    let n_polls = |header: &str, body: &str, fuel: &str| {
        let source = format!("__global__ void add(int *out, int n) {{ for ({header}) {{ {body} }} }}");
        let case = Case::new(&source, &format!("grid = 1\nblock = 1\n{fuel}\nargs = {{ out = [0], n = 3 }}"));
        let [usual, ..] =
            lanewise_cuda_engine::ptx(common::job(&case, &case.plan, &Request::default()), &H100).unwrap();
        usual.matches("), lw_poll, (").count()
    };
    let short = "int k = 0; k < 16; k++";
    assert_eq!(n_polls(short, "if (n > k) *out += k;", ""), 0);
    assert_eq!(n_polls("int k = 0; k < n; k++", "for (int j = k; j < 9; j += 2) *out += j;", ""), 0);
    assert_eq!(n_polls(short, "while (*out) {}", ""), 2);
    assert_eq!(n_polls(short, "*out += k;", "fuel = 5"), 1);
    assert_eq!(n_polls(short, "k -= *out;", ""), 1);
    let endless = ["int k = 0; k < 16; k--", "int k = 0; k != 9; k += 2", "unsigned char k = 0; k < 300; k++"];
    for header in endless.into_iter().chain(["int k = 0; k < *out; k++", "int k = 0; k < n << 20; k++"]) {
        assert_eq!(n_polls(header, "*out += k;", ""), 1, "{header}");
    }
}
