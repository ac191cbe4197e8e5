//! The commands that need no daemon, and those that bring their own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const LAUNCH: &str =
    "source = 'carrés.cu'\ngrid = [8]\nblock = [4]\n[args]\nin = { file = 'in.npy' }\nout = { len = 32 }\n";

/// As an editor on Windows might save them, with a comment in a legacy encoding.
fn project(expectations: &str) -> TempDir {
    let folder = tempfile::Builder::new().prefix("my kernels").tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    write("carrés.cu", &[&saved(SQUARES)[..], b"// caf\xe9\r\n"].concat());
    write("launch.toml", &saved(&format!("{LAUNCH}{expectations}")));
    write("in.npy", &npy(&Vec::from_iter(0..32)));
    write("out.npy", &npy(&Vec::from_iter((0..32).map(|i| i * i))));
    folder
}

fn run_in(folder: &TempDir, line: &str) -> (i32, String, String) {
    run(command(BINARY).args(line.split(' ')).args(["--engine", "sim"]).current_dir(folder))
}

fn test_cases(engine: &str, is_wanted: impl Fn(&str) -> bool) {
    let recordings = tempfile::tempdir().unwrap();
    let folders = ["tests/cases", "examples"].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
    let files = folders.map(|folder| folder.path().join("launch.toml"));
    let files: Vec<_> = files.filter(|file| fs::read_to_string(file).is_ok_and(|text| is_wanted(&text))).collect();
    let report =
        succeed(command(BINARY).args(["test", "--engine", engine, "--recordings"]).arg(recordings.path()).args(&files));
    assert!(report.contains(&format!("\n{} passed", files.len())));
}

#[test]
fn every_case_passes_on_the_simulator() {
    test_cases("sim", |launch| launch.contains("\nsource = "));
}

#[test]
fn every_case_passes_on_the_devices_here() {
    let doctor = run(command(BINARY).arg("doctor")).1;
    for (engine, ending) in [("cuda", ".cu\"\n"), ("opencl", ".cl\"\n")] {
        // A device looks for races only inside the blocks that it records.
        let is_wanted = |launch: &str| {
            launch.contains("\nsource = ") && launch.contains(ending) && !launch.starts_with("# Two blocks")
        };
        if doctor.contains(&format!("ok {engine}:")) {
            test_cases(engine, is_wanted)
        } else {
            lanewise_testkit::skip(&format!("no {engine} device"))
        }
    }
}

#[test]
fn check_tells_errors_from_warnings_and_from_not_checking() {
    let check = |line: &str| run(command(BINARY).args(["check", "--engine", "sim"]).args(line.split(' ')));
    let (status, out, _) = check("examples/blur/launch.toml");
    assert!(status == 1 && out.contains("--> blur.cu:24\n24 | tile[t] = sample(signal, i - RADIUS, n);"), "{out}");
    let (status, out, _) = check("examples/blur/launch.toml --checks bounds");
    assert!(status == 0 && out.contains("not checked: nan, races, uninitialized, sync"), "{out}");
    let (status, out, _) = check("examples/layer-norm/launch.toml --json");
    assert_eq!((status, &serde_json::from_str::<Value>(&out).unwrap()["findings"][0]["kind"]), (0, &json!("nan")));
    let (status, _, errors) = check("examples/absent.toml");
    assert!(status == 2 && errors.starts_with("error: cannot read examples/absent.toml"), "{errors}");
}

#[test]
fn only_what_was_seen_to_hold_passes() {
    for (expectation, status, words) in [
        ("line = 'store'\nassert = 'square >= i'\nwhere = 'i > 3'", 0, "1 passed"),
        ("line = 'store'\nassert = 'square < 900'", 1, "fails in 2 threads, first in thread 2 of block [7, 0, 0]"),
        ("line = 4\nassert = 'i > 0'\nwhere = 'i > 99'", 1, "nothing was checked"),
        ("line = 4\nassert = 'in[i + 1] > 0'", 1, "1 threads"),
        ("line = 4\nassert = 'sqaure > 0'", 1, "sqaure"),
        ("line = 'stor'\nassert = 'i >= 0'", 2, "0 comments say `@stor`"),
        ("line = 3\nexpr = 'square'\nlanes = { 0 = 0 }", 1, "not yet assigned"),
        ("line = 4\nexpr = 'square'\nlanes = { 9 = 81 }", 1, "no thread `9`"),
        ("line = 4\nexpr = 'square'\nlane = { 0 = 1 }", 2, "did you mean `l"),
        ("line = 4\nexpr = 'square'", 2, "needs `lanes`"),
        ("line = 2\nsteps = ['over']\nlines = [4]", 1, "land on [3], expected [4]"),
        ("line = 4\ncondition = 'i < 5'\nthreads = 4", 1, "holds in 5 threads"),
        ("finding = 'race'", 1, "there is no race"),
        ("output = 'out'\nfile = 'out.npy'", 0, "1 passed"),
        ("output = 'out'\nfile = 'in.npy'", 1, "30 of 32 elements differ"),
    ] {
        let (found, out, errors) = run_in(&project(&format!("[[expect]]\n{expectation}\n")), "test .");
        assert!(found == status && out.contains(words), "{expectation}\n{out}{errors}");
    }
}

#[test]
fn a_failure_leaves_reports_and_a_recording() {
    let folder = project("[[expect]]\nline = 4\nblock = [1]\nexpr = 'square < 17'\nlanes = { 1 = true }\n");
    let report: Value = serde_json::from_str(&run_in(&folder, "test launch.toml --json --junit report.xml").1).unwrap();
    let junit = fs::read_to_string(folder.path().join("report.xml")).unwrap();
    assert!(junit.contains("failures=\"1\"") && junit.contains("square &lt; 17"), "{junit}");
    let daemon = Daemon::start();
    succeed(daemon.command(&["import"]).arg(folder.path().join(report["files"][0]["recording"].as_str().unwrap())));
    assert_eq!(daemon.get("/sessions/1")["recorded_blocks"], json!([[0, 0, 0], [1, 0, 0]]));

    // With no launch as written, a fork carries the bytes over.
    let edit = |source: String| daemon.call("POST", "/sessions/1/fork", json!({ "files": { "carrés.cu": source } }));
    edit(SQUARES.replace("int *out", "float *out")).assert_problem(422, "parameters have changed");
    edit(SQUARES.replace("= square", "= -square")).ok();
    assert_eq!(daemon.get("/sessions/2/buffers/out?start=31")["values"], json!([-961]));
}

#[test]
fn every_expectation_has_a_name_of_its_own_in_junit() {
    let table = |rest: &str| format!("[[expect]]\nline = 4\nexpr = 'i < 99'\nlanes = {{ 0 = true }}\n{rest}\n");
    let folder = project(&["block = [1]", "block = [2]", "hit = 1", "hit = 1"].map(table).concat());
    assert_eq!(run_in(&folder, "test launch.toml --junit report.xml").0, 0);
    let junit = fs::read_to_string(folder.path().join("report.xml")).unwrap();
    let names: Vec<&str> = junit.split("at line 4, ").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert_eq!(names, ["block [1]", "block [2]", "hit 1", "hit 1 (2)"]);
}

#[test]
fn print_gives_the_lane_table() {
    let folder = project("");
    let text = "thread  square\n0       16\n1       25\n2       36\n3       49\n";
    assert_eq!(run_in(&folder, "print launch.toml carrés.cu:4 square --block 1").1, text);
    assert_eq!(
        run_in(&folder, "print launch.toml @store +i 0-i --format csv").1,
        "thread,'+i,0-i\n0,0,0\n1,1,-1\n2,2,-2\n3,3,-3\n"
    );
}

#[test]
fn an_oclgrind_file_is_a_launch() {
    let folder = tempfile::tempdir().unwrap();
    let source = "kernel void k(global float2 *a, global uint *b, local int *t, int n, global int *none) {
        float x = a[get_global_id(0)].y + b[get_global_id(0)] + n;
        t[get_local_id(0)] = x;
    }";
    let launch = "k.cl # the source\nk\n2 1 1\n2 1 1\n<size=16 range=1:0.5:2.5 dump>\n<size=8 uint hex>\n10 ff\n<size=8>\n<size=4>\n100\n<null>\n";
    [("k.cl", source), ("k.sim", launch)]
        .iter()
        .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let (_, out, errors) = run_in(&folder, "print k.sim 3 x --format csv");
    assert_eq!(out, "thread,x\n0,117.5\n1,357.5\n", "{errors}");
}

#[test]
fn debug_keeps_a_session_with_no_daemon_running_and_the_demo_serves_it() {
    let folder = project("");
    let mut daemon = Daemon::stopped(&[]);
    let isolated = |arguments: &[&str]| {
        let mut command = command(BINARY);
        command.args(arguments).args(["--engine", "sim"]).current_dir(&folder);
        command.env("LANEWISE_DATA", daemon.data()).env("LANEWISE_LISTEN", "127.0.0.1:0");
        command
    };
    assert!(succeed(&mut isolated(&["debug", "launch.toml"])).contains("/sessions/1?token="));
    let mut demo = Process(isolated(&["demo"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let link = BufReader::new(demo.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (url, token) = link.split_once("/sessions/2?token=").unwrap();
    assert!(succeed(&mut isolated(&["debug", "launch.toml"])).starts_with(&format!("{url}/sessions/3")));
    daemon.api.url = url.to_owned();
    assert_eq!(daemon.with_token(token).get("/sessions/2")["findings"][0]["severity"], "error");
    daemon.with_token(token).call("GET", "/sessions/1", Value::Null).assert_problem(404, "no session");
    let administrator = daemon.with_token(fs::read_to_string(daemon.data().join("token")).unwrap().trim());
    assert_eq!(administrator.get("/sessions/1/buffers/out?start=31")["values"], json!([961]));
}

#[test]
fn commands_started_together_with_no_daemon_each_keep_their_session() {
    let folder = project("");
    let daemon = Daemon::stopped(&[]);
    let debug = || {
        let mut command = command(BINARY);
        command.args(["debug", "launch.toml", "--engine", "sim"]).current_dir(&folder);
        succeed(command.env("LANEWISE_DATA", daemon.data()).env("LANEWISE_LISTEN", "127.0.0.1:0"))
    };
    let links =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(debug)).map(|each| each.join().unwrap())).concat();
    assert!((1..=4).all(|id| links.contains(&format!("/sessions/{id}?"))), "{links}");
}
