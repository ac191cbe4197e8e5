//! Kernels that synchronise their whole grid.

use lanewise_testkit::Case;
use lanewise_trace::{Ending, EngineError, Request};

use crate::{buffer, kinds, launch, line_of, run, try_run};

const SOURCE: &str = include_str!("kernels/whole_grid.cu");

fn case(kernel: &str, blocks: u32, threads: u32) -> Case {
    Case::new(SOURCE, &launch(kernel, blocks, threads))
}

fn line_with(mark: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.ends_with(mark)).unwrap()
}

#[test]
fn blocks_see_what_later_blocks_wrote_before_the_barrier() {
    for (blocks, threads) in [(1, 64), (2, 32), (7, 96)] {
        let case = case("reverses", blocks, threads);
        let n_threads = (blocks * threads) as i32;
        let run = run(&case);
        assert_eq!(run.faults, []);
        assert_eq!(buffer::<i32>(&case, &run, "out")[..n_threads as usize], Vec::from_iter((5..n_threads + 5).rev()));
    }
}

#[test]
fn the_grid_waits_for_a_block_that_only_reads() {
    let case = case("slow_reader", 3, 64);
    let run = run(&case);
    assert_eq!((buffer::<i32>(&case, &run, "out")[0], run.faults), (20_000, vec![]));
}

#[test]
fn a_block_that_leaves_hangs_the_others_at_the_barrier_that_it_missed() {
    let case = case("block_leaves_early", 4, 64);
    let run = run(&case);
    assert_eq!((kinds(&case, &run), line_of(&case, &run.faults[0])), (["step-limit"].into(), line_with("// hangs")));
}

#[test]
fn races_between_blocks_are_still_found() {
    let case = case("races_before_the_barrier", 4, 64);
    let run = run(&case);
    assert_eq!((kinds(&case, &run), line_of(&case, &run.faults[0])), (["race"].into(), line_with("// races")));
}

#[test]
fn a_fault_past_the_barrier_is_traced() {
    let request = Request { trace_first_fault: true, ..Request::default() };
    let case = case("overruns_after_the_barrier", 4, 32);
    let run = try_run(&case, &request).unwrap();
    assert_eq!((kinds(&case, &run), run.faults[0].witness.pass), (["out-of-bounds"].into(), Some(0)));
    assert_eq!(run.trace(1).unwrap().ending(0), Ending::Finished);
}

#[test]
fn a_grid_that_no_gpu_would_hold_is_refused() {
    let Err(EngineError::Refused(reason)) = try_run(&case("reverses", 265, 1024), &Request::default()) else {
        panic!("a refusal")
    };
    assert!(reason.contains("265 blocks, and the simulator holds 264"), "{reason}");
}
