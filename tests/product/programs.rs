//! A whole program as one history, which chains of origins and races cross.

use serde_json::{Value, json};

use crate::support::*;

/// Gives what lanewise said.
fn run_program(daemon: &Daemon, words: &[&str]) -> String {
    let mut command = daemon.command(&[&["run"], words].concat());
    let (status, _, said) = run(command.current_dir(repository().join("tests/programs")));
    assert_eq!(status, 0, "{said}");
    said
}

fn session_of(daemon: &Daemon, kernel: &str) -> Value {
    let sessions = daemon.get("/sessions")["sessions"].take();
    sessions.as_array().unwrap().iter().find(|session| session["kernel"] == kernel).unwrap()["id"].clone()
}

#[test]
fn a_nan_leads_through_a_copy_and_two_launches_to_the_first_kernels_line() {
    let daemon = Daemon::start();
    let said = run_program(&daemon, &["--when", "nan", "three_kernels.cu"]);
    assert!(said.contains("The whole program: ") && !said.contains("race"), "{said}");
    let last = session_of(&daemon, "share");
    let chain = succeed(&mut daemon.command(&["why", &last.to_string(), "out[58]"]));
    let mut rest = &*chain;
    for words in [
        "out[58] = NaN",
        "mirrored[58] = inf",
        "the copy at step 9",
        "three_kernels.cu:5 in grow",
        "in[5] = 100.0",
        "from the host",
    ] {
        rest = rest.split_once(words).unwrap_or_else(|| panic!("no `{words}` in its place:\n{chain}")).1;
    }

    let program = daemon.get(&format!("/sessions/{last}/program"));
    let kinds: Vec<&str> =
        program["steps"].as_array().unwrap().iter().map(|step| step["work"]["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds[5..], ["copy", "launch", "launch", "copy", "launch", "copy"]);

    // A session's own link opens no other, and the program's opens them all.
    let follow = |query: &str| {
        let link = daemon.post(&format!("/sessions/{last}/links{query}"), json!({}));
        let guest = daemon.with_token(link["secret"].as_str().unwrap());
        let chain = guest.post(&format!("/sessions/{last}/follow"), json!({ "expression": "out[58]" }))["chain"].take();
        chain.as_array().unwrap().last().unwrap()["session"].clone()
    };
    assert_eq!([follow(""), follow("?whole_program=true")], [last.clone(), session_of(&daemon, "grow")]);

    // The command that a chain gives keeps what it lacked.
    run_program(&daemon, &["--kernel", "share", "three_kernels.cu"]);
    let chain = succeed(&mut daemon.command(&["why", &session_of(&daemon, "share").to_string(), "out[58]"]));
    assert!(chain.contains("launch 1 of mirror changed this part of the buffer"), "{chain}");
    let command = shlex::split(chain.split('`').nth(1).unwrap()).unwrap();
    run_program(&daemon, &command[2..].iter().map(String::as_str).collect::<Vec<_>>());
    let chain = succeed(&mut daemon.command(&["why", &session_of(&daemon, "share").to_string(), "out[58]"]));
    assert!(chain.contains("three_kernels.cu:9 in mirror") && chain.contains("launch 1 of grow changed"), "{chain}");

    for session in daemon.get("/sessions")["sessions"].as_array().unwrap() {
        daemon.call("DELETE", &format!("/sessions/{}", session["id"]), Value::Null).ok();
    }
    assert_eq!(std::fs::read_dir(daemon.data().join("blobs")).unwrap().count(), 0);
}

#[test]
fn work_in_streams_that_nothing_orders_is_a_race_only_on_the_same_bytes() {
    let daemon = Daemon::start();
    let said = run_program(&daemon, &["stream_races.cu"]);
    let races: Vec<&str> = said.lines().filter(|line| line.starts_with("race on")).collect();
    assert_eq!(
        races,
        [
            "race on byte 124 of `data`: nothing orders a read at stream_races.cu:8 by launch 3 of sum in stream 1, and a \
             write at stream_races.cu:12 by launch 1 of clear in stream 2",
            "race on byte 240 of `data`: nothing orders a write at stream_races.cu:4 by launch 3 of fill in stream 1, and a \
             read by the copy at step 12 in the default stream",
            "race on byte 0 of `data`: nothing orders a read at stream_races.cu:8 by launch 4 of sum in stream 1, and \
             the free at step 14 in stream 2",
        ],
        "{said}"
    );
    let session = format!("/sessions/{}", session_of(&daemon, "clear"));
    let places = daemon.get(&session)["findings"][0]["places"].take();
    assert_eq!((&places[0]["line"], &places[1]["line"]), (&json!(12), &json!(8)));
    assert_eq!(daemon.post(&format!("{session}/focus"), json!({ "moment": places[0]["moment"] }))["line"], 12);

    let said = run_program(&daemon, &["stream_races.cu", "--", "fixed"]);
    assert!(!said.contains("race on") && !said.contains("Not checked"), "{said}");
}
