//! Divergence, calls, the order of blocks, hangs, and what a request can ask for.

use std::time::Duration;

use lanewise_testkit::Case;
use lanewise_trace::{Checks, Ending, FaultKind, Request};

use crate::{buffer, kinds, launch, run, try_run};

fn case(kernel: &str, blocks: u32, threads: u32) -> Case {
    Case::new(include_str!("kernels/control.cu"), &launch(kernel, blocks, threads))
}

/// The same with and without checks and traces, on four cores.
fn output(kernel: &str, blocks: u32, threads: u32) -> Vec<i32> {
    let case = case(kernel, blocks, threads);
    let cores = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let probed = Request {
        checks: Checks::ALL,
        traced_blocks: vec![0],
        trace_words: 1 << 16,
        count_hits: true,
        ..Request::default()
    };
    let [bare, probed] =
        [Request::default(), probed].map(|request| cores.install(|| try_run(&case, &request)).unwrap());
    assert!(bare.faults.iter().chain(&probed.faults).all(|fault| !fault.kind.is_error()), "{:?}", probed.faults);
    assert_eq!(bare.layout, probed.layout);
    buffer(&case, &bare, "out")
}

#[test]
fn lanes_reconverge_after_a_loop() {
    let steps = |start| {
        std::iter::successors(Some(start), |&n| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 })).count()
            as i32
            - 1
    };
    assert_eq!(output("reconverges", 1, 32)[..32], Vec::from_iter((1..=32).map(steps)));
}

#[test]
fn lanes_meet_at_a_shuffle_from_different_call_sites() {
    assert_eq!(output("shuffle_from_two_call_sites", 1, 32)[..4], [101, 200, 103, 202]);
}

#[test]
fn barriers_leave_out_threads_that_have_exited() {
    assert_eq!(output("barrier_reductions", 1, 128)[69..71], [1135, 0]);
}

#[test]
fn virtual_calls_and_recursion() {
    assert_eq!(output("virtual_calls_and_recursion", 1, 24)[18..24], [34, 81, 55, 100, 89, 121]);
}

#[test]
fn a_spinning_warp_lets_a_slow_producer_finish() {
    assert_eq!(output("consumer_runs_first", 1, 64)[..2], [3_000_000, 1]);
}

#[test]
fn blocks_act_in_index_order() {
    assert_eq!(output("tickets", 300, 64)[1..], Vec::from_iter(0..300 * 64));
    assert_eq!(output("chain", 300, 32)[..300], Vec::from_iter(1..=300));
    let sum = (1..=300 * 64).fold(0f32, |sum, n| sum + 1.0 / n as f32);
    assert_eq!(output("float_sum", 300, 64)[0] as u32, sum.to_bits());
}

#[test]
fn a_hang_stops_the_grid_at_its_first_block() {
    let mut case = case("hang", 500, 64);
    case.launch.fuel = Some(1 << 12);
    let run =
        try_run(&case, &Request { traced_blocks: vec![400], trace_first_fault: true, ..Request::default() }).unwrap();
    assert_eq!((kinds(&case, &run), run.faults[0].witness.block, run.is_complete), (["step-limit"].into(), 2, false));
    assert_eq!(buffer::<i32>(&case, &run, "out").iter().rposition(|&cell| cell == 1).unwrap() / 64, 2);
    let [hung, unstarted] = [2, 400].map(|block| run.trace(block).unwrap());
    assert_eq!([hung.ending(0), unstarted.ending(0)], [Ending::Stopped; 2]);
    assert!(hung.path(0).segments().len() > 1 << 12 && unstarted.path(0).segments().len() == 0);
}

#[test]
fn a_block_that_repeats_its_state_is_a_hang_with_no_fuel_given() {
    for kernel in ["stride_stuck_at_zero", "forgotten_increment", "probes_a_full_table"] {
        for traced_blocks in [vec![], vec![0]] {
            let request = Request { traced_blocks, trace_words: 1 << 16, ..Request::default() };
            let case = case(kernel, 1, 64);
            let run = try_run(&case, &request).unwrap();
            assert_eq!(
                (kinds(&case, &run), run.traces.len()),
                (["step-limit"].into(), request.traced_blocks.len()),
                "{kernel}"
            );
        }
    }
    assert_eq!(output("slow_to_steer", 1, 64)[0], 20_001);
    assert_eq!(output("counts_only_in_memory", 1, 64)[0], 10_000);
}

#[test]
fn a_block_that_outruns_its_trace_still_finishes() {
    let case = case("long_but_finite", 1, 32);
    let run = try_run(&case, &Request { traced_blocks: vec![0], trace_words: 1 << 12, ..Request::default() }).unwrap();
    assert_eq!((kinds(&case, &run), run.trace(0).unwrap().ending(0)), ([].into(), Ending::Cut));
    assert_eq!(buffer::<i32>(&case, &run, "out")[0], 5_000_000);
}

#[test]
fn a_block_that_is_out_of_time_is_stopped_and_not_called_a_hang() {
    let request = Request { time_limit: Duration::ZERO, ..Request::default() };
    let mut case = case("long_but_finite", 1, 32);
    assert_eq!(kinds(&case, &try_run(&case, &request).unwrap()), ["stopped"].into());
    case.launch.fuel = Some(u32::MAX);
    assert_eq!(kinds(&case, &try_run(&case, &request).unwrap()), [].into());
}

#[test]
fn each_alloca_has_its_own_bytes() {
    assert_eq!(output("on_the_stack", 1, 5)[..5], [0, 1, 3, 6, 10]);
}

#[test]
fn a_launch_replaces_only_the_first_bytes_of_a_variable() {
    let mut case = case("reads_presets", 1, 2);
    case.launch.variables.insert("presets".into(), vec![9, 0, 0, 0]);
    assert_eq!(buffer::<i32>(&case, &run(&case), "out")[..2], [9, 4]);
}

#[test]
fn printf_keeps_the_order_of_blocks() {
    let text: String = run(&case("prints", 2, 1)).printed.into_iter().map(|printed| printed.text).collect();
    assert_eq!(text, "0.0 of 0.5;0.1 of 0.5;1.0 of 0.5;1.1 of 0.5;");
}

#[test]
fn the_first_fault_is_traced_and_hits_are_counted() {
    let case = case("late_fault", 8, 64);
    let run = try_run(&case, &Request { trace_first_fault: true, count_hits: true, ..Request::default() }).unwrap();
    let fault = &run.faults[0];
    let trace = run.trace(3).unwrap();
    assert!(matches!(&fault.kind, FaultKind::Assert { condition } if condition == "G != 200 || i != 5"));
    assert_eq!((fault.witness.block, fault.witness.thread, fault.witness.pass), (3, 8, Some(0)));
    assert_eq!([trace.ending(8), trace.ending(9)], [Ending::Faulted, Ending::Finished]);
    assert!(run.hits.iter().any(|hits| (hits.threads, hits.warps) == (511, 16)), "{:?}", run.hits);
}

#[test]
fn the_maths_library_agrees_with_the_hosts() {
    let words = output("library_maths", 1, 32);
    let (singles, doubles): (Vec<f32>, Vec<f64>) =
        (bytemuck::pod_collect_to_vec(&words), bytemuck::pod_collect_to_vec(&words[12 * 32..]));
    let truths = (1..=32).map(|n| f64::from(n) / 4.0).flat_map(|x| {
        let [erf, gamma] = [libm::erf(x), libm::tgamma(x)];
        [
            x.sin(),
            (x * 1e6).cos(),
            x.exp(),
            x.ln(),
            x.powf(1.7),
            x.cbrt(),
            x.atan2(2.0),
            erf,
            gamma,
            x * 99.0 % 7.0,
            x.sqrt().recip(),
            x.tanh(),
        ]
    });
    for (index, truth) in truths.enumerate() {
        assert!(
            (f64::from(singles[index]) - truth).abs() <= 1e-6 * truth.abs(),
            "{index}: {} for {truth}",
            singles[index]
        );
        assert!((doubles[index] - truth).abs() <= 4e-15 * truth.abs(), "{index}: {} for {truth}", doubles[index]);
    }
}

#[test]
fn a_large_parameter_is_copied_in_a_loop() {
    let source = "struct Table { int entries[8000]; };
    __global__ void pick(__grid_constant__ const Table table, int *out) { out[threadIdx.x] = table.entries[7999 * threadIdx.x]; }";
    let case =
        Case::new(source, "grid = 1\nblock = 2\nargs = { table = { entries = { iota = 5 } }, out = { len = 2 } }");
    let run = run(&case);
    assert_eq!((buffer(&case, &run, "out"), &run.faults[..]), (vec![5, 8004], &[][..]));
    assert!(case.plan.sites.len() < 100);
}
