//! Sound requests with one part at a time replaced by an extreme. None may be answered with a fault of the daemon's.

use std::io::Cursor;

use rand::prelude::*;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::*;

fn extremes() -> Vec<Value> {
    let moments =
        ["r1.b99.t0.0", "r1.b0.t99.0", "r1.b0.t0.4294967295", "r1.b0.t0.1.s99999", "r9.b0.t0.1", "r1.f9.9", "r1.p9"];
    let texts =
        ["", "\0é\u{202e}", "nan", "1/0", "in[-1]", "*(int *)0", "out[1L << 62]", &"(".repeat(3000), &"-".repeat(3000)]
            .map(Value::from);
    let others = json!([null, true, 0, -1, 0.5, 1e300, i32::MAX, u32::MAX, u64::MAX, [], [[]], [1, 2, 3, 4], {}]);
    moments.map(Value::from).into_iter().chain(texts).chain(others.as_array().unwrap().clone()).collect()
}

fn pointers(value: &Value, at: String) -> Vec<String> {
    let members = value.as_object().into_iter().flatten().map(|(key, item)| (key.clone(), item));
    let parts = members.chain(value.as_array().and_then(|items| Some(("0".to_owned(), items.first()?))));
    parts.flat_map(|(key, item)| pointers(item, format!("{at}/{key}"))).chain([at.clone()]).collect()
}

/// Varies what is under `root`, and gives the faults.
fn faults(api: &Api, path: &str, sound: &Value, root: &str) -> Vec<String> {
    api.post(path, sound.clone());
    let mut faults = Vec::new();
    for pointer in pointers(sound.pointer(root).unwrap(), root.to_owned()) {
        for extreme in extremes() {
            let mut body = sound.clone();
            *body.pointer_mut(&pointer).unwrap() = extreme.clone();
            let reply = api.call("POST", path, body);
            faults.extend(
                (reply.status >= 500)
                    .then(|| format!("{path} {pointer} = {:.40}: {}", extreme.to_string(), reply.json()["detail"])),
            );
        }
    }
    faults
}

#[test]
fn no_question_is_too_odd_to_refuse_politely() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let moment = &daemon.post(&format!("{session}/locate"), json!({ "line": 4 }))["moment"];
    let questions = json!({
        "locate": { "file": "squares.cu", "line": 4, "hit": 1, "block": [0], "thread": 1 },
        "focus": { "moment": moment, "block": [0], "thread": 1, "hit": 1, "time": 1 },
        "step": { "moment": moment, "thread": 1, "action": "back-over" },
        "evaluate": { "at": { "moment": moment }, "expressions": ["i"], "frame": 0, "variables": true, "max_scalars": 4 },
        "hits": { "line": 4, "block": [0], "thread": 1, "condition": "i", "expressions": ["i"], "start": 0, "count": 1 },
        "count": { "line": 4, "condition": "i == 1" },
        "differences": { "name": "out", "expected": [1], "absolute": 0, "start": 0, "count": 1 },
        "origin": { "moment": moment, "expression": "square" },
        "writer": { "name": "out", "index": 1, "moment": null },
        "watch": { "moment": moment, "expression": "out[i]" },
        "writes": { "moment": moment, "expression": "out[i]", "start": 0, "count": 1 },
        "timeline": { "moment": moment, "from": 0, "to": 3, "samples": 2 },
        "compare-threads": { "moment": moment, "other": 1, "block": [0], "variables": ["i"] },
        "compare-runs": { "other": 1, "block": [0] },
        "snapshots": { "name": "it", "moment": moment, "frame": 0 },
    });
    let asked = questions.as_object().unwrap().iter();
    let mut found: Vec<String> =
        asked.flat_map(|(route, body)| faults(&daemon, &format!("{session}/{route}"), body, "")).collect();
    for query in
        ["start", "count", "stride"].map(|key| [0, u64::MAX].map(|number| format!("?{key}={number}"))).as_flattened()
    {
        let paths = ["buffers/out", "output"].map(|route| format!("{session}/{route}{query}"));
        found.extend(paths.into_iter().filter(|path| daemon.call("GET", path, Value::Null).status >= 500));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn no_launch_is_too_odd_to_refuse_politely() {
    let daemon = Daemon::with(&[("LANEWISE_MAX_BUFFER_MIB", "1")]);
    let mut request = squares();
    request["launch"] = json!({
        "kernel": "squares", "grid": 1, "block": [1], "shared_bytes": 0, "fuel": 9,
        "args": { "in": { "shape": [2, 2], "random": 1, "min": 0, "max": 9 }, "out": { "len": 4, "iota": 0, "step": 1 } },
    });
    let found = ["block", "shared_bytes", "fuel", "kernel", "args"]
        .map(|key| faults(&daemon, "/sessions", &request, &format!("/launch/{key}")));
    assert!(found.concat().is_empty(), "{}", found.concat().join("\n"));
}

#[test]
fn no_manifest_is_too_odd_to_refuse_politely() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let moment = &daemon.post(&format!("{session}/locate"), json!({ "line": 4 }))["moment"];
    daemon.post(&format!("{session}/breakpoints"), json!({ "line": 4, "condition": "i == 1" }));
    daemon.post(&format!("{session}/watches"), json!({ "expression": "i" }));
    daemon.post(&format!("{session}/snapshots"), json!({ "moment": moment, "expressions": ["i"] }));
    let exported = daemon.call("GET", &format!("{session}/export"), Value::Null).bytes;
    let mut archive = ZipArchive::new(Cursor::new(exported)).unwrap();
    let sound: Value = serde_json::from_reader(archive.by_name("manifest.json").unwrap()).unwrap();

    let mut random = StdRng::seed_from_u64(7);
    let places = pointers(&sound, String::new());
    let mut n_opened = 0;
    for _ in 0..300 {
        let mut manifest = sound.clone();
        let place = places.choose(&mut random).unwrap();
        *manifest.pointer_mut(place).unwrap() = extremes().choose(&mut random).unwrap().clone();
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("manifest.json", SimpleFileOptions::default()).unwrap();
        serde_json::to_writer(&mut zip, &manifest).unwrap();
        (1..archive.len()).for_each(|index| zip.raw_copy_file(archive.by_index(index).unwrap()).unwrap());
        let reply = daemon.fetch("POST", "/api/v1/import", &zip.finish().unwrap().into_inner()).unwrap();
        if reply.status == 422 {
            continue;
        }
        let session = format!("/sessions/{}", reply.ok()["id"]);
        for route in ["", "/breakpoints", "/watches", "/snapshots", "/export"] {
            daemon.get(&format!("{session}{route}"));
        }
        let step = daemon.call("POST", &format!("{session}/step"), json!({ "moment": moment, "action": "continue" }));
        assert!(step.status < 500, "{place}: {}", step.json());
        n_opened += 1;
    }
    assert!(n_opened > 30, "only {n_opened} odd manifests were opened");
}
