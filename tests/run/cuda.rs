//! Programs on lanewise's own CUDA runtime. Each prints the same on a GPU with NVIDIA's.

use crate::{programs, run, run_in};

fn check(line: &str, n_lines: usize) -> crate::Ran {
    let ran = run(line);
    ran.assert_ok(n_lines);
    ran.assert_replays_cleanly();
    ran
}

macro_rules! programs {
    ($($name:ident: $n_lines:literal,)*) => {$(
        #[test]
        fn $name() {
            check(concat!(stringify!($name), ".cu"), $n_lines);
        }
    )*};
}

programs! {
    cooperative: 4,
    device_query: 3,
    dispatch: 1,
    graphs: 4,
    histogram: 4,
    limits: 8,
    matrix_mul: 2,
    monte_carlo: 2,
    objects: 5,
    pitched: 2,
    reduction: 4,
    scan: 4,
    streams: 3,
    surfaces: 3,
    textures: 3,
    thrust_sort: 3,
    unified: 5,
}

#[test]
fn amp_surface() {
    check("amp_surface.cpp", 9);
}

#[test]
fn amp_kernels_are_listed_and_chosen_by_their_places() {
    check("amp_bodies.cpp", 5);
    let ran = check("amp_bodies.cpp --kernel amp_bodies.cpp:55", 5);
    assert_eq!(ran.kept(), ["parallel_for_each_at_amp_bodies_cpp_55-1"]);
    ran.assert_says("Not chosen:\n  parallel_for_each at amp_bodies.cpp:34 (2 launches)");
}

#[test]
fn with_no_gpu_a_library_sets_up_and_its_work_is_named() {
    let ran = check("vendor.cu -lcurand", 3);
    assert_eq!(ran.kept(), ["fill-1"]);
    ran.assert_says("the program called curandGenerateUniform, whose library needs a GPU");
}

#[test]
fn a_launch_has_its_cluster_its_limits_its_tensor_map_and_the_memory_that_was_freed() {
    assert_is_configured(&run("configured.cu").open("inspect-1").1);
}

#[track_caller]
pub fn assert_is_configured(launch: &lanewise_launch::Launch) {
    assert_eq!((launch.cluster.0, launch.cooperative), ([2, 1, 1], false));
    assert_eq!((launch.heap_bytes, launch.stack_bytes), (Some(16 << 20), Some(4096)));
    assert_eq!(launch.freed_at(launch.pointer_in(1, 0).unwrap()).unwrap().by, "cudaFree");
    assert_eq!(launch.allocations[launch.allocation_at(launch.pointer_in(0, 0).unwrap()).unwrap()].bytes.len(), 1024);
}

#[test]
fn device_code_links_across_files() {
    check("-rdc=true separate_main.cu -D BIAS=4 separate_cube.cu -arch sm_80 --fuel 1000 -o unused -lcudart", 1);
}

#[test]
fn a_launch_holds_all_that_it_can_reach_and_no_more() {
    let (_, launch) = check("batched.cu", 1).open("scale_rows-1");
    let names: Vec<&str> = launch.allocations.iter().map(|allocation| allocation.name.as_str()).collect();
    assert_eq!(names, ["rows[0]", "rows[1]", "table.offsets", "rows", "hidden"]);
    assert_eq!(launch.allocations[0].bytes, [1f32, 2., 3., 4.].map(f32::to_le_bytes).concat());
}

#[test]
fn faults_give_the_codes_that_a_gpu_does() {
    for fault in ["wild", "near", "assert", "misaligned"] {
        let ran = run(&format!("errors.cu -- {fault}"));
        ran.assert_ok(15);
        assert_eq!(ran.kept(), ["poke-1", "poke-2"], "{fault}");
        ran.assert_says("a copy of 128 bytes at offset 0 passes the end of its 64-byte allocation");
    }
}

#[test]
fn sources_may_have_spaces_accents_and_windows_line_ends() {
    let folder = tempfile::Builder::new().prefix("mes données ").tempdir().unwrap();
    for (from, to) in [("pitched.cu", "à pas.cu"), ("check.h", "check.h")] {
        let text = std::fs::read_to_string(programs().join(from)).unwrap().replace('\n', "\r\n");
        std::fs::write(folder.path().join(to), format!("\u{feff}{text}")).unwrap();
    }
    let ran = run_in(folder.path(), &["à pas.cu"]);
    ran.assert_ok(2);
    let (program, _) = ran.open("add_coordinates-1");
    let users: Vec<&str> = program.files.iter().filter(|file| file.is_user).map(|file| file.name.as_str()).collect();
    assert_eq!(users, ["à pas.cu", "check.h"]);
}
