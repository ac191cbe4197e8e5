//! The layer, under an application on this machine's own OpenCL device.

use std::process::Command;

use lanewise_trace::FaultKind;
use tempfile::TempDir;

use crate::{programs, run_in};

/// Leaves `app`.
fn build(source: &str) -> Option<TempDir> {
    let folder = tempfile::tempdir().unwrap();
    let mut build = Command::new("cc");
    build.current_dir(&folder).arg(programs().join(source)).args(["-o", "app", "-lOpenCL"]);
    let is_built =
        !lanewise_kernel::Device::list(lanewise_trace::Engine::OpenCl).is_empty() && build.status().unwrap().success();
    if !is_built {
        lanewise_testkit::skip("there is no OpenCL device, or no OpenCL header");
    }
    is_built.then_some(folder)
}

#[test]
fn each_launch_replays_to_what_the_device_printed() {
    let Some(folder) = build("opencl_surface.c") else { return };
    let ran = run_in(folder.path(), &["--", "./app"]);
    assert_eq!(ran.stdout, "aliased 42 9 3.0 1\nsampled 1.50\nchained 42\n", "{}", ran.stderr);
    assert_eq!(ran.replay("linked-1").layout.regions[0].after.as_ref().unwrap()[4 * 65], 30);
    for line in ran.stdout.lines() {
        let run = ran.replay(&format!("{}-1", line.split(' ').next().unwrap()));
        assert_eq!((run.printed[0].text.trim_end(), &run.faults[..]), (line, &[][..]));
    }
}

#[test]
fn options_keep_their_quotes_and_their_own_parts_and_only_a_real_launch_counts() {
    let Some(folder) = build("opencl_options.c") else { return };
    let ran = run_in(folder.path(), &["--", "./app"]);
    assert_eq!(ran.stdout, "quoted 97\nlinked 12\n", "{}", ran.stderr);
    assert_eq!(ran.kept(), ["linked-1", "quoted-1"]);
    for (name, value) in [("quoted-1", 97), ("linked-1", 12)] {
        assert_eq!(ran.open(name).1.grid.count(), 2);
        assert_eq!(ran.replay(name).layout.regions[0].after.as_ref().unwrap()[0], value, "{name}");
    }
}

/// Whether the first run has a copy depends on how fast this machine is.
#[test]
fn a_late_fault_is_kept_or_else_named_with_the_command_that_keeps_it() {
    let Some(folder) = build("opencl_steps.c") else { return };
    for mebibytes in ["0", "64"] {
        let mut ran = run_in(folder.path(), &["--", "./app", mebibytes]);
        if ran.kept().len() < 2 {
            ran.assert_says("Launch 60 of mark had not been seen to finish");
            ran = ran.follow_advice(folder.path());
        }
        assert_eq!(ran.kept(), ["mark-1", "mark-60"], "{}", ran.stderr);
        assert!(matches!(ran.replay("mark-60").faults[0].kind, FaultKind::OutOfBounds { .. }));
    }
}

#[test]
fn an_application_with_queues_events_and_maps_runs_as_it_does_alone() {
    let Some(folder) = build("opencl_pipeline.c") else { return };
    std::fs::copy(programs().join("opencl_pipeline.cl"), folder.path().join("pipeline.cl")).unwrap();
    let ran = run_in(folder.path(), &["--", "./app", "pipeline.cl"]);
    ran.assert_ok(3);
    assert_eq!(ran.kept(), ["bump-1", "row_sums-1", "transpose-1"], "{}", ran.stderr);
    assert_eq!(ran.open("transpose-1").0.files[0].name, "pipeline.cl");
    ran.assert_replays_cleanly();
    let (_, launch) = ran.open("row_sums-1");
    assert_eq!(launch.allocations[0].bytes[4..8], 16f32.to_le_bytes(), "it was copied after the other queue's work");
}
