//! Kernels built on NVIDIA's libraries compute the right values and raise no alarm. Each leaves `out[i] == i`.

use lanewise_testkit::Case;

use crate::{buffer, launch, line_of, replayed, run};

macro_rules! kernels {
    ($($kernel:ident),*) => {$(
        #[test]
        fn $kernel() {
            check(stringify!($kernel));
        }
    )*};
}

fn check(kernel: &str) {
    let case = Case::new(include_str!("kernels/libraries.cu"), &launch(kernel, 1, 128));
    for (index, run) in [run(&case), replayed(&case)].iter().enumerate() {
        let faults: Vec<_> = run
            .faults
            .iter()
            .map(|fault| (line_of(&case, fault), &case.plan[case.plan[fault.witness.site].function].name, fault))
            .collect();
        assert_eq!(faults, [], "engine {index}");
        assert_eq!(buffer::<i32>(&case, run, "out")[..128], Vec::from_iter(0..128));
    }
}

kernels! {
    radix_sort, merge_sort, scan_and_partial_sums, histogram, groups, arrive_and_wait, pipeline, copy_on_a_barrier,
    locks_and_swaps, small_floats, tensor_cores
}
