//! A fixed sample of piglit's tests, one or two from each family, on the simulator and on each OpenCL device.

use lanewise_conformance::{Runner, Verdict, unpacked};
use lanewise_kernel::Device;
use lanewise_trace::Engine;

/// Each file, and how many of its cases a device runs. Its compiler takes about half a second for each.
const SAMPLE: [(&str, usize); 12] = [
    ("generated_tests/cl/builtin/int/builtin-short-mad_sat-1.0.generated.cl", 2),
    ("generated_tests/cl/builtin/math/builtin-float-atan2pi-1.0.generated.cl", 1),
    ("generated_tests/cl/builtin/math/builtin-float-frexp-1.0.generated.cl", 1),
    ("generated_tests/cl/builtin/misc/builtin-shuffle2-char-uchar.cl", 1),
    ("generated_tests/cl/builtin/relational/builtin-float-isnormal-1.0.generated.cl", 2),
    ("generated_tests/cl/vload/vloada_half-float-constant.cl", 1),
    ("generated_tests/cl/vstore/vstore_half-float-local.cl", 1),
    ("tests/cl/program/execute/builtin/atomic/atomic_int64_cmpxchg-local.cl", 1),
    ("tests/cl/program/execute/calls-struct.cl", 2),
    ("tests/cl/program/execute/global-offset.cl", 1),
    ("tests/cl/program/execute/image-write-2d.cl", 1),
    ("tests/cl/program/execute/scalar-arithmetic-char.cl", 1),
];

fn run_sample(runner: &Runner, is_device: bool) {
    let root = unpacked().unwrap();
    for (file, n_cases) in SAMPLE {
        let outcomes: Vec<_> =
            runner.run_file(&root.join(file)).unwrap().take(if is_device { n_cases } else { usize::MAX }).collect();
        assert!(!outcomes.is_empty(), "{file}");
        // In these every work-item writes the same `__local` variable.
        for outcome in outcomes.iter().filter(|outcome| !outcome.case.starts_with("frexp_local")) {
            assert_eq!(outcome.verdict, Verdict::Passed, "{file}: {outcome:?}");
        }
    }
}

#[test]
fn on_the_simulator() {
    run_sample(&Runner::new(Device::Simulator).unwrap(), false);
}

#[test]
fn on_each_device() {
    let devices = Device::list(Engine::OpenCl);
    if devices.is_empty() {
        lanewise_testkit::skip("this host has no OpenCL device");
    }
    devices.into_iter().for_each(|device| run_sample(&Runner::new(device).unwrap(), true));
}
