//! What a source can and cannot make a worker do.

use serde_json::json;

use crate::support::*;

#[test]
fn an_include_reaches_nothing_outside_the_job() {
    if !run(command(BINARY).arg("doctor")).1.contains("ok Landlock") {
        return lanewise_testkit::skip("this kernel lacks Landlock");
    }
    for (confine, words) in [("true", "Permission denied"), ("false", "the secret words")] {
        let daemon = Daemon::with(&[("LANEWISE_CONFINE", confine)]);
        let secret = daemon.data().join("secret.h");
        std::fs::write(&secret, "#error the secret words\n").unwrap();
        for (name, path) in [("k.cu", secret.to_str().unwrap()), ("k.cl", "../../../../secret.h")] {
            let request = json!({ "files": { name: format!("#include \"{path}\"\n") }, "engine": "sim" });
            daemon.call("POST", "/compile", request).assert_problem(422, words);
        }
        if confine == "true" {
            // A program keeps the text of every file that its lines name.
            let mut request = squares();
            request["files"]["squares.cu"] = format!("#line 1 \"{}\"\n{SQUARES}", secret.display()).into();
            let session = daemon.session(request);
            for file in daemon.get(&session)["files"].as_array().unwrap() {
                let source = daemon.get(&format!("{session}/source?file={}", file["name"].as_str().unwrap()));
                assert!(!source.to_string().contains("secret words"));
            }
        }
    }
}

#[test]
fn a_macro_bomb_ends_at_the_workers_limit() {
    let daemon = Daemon::with(&[("LANEWISE_COMPILE_SECONDS", "2"), ("LANEWISE_COMPILE_MEMORY_MIB", "1024")]);
    let doublings: String = (1..60).map(|level| format!("#define M{level} M{0} + M{0}\n", level - 1)).collect();
    let request =
        json!({ "files": { "bomb.cu": format!("#define M0 1\n{doublings}int n = M59;\n") }, "engine": "sim" });
    let reply = daemon.call("POST", "/compile", request);
    let detail = reply.json()["detail"].to_string();
    assert!(reply.status == 422 && (detail.contains("deadline of 2 s") || detail.contains("memory")), "{detail}");
}

#[test]
fn a_confined_worker_records_on_every_device_here() {
    let daemon = Daemon::start();
    for device in daemon.get("/devices")["devices"].as_array().unwrap() {
        let session = daemon.session(squares_on(device));
        assert_eq!(daemon.get(&session)["device"], device["name"]);
        assert_eq!(daemon.get(&format!("{session}/buffers/out?start=31"))["values"], json!([961]));
    }
}
