//! Runs kernels on the simulator and on every OpenCL device of the host. With no device, the simulator runs alone.

mod builtins;
mod compiling;
mod differential;
mod faults;
mod images;
mod survey;
mod textures;
mod uneven;

use lanewise_opencl_engine::Device;
use lanewise_testkit::Case;
use lanewise_trace::{Checks, Owner, Request, Run};

fn devices() -> Vec<Device> {
    let devices = lanewise_opencl_engine::devices();
    if devices.is_empty() {
        lanewise_testkit::skip("this host has no OpenCL device");
    }
    devices
}

/// The simulator's first.
fn runs(case: &Case, request: &Request) -> Vec<Run> {
    let all = [lanewise_testkit::Device::Simulator]
        .into_iter()
        .chain(devices().into_iter().map(lanewise_testkit::Device::OpenCl));
    all.map(|device| case.run(&device, request).unwrap()).collect()
}

fn checked() -> Request {
    Request { checks: Checks::ALL, ..Request::default() }
}

fn clean_runs(case: &Case) -> Vec<Run> {
    let runs = runs(case, &Request { traced_blocks: vec![0], trace_words: 1 << 22, ..checked() });
    runs.iter().for_each(|run| assert_eq!(run.faults, [], "on {}", run.device));
    runs
}

fn output<T: bytemuck::Pod>(case: &Case, run: &Run, name: &str) -> Vec<T> {
    let index = case.launch.allocations.iter().position(|allocation| allocation.name == name).unwrap();
    let after = run.layout.region_of(&Owner::Allocation(index as u32)).unwrap().after.as_ref();
    bytemuck::pod_collect_to_vec(after.unwrap_or(&case.launch.allocations[index].bytes))
}

/// Every engine must leave these values in `out`, and find no fault.
#[track_caller]
fn check<T: bytemuck::Pod + PartialEq + std::fmt::Debug>(source: &str, launch: &str, expected: &[T]) {
    let case = Case::new(source, launch);
    for run in clean_runs(&case) {
        assert_eq!(output::<T>(&case, &run, "out"), expected, "on {}", run.device);
    }
}
