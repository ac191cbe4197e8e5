//! Breakpoints, watches and snapshots, in the hands of several people.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::support::*;

const MOMENT: &str = "r1.b0.t0.1";

fn import(api: &Api, file: &[u8]) -> Reply {
    api.fetch("POST", "/api/v1/import", file).unwrap()
}

#[test]
fn the_same_mark_is_never_there_twice() {
    let daemon = Daemon::start();
    let mut request = squares();
    request["files"]["squares.cu"] = SQUARES.replace("    out[i]", "    // no code\n    out[i]").into();
    let session = daemon.session(request);
    let add = |kind: &str, body: Value| daemon.post(&format!("{session}/{kind}"), body)["id"].clone();
    let ids = std::thread::scope(|scope| {
        [4, 5, 5]
            .map(|line| scope.spawn(move || add("breakpoints", json!({ "line": line }))))
            .map(|id| id.join().unwrap())
    });
    assert_eq!(ids, [1, 1, 1]);
    assert_eq!(add("breakpoints", json!({ "line": 5, "condition": "i == 3" })), 2);
    daemon.call("PATCH", &format!("{session}/breakpoints/2"), json!({ "condition": "" })).ok();
    assert_eq!(daemon.get(&format!("{session}/breakpoints"))["breakpoints"].as_array().unwrap().len(), 1);

    for (kind, body) in
        [("watches", json!({ "expression": "i" })), ("snapshots", json!({ "moment": MOMENT, "request_id": "a" }))]
    {
        assert_eq!(add(kind, body.clone()), add(kind, body));
    }
    assert_ne!(add("snapshots", json!({ "moment": MOMENT })), add("snapshots", json!({ "moment": MOMENT })));
}

#[test]
fn two_people_writing_one_note_both_keep_their_words() {
    let daemon = Daemon::start();
    let snapshots = format!("{}/snapshots", daemon.session(squares()));
    daemon.post(&snapshots, json!({ "moment": MOMENT, "note": "a race" }));
    for edited in ["a race on tile", "not a race"] {
        daemon.post(&format!("{snapshots}/1/note"), json!({ "original": "a race", "edited": edited }));
    }
    assert_eq!(daemon.get("/snapshots/1")["note"], "not a race on tile");
}

#[test]
fn a_snapshot_keeps_its_filter_author_and_date_through_an_export() {
    let daemon = Daemon::start();
    let author = daemon.person("author", "member");
    let session = author.session(squares());
    let moment = &author.post(&format!("{session}/locate"), json!({ "line": 4 }))["moment"];
    author.post(&format!("{session}/snapshots"), json!({ "moment": moment, "filter": "square > 1" }));
    author.post(&format!("{session}/watches"), json!({ "expression": "i" }));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let database = sqlx::SqlitePool::connect(daemon.data().join("lanewise.db").to_str().unwrap()).await.unwrap();
        sqlx::query("UPDATE marks SET created = '2001-02-03T04:05:06Z'").execute(&database).await.unwrap();
    });

    import(&daemon, &daemon.call("GET", &format!("{session}/export"), Value::Null).bytes).ok();
    let snapshot = &daemon.get("/sessions/2/snapshots")["snapshots"][0];
    assert_eq!([&snapshot["filter"], &snapshot["passing"]], [&json!("square > 1"), &json!([2, 3])]);
    assert_eq!(snapshot["columns"], daemon.get("/snapshots/1")["columns"]);
    daemon.post("/sessions/2/fork", json!({}));
    for mark in [snapshot, &daemon.get("/sessions/3/watches")["watches"][0]] {
        assert_eq!([&mark["author"], &mark["created"]], ["author", "2001-02-03T04:05:06Z"]);
    }
}

#[test]
fn snapshots_that_together_pass_the_limit_of_memory_import_and_list_lightly() {
    let daemon = Daemon::with(&[("LANEWISE_QUESTION_MIB", "4")]);
    let source = "struct Row { int cells[1000]; };\n__global__ void rows(int *out) {\n    Row row;\n    \
                  for (int i = 0; i < 1000; i++) row.cells[i] = 1000000000;\n    *out = row.cells[1];\n}\n";
    let launch = json!({ "grid": 1, "block": 8, "args": { "out": [0] } });
    let session = daemon.session(json!({ "files": { "rows.cu": source }, "launch": launch, "engine": "sim" }));
    let moment = &daemon.post(&format!("{session}/locate"), json!({ "line": 5 }))["moment"];
    for _ in 0..60 {
        daemon.post(&format!("{session}/snapshots"), json!({ "moment": moment, "expressions": ["row"] }));
    }
    import(&daemon, &daemon.call("GET", &format!("{session}/export"), Value::Null).bytes).ok();
    let [whole, light] =
        ["snapshots", "snapshot-outlines"].map(|list| daemon.call("GET", &format!("/sessions/2/{list}"), Value::Null));
    assert!(whole.bytes.len() > 5 << 20 && light.bytes.len() < 30_000);
    assert_eq!([whole, light].map(|list| list.ok()["snapshots"].as_array().unwrap().len()), [60, 60]);

    let mut bomb = zip::ZipWriter::new(Cursor::new(Vec::new()));
    bomb.start_file("program", zip::write::SimpleFileOptions::default()).unwrap();
    bomb.write_all(&vec![0; 16 << 20]).unwrap();
    import(&daemon, &bomb.finish().unwrap().into_inner()).assert_problem(422, "over 4 MiB to unpack");
}

#[test]
fn a_name_is_never_blank() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let snapshots = format!("{session}/snapshots");
    daemon.post(&snapshots, json!({ "moment": MOMENT }));
    let fork = format!("{session}/fork");
    for (method, path) in
        [("PATCH", &session), ("POST", &fork), ("POST", &snapshots), ("PATCH", &format!("{snapshots}/1"))]
    {
        daemon.call(method, path, json!({ "name": " \t", "moment": MOMENT })).assert_problem(422, "cannot be blank");
    }
}
