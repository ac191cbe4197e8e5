//! What the simulator cannot run is refused by name and line, and never run in some other way.

use lanewise_testkit::Case;
use lanewise_trace::{FaultKind, Request};

use crate::{launch, run, try_run};

fn refusal(source: &str) -> String {
    try_run(&Case::new(source, &launch("k", 2, 32)), &Request::default()).unwrap_err().to_string()
}

#[test]
fn a_surfaces_reduction_is_refused_at_the_users_own_line() {
    let source = "__global__ void k(int *out) {\nasm(\"sured.b.add.1d.u32.trap [%0, {%1}], %1;\" :: \"l\"(out), \"r\"(*out));\n}";
    assert_eq!(
        refusal(source),
        "kernel.cu:2: the texture instruction `sured.b.add.1d.u32.trap` is not supported on the simulator"
    );
}

#[test]
fn a_modifier_that_is_not_understood_is_not_ignored() {
    let source = r#"__global__ void k(short *out) { asm("fma.rn.oob.f16 %0, %0, %0, %0;" : "+h"(*out)); }"#;
    assert_eq!(refusal(source), "kernel.cu:1: the instruction `fma.rn.oob.f16` is not supported on the simulator");
}

#[test]
fn a_register_that_is_not_known_does_not_read_as_zero() {
    let source = r#"__global__ void k(int *out) { asm("mov.u32 %0, %%envreg7;" : "=r"(*out)); }"#;
    assert_eq!(refusal(source), "kernel.cu:1: the register `%envreg7` is not supported on the simulator");
}

#[test]
fn more_static_shared_memory_than_cuda_allows_is_refused() {
    let source = "__global__ void k(int *out) {\n__shared__ int big[16384];\n*out = big[threadIdx.x];\n}";
    assert_eq!(
        refusal(source),
        "kernel.cu:3: the kernel has 65536 bytes of static shared memory, 65536 of them in `big`, and CUDA allows 49152\n\
         help: declare it `extern __shared__`, and give its size in the launch"
    );
}

#[test]
fn a_barrier_that_the_hardware_lacks_is_a_fault() {
    let source = r#"
        __global__ void id(int *out) { asm volatile("bar.sync %0, 64;" :: "r"(out[0] + 48)); }
        __global__ void count(int *out) { asm volatile("bar.sync 1, %0;" :: "r"(out[0] + 48)); }"#;
    let fault = |kernel| run(&Case::new(source, &launch(kernel, 1, 64))).faults.remove(0).kind;
    assert_eq!(fault("id"), FaultKind::BadBarrier { id: 48, threads: Some(64) });
    assert_eq!(fault("count"), FaultKind::BadBarrier { id: 1, threads: Some(48) });
}
