//! Broken kernels, and conditions. Each engine must name the same thread and line.

use lanewise_plan::{Action, Probe, Step};
use lanewise_ptx::{Instruction, Operand, Register, Type};
use lanewise_testkit::Case;
use lanewise_trace::{Ending, EngineError, FaultKind, Match, Request, Run, Witness};

use crate::{checked, devices, output, runs};

fn place(case: &Case, witness: Witness) -> (u64, u32, u32) {
    (witness.block, witness.thread, case.plan[witness.caller.unwrap_or(witness.site)].user_line.unwrap().number)
}

#[test]
fn an_overrun_is_dropped_and_told_by_its_lowest_thread() {
    let source = "kernel void shift(global int *out, global int *next) {
        int i = get_global_id(0);
        out[i + 3] = 7;
        next[i] = vload2(i, out).y & 0;
    }";
    let case = Case::new(
        source,
        "global = [16]\nlocal = [4]\nargs = { out = { len = 12, fill = 0 }, next = { len = 16, fill = 1 } }",
    );
    let end = case.launch.allocations[0].addresses().end;
    for run in runs(&case, &Request { trace_first_fault: true, trace_words: 1 << 16, ..Request::default() }) {
        let told: Vec<_> =
            run.faults.iter().map(|fault| (fault.kind.clone(), place(&case, fault.witness), fault.count)).collect();
        let at = |address| FaultKind::OutOfBounds { address };
        assert_eq!(
            told,
            [(at(end), (1, 2, 4), 10), (at(end + 4), (1, 2, 4), 10), (at(end), (2, 1, 3), 7)],
            "on {}",
            run.device
        );
        assert_eq!(output::<i32>(&case, &run, "next"), [0; 16]);
        assert_eq!(run.traces.iter().map(|trace| trace.block).collect::<Vec<_>>(), [1]);
    }
}

#[test]
fn a_callee_stays_inside_its_callers_array() {
    let source = "void fill(int *cells, int n) { for (int i = 0; i < n; i++) cells[i] = 7; }
    int last(const int *end) { return end[-1]; }
    kernel void twice(global int *out) {
        int first[2] = {0}, second[3] = {0}, third[2] = {0};
        fill(second, 4);
        out[0] = last(first + 2), out[1] = last(second + 3), out[2] = third[0] + last(third + 2);
    }";
    let case = Case::new(source, "global = [1]\nargs = { out = { len = 3 } }");
    for run in runs(&case, &Request::default()) {
        let told: Vec<_> = run.faults.iter().map(|fault| (place(&case, fault.witness), fault.count)).collect();
        assert_eq!(
            (told, output::<i32>(&case, &run, "out")),
            (vec![((0, 0, 1), 1)], vec![0, 7, 0]),
            "on {}",
            run.device
        );
    }
}

#[test]
fn wild_addresses_in_every_space_are_refused() {
    let source = "constant int table[2] = {1, 2};
    kernel void stray(global int *out, global int *none, long far) {
        local int board[2];
        int own[2] = {0};
        board[far] = 1;
        own[far] = 1;
        out[0] = table[far];
        atomic_inc(none);
        out[1] = *(global int *)((global char *)out + 1) + 5 / out[0] * 0;
    }";
    for far in [2i64, -1, 1 << 40] {
        let case = Case::new(
            source,
            &format!("global = [1]\nargs = {{ out = {{ len = 2, fill = 9 }}, none = \"null\", far = {far} }}"),
        );
        for run in runs(&case, &Request::default()) {
            let mut told: Vec<_> = run
                .faults
                .iter()
                .map(|fault| (place(&case, fault.witness).2, matches!(fault.kind, FaultKind::Misaligned { .. })))
                .collect();
            told.sort_unstable();
            assert_eq!(told, [(5, false), (6, false), (7, false), (8, false), (9, true)], "{far} on {}", run.device);
            assert_eq!(output::<i32>(&case, &run, "out"), [0, 0]);
        }
    }
}

#[test]
fn a_hang_stops_the_grid_while_others_wait_at_a_barrier() {
    let source = "kernel void spin(global volatile int *flag) {
        while (get_global_id(0) == 2 && *flag == 0) {}
        barrier(CLK_LOCAL_MEM_FENCE);
    }";
    let case = Case::new(source, "global = [64]\nlocal = [4]\nfuel = 5000\nargs = { flag = [0] }");
    for run in runs(&case, &Request { traced_blocks: vec![0], trace_words: 1 << 20, ..checked() }) {
        let [fault] = &run.faults[..] else { panic!("{:?} on {}", run.faults, run.device) };
        assert!(matches!(fault.kind, FaultKind::StepLimit { .. }) && !run.is_complete);
        assert_eq!(place(&case, fault.witness), (0, 2, 2));
        assert_eq!([0, 2].map(|thread| run.traces[0].ending(thread)), [Ending::Stopped; 2], "on {}", run.device);
    }
}

#[test]
fn a_skipped_barrier_is_found_in_any_block() {
    let source = "void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }
    kernel void part(int leaver, int stray) {
        if (get_global_id(0) == leaver) return;
        if (get_global_id(0) == stray) barrier(CLK_LOCAL_MEM_FENCE);
        else meet();
    }";
    for (leaver, stray, waiting, absent) in [(13, -1, (1, 0, 1), 5), (8, -1, (1, 1, 1), 0), (-1, 11, (1, 0, 1), 3)] {
        let case =
            Case::new(source, &format!("global = [24]\nlocal = [8]\nargs = {{ leaver = {leaver}, stray = {stray} }}"));
        for run in &runs(&case, &checked())[1..] {
            let [fault] = &run.faults[..] else { panic!("{:?}", run.faults) };
            let FaultKind::DivergentBarrier { absent: other } = fault.kind else { panic!("{fault:?}") };
            assert_eq!((place(&case, fault.witness), other.block, other.thread), (waiting, 1, absent));
        }
    }
}

#[test]
fn the_buggy_cases_are_found_on_every_engine() {
    let kind = |name| {
        let runs = runs(&Case::named(name), &Request { traced_blocks: vec![0], trace_words: 1 << 20, ..checked() });
        runs.into_iter().map(|run| run.faults[0].kind.clone())
    };
    assert!(kind("bug-cl-break-skips-barrier").all(|kind| matches!(kind, FaultKind::DivergentBarrier { .. })));
    assert!(kind("bug-cl-missing-loop-barrier").all(|kind| matches!(kind, FaultKind::Race { is_certain: true, .. })));
    assert!(kind("bug-cl-uninitialized-local").all(|kind| matches!(kind, FaultKind::Uninitialized { .. })));
}

#[test]
fn a_copy_that_is_not_waited_for_is_a_race() {
    let source = "kernel void hasty(global int *out, local int *tile) {
        async_work_group_copy(tile, out, 4, 0);
        printf(\"%d\", tile[3 - get_local_id(0)]);
    }";
    let case = Case::new(source, "global = [4]\nlocal = [4]\nargs = { out = [1, 2, 3, 4], tile = { local_len = 4 } }");
    for run in runs(&case, &Request { traced_blocks: vec![0], trace_words: 1 << 20, ..checked() }) {
        assert!(run.faults.iter().any(|fault| matches!(fault.kind, FaultKind::InFlight { .. })), "on {}", run.device);
    }
}

#[test]
fn a_nan_is_blamed_on_the_line_that_makes_it() {
    let source = "kernel void root(global float *out) {
        float x = sqrt(2.0f - get_global_id(0));
        out[get_global_id(0)] = x + 1.0f;
    }";
    let case = Case::new(source, "global = [8]\nlocal = [2]\nargs = { out = { len = 8 } }");
    for run in runs(&case, &checked()) {
        let told: Vec<_> =
            run.faults.iter().map(|fault| (fault.kind.clone(), place(&case, fault.witness), fault.count)).collect();
        assert_eq!(told, [(FaultKind::Nan, (1, 1, 2), 5)], "on {}", run.device);
    }
}

#[test]
fn a_condition_is_tried_over_the_whole_grid() {
    let source = "kernel void steps(global int *out) {
        for (int pass = 0; pass < 3; ++pass)
            out[get_global_id(0)] = get_global_id(0) * pass;
    }";
    let mut case = Case::new(source, "global = [12]\nlocal = [4]\nargs = { out = { len = 12 } }");
    // After the store: is what it left in memory over 9?
    let plan = std::sync::Arc::make_mut(&mut case.plan);
    let function = plan.functions.iter_mut().find(|function| function.name.ends_with("_steps")).unwrap();
    let store = |step: &Step| {
        if let Action::Access(access) = &step.action { Some((step.site, access.base.clone())) } else { None }
    };
    let index = function.steps.iter().position(|step| store(step).is_some()).unwrap();
    let Some((site, lanewise_ptx::Base::Register(address))) = store(&function.steps[index]) else { panic!() };
    let [value, readable, holds] = [0, 1, 2].map(|more| Register(function.registers.len() as u32 + more));
    function.registers.extend([Type::B32, Type::Pred, Type::Pred]);
    let condition = [
        Action::Probe(Probe::Peek { value, readable, address, bytes: 4 }),
        Action::Compute(Instruction::new("setp.gt.s32", [holds.into(), value.into(), Operand::Int(9)])),
        Action::Probe(Probe::Test { holds }),
    ];
    function.steps.splice(index + 1..index + 1, condition.map(|action| Step { site, action }));
    for run in runs(&case, &Request::default()) {
        assert_eq!(run.matches.first, Some(Match { block: 1, thread: 1, hit: 3 }), "on {}", run.device);
        assert_eq!(run.matches.blocks, [(1, 3), (2, 4)]);
    }
}

#[test]
fn a_device_refuses_what_it_cannot_run() {
    let recursive = "int down(int n) { return n ? down(n - 1) : 0; }\nkernel void k(int n) { down(n); }";
    let bodiless = "int missing(int n);\nkernel void k(int n) { missing(n); }";
    let huge = "kernel void k(int n) { int own[140000]; own[n] = 1; barrier(CLK_LOCAL_MEM_FENCE); }";
    for device in devices() {
        let refusal = |source| {
            let case = Case::new(source, "global = [256]\nlocal = [256]\nargs = { n = 1 }");
            case.run(&lanewise_testkit::Device::OpenCl(device.clone()), &Request::default()).unwrap_err()
        };
        assert_eq!(refusal(recursive).to_string(), "kernel.cl:2: recursion is not supported on an OpenCL device");
        assert_eq!(
            refusal(bodiless).to_string(),
            "kernel.cl:2: the function `missing`, which has no body, is not supported on an OpenCL device"
        );
        assert!(matches!(refusal(huge), EngineError::Refused(reason) if reason.contains("private memory")));
    }
}

#[test]
fn on_a_processor_a_groups_barriers_share_its_fuel() {
    let source = "kernel void count(int n) { for (int pass = 0; pass < n; pass++) barrier(CLK_LOCAL_MEM_FENCE); }";
    let is_gpu = |run: &Run| crate::devices().iter().any(|device| device.is_gpu && device.name == run.device);
    for (n, is_within) in [(1000, true), (1002, false)] {
        let case = Case::new(source, &format!("global = [128]\nlocal = [128]\nfuel = 4000\nargs.n = {n}"));
        for run in runs(&case, &checked()) {
            assert_eq!(run.is_complete, is_within || is_gpu(&run), "{n} barriers on {}", run.device);
        }
    }
}
