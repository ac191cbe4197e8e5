//! A device must record what the simulator does: the same memory, hit counts, paths and logged values.

use lanewise_plan::{SegmentId, Slot};
use lanewise_ptx::Space;
use lanewise_testkit::{Case, kernel_cases};
use lanewise_trace::{Ending, Layout, Request, Run, Unprobed, Window};

use crate::{checked, output, runs};

/// Each engine lays out variables, local memory and stacks in its own way, so pointers are compared by what they name.
fn pointee(layout: &Layout, bits: u64) -> Option<String> {
    let in_region = |address| {
        layout.region_at(address).map(|region| format!("{:?} + {}", region.owner, address - region.addresses.start))
    };
    let in_stack = layout.local_window.contains(&bits).then(|| "the stack".to_owned());
    in_region(bits).or_else(|| in_region(layout.generic(Space::Shared, bits))).or(in_stack)
}

fn assert_same(name: &str, case: &Case, simulated: &Run, recorded: &Run) {
    for allocation in &case.launch.allocations {
        assert_eq!(
            output::<u8>(case, simulated, &allocation.name),
            output::<u8>(case, recorded, &allocation.name),
            "{name}"
        );
    }
    let hits = |run: &Run| run.hits.iter().map(|hits| hits.threads).collect::<Vec<_>>();
    assert_eq!(hits(simulated), hits(recorded), "{name}");
    let expected = &simulated.traces[0];
    let found = &recorded.traces[0];
    assert_eq!(expected.preludes, found.preludes, "{name}");
    for thread in 0..expected.n_threads() {
        let path = expected.path(thread);
        assert!(path.segments().eq(found.path(thread).segments()), "{name}: thread {thread} went another way");
        assert_eq!(expected.ending(thread), found.ending(thread), "{name}");
        for (slot, info) in (0..).map(Slot).zip(&case.plan.slots) {
            for pass in 0..path.positions(info.segment).len() as u32 {
                let [expected, found] = [expected, found].map(|trace| trace.value(thread, slot, pass).unwrap());
                let named = pointee(&simulated.layout, expected);
                let is_same = expected == found
                    || (info.words == 2 && named.is_some() && named == pointee(&recorded.layout, found));
                assert!(
                    is_same,
                    "{name}: thread {thread} logged {found:#x}, not {expected:#x}, at {:?}",
                    case.plan.step(info.site)
                );
            }
        }
    }
}

fn compare(name: &str, case: &Case) {
    let traced_blocks = vec![case.launch.grid.count() - 1];
    let runs = runs(
        case,
        &Request { traced_blocks, trace_words: 1 << 22, count_hits: true, compare_unprobed: true, ..checked() },
    );
    for recorded in &runs[1..] {
        assert_same(name, case, &runs[0], recorded);
        // The device's own compiler need not have sub-groups of the kernel's size.
        let unprobed = if case.launch.sub_group == 32 { &Unprobed::Same } else { &recorded.unprobed };
        assert_eq!((&recorded.faults[..], &recorded.unprobed), (&[][..], unprobed), "{name}");
    }
}

#[test]
fn the_opencl_cases() {
    let names: Vec<String> = kernel_cases().into_iter().filter(|name| name.starts_with("cl-")).collect();
    assert!(!names.is_empty());
    names.iter().for_each(|name| compare(name, &Case::named(name)));
}

#[test]
fn barriers_in_a_helper_in_a_loop() {
    let source = "
        int neighbour(local int *board, int mine, int by) {
            board[get_local_id(0)] = mine;
            barrier(CLK_LOCAL_MEM_FENCE);
            int theirs = board[(get_local_id(0) + by) % get_local_size(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            return theirs;
        }
        constant short weights[] = {3, -1, 4};
        kernel void mix_round(global int *out, local int *board) {
            int kept[3], sum = get_global_id(0);
            for (int pass = 0; pass < 3; ++pass) {
                kept[pass] = neighbour(board, sum, pass + 1);
                sum += weights[pass] * kept[pass] - neighbour(board, pass, 0);
            }
            out[get_global_id(0)] = sum + kept[sum & 1];
        }";
    let case =
        Case::new(source, "global = [80]\nlocal = [40]\nargs = { out = { len = 80 }, board = { local_len = 40 } }");
    compare("helper", &case);
    for entry in [1, 60, u32::MAX] {
        let window = Some(Window { segments: (0..case.plan.segments.len() as u32).map(SegmentId).collect(), entry });
        let runs = runs(&case, &Request { traced_blocks: vec![1], trace_words: 1 << 16, window, ..Request::default() });
        runs[1..].iter().for_each(|recorded| assert_same("window", &case, &runs[0], recorded));
    }
}

#[test]
fn arithmetic_of_every_width() {
    let source = "
        #define MIX(T) { T a = (T)in[i], b = (T)in[i + 1] | 1; \\
            sum = sum * 31 + (T)(a / b) + (T)(a % b) + (T)(a >> (i & 7)) + (a < b) + mul_hi(a, b) + convert_char_sat(a); }
        kernel void mix_bits(global const ulong *in, global ulong *out) {
            int i = get_global_id(0);
            ulong sum = 0;
            MIX(char) MIX(uchar) MIX(short) MIX(ushort) MIX(int) MIX(uint) MIX(long) MIX(ulong)
            char4 bytes = as_char4((uint)sum).wzyx - (char4)(1, 2, 3, 4);
            short2 pair = as_short2(bytes) + (short2)(7, -7);
            out[i] = sum ^ as_uint(pair) ^ (long)((float)(int)sum * 0.25f) ^ as_ulong((double)sum);
        }";
    let launch =
        "global = [16]\nargs = { in = { len = 17, random = 5, max = \"0xffffffffffffffff\" }, out = { len = 16 } }";
    compare("widths", &Case::new(source, launch));
}

#[test]
fn a_silenced_printf_still_has_its_side_effects() {
    let source = "kernel void tell(global int *out) { int i = 4; out[0] = printf(\"%d\", i++); out[1] = i; }";
    let case = Case::new(source, "global = [1]\nargs = { out = [9, 9] }");
    for run in &runs(&case, &Request { compare_unprobed: true, ..Request::default() })[1..] {
        assert_eq!((&run.unprobed, output::<i32>(&case, run, "out")), (&Unprobed::Same, vec![0, 5]));
    }
}

#[test]
fn a_full_stream_keeps_its_beginning() {
    let source = "kernel void count(global int *out) { for (int i = 0; i < 500; ++i) out[get_global_id(0)] = i; }";
    let case = Case::new(source, "global = [4]\nlocal = [4]\nargs = { out = { len = 4 } }");
    let runs =
        runs(&case, &Request { traced_blocks: vec![0], traced_threads: 1..3, trace_words: 400, ..Request::default() });
    for run in &runs {
        let trace = &run.traces[0];
        let endings = [0, 1, 2, 3].map(|thread| trace.ending(thread));
        assert_eq!(endings, [Ending::NotTraced, Ending::Cut, Ending::Cut, Ending::NotTraced]);
        assert!(
            trace.path(1).segments().len() > 20
                && trace.path(1).segments().zip(runs[0].traces[0].path(1).segments()).all(|(a, b)| a == b)
        );
        assert_eq!(output::<i32>(&case, run, "out"), [499; 4]);
    }
}

#[test]
fn the_comparison_runs_the_source_and_not_the_plan() {
    let launch = "global = [1]\nargs = { out = { len = 2, fill = 0 } }";
    let mut case = Case::new("kernel void mark(global int *out) { out[1] = 1; }", launch);
    std::sync::Arc::make_mut(&mut case.program).files[0].text =
        Some("kernel void mark(global int *out) { out[1] = 2; }".into());
    for run in &runs(&case, &Request { compare_unprobed: true, ..Request::default() })[1..] {
        assert_eq!(run.unprobed, Unprobed::Differs { address: case.launch.allocations[0].address + 4, bytes: 1 });
    }
}
