//! What a browser's form asks of the daemon, so that it reads a launch as the command line does.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

fn utf16(text: &str) -> Value {
    let bytes: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    json!({ "base64": BASE64_STANDARD.encode(bytes) })
}

#[test]
fn a_launch_file_comes_back_with_exact_numbers_and_the_uploads_paths() {
    let text = "source = '../src/k.cu'\noptions = ['-I../inc']\n[args]\nin = { file = 'data\\in.bin' }\nn = 9007199254740993\nx = -0.0\n";
    let read = Daemon::start().post("/read-launch", json!({ "name": "tests/launch.toml", "content": text }));
    let args = json!({ "in": { "file": "tests/data/in.bin" }, "n": "9007199254740993", "x": "-0.0" });
    assert_eq!(read["launch"], json!({ "source": "src/k.cu", "options": ["-Iinc"], "args": args }));
}

#[test]
fn a_file_in_utf16_is_refused_by_its_encodings_name() {
    let daemon = Daemon::start();
    let launch = json!({ "name": "launch.toml", "content": utf16("grid = 1") });
    daemon.call("POST", "/read-launch", launch).assert_problem(422, "launch.toml is saved as UTF-16");
    let compile = |files: Value| daemon.call("POST", "/compile", json!({ "files": files, "engine": "sim" }));
    compile(json!({ "k.cu": utf16(SQUARES) })).assert_problem(422, "`k.cu` is saved as UTF-16");
    compile(json!({ "k.cu": "#include \"k.h\"", "k.h": utf16(SQUARES) }))
        .assert_problem(422, "`k.h` is saved as UTF-16");
    compile(json!({ "k.cu": SQUARES, "unused.h": utf16("") })).ok();
}

#[test]
fn a_fork_finds_its_kernel_after_a_parameters_type_has_changed() {
    let daemon = Daemon::start();
    let mut request = squares();
    request["launch"]["kernel"] =
        daemon.post("/compile", json!({ "files": request["files"], "engine": "sim" }))["chosen"].clone();
    assert_eq!(request["launch"]["kernel"], "_Z7squaresPKiPi");
    let session = daemon.session(request);
    daemon.post(
        &format!("{session}/fork"),
        json!({ "files": { "squares.cu": SQUARES.replace("int *out", "float *out") } }),
    );
    assert_eq!(daemon.get("/sessions/2/buffers/out?start=31")["values"], json!([961.0]));
}
