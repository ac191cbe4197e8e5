//! What only an NVIDIA GPU can show. Each kept launch is replayed on the simulator.

use std::process::Command;

use lanewise_program::Language;
use lanewise_trace::FaultKind;
use tempfile::TempDir;

use crate::{Ran, programs, run_in};

fn has_gpu() -> bool {
    let has_gpu = !lanewise_kernel::Device::list(lanewise_trace::Engine::Cuda).is_empty();
    if !has_gpu {
        lanewise_testkit::skip("there is no NVIDIA GPU");
    }
    has_gpu
}

/// Makes a release build against NVIDIA's runtime, and runs that.
fn run_built(name: &str, words: &[&str]) -> Option<(Ran, TempDir)> {
    let folder = has_gpu().then(|| tempfile::tempdir().unwrap())?;
    let source = programs().join(name);
    let mut nvcc = Command::new(lanewise_compile::require_tool(Language::Cuda, &|_| {}).unwrap().path);
    assert!(
        nvcc.current_dir(&folder).args(["-O2", "-arch=native", "-o", "app"]).arg(&source).status().unwrap().success()
    );
    let ran = run_in(folder.path(), &[&["--source", source.to_str().unwrap()], words].concat());
    println!("{}", ran.stderr);
    Some((ran, folder))
}

#[test]
fn pointers_that_outlive_a_launch_on_the_gpu_replay_on_the_simulator() {
    for (name, n_lines) in [("objects.cu", 5), ("scan.cu", 4)].into_iter().filter(|_| has_gpu()) {
        let ran = run_in(&programs(), &["--engine", "cuda", name]);
        ran.assert_ok(n_lines);
        ran.assert_replays_cleanly();
    }
}

#[test]
fn a_built_program_keeps_the_objects_on_its_heap() {
    let Some((ran, _)) = run_built("objects.cu", &["--", "./app"]) else { return };
    ran.assert_ok(5);
    ran.assert_replays_cleanly();
    assert_eq!(ran.word_after("measure-1", 1), 104i32.to_le_bytes());
    assert_eq!(ran.word_after("add_both_ways-1", 2), 17i32.to_le_bytes());
}

#[test]
fn a_built_program_keeps_its_textures() {
    let Some((ran, _)) = run_built("textures.cu", &["--launch-count", "3", "--", "./app"]) else { return };
    ran.assert_ok(3);
    ran.assert_replays_cleanly();
    for (name, out, expected) in [("sample-1", 3, 0.5f32), ("sample-2", 3, 3.0), ("fetch-1", 1, 7.0)] {
        assert_eq!(ran.word_after(name, out), expected.to_le_bytes(), "{name}");
    }
}

#[test]
fn a_built_program_keeps_the_launches_in_its_graphs() {
    let Some((ran, _)) = run_built("graphs.cu", &["--kernel=accumulate", "--launch-count=4", "--", "./app"]) else {
        return;
    };
    ran.assert_ok(4);
    assert_eq!(ran.kept(), ["accumulate-1", "accumulate-2", "accumulate-3", "accumulate-4"]);
    ran.assert_replays_cleanly();
}

#[test]
fn a_built_program_keeps_every_kind_of_memory() {
    let Some((ran, _)) = run_built("memories.cu", &["--launch-count=9", "--", "./app"]) else { return };
    ran.assert_ok(5);
    assert_eq!(ran.kept().len(), 5);
    let (_, in_graph) = ran.open("count-4");
    assert_eq!(in_graph.allocations.iter().find(|allocation| allocation.name == "values").unwrap().bytes, [7; 128]);
    ran.assert_replays_cleanly();
}

#[test]
fn a_built_program_tells_how_it_launches() {
    let Some((ran, _)) = run_built("configured.cu", &["--source-flags=-arch=sm_90", "--", "./app"]) else { return };
    crate::cuda::assert_is_configured(&ran.open("inspect-1").1);
}

#[test]
fn many_launches_leave_their_memory_on_the_gpu_and_compute_the_same() {
    if has_gpu() {
        run_in(&programs(), &["--engine", "cuda", "many_launches.cu"]).assert_ok(3);
    }
}

#[test]
fn a_late_fault_in_a_queue_is_kept_or_else_named_with_the_command_that_keeps_it() {
    for kibibytes in ["64", "262144"] {
        let Some((mut ran, folder)) = run_built("late_fault.cu", &["--", "./app", kibibytes]) else { return };
        assert_eq!(ran.stdout, "cudaErrorIllegalAddress\n");
        if kibibytes != "64" {
            ran.assert_says("Launch 1500 of advance had not been seen to finish");
            ran = ran.follow_advice(folder.path());
        }
        let (_, launch) = ran.open("advance-1500");
        let values = launch.allocations.iter().find(|allocation| allocation.name == "table[0]").unwrap();
        assert_eq!(values.bytes[..4], (3 * 1499i32).to_le_bytes());
        assert!(matches!(ran.replay("advance-1500").faults[0].kind, FaultKind::OutOfBounds { .. }));
    }
}

#[test]
fn a_built_program_keeps_a_launch_that_calls_through_its_tables() {
    let Some((ran, _)) = run_built("dispatch.cu", &["--", "./app"]) else { return };
    ran.assert_ok(1);
    ran.assert_replays_cleanly();
    assert_eq!(ran.word_after("charge-1", 0), (-21i32).to_le_bytes());
}

#[test]
fn a_built_programs_streams_race_until_it_orders_them() {
    let Some((ran, folder)) = run_built("stream_races.cu", &["--launch-count=9", "--", "./app"]) else { return };
    ran.assert_says("stream_races.cu:12 by launch 1 of clear in stream 2");
    ran.assert_says("by launch 3 of fill in stream 1, and a read by the copy");
    ran.assert_says("by launch 4 of sum in stream 1, and the free");
    assert_eq!(ran.stderr.matches("race on").count(), 3);
    let source = programs().join("stream_races.cu");
    let fixed =
        run_in(folder.path(), &["--source", source.to_str().unwrap(), "--launch-count=9", "--", "./app", "fixed"]);
    assert!(!fixed.stderr.contains("race on"), "{}", fixed.stderr);
}
