//! Triton and Numba kernels from launch files. lanewise installs either where this Python lacks it.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn holds_to_numpy(language: &str) {
    let python = std::env::var("LANEWISE_PYTHON").unwrap_or("python3".into());
    if run(command(&python).args(["-c", "import numpy"])).0 != 0 {
        return lanewise_testkit::skip("this Python has no NumPy");
    }
    let daemon = Daemon::start();
    let client = daemon.command(&[]);
    let settings = client.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let oracle = repository().join("tests/python/oracle.py");
    let report = succeed(command(&python).envs(settings).arg("-B").arg(oracle).args([BINARY, "sim", language]));
    assert!(report.contains("numbers agree"), "{report}");
}

#[test]
fn every_triton_value_is_numpys() {
    holds_to_numpy("triton");
}

#[test]
fn every_numba_value_is_pythons() {
    holds_to_numpy("numba");
}

#[test]
fn every_python_case_passes() {
    let recordings = tempfile::tempdir().unwrap();
    let arguments = ["test", "--engine", "sim", "tests/python", "--recordings"];
    let report = succeed(command(BINARY).current_dir(repository()).args(arguments).arg(recordings.path()));
    assert!(report.contains("\n3 passed"), "{report}");
}

#[test]
fn a_nan_leads_back_through_elements_and_a_daemon_runs_no_python() {
    let daemon = Daemon::start();
    let launch = repository().join("examples/triton-softmax/launch.toml");
    succeed(daemon.command(&["debug", "--engine", "sim"]).arg(launch));
    let session = daemon.api.get("/sessions/1");
    let finding = &session["findings"][0];
    let message = "a subtraction makes a NaN from operands that are not NaN, in shifted[0, 0] of program (0,0,0)";
    assert_eq!(finding["message"], message);

    let stop = daemon.api.post("/sessions/1/locate", json!({ "line": 15, "block": [1] }));
    let origin_of = |expression: &str| {
        let origin =
            daemon.api.post("/sessions/1/origin", json!({ "moment": stop["moment"], "expression": expression }));
        let names: Vec<&Value> =
            origin["operands"].as_array().unwrap().iter().map(|operand| &operand["name"]).collect();
        json!([origin["name"], origin["at"]["line"], names])
    };
    assert_eq!(origin_of("weights[5, 7]"), json!(["weights[5, 7]", 14, ["shifted[5, 7]"]]));
    assert_eq!(origin_of("x[5, 7]")[2][0], "scores[21][7]");

    let edit = json!({ "files": { "softmax.py": "import os" } });
    daemon.api.call("POST", "/sessions/1/fork", edit).assert_problem(422, "never runs Python");
    let upload = json!({ "files": { "k.py": "import os" }, "launch": { "source": "k.py", "grid": [1] } });
    daemon.api.call("POST", "/sessions", upload).assert_problem(422, "never runs Python");
}

#[test]
fn a_python_launch_that_does_not_fit_says_why() {
    let folder = tempfile::Builder::new().prefix("my kernels").tempdir().unwrap();
    let source = "\u{feff}import triton\r\nimport triton.language as tl\r\n@triton.jit\r\ndef fill(out, N: tl.constexpr):\r\n    \
                  tl.store(out + tl.arange(0, N), 1.0)  # café\r\n";
    fs::write(folder.path().join("carré.py"), source).unwrap();
    let check = |arguments: &str| {
        fs::write(folder.path().join("launch.toml"), format!("source = 'carré.py'\ngrid = [1]\n[args]\n{arguments}"))
            .unwrap();
        let (status, _, errors) =
            run(command(BINARY).current_dir(&folder).args(["check", "--engine", "sim", "launch.toml"]));
        (status, errors)
    };
    assert_eq!(check("out = { type = 'float', len = 4 }\nN = 4").0, 0);
    for (arguments, words) in [
        ("out = { len = 4 }\nN = 4", "say what the elements of `out` are"),
        ("out = { type = 'float', len = 4 }", "`args` has no value for `N`"),
        ("outs = 1", "did you mean `out`?"),
        ("out = { type = 'float', len = 4 }\nN = 3", "carré.py:5: arange's range must be a power of 2"),
    ] {
        let (status, errors) = check(arguments);
        assert!(status == 2 && errors.contains(words), "{errors}");
    }
}

#[test]
fn the_gallerys_triton_example_is_current_and_opens_on_its_nan() {
    let daemon = Daemon::start();
    assert_eq!(daemon.get("/examples")["built"][0]["name"], "triton-softmax");
    let file = daemon.fetch("GET", "/api/v1/examples/triton-softmax", &[]).unwrap().bytes;
    let session = daemon.fetch("POST", "/api/v1/import?engine=sim", &file).unwrap().ok();
    assert_eq!(session["findings"][0]["kind"], "nan");
    let source = fs::read_to_string(repository().join("examples/triton-softmax/softmax.py")).unwrap();
    assert_eq!(daemon.get("/sessions/1/source")["text"], source, "run scripts/build-python-example");
    let printed = succeed(&mut daemon.command(&["print", "1", "15", "length", "rows[:2, 0]", "--block", "1"]));
    assert_eq!(printed, "length: int32 = 48\nrows[:2, 0]: int32[2] = [16, 17]\n");
}
