//! Nothing that was acknowledged is lost.

use std::fs::{self, File};
use std::time::{Instant, SystemTime};

use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::*;

/// Writes until the daemon goes, noting where each acknowledged thing can be read and what it was.
fn write_until_gone(
    api: &Api,
    session: &str,
    makes_sessions: bool,
    acknowledged: &mut Vec<(String, Value)>,
) -> Option<()> {
    let mut write = |path: &str, body: Value| {
        let made = api.try_call("POST", path, &body)?.ok();
        acknowledged.push((format!("{path}/{}", made["id"]), made));
        Some(())
    };
    loop {
        if makes_sessions {
            write("/sessions", squares())?;
        } else {
            write(&format!("{session}/breakpoints"), json!({ "line": 4 }))?;
            write(&format!("{session}/snapshots"), json!({ "moment": "r1.b0.t0.1", "expressions": ["i"] }))?;
        }
    }
}

#[test]
fn a_hundred_crashes_under_load_lose_nothing() {
    let mut daemon = Daemon::start();
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let mut acknowledged = [Vec::new(), Vec::new()];
    for _ in 0..100 {
        let start = Instant::now();
        let api = daemon.api.clone();
        let session = daemon.session(squares());
        // However fast the machine, the crash falls anywhere in the making of the next two sessions or so.
        let delay = start.elapsed().mul_f64(random.random_range(0.0..2.0));
        std::thread::scope(|scope| {
            for (list, makes_sessions) in acknowledged.iter_mut().zip([true, false]) {
                let api = &api;
                let session = &session;
                scope.spawn(move || write_until_gone(api, session, makes_sessions, list));
            }
            std::thread::sleep(delay);
            daemon.process = None;
        });
        eventually("the workers to end", || daemon.workers().is_empty().then_some(()));
        daemon.restart();
    }
    assert!(acknowledged.iter().all(|list| !list.is_empty()));
    for (path, made) in acknowledged.concat() {
        let read = daemon.get(&path);
        assert!(made.as_object().unwrap().iter().all(|(key, value)| read[key] == *value), "{made} became {read}");
    }
    for session in daemon.get("/sessions?limit=1000")["sessions"].as_array().unwrap() {
        assert_eq!(daemon.get(&format!("/sessions/{}/buffers/out?start=31", session["id"]))["values"], json!([961]));
    }
}

fn blobs(daemon: &Daemon) -> Vec<std::path::PathBuf> {
    fs::read_dir(daemon.data().join("blobs")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn with_input(input: Value) -> Value {
    let mut request = squares();
    request["launch"]["args"]["in"] = input;
    request
}

#[test]
fn a_damaged_file_spoils_only_its_own_session() {
    let mut daemon = Daemon::start();
    let sound = daemon.session(squares());
    let its_files = blobs(&daemon);
    let spoilt = daemon.session(with_input(json!({ "len": 32, "fill": 2 })));
    blobs(&daemon).iter().filter(|path| !its_files.contains(path)).for_each(|path| fs::write(path, "LNWS").unwrap());
    daemon.restart();
    daemon.call("GET", &spoilt, Value::Null).assert_problem(500, "is damaged");
    assert_eq!(daemon.get("/sessions")["sessions"].as_array().unwrap().len(), 2);
    daemon.get(&sound);
    daemon.call("DELETE", &spoilt, Value::Null).ok();
}

#[test]
fn a_full_disk_is_a_clear_error_and_spoils_nothing() {
    let mut daemon = Daemon::stopped(&[]);
    let on_small_disk = |program: &str| {
        let mut command = command("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            "mount -t tmpfs -o size=4m none \"$0\" && exec \"$@\"",
        ]);
        command.arg(daemon.data()).arg(program);
        command
    };
    fs::create_dir(daemon.data()).unwrap();
    if !on_small_disk("true").output().is_ok_and(|output| output.status.success()) {
        return lanewise_testkit::skip("this user cannot make a private mount");
    }
    daemon.restart_as(on_small_disk(BINARY));
    let session = daemon.session(squares());
    daemon
        .call("POST", "/sessions", with_input(json!({ "len": 4_000_000, "random": 1, "max": i32::MAX })))
        .assert_problem(507, "disk is full");
    // The daemon's own mount, seen through its process.
    let disk = format!("/proc/{}/root{}", daemon.process.as_ref().unwrap().0.id(), daemon.data().display());
    fs::write(format!("{disk}/filler"), vec![1; 3 << 19]).unwrap();
    let note = json!({ "moment": "r1.b0.t0.1", "note": "x".repeat(60_000) });
    let add = || daemon.call("POST", &format!("{session}/snapshots"), note.clone());
    let (n_kept, refusal) = (0..).map(|count| (count, add())).find(|(_, reply)| reply.status != 200).unwrap();
    refusal.assert_problem(507, "disk is full");
    assert_eq!(daemon.get(&format!("{session}/snapshots"))["snapshots"].as_array().unwrap().len(), n_kept);
    daemon.get(&session);

    fs::write(format!("{disk}/last bytes"), vec![1; 4 << 20]).unwrap_err();
    daemon.call("DELETE", &session, Value::Null).ok();
    assert_eq!(fs::read_dir(format!("{disk}/blobs")).unwrap().count(), 0);
    let source = format!("// {:?}\n{SQUARES}", SystemTime::now());
    daemon
        .call("POST", "/compile", json!({ "files": { "never compiled.cu": source } }))
        .assert_problem(507, "disk is full");
    fs::remove_file(format!("{disk}/filler")).unwrap();
    daemon.session(squares());
}

#[test]
fn equal_buffers_are_stored_once_and_last_as_long_as_any_of_their_sessions() {
    let mut daemon = Daemon::start();
    let large = |daemon: &Daemon| blobs(daemon).iter().filter(|blob| blob.metadata().unwrap().len() > 300_000).count();
    let mut request = with_input(json!({ "len": 100_000, "random": 1, "max": i32::MAX }));
    let first = daemon.session(request.clone());
    request["launch"]["block"] = json!([16]);
    let second = daemon.session(request);
    assert_eq!(large(&daemon), 1);
    daemon.call("DELETE", &first, Value::Null).ok();
    let backup = daemon.folder.path().join("backup");
    succeed(daemon.command(&["backup"]).arg(&backup));
    assert_eq!(fs::read_dir(backup.join("blobs")).unwrap().count(), blobs(&daemon).len());
    daemon.restart();
    daemon.get(&second);
    daemon.call("DELETE", &second, Value::Null).ok();
    assert_eq!(large(&daemon), 0);
}

#[test]
fn retention_spares_snapshots_and_a_backup_has_everything() {
    let mut daemon = Daemon::start();
    let kept = daemon.session(squares());
    daemon.post(&format!("{kept}/snapshots"), json!({ "moment": "r1.b0.t0.1" }));
    let its_files = blobs(&daemon).len();
    let old = daemon.session(with_input(json!({ "len": 32, "fill": 2 })));
    let backup = daemon.folder.path().join("backup");
    succeed(daemon.command(&["backup"]).arg(&backup));

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let database = sqlx::SqlitePool::connect(daemon.data().join("lanewise.db").to_str().unwrap()).await.unwrap();
        sqlx::query("UPDATE sessions SET opened = '2001-01-01T00:00:00Z'").execute(&database).await.unwrap();
    });
    blobs(&daemon).iter().for_each(|path| File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap());
    assert!(succeed(&mut daemon.command(&["gc"])).starts_with("deleted 0 sessions and 0 files"));
    assert!(
        succeed(daemon.command(&["gc"]).env("LANEWISE_KEEP_DAYS", "30")).starts_with("deleted 1 session and 2 files")
    );
    assert_eq!(blobs(&daemon).len(), its_files);
    daemon.restart();
    daemon.get(&kept);
    daemon.call("GET", &old, Value::Null).assert_problem(404, "no session");

    assert!(run(daemon.command(&["restore"]).arg(&backup)).2.contains("is not empty"));
    let mut restored = Daemon::stopped(&[]);
    succeed(restored.command(&["restore"]).arg(&backup));
    restored.restart();
    assert_eq!(restored.get(&format!("{old}/buffers/out?count=1"))["values"], json!([4]));
    assert_eq!(restored.get("/snapshots/1"), daemon.get("/snapshots/1"));
}

/// The folder was made by the first release. It is never made again: a change of format must still read it.
#[test]
fn the_first_releases_data_folder_still_opens() {
    let mut daemon = Daemon::stopped(&[]);
    succeed(command("cp").arg("-r").arg(repository().join("tests/data-folder")).arg(daemon.data()));
    daemon.restart();
    assert_eq!(daemon.get("/sessions/1")["kernel"], "squares");
    assert_eq!(daemon.get("/sessions/1/breakpoints")["breakpoints"][0]["threads"], 3);
    let snapshot = daemon.get("/snapshots/2");
    let table = |at: Value| {
        daemon.post("/sessions/1/evaluate", json!({ "at": at, "expressions": ["square"] }))["columns"][0]["values"]
            .clone()
    };
    assert_eq!(table(json!({ "moment": snapshot["moment"] })), snapshot["columns"][0]["values"]);
    assert_eq!(table(json!({ "line": 4, "block": [1] })), json!([16, 25, 36, 49]));
}

/// These too were made by the first release, from the cases of the same names.
#[test]
fn the_first_releases_exports_still_import() {
    let daemon = Daemon::start();
    for name in ["cu-branchy-locals", "bug-cl-break-skips-barrier"] {
        succeed(daemon.command(&["import"]).arg(repository().join(format!("tests/exports/{name}.lanewise"))));
    }
    let table = daemon.post("/sessions/1/evaluate", json!({ "at": { "line": 22 }, "expressions": ["score"] }));
    assert_eq!(table["columns"][0]["values"], json!([109, 104, 104, 117, 113, 114, 4, 112]));
    assert_eq!(daemon.get("/sessions/1/snapshots")["snapshots"][0]["name"], "start");
    // A condition runs the released plan again.
    assert_eq!(daemon.post("/sessions/1/count", json!({ "line": 22, "condition": "score == 104" }))["threads"], 2);
    let findings = daemon.get("/sessions/2")["findings"].take();
    assert!(findings.as_array().unwrap().iter().any(|finding| finding["kind"] == "divergent-barrier"), "{findings}");
}
