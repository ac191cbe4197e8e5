//! Ranges that their work-groups do not divide.

use lanewise_testkit::{Case, Device};
use lanewise_trace::FaultKind;

use crate::{check, checked, runs};

fn launch(shape: &str, n_items: u32) -> String {
    format!("options = [\"-cl-std=CL2.0\"]\n{shape}\nargs = {{ out = {{ len = {n_items} }} }}")
}

#[test]
fn the_last_groups_have_their_own_size_and_meet_at_barriers() {
    let source = "kernel void mirror(global int *out) {
        local int tile[32];
        int own = get_local_linear_id(), n = get_local_size(0) * get_local_size(1);
        tile[own] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_linear_id()] = 1000 * get_global_size(0) + 100 * get_enqueued_local_size(0) + tile[n - 1 - own];
    }";
    let expected = (0..5).flat_map(|y: i32| {
        (0..11).map(move |x: i32| {
            let width = if x < 8 { 8 } else { 3 };
            let height = if y < 4 { 4 } else { 1 };
            11_800 + width * height - 1 - (y % 4 * width + x % 8)
        })
    });
    check(source, &launch("global = [11, 5]\nlocal = [8, 4]", 55), &Vec::from_iter(expected));
}

const TOTAL: &str = "kernel void total(global int *out) {
    local int copy[128];
    out[get_global_id(0)] = work_group_reduce_add(1) + 1000 * get_num_sub_groups();
    barrier(CLK_GLOBAL_MEM_FENCE);
    event_t done = async_work_group_copy(copy, out + 128 * get_group_id(0), get_local_size(0), 0);
    wait_group_events(1, &done);
}";

#[test]
fn group_functions_count_only_the_work_items_that_exist() {
    let expected = Vec::from_iter((0..198).map(|item| if item < 128 { 4128 } else { 3070 }));
    check(TOTAL, &launch("global = [198]\nlocal = [128]", 198), &expected);

    let case = Case::new(TOTAL, &launch("global = [3, 4]\nlocal = [2, 2]", 12));
    let refusal = case.run(&Device::Simulator, &checked()).unwrap_err().to_string();
    assert!(refusal.contains("need work-groups that divide the range"), "{refusal}");
}

#[test]
fn a_barrier_that_a_real_work_item_skips_is_still_found() {
    let source = "kernel void skip(global int *out) { if (get_global_id(0) != 66) barrier(CLK_LOCAL_MEM_FENCE); }";
    for run in runs(&Case::new(source, &launch("global = [70]\nlocal = [64]", 1)), &checked()) {
        assert!(matches!(run.faults[..], [ref only] if matches!(only.kind, FaultKind::DivergentBarrier { .. })));
    }
}
