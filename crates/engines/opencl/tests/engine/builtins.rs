//! The builtins that touch memory or synchronise, against values worked out here.

use lanewise_testkit::Case;

use crate::{check, clean_runs};

#[test]
fn work_item_functions_take_any_dimension() {
    let source = "kernel void ids(global ulong *out) {
        if (get_global_linear_id() != 4 * 6 - 1) return;
        for (uint d = 0; d < 4; ++d) {
            ulong8 all = (ulong8)(get_global_id(d), get_local_id(d), get_group_id(d), get_global_offset(d),
                                  get_global_size(d), get_local_size(d), get_num_groups(d), get_work_dim());
            vstore8(all, d, out);
        }
        out[32] = get_local_linear_id() + get_global_size(7) + (uchar)(get_global_id(0) >> 32);
    }";
    let launch = "options = ['-cl-std=CL2.0']\nglobal = [4, 6]\nlocal = [2, 3]\noffset = [0x500000000, 20]\nargs = { out = { len = 33 } }";
    let unused = [0, 0, 0, 0, 1, 1, 1, 2];
    let expected =
        [&[(5 << 32) + 3, 1, 1, 5 << 32, 4, 2, 2, 2][..], &[25, 2, 1, 20, 6, 3, 2, 2], &unused, &unused, &[11u64]];
    check(source, launch, &expected.concat());
}

#[test]
fn groups_and_sub_groups_with_a_ragged_end() {
    let source = "kernel void fold(global long *out) {
        int i = get_local_id(0);
        long far = (long)i << 33;
        out += 10 * i;
        out[0] = sub_group_reduce_add(i);
        out[1] = sub_group_scan_exclusive_min(-i);
        out[2] = sub_group_broadcast(far, 3);
        out[3] = get_sub_group_size() * 100 + get_sub_group_id() * 10 + get_num_sub_groups();
        if (get_sub_group_id() == 1) out[4] = sub_group_any(i == 40) + 2 * sub_group_all(i > 32);
        out[5] = work_group_scan_inclusive_add(far);
        out[6] = work_group_scan_exclusive_add(i);
        out[7] = work_group_reduce_max(50.0f - abs(i - 50));
        out[8] = work_group_broadcast(i * 3, 69);
        out[9] = work_group_all(i < 70) + 2 * work_group_any(i > 70);
    }";
    let row = |i: i64| {
        let lanes = i / 32 * 32..(i / 32 * 32 + 32).min(70);
        let least = if i == lanes.start { i32::MAX.into() } else { 1 - i };
        let shape = (lanes.end - lanes.start) * 100 + i / 32 * 10 + 3;
        let sum = lanes.clone().sum();
        let before = (0..i).sum::<i64>();
        [sum, least, (lanes.start + 3) << 33, shape, (i / 32 == 1).into(), (before + i) << 33, before, 50, 207, 1]
    };
    let launch = "options = ['-cl-std=CL3.0']\nglobal = [70]\nlocal = [70]\nargs = { out = { len = 700, fill = 0 } }";
    check(source, launch, &(0..70).flat_map(row).collect::<Vec<_>>());
}

#[test]
fn new_atomics_and_generic_pointers() {
    let source = "global int total = 100;
    int space_of(int *pointer) { return (to_global(pointer) != 0) + 2 * (to_local(pointer) != 0) + 4 * (to_private(pointer) != 0); }
    kernel void tally(global atomic_int *out, global atomic_float *sum, global atomic_flag *flag) {
        local atomic_ulong most;
        local int board;
        int i = get_local_id(0);
        if (i == 0) atomic_init(&most, 0);
        work_group_barrier(CLK_LOCAL_MEM_FENCE);
        atomic_fetch_max_explicit(&most, (ulong)i << 32, memory_order_relaxed, memory_scope_work_group);
        atomic_fetch_sub(out, i);
        atomic_fetch_add(out + 1, !atomic_flag_test_and_set(flag));
        float seen = atomic_load(sum);
        while (!atomic_compare_exchange_weak(sum, &seen, seen + 0.5f)) {}
        work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (i > 0) return;
        atomic_store(out + 2, atomic_load(&most) >> 32);
        atomic_store_explicit(out + 3, atomic_exchange(sum, 0.0f), memory_order_release);
        atomic_store(out + 4, space_of(&total) * 100 + space_of(&board) * 10 + space_of(&i) + total);
    }";
    let launch = "options = ['-cl-std=CL2.0']\nglobal = [40]\nlocal = [40]\nargs = { out = [0, 0, 0, 0, 0], sum = [0], flag = [0] }";
    check(source, launch, &[-780, 1, 39, 20, 224]);
}

#[test]
fn asynchronous_copies_gather_and_scatter() {
    let source = "kernel void stage(global const short2 *in, global short2 *out) {
        local short2 tile[5];
        prefetch(in, 10);
        event_t event = async_work_group_strided_copy(tile, in, 3, 2, 0);
        event = async_work_group_copy(tile + 3, in + 7, 2, event);
        wait_group_events(1, &event);
        event = async_work_group_strided_copy(out, tile, 5, 2, 0);
        wait_group_events(1, &event);
    }";
    let launch = "global = [2]\nlocal = [2]\nargs = { in = { len = 10, iota = 0 }, out = { len = 9, fill = -1 } }";
    check::<i16>(source, launch, &[0, 1, -1, -1, 4, 5, -1, -1, 8, 9, -1, -1, 14, 15, -1, -1, 16, 17]);
}

#[test]
fn halves_are_stored_with_each_rounding() {
    let source = "kernel void narrow(global half *out, float x) {
        vstore_half(x, 0, out), vstore_half_rtz(x, 1, out), vstore_half_rtp(x, 2, out), vstore_half_rtn((double)-x, 3, out);
        vstorea_half3(vload_half3(0, out) * 2, 1, out);
    }";
    let launch = "global = [1]\nargs = { out = { len = 8, fill = 0 }, x = 1.0006 }";
    check::<u16>(source, launch, &[0x3c01, 0x3c00, 0x3c01, 0xbc01, 0x4001, 0x4000, 0x4001, 0]);
}

#[test]
fn printf_takes_vectors_and_strings() {
    let source = r#"kernel void tell(float x) {
        int i = get_global_id(0);
        printf("%d %s %5.2f %v4hlf|%c %v2hhx %v3ld 100%%\n", i, i ? "odd" : "even", x, (float4)(x), 'k', (uchar2)(10, 255), (long3)(-1, 0, 1));
        if (i) printf("%v16hd %v8lg %u\n", (short16)(-2), (double8)(0.5), 7u), printf("%v2hd %lu", (short2)(1, 2), 1ul << 40), printf("!");
    }"#;
    let rest = " 1.50 1.500000,1.500000,1.500000,1.500000|k a,ff -1,0,1 100%\n";
    let expected =
        format!("0 even {rest}1 odd {rest}{} {} 7\n1,2 1099511627776!", ["-2"; 16].join(","), ["0.5"; 8].join(","));
    for run in clean_runs(&Case::new(source, "global = [2]\nlocal = [1]\nargs = { x = 1.5 }")) {
        assert_eq!(run.printed.iter().map(|printed| &*printed.text).collect::<String>(), expected, "on {}", run.device);
    }
}

#[test]
fn halves_compute_even_on_a_device_without_them() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void blend(global half *out, float x, int n) {
        half2 pair = (half2)((half)x, (half)n), more = pair * pair - (half2)(1);
        vstore2(-more, 0, out);
        vstore2(pair > (half2)(2) ? pair : more, 1, out);
        out[4] = pair.y / pair.x + (half)(int)pair.x;
    }";
    let launch = "global = [1]\nargs = { out = { len = 5 }, x = 1.5, n = 3 }";
    check::<u16>(source, launch, &[0xbd00, 0xc800, 0x3d00, 0x4200, 0x4200]);
}
