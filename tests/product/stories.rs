//! From a symptom to its line, through REST alone.

use serde_json::{Value, json};

use crate::support::{Daemon, repository};

/// Gives the session's path. `edit` may plant a bug.
fn open(daemon: &Daemon, case: &str, edit: impl Fn(String) -> String) -> String {
    let read = |name: &str| std::fs::read_to_string(repository().join("tests/cases").join(case).join(name)).unwrap();
    let launch = read("launch.toml").split("[[expect]]").next().unwrap().to_owned();
    let launch: Value = toml::from_str(&launch).unwrap();
    daemon.session(json!({ "files": { "kernel.cu": edit(read("kernel.cu")) }, "launch": launch, "engine": "sim" }))
}

fn follow(daemon: &Daemon, session: &str, origin: &Value, is_suspect: impl Fn(&Value) -> bool) -> Option<Value> {
    let operand = origin["operands"].as_array().unwrap().iter().find(|operand| is_suspect(operand))?;
    Some(daemon.post(&format!("{session}/origin"), json!({ "moment": operand["step"] })))
}

#[test]
fn a_nan_in_the_output_leads_to_the_subtraction_that_made_it() {
    let daemon = Daemon::start();
    let session = open(&daemon, "cu-softmax-masked-nan", |source| source);
    let values = daemon.get(&format!("{session}/buffers/out?count=16"))["values"].clone();
    let index = values.as_array().unwrap().iter().position(|value| value == "nan").unwrap();

    let store = daemon.post(&format!("{session}/writer"), json!({ "name": "out", "index": index }));
    let chain = std::iter::successors(Some(store), |origin| {
        follow(&daemon, &session, origin, |operand| operand["value"] == "nan")
    });
    let first = chain.last().unwrap();
    assert_eq!(first["statement"], "float part = expf(a - top) + expf(b - top);");
    assert_eq!((&first["at"]["block"], &first["at"]["thread"]), (&json!([1, 0, 0]), &json!(2)));
    let operands = |origin: &Value| -> Vec<String> {
        origin["operands"]
            .as_array()
            .unwrap()
            .iter()
            .map(|operand| format!("{} {}", operand["name"], operand["value"]))
            .collect()
    };
    assert_eq!(operands(&first), [r#""a" "-inf""#, r#""top" "-inf""#, r#""b" "-inf""#]);

    // The finding is the short way to the same place.
    let finding = daemon.get(&session)["findings"][0].clone();
    assert!(finding["message"].as_str().unwrap().starts_with("a subtraction makes a NaN"));
    let subtraction = daemon.post(&format!("{session}/origin"), json!({ "moment": finding["places"][0]["moment"] }));
    assert_eq!(
        (&subtraction["at"]["moment"], operands(&subtraction)),
        (&first["at"]["moment"], operands(&first)[..2].to_vec())
    );
}

#[test]
fn a_wrong_cell_of_a_transpose_leads_to_the_thread_that_wrote_the_tile() {
    let daemon = Daemon::start();
    let session = open(&daemon, "cu-transpose-ragged", |source| {
        source.replace("in[row * columns + column]", "in[row * rows + column]")
    });
    let expected: Vec<u32> = (0..231).map(|index| index % 11 * 21 + index / 11 + 1).collect();
    let differences =
        daemon.post(&format!("{session}/differences"), json!({ "name": "out", "expected": expected, "start": 209 }));
    let wrong = &differences["differences"][0];
    assert_eq!((&differences["total"], &wrong["element"]), (&json!(210), &json!("out[230]")));

    let store = daemon.post(&format!("{session}/writer"), json!({ "name": "out", "index": wrong["index"] }));
    let load = follow(&daemon, &session, &store, |operand| operand["name"] == "value").unwrap();
    let fill = follow(&daemon, &session, &load, |operand| operand["name"] == "tile[2][4]").unwrap();
    let place = |origin: &Value| json!([origin["at"]["line"], origin["at"]["block"], origin["at"]["thread"]]);
    assert_eq!((place(&store), place(&fill)), (json!([19, [2, 1, 0], 34]), json!([11, [2, 1, 0], 20])));
    let source = fill["operands"].as_array().unwrap().iter().find(|operand| operand["is_index"] == false).unwrap();
    assert_eq!((&source["name"], &source["source"]), (&json!("in[130]"), &json!("launch")));
}

#[test]
fn a_hang_leads_to_the_spinning_line() {
    let daemon = Daemon::start();
    let session = open(&daemon, "bug-cu-full-table-probe-loop", |source| source);
    let finding = daemon.get(&session)["findings"][0].clone();
    assert_eq!(finding["kind"], "step-limit");
    let stop = daemon.post(&format!("{session}/focus"), json!({}));
    assert!(stop["thread"] == 3 && (8..=13).contains(&stop["line"].as_u64().unwrap()), "{stop}");

    let request = json!({ "line": 13, "thread": 3, "expressions": ["key", "slot"], "count": 9 });
    let columns = daemon.post(&format!("{session}/hits"), request)["columns"].clone();
    assert_eq!((&columns[0]["values"][8], &columns[1]["values"]), (&json!(44), &json!([4, 5, 6, 7, 0, 1, 2, 3, 4])));
}
