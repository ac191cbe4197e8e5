//! A session's life through the API.

use base64::Engine;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_session_reads_the_same_after_a_crash() {
    let mut daemon = Daemon::start();
    let session = daemon.session(squares());
    let stop = daemon.post(&format!("{session}/locate"), json!({ "line": 4, "block": [5], "thread": 1 }));
    let breakpoint = daemon.post(&format!("{session}/breakpoints"), json!({ "line": 4, "condition": "square > 800" }));
    assert_eq!(
        (&breakpoint["threads"], &breakpoint["first"]),
        (&json!(3), &json!({ "block": [7, 0, 0], "thread": 1, "hit": 1 }))
    );
    daemon.post(&format!("{session}/watches"), json!({ "expression": "in[i]" }));
    let snapshot = json!({ "name": "'); DROP TABLE marks; <b>é", "moment": stop["moment"], "expressions": ["square"] });
    let snapshot = daemon.post(&format!("{session}/snapshots"), snapshot);
    assert_eq!(snapshot["columns"][0]["values"], json!([400, 441, 484, 529]));
    daemon.call("PATCH", &format!("{session}/snapshots/{}", snapshot["id"]), json!({ "note": "too large" })).ok();

    let everything = |daemon: &Daemon| {
        let reads = ["", "/breakpoints", "/watches", "/snapshots", "/source", "/lines", "/buffers/out?start=30"];
        let step = daemon.post(&format!("{session}/step"), json!({ "moment": stop["moment"], "action": "back-over" }));
        (reads.map(|path| daemon.get(&format!("{session}{path}"))), step, daemon.get("/sessions"))
    };
    let before = everything(&daemon);
    assert_eq!(
        (&before.0[3]["snapshots"][0]["note"], &before.0[6]["values"]),
        (&json!("too large"), &json!([900, 961]))
    );
    daemon.restart();
    assert_eq!(everything(&daemon), before);
}

#[test]
fn continue_stops_only_at_enabled_breakpoints() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let breakpoint = daemon.post(&format!("{session}/breakpoints"), json!({ "line": 4 }));
    let start = daemon.post(&format!("{session}/locate"), json!({ "line": 2 }));
    let go = || daemon.post(&format!("{session}/step"), json!({ "moment": start["moment"], "action": "continue" }));
    assert_eq!((&go()["line"], &go()["end"]), (&json!(4), &json!(false)));
    daemon.call("PATCH", &format!("{session}/breakpoints/{}", breakpoint["id"]), json!({ "enabled": false })).ok();
    assert_eq!(go()["end"], true);
}

#[test]
fn a_fork_keeps_its_launch_and_its_marks_follow_the_edit() {
    let daemon = Daemon::start();
    let mut request = squares();
    request["files"]["in.npy"] = json!({ "base64": base64::prelude::BASE64_STANDARD.encode(npy(&[3; 32])) });
    request["launch"]["args"]["in"] = json!({ "file": "in.npy" });
    let parent = daemon.session(request);
    daemon.post(&format!("{parent}/breakpoints"), json!({ "line": 4, "condition": "square == 27" }));
    daemon.post(&format!("{parent}/watches"), json!({ "expression": "square" }));

    let edited = format!("// Cubes now.\n{}", SQUARES.replace("* in[i]", "* in[i] * in[i]"));
    let fork = format!(
        "/sessions/{}",
        daemon.post(&format!("{parent}/fork"), json!({ "files": { "squares.cu": edited } }))["id"]
    );
    assert_eq!(daemon.get(&format!("{fork}/buffers/out?count=1"))["values"], json!([27]));
    let breakpoint = &daemon.get(&format!("{fork}/breakpoints"))["breakpoints"][0];
    assert_eq!((&breakpoint["line"], &breakpoint["threads"]), (&json!(5), &json!(32)));
    assert_eq!(daemon.get(&format!("{fork}/watches"))["watches"][0]["expression"], "square");
    assert!(daemon.post(&format!("{fork}/compare-runs"), json!({})).to_string().contains("out"));

    daemon.call("DELETE", &parent, Value::Null).ok();
    daemon.call("GET", &parent, Value::Null).assert_problem(404, "no session");
    let differences = daemon.fetch("POST", &format!("/api/v1{fork}/buffers/out/differences"), &npy(&[9; 32])).unwrap();
    assert_eq!(differences.ok()["total"], 32);
}

#[test]
fn an_export_opens_where_there_is_no_compiler() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let stop = daemon.post(&format!("{session}/locate"), json!({ "line": 4, "block": [2] }));
    daemon.post(&format!("{session}/snapshots"), json!({ "moment": stop["moment"] }));
    let file = daemon.folder.path().join("my session.lanewise");
    succeed(daemon.command(&["export", "1", "-o"]).arg(&file));

    let laptop = Daemon::with(&[("LANEWISE_NVCC", "/nonexistent"), ("LANEWISE_CACHE", "/nonexistent")]);
    laptop.call("POST", "/sessions", squares()).assert_problem(503, "LANEWISE_NVCC");
    assert_eq!(succeed(laptop.command(&["import"]).arg(&file)), format!("{}/sessions/1\n", laptop.url));
    let table = |api: &Api, at: Value| api.post("/sessions/1/evaluate", json!({ "at": at, "expressions": ["square"] }));
    for at in [json!({ "moment": stop["moment"] }), json!({ "line": 4, "block": [6] })] {
        assert_eq!(table(&laptop, at.clone()), table(&daemon, at));
    }
    assert_eq!(laptop.get("/snapshots/1")["columns"], daemon.get("/snapshots/1")["columns"]);

    let whole = std::fs::read(file).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 40) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        assert!(matches!(laptop.fetch("POST", "/api/v1/import", &damaged).unwrap().status, 200 | 422));
        laptop.fetch("POST", "/api/v1/import", &whole[..at.max(1)]).unwrap().assert_problem(422, "not a session file");
    }
}

#[test]
fn mistakes_are_problems_that_name_their_cause() {
    let daemon = Daemon::with(&[("LANEWISE_MAX_UPLOAD_MIB", "1"), ("LANEWISE_MAX_BUFFER_MIB", "1")]);
    let changed = |pointer: &str, value: Value| {
        let mut request = squares();
        *request.pointer_mut(pointer).unwrap() = value;
        daemon.call("POST", "/sessions", request)
    };
    let broken = changed("/files/squares.cu", SQUARES.replace("= square", "= sqaure").into());
    broken.assert_problem(422, "squares.cu(4): error: identifier \"sqaure\" is undefined");
    assert_eq!(broken.json()["diagnostics"][0]["line"], 4);
    changed("/launch/args/in", 3.into()).assert_problem(422, "`in` is a const int *");
    changed("/launch/args/in", json!({ "len": 1e12 })).assert_problem(422, "1 MiB in all");
    changed("/launch/args/in", json!({ "file": "/etc/hostname" })).assert_problem(422, "not among the files");
    changed("/launch/block", json!([2048])).assert_problem(422, "limit is 1024");
    changed("/files", json!({ "../up.cu": SQUARES })).assert_problem(422, "stays inside");
    changed("/engine", "gpu".into()).assert_problem(422, "unknown variant `gpu`");
    changed("/engine", "opencl".into()).assert_problem(422, "CUDA kernels run on");
    let asking_first =
        daemon.with_headers(&[("Authorization", &format!("Bearer {TOKEN}")), ("Expect", "100-continue")]);
    asking_first.fetch("POST", "/api/v1/sessions", &vec![b' '; 2 << 20]).unwrap().assert_problem(413, "within 1 MiB");
    daemon.fetch("POST", "/api/v1/sessions", b"{").unwrap().assert_problem(400, "EOF");
    daemon.call("GET", "/sessions/first", Value::Null).assert_problem(404, "no session first");
    daemon.call("PUT", "/sessions", json!({})).assert_problem(405, "method");
    assert_eq!(daemon.get("/sessions")["sessions"], json!([]));
}

#[test]
fn lists_come_in_pages() {
    let daemon = Daemon::start();
    (0..3).for_each(|_| drop(daemon.session(squares())));
    let page = |query: &str| {
        let page = daemon.get(&format!("/sessions?limit=2{query}"));
        json!([
            page["sessions"].as_array().unwrap().iter().map(|session| &session["id"]).collect::<Vec<_>>(),
            page["next"]
        ])
    };
    assert_eq!([page(""), page("&after=2")], [json!([[3, 2], 2]), json!([[1], null])]);
}

#[test]
fn people_in_a_session_see_each_others_marks_and_cursors() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    daemon.call("PATCH", &session, json!({ "visibility": "team" })).ok();
    let mut first = daemon.socket("?session=1").unwrap();
    first.event(|event| event["type"] == "hello");
    let member = daemon.person("member", "member");
    let mut second = member.socket("?session=1").unwrap();
    assert_eq!(second.event(|event| event["type"] == "hello")["peers"][0]["name"], "admin");
    second.send(json!({ "cursor": { "moment": "here" } }));
    assert_eq!(first.event(|event| event["peer"]["cursor"]["moment"] == "here")["peer"]["name"], "member");
    member.post(&format!("{session}/breakpoints"), json!({ "line": 3, "condition": "i == 1" }));
    first.event(|event| event["job"]["state"] == "running");
    first.event(|event| event["what"] == "breakpoints");
    drop(second);
    first.event(|event| event["type"] == "left");
}

#[test]
fn every_example_compiles_to_a_form_and_makes_a_session() {
    let daemon = Daemon::start();
    for example in daemon.get("/examples")["examples"].as_array().unwrap() {
        let kernels = daemon.post("/compile", json!({ "files": example["files"], "engine": "sim" }));
        let session = daemon
            .post("/sessions", json!({ "files": example["files"], "launch": example["launch"], "engine": "sim" }));
        assert_eq!(kernels["kernels"][0]["name"], session["kernel"]);
    }
}

#[test]
fn an_import_goes_on_naming_the_device_that_recorded_it() {
    let daemon = Daemon::start();
    let devices = daemon.get("/devices")["devices"].as_array().unwrap().clone();
    let Some(device) = devices.iter().find(|device| device["engine"] != "sim") else {
        return lanewise_testkit::skip("there is no device");
    };
    let exported = daemon.call("GET", &format!("{}/export", daemon.session(squares_on(device))), Value::Null).bytes;
    let imported = daemon.fetch("POST", "/api/v1/import?engine=sim", &exported).unwrap().ok();
    assert_eq!([&imported["engine"], &imported["device"]], [&device["engine"], &device["name"]]);
    assert_eq!(imported["device_id"], "sim");
    let table = daemon.post("/sessions/2/evaluate", json!({ "at": { "line": 4, "block": [2] }, "expressions": ["i"] }));
    assert_eq!(table["columns"][0]["values"], json!([8, 9, 10, 11]));
    assert_eq!(daemon.post("/sessions/2/fork", json!({}))["engine"], "sim");
}

#[test]
fn a_search_covers_every_session_and_takes_its_text_as_text() {
    let daemon = Daemon::start();
    for name in ["Été [old]", "100% *", "plain"] {
        let mut request = squares();
        request["name"] = name.into();
        daemon.session(request);
    }
    succeed(&mut daemon.command(&["debug", "--engine", "sim", "examples/blur/launch.toml"]));
    for (query, id) in
        [("%C3%A9t%C3%89", 1), ("[old", 1), ("*", 2), ("%233", 3), ("RACE", 4), ("zzz&or_findings=nan,race", 4)]
    {
        let found = daemon.get(&format!("/sessions?limit=1&search={}", query.replace('[', "%5B")));
        assert_eq!((&found["sessions"][0]["id"], &found["next"]), (&json!(id), &Value::Null), "{query}");
    }
}

#[test]
fn printed_lines_are_whole_and_can_be_searched() {
    let daemon = Daemon::start();
    let source = r#"__global__ void talk() { printf("T%d:", threadIdx.x); for (int i = 0; i < 2; i++) printf(" %d", i); printf("\nend\n"); }"#;
    let files = json!({ "talk.cu": format!("#include <cstdio>\n{source}") });
    let session = daemon.session(json!({ "files": files, "launch": { "grid": 1, "block": 2 }, "engine": "sim" }));
    let texts = |query: &str| {
        let lines = daemon.get(&format!("{session}/output/lines?{query}"));
        Vec::from_iter(lines["printed"].as_array().unwrap().iter().map(|line| line["text"].clone()))
    };
    assert_eq!(texts("search=:%200"), ["T0: 0 1\n", "T1: 0 1\n"]);
    assert_eq!(texts("search=t1"), ["T1: 0 1\n"]);
    assert_eq!(texts("").len(), 4);
}

#[test]
fn a_fork_changes_a_value_at_a_moment_on_every_device_here() {
    let daemon = Daemon::start();
    for device in daemon.get("/devices")["devices"].as_array().unwrap() {
        let session = daemon.session(squares_on(device));
        let moment =
            &daemon.post(&format!("{session}/locate"), json!({ "line": 4, "block": [5], "thread": 1 }))["moment"];
        let set = json!([{ "moment": moment, "expression": "square", "value": -7 }]);
        let fork = daemon.post(&format!("{session}/fork"), json!({ "set": set }));
        assert_eq!((&fork["name"], &fork["findings"]), (&json!("squares, what if square = -7"), &json!([])));
        // A fork that edits nothing keeps the change.
        let again = daemon.post(&format!("/sessions/{}/fork", fork["id"]), json!({}));
        for id in [&fork["id"], &again["id"]] {
            assert_eq!(
                daemon.get(&format!("/sessions/{id}/buffers/out?start=20&count=3"))["values"],
                json!([400, -7, 484])
            );
        }
        let edited = json!({ "set": set, "launch": squares()["launch"] });
        daemon.call("POST", &format!("{session}/fork"), edited).assert_problem(422, "`set` cannot go with");
    }
}

#[test]
fn a_moment_in_a_library_outlasts_a_restart_and_an_export() {
    let mut daemon = Daemon::start();
    let source = "#include <cuda_fp16.h>\n__global__ void narrow(half *out) {\n*out = __float2half(2.5f);\n}";
    let launch = json!({ "grid": 1, "block": 1, "args": { "out": { "len": 1 } } });
    let session = daemon.session(json!({ "files": { "kernel.cu": source }, "launch": launch }));
    let moment = &daemon.post(&format!("{session}/locate"), json!({ "line": 3 }))["moment"];
    let inside =
        daemon.post(&format!("{session}/step"), json!({ "moment": moment, "action": "into", "toolchain": true }));
    assert_eq!(inside["stack"][0]["function"], "__float2half");
    let seen = |api: &Api| api.post("/sessions/1/focus", json!({ "moment": inside["moment"] }));

    daemon.restart();
    assert_eq!(seen(&daemon), inside);
    let file = daemon.folder.path().join("library.lanewise");
    succeed(daemon.command(&["export", "1", "-o"]).arg(&file));
    let laptop = Daemon::start();
    succeed(laptop.command(&["import"]).arg(&file));
    assert_eq!(seen(&laptop), inside);
    assert!(succeed(daemon.command(&["print"]).arg(&file).args(["4", "*out"])).contains("2.5"));
}
