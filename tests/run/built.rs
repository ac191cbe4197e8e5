//! Programs that were built for a GPU beforehand, on a stand-in for NVIDIA's libraries.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use lanewise_program::Language;
use lanewise_trace::FaultKind;
use tempfile::TempDir;

use crate::{Ran, programs, run_in};

fn build(flags: &str, is_recorded: bool) -> TempDir {
    build_with(flags, "MIDDLE", is_recorded)
}

/// Leaves `heat.cu`, with `middle` in place of a 2, and `build/heat` made from it by `build/make.sh` with these flags.
fn build_with(flags: &str, middle: &str, is_recorded: bool) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let nvcc = lanewise_compile::require_tool(Language::Cuda, &|_| {}).unwrap().path;
    let build = folder.path().join("build");
    std::fs::create_dir(&build).unwrap();
    let source =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/programs/heat.cu")).unwrap();
    std::fs::write(folder.path().join("heat.cu"), source.replace("2 * before", &format!("{middle} * before"))).unwrap();
    let compile = format!("'{}' {flags} -DMIDDLE=2 -c ../heat.cu -o heat.o", nvcc.display());
    let mock = programs().join("mock_gpu.c");
    let script = format!(
        "{compile} && cc -shared -fPIC '{}' -o libcuda.so.1 -Wl,-soname,libcuda.so.1 && g++ heat.o libcuda.so.1 -Wl,-rpath,\"$PWD\" -o heat",
        mock.display()
    );
    std::fs::write(build.join("make.sh"), script).unwrap();
    assert!(Command::new("sh").arg("make.sh").current_dir(&build).status().unwrap().success());
    if is_recorded {
        let record = serde_json::json!([{ "directory": build, "file": "../heat.cu", "command": compile }]);
        std::fs::write(build.join("compile_commands.json"), record.to_string()).unwrap();
    }
    std::os::unix::fs::symlink("libcuda.so.1", build.join("libcupti.so.13")).unwrap();
    folder
}

fn run(folder: &TempDir, options: &[&str], settings: &str) -> Ran {
    run_in(
        folder.path(),
        &[options, &["--", "env", "LD_LIBRARY_PATH=build"], &Vec::from_iter(settings.split(' ')), &["build/heat"]]
            .concat(),
    )
}

/// What the command says when it makes sessions.
fn opened(folder: &TempDir, options: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanewise"));
    command.current_dir(folder).env("LANEWISE_DATA", folder.path().join("data")).env_remove("LANEWISE_URL");
    command.args(["run", "--engine", "sim"]).args(options).args(["--", "env", "LD_LIBRARY_PATH=build", "build/heat"]);
    String::from_utf8(command.stdin(Stdio::null()).output().unwrap().stderr).unwrap()
}

#[track_caller]
fn assert_replays(ran: &Ran) {
    let (program, launch) = ran.open("diffuse-1");
    assert_eq!(
        (program.files[0].name.as_str(), &launch.variables["conductivity"][..]),
        ("heat.cu", &0.25f32.to_le_bytes()[..])
    );
    assert_eq!((launch.grid.0, launch.allocations[0].bytes.len()), ([4, 1, 1], 800));
    assert!(
        matches!(ran.replay("diffuse-1").faults[..], [ref only] if matches!(only.kind, FaultKind::OutOfBounds { .. }))
    );
}

#[test]
fn a_release_build_is_compiled_again_until_its_code_changes() {
    let folder = build("-O3 -arch=sm_90", true);
    assert_replays(&run(&folder, &[], "FAULT=0"));

    let source = folder.path().join("heat.cu");
    let edit = |old, new| std::fs::write(&source, std::fs::read_to_string(&source).unwrap().replace(old, new)).unwrap();
    edit("int main(", "/* Only a remark. */ int main(");
    assert_replays(&run(&folder, &[], "FAULT=0"));
    edit("MIDDLE * before", "3 * before");
    run(&folder, &[], "FAULT=0").assert_says("and gives other code\nhelp: build the program again");
    edit(", int n)", ", long n)");
    let ran = run(&folder, &[], "FAULT=0");
    assert!(ran.kept().is_empty());
    ran.assert_says(
        "heat.cu no longer has it with these parameters\nhelp: build the program again\n  diffuse (50 launches)",
    );
}

#[test]
fn with_no_record_of_its_build_a_source_is_found_and_held_to_the_programs_code() {
    for flags in ["-O3 -arch=sm_90", "--use_fast_math -gencode arch=compute_80,code=sm_80"] {
        let folder = build_with(flags, "2", false);
        assert_replays(&run(&folder, &[], "FAULT=0"));

        let source = folder.path().join("heat.cu");
        std::fs::write(&source, std::fs::read_to_string(&source).unwrap().replace("2 * before", "3 * before")).unwrap();
        let ran = run(&folder, &[], "FAULT=0");
        assert!(ran.kept().is_empty());
        ran.assert_says("heat.cu does not give the program's code");
    }
}

#[test]
fn a_makefile_nearby_lends_its_macros() {
    let folder = build("-O3", false);
    let makefile =
        "ifdef WIDE\nFLAGS += -DMIDDLE=4\nelse\nFLAGS += -DMIDDLE=2 # as usual\nendif\nFLAGS += -DMIDDLE=8\n";
    std::fs::write(folder.path().join("Makefile"), makefile).unwrap();
    let ran = run(&folder, &[], "FAULT=0");
    assert_replays(&ran);
    assert!(ran.open("diffuse-1").0.options.contains(&"-DMIDDLE=2".to_owned()));
}

#[test]
fn flags_that_cannot_be_guessed_are_given_or_recorded() {
    let folder = build("-O3", false);
    run(&folder, &[], "FAULT=0").assert_says("heat.cu does not compile without its build's flags");
    run(&folder, &["--source", "heat.cu"], "FAULT=0")
        .assert_says("help: give its flags with --source and --source-flags");
    assert_replays(&run(&folder, &["--source", "heat.cu", "--source-flags", "-DMIDDLE=2"], "FAULT=0"));

    let mut recorded = Command::new(env!("CARGO_BIN_EXE_lanewise"));
    let output =
        recorded.current_dir(folder.path().join("build")).args(["build", "--", "sh", "make.sh"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && said.contains("lanewise-build.json has the commands for 1 CUDA file"), "{said}");
    assert_replays(&run(&folder, &[], "FAULT=0"));
}

#[test]
fn a_replay_is_held_to_what_the_programs_own_kernel_wrote() {
    let said = opened(&build("-G", false), &[]);
    assert!(said.contains("  differs  http://"), "{said}");
    assert!(said.contains("the program's own kernel left after[0] = 1.0, and the replay 20.0; 200 of"), "{said}");
}

#[test]
fn a_copy_in_a_stream_that_nothing_orders_races_with_a_launch() {
    let folder = build("-G", false);
    let ordered = run(&folder, &[], "FAULT=0");
    assert!(!ordered.stderr.contains("race") && !ordered.stderr.contains("Not checked"), "{}", ordered.stderr);
    run(&folder, &[], "ASIDE=1")
        .assert_says("of `before`: nothing orders a write by the copy at step 3 in stream 1, and a read at heat.cu:1");
}

#[test]
fn a_launch_that_the_program_finished_is_no_hang() {
    let folder = build_with("-G", "[n] { int sum = 0; for (int i = 0; i < n; ++i) sum += i; return sum; }()", false);
    let said = opened(&folder, &["--fuel", "20"]);
    assert!(said.contains("unfinished: the replay was stopped") && !said.contains("step-limit"), "{said}");
}

#[test]
fn a_debug_build_brings_its_own_ptx_however_it_is_compressed() {
    for compression in ["--no-compress", "--compress-mode=speed", "--compress-mode=size"] {
        assert_replays(&run(&build(&format!("-G -arch=sm_90 {compression}"), false), &[], "FAULT=0"));
    }
}

#[test]
fn a_late_fault_is_kept_with_its_own_memory_or_else_named_with_the_command_that_keeps_it() {
    let folder = build("-G", false);
    let ran = run(&folder, &[], "FAULT=45");
    assert_eq!(ran.kept(), ["diffuse-1", "diffuse-45"]);
    ran.assert_says("launch 45 of diffuse was running when the device reported CUDA error 700");
    let (_, launch) = ran.open("diffuse-45");
    let before = &launch.allocations[launch.allocation_at(launch.pointer_in(0, 0).unwrap()).unwrap()];
    assert_eq!((&before.bytes[..4], launch.variables.len()), (&44f32.to_le_bytes()[..], 1));

    let ran = run(&folder, &["--kernel=dif*", "--fuel", "99"], "FAULT=45 LARGE=1");
    assert_eq!(ran.kept(), ["diffuse-1"]);
    ran.assert_says("Launch 45 of diffuse had not been seen to finish when the device reported CUDA error 700");
    assert_eq!(ran.follow_advice(folder.path()).kept(), ["diffuse-1", "diffuse-45"]);
}

#[test]
fn an_interrupt_ends_the_program_and_keeps_the_launch_that_hung() {
    let folder = build("-G", false);
    let saved = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanewise"));
    command.current_dir(&folder).args(["run", "--save"]).arg(saved.path());
    command.args(["--", "env", "--default-signal", "LD_LIBRARY_PATH=build", "HANG=20", "build/heat"]);
    let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "hanging");
    // A terminal sends it to the whole group.
    assert!(Command::new("bash").args(["-c", &format!("kill -INT -{}", child.id())]).status().unwrap().success());
    let ran = Ran::of(child.wait_with_output().unwrap(), saved.into());
    assert_eq!((ran.code, ran.kept()), (Some(130), vec!["diffuse-1".into(), "diffuse-20".into()]), "{}", ran.stderr);
}
