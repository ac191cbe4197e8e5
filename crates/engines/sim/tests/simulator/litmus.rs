//! The rules of the memory models, each broken once and kept once, on the simulator and in a replay.

use lanewise_testkit::Case;

use crate::checks::check;
use crate::{buffer, kinds, launch, replayed, replayed_backwards, run};

const CUDA: &str = include_str!("kernels/litmus.cu");
const OPENCL: &str = include_str!("kernels/litmus.cl");

macro_rules! twins {
    ($blocks:literal x $threads:literal, $engines:expr; $($kernel:ident: $kind:literal,)*) => {$(
        #[test]
        fn $kernel() {
            let launch = launch(stringify!($kernel), $blocks, $threads);
            check(CUDA, &format!("options = ['-arch=sm_90a']\n{launch}"), $kind, &$engines);
        }
    )*};
}

twins! { 1 x 64, [run, replayed];
    shuffle_orders_nothing: "race",
    vote_orders_nothing: "race",
    copy_never_committed: "in-flight",
    wait_for_too_few_groups: "in-flight",
    barrier_before_the_wait: "in-flight",
    source_changed_in_flight: "in-flight",
    pipeline_object: "in-flight",
    group_copy: "in-flight",
    copy_on_a_barrier: "in-flight",
    bulk_store_reused: "in-flight",
}

twins! { 1 x 128, [run, replayed];
    product_reading_a_tile: "in-flight",
}

twins! { 2 x 64, [run, replayed, replayed_backwards];
    atomic_of_block_scope: "race",
    one_side_of_block_scope: "race",
    fence_of_block_scope: "race",
    release_of_block_scope: "race",
    peer_with_a_block_barrier: "race",
    peer_that_has_ended: "peer-gone",
}

#[test]
fn opencl_rules() {
    for (kernel, kind) in [
        ("atomic_of_group_scope", "race"),
        ("shuffle_orders_nothing", "race"),
        ("barrier_of_another_sub_group", "race"),
        ("copy_with_no_wait", "in-flight"),
        ("wait_for_another_event", "in-flight"),
        ("copy_of_differing_lengths", "uneven-copy"),
    ] {
        let shape = "options = ['-cl-std=CL3.0']\nglobal = [128]\nlocal = [64]\nsub_group = 16";
        let launch = format!("kernel = '{kernel}'\n{shape}\n[args]\nout = {{ len = 512, fill = 0 }}\n");
        check(OPENCL, &launch, kind, &[run, replayed]);
    }
}

#[test]
fn an_opencl_buffer_allows_only_what_it_was_made_for() {
    let source = "kernel void twice(global int *data) { data[get_global_id(0)] *= 2; }";
    for access in ["read-only", "write-only"] {
        let launch = format!("global = [4]\nlocal = [4]\nargs.data = {{ len = 4, fill = 1, access = '{access}' }}");
        let case = Case::new(source, &launch);
        assert_eq!(kinds(&case, &run(&case)), ["forbidden"].into(), "{access}");
    }
}

#[test]
fn a_sub_group_has_the_size_that_the_launch_gives() {
    let source = "kernel void sums(global int *out) {
        int id = get_global_id(0);
        out[3 * id] = sub_group_reduce_add(id);
        out[3 * id + 1] = sub_group_scan_exclusive_add(1);
        out[3 * id + 2] = sub_group_broadcast(id, 1) * 1000 + get_sub_group_id();
    }";
    for size in [8, 16, 32, 64, 128] {
        let shape = format!("options = ['-cl-std=CL3.0']\nglobal = [200]\nlocal = [200]\nsub_group = {size}");
        let case = Case::new(source, &format!("{shape}\nargs.out = {{ len = 600 }}"));
        let expected = (0..200).flat_map(|id: i32| {
            let first = id - id % size;
            [(first..200.min(first + size)).sum(), id - first, (first + 1) * 1000 + id / size]
        });
        let run = run(&case);
        assert_eq!(run.faults, [], "{size}");
        assert_eq!(buffer::<i32>(&case, &run, "out"), expected.collect::<Vec<_>>(), "{size}");
    }
}

#[test]
fn a_reduction_by_key_with_the_users_own_struct_is_silent() {
    let source = "#include <cub/cub.cuh>
    struct Moments { float sum; int count; };
    struct Merge { __device__ Moments operator()(Moments a, Moments b) const { return {a.sum + b.sum, a.count + b.count}; } };
    __global__ void by_key(int *out) {
        using Pair = cub::KeyValuePair<int, Moments>;
        using Scan = cub::BlockScan<Pair, 64>;
        __shared__ typename Scan::TempStorage room;
        Pair items[2], totals[2];
        for (int i = 0; i < 2; ++i) items[i] = Pair((2 * threadIdx.x + i) / 8, Moments{1.0f, 1});
        Scan(room).InclusiveScan(items, totals, cub::ReduceByKeyOp<Merge>(Merge()));
        for (int i = 0; i < 2; ++i) out[2 * threadIdx.x + i] = totals[i].value.count;
    }";
    let case = Case::new(source, &launch("by_key", 1, 64));
    for run in [run(&case), replayed(&case)] {
        assert_eq!(run.faults, []);
        assert_eq!(buffer::<i32>(&case, &run, "out")[..128], (0..128).map(|at| at % 8 + 1).collect::<Vec<_>>());
    }
}
