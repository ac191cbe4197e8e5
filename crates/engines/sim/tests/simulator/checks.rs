//! Each bug gives its fault on its marked line, on the simulator and in a replay. Its corrected twin is silent.

use lanewise_testkit::Case;
use lanewise_trace::{FaultKind, Run};

use crate::{kinds, launch, line_of, replayed, replayed_backwards, run};

const CUDA: &str = include_str!("kernels/bugs.cu");
const OPENCL: &str = include_str!("kernels/bugs.cl");

pub fn check(source: &str, launch: &str, kind: &str, engines: &[fn(&Case) -> Run]) {
    let [bug, twin] = [0, 1].map(|fixed| {
        let mut case = Case::new(source, &format!("{launch}fixed = {fixed}"));
        case.launch.fuel = Some(1 << 12);
        case
    });
    for (index, engine) in engines.iter().enumerate() {
        let run = engine(&bug);
        assert_eq!(kinds(&bug, &run), [kind].into(), "engine {index}: {:?}", run.faults);
        for fault in &run.faults {
            let line = source.lines().nth(line_of(&bug, fault) - 1).unwrap();
            assert!(line.ends_with(&format!("// {kind}")), "engine {index} blames `{line}`");
        }
        assert_eq!(engine(&twin).faults, [], "engine {index}");
    }
}

macro_rules! twins {
    ($blocks:literal blocks, $engines:expr; $($kernel:ident: $kind:literal,)*) => {$(
        #[test]
        fn $kernel() {
            check(CUDA, &launch(stringify!($kernel), $blocks, 64), $kind, &$engines);
        }
    )*};
}

twins! { 1 blocks, [run, replayed];
    between_warps: "race",
    inside_a_warp: "race",
    sync_of_the_wrong_lanes: "race",
    write_after_reads: "race",
    neighbouring_bytes: "race",
    word_over_bytes: "race",
    read_of_a_counter: "race",
    named_barrier: "race",
    counters_cleared_with_no_barrier: "race",
    read_behind_a_volatile_read: "race",
    same_value: "possible-race",
    volatile_pair: "possible-race",
    unwritten_shared: "uninitialized",
    unwritten_variable: "uninitialized",
    unwritten_index: "uninitialized",
    unwritten_bitfield: "uninitialized",
    unwritten_through_a_shuffle: "uninitialized",
    unwritten_accumulator: "uninitialized",
    unwritten_result: "unwritten-output",
    barriers_in_branches: "divergent-barrier",
    lane_outside_its_mask: "bad-warp-mask",
    mask_names_absent_lanes: "bad-warp-mask",
    shuffle_from_an_absent_lane: "bad-warp-mask",
    crossed_barriers: "deadlock",
    made_nan: "nan",
    made_infinity: "infinity",
    half_from_a_large_float: "infinity",
    quotient_of_zero: "division-by-zero",
    past_a_member: "member-overrun",
    deep_frames: "deep-stack",
    past_a_shared_array: "out-of-bounds",
    past_a_local_array: "out-of-bounds",
    past_a_callers_array: "out-of-bounds",
    through_a_returned_reference: "out-of-bounds",
    past_an_array_in_recursion: "out-of-bounds",
    write_to_a_constant: "out-of-bounds",
    after_free: "out-of-bounds",
    freed_twice: "bad-free",
    odd_address: "misaligned",
    null_function: "trap",
    flag_that_never_comes: "step-limit",
}

// A trace does not tell in which order threads saw a flag, so a replay gives these the benefit of the doubt.
twins! { 1 blocks, [run];
    flag_without_a_fence: "race",
    relaxed_flag: "race",
}

twins! { 40 blocks, [run];
    between_blocks: "race",
    late_write_through_a_pointer: "race",
    last_block_sums: "race",
}

#[test]
fn a_replay_finds_races_between_its_blocks_whichever_ran_first() {
    for kernel in ["between_blocks", "late_write_through_a_pointer", "last_block_sums"] {
        check(CUDA, &launch(kernel, 4, 64), "race", &[replayed, replayed_backwards]);
    }
}

#[test]
fn opencl_kernels() {
    for (kernel, kind) in [
        ("return_before_a_barrier", "divergent-barrier"),
        ("unwritten_component", "uninitialized"),
        ("local_flag_for_global_memory", "race"),
        ("global_flag_for_local_memory", "race"),
        ("global_flag_after_local_atomics", "race"),
    ] {
        let launch =
            format!("kernel = '{kernel}'\nglobal = [64]\nlocal = [64]\n[args]\nout = {{ len = 512, fill = 0 }}\n");
        check(OPENCL, &launch, kind, &[run, replayed]);
    }
}

#[test]
fn a_race_names_both_threads_and_the_element() {
    let case = Case::new(CUDA, &(launch("word_over_bytes", 1, 64) + "fixed = 0"));
    let [fault] = &run(&case).faults[..] else { panic!("one fault") };
    let FaultKind::Race { address, other, .. } = fault.kind else { panic!("a race") };
    assert_eq!((fault.witness.thread, other.thread, address), (40, 0, case.launch.allocations[0].address + 3));
}

#[test]
fn an_unwritten_value_remembers_the_load_that_read_it() {
    let case = Case::new(CUDA, &(launch("unwritten_shared", 1, 64) + "fixed = 0"));
    let run = run(&case);
    let FaultKind::Uninitialized { origin: Some((load, address)) } = run.faults[0].kind else { panic!("an origin") };
    let tile = run.layout.region_at(address).unwrap();
    assert_eq!((load.thread, address - tile.addresses.start), (63, 64 * 4));
    assert_eq!(case.plan[load.site].user_line.unwrap().number as usize + 1, line_of(&case, &run.faults[0]));
}

#[test]
fn endless_recursion_outgrows_the_programs_stack_and_then_the_engines() {
    let case = Case::new(CUDA, &(launch("endless_recursion", 1, 64) + "fixed = 0"));
    assert_eq!(kinds(&case, &run(&case)), ["deep-stack", "stack-overflow"].into());
    let twin = case.with_launch(&(launch("endless_recursion", 1, 64) + "fixed = 1"));
    assert_eq!(run(&twin).faults, []);
}
