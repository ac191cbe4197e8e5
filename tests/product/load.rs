//! One person cannot take the daemon's memory or time from the others. `bench/run` has the figures.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

/// Each thread writes a local array, whose writes the debugger must index to show any element.
fn with_large_locals(n_words: u32) -> Value {
    let source = format!(
        "__global__ void large(int *out) {{
    int cells[{n_words}];
    for (int i = 0; i < {n_words}; i++)
        cells[i] = i;
    out[threadIdx.x] = cells[threadIdx.x];
}}"
    );
    let launch = json!({ "grid": 1, "block": 32, "args": { "out": { "len": 32 } } });
    json!({ "files": { "large.cu": source }, "launch": launch, "engine": "sim" })
}

/// It would take long, since the condition is tried at every arrival.
fn long_question() -> Value {
    json!({ "line": 4, "condition": (["cells[i / 2] < 0"; 12]).join(" || "), "expressions": vec!["cells"; 256] })
}

#[test]
fn the_cache_counts_what_questions_leave_behind() {
    let daemon = Daemon::with(&[("LANEWISE_CACHE_MIB", "32")]);
    let sessions = [(); 6].map(|()| daemon.session(with_large_locals(4096)));
    let show = |session: &String| {
        let table =
            daemon.post(&format!("{session}/evaluate"), json!({ "at": { "line": 5 }, "expressions": ["cells[7]"] }));
        assert_eq!(table["columns"][0]["values"][31], 7);
        daemon.gauge("cache_bytes") >> 20
    };
    let unopened = daemon.gauge("cache_bytes") >> 20;
    // An index has 32 bytes or more for each of 32 threads' 4,096 writes.
    assert!(show(&sessions[0]) >= unopened + 4);
    assert!(sessions.iter().chain(&sessions).all(|session| show(session) <= 32));
}

#[test]
fn a_question_is_stopped_at_its_limits() {
    let wide = json!({ "line": 4, "start": 1024, "count": 4096, "expressions": vec!["cells"; 256] });
    for (setting, question, words) in [
        ("LANEWISE_QUESTION_SECONDS", long_question(), "its limit of 1 s"),
        ("LANEWISE_QUESTION_MIB", wide, "its limit of 1 MiB"),
    ] {
        let daemon = Daemon::with(&[(setting, "1")]);
        let session = daemon.session(with_large_locals(16384));
        daemon.call("POST", &format!("{session}/hits"), question).assert_problem(422, words);
        daemon.post(&format!("{session}/locate"), json!({ "line": 5 }));
    }
}

#[test]
fn long_questions_hold_back_nobody_else_and_end_when_their_client_goes() {
    let daemon = Daemon::with(&[("LANEWISE_QUESTION_SECONDS", "100000")]);
    let session = daemon.session(with_large_locals(16384));
    let body = long_question().to_string();
    let ask = |_| {
        let mut stream = TcpStream::connect(daemon.url.trim_start_matches("http://")).unwrap();
        let head = format!("Host: test\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: application/json");
        write!(stream, "POST /api/v1{session}/hits HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream
    };
    let clients: Vec<TcpStream> = (0..20).map(ask).collect();
    eventually("the questions to queue", || (daemon.gauge("long_questions") == 20).then_some(()));

    let other = daemon.person("other", "member");
    let others_session = other.session(with_large_locals(4096));
    other.post(&format!("{others_session}/evaluate"), json!({ "at": { "line": 5 }, "expressions": ["cells"] }));
    assert!(daemon.gauge("long_questions") > 2);
    drop(clients);
    eventually("the questions to end", || (daemon.gauge("long_questions") == 0).then_some(()));
}

#[test]
fn a_launch_is_refused_before_its_turn_and_built_only_in_it() {
    let daemon = Daemon::with(&[("RAYON_NUM_THREADS", "1")]);
    for _ in 0..2 {
        daemon.job_when(&daemon.start_job(endless()), "running", "running on");
    }
    let with_input = |length: u64| {
        let mut request = squares();
        request["launch"]["args"]["in"] = json!({ "len": length, "fill": 1 });
        request
    };
    daemon.call("POST", "/sessions", with_input(1 << 30)).assert_problem(422, "takes less than 4 GiB");
    daemon.job_when(&daemon.start_job(with_input(1 << 28)), "queued", "running on");
    assert!(daemon.peak_mib() < 512, "{} MiB", daemon.peak_mib());
}
