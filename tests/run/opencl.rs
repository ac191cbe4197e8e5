//! The layer, under an application on this machine's own OpenCL device.

use std::process::Command;

use crate::{programs, run_in};

#[test]
fn each_launch_replays_to_what_the_device_printed() {
    let folder = tempfile::tempdir().unwrap();
    let mut build = Command::new("cc");
    build.current_dir(&folder).arg(programs().join("opencl_surface.c")).args(["-o", "app", "-lOpenCL"]);
    if lanewise_opencl::devices().is_empty() || !build.status().unwrap().success() {
        return println!("skipped: there is no OpenCL device, or no OpenCL header");
    }
    let ran = run_in(folder.path(), &["--", "./app"]);
    assert_eq!(ran.stdout, "aliased 42 9 3.0 1\nsampled 1.50\nchained 42\n", "{}", ran.stderr);
    for line in ran.stdout.lines() {
        let run = ran.replay(&format!("{}-1", line.split(' ').next().unwrap()));
        assert_eq!((run.printed[0].text.trim_end(), &run.faults[..]), (line, &[][..]));
    }
}
