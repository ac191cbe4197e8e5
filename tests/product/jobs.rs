//! Queues, cancellation, deadlines, and workers that die.

use serde_json::{Value, json};

use crate::support::*;

fn signal(process: i32, signal: i32) {
    // SAFETY: a plain system call, on a process that this test's daemon is or started.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

fn endless_in_opencl() -> Value {
    let mut request = endless();
    let source = "kernel void spin(global uint *n) { for (uint x = *n; x != 1; x = x * 2 + 2) *n = x; }";
    request["files"] = json!({ "spin.cl": source });
    request["engine"] = json!("opencl");
    request
}

/// Gives the job, and the one worker once it is running.
fn start_endless(daemon: &Daemon) -> (String, i32) {
    daemon.get("/devices");
    let job = daemon.start_job(endless());
    daemon.job_when(&job, "running", "running on the simulator");
    (job, eventually("a worker", || daemon.workers().pop()))
}

#[test]
fn a_request_that_does_not_wait_gets_its_reply_through_a_job() {
    let daemon = Daemon::start();
    let mut socket = daemon.socket("").unwrap();
    socket.event(|event| event["type"] == "hello");
    let job = daemon.start_job(squares());
    socket.event(|event| event["job"]["state"] == "done");
    assert_eq!(daemon.get(&job)["result"], daemon.get("/sessions")["sessions"][0]);
    let locate =
        |block: u32| daemon.call("POST", "/sessions/1/locate?wait=false", json!({ "line": 3, "block": [block] }));
    assert_eq!(locate(0).status, 200);
    let job = format!("/jobs/{}", locate(3).ok()["id"]);
    assert_eq!(daemon.job_when(&job, "done", "")["result"]["block"], json!([3, 0, 0]));
}

#[test]
fn one_persons_long_jobs_hold_back_nobody_else_and_can_be_cancelled() {
    let daemon = Daemon::with(&[("LANEWISE_JOBS_PER_PERSON", "3"), ("RAYON_NUM_THREADS", "1")]);
    let busy = daemon.person("busy", "member");
    let other = daemon.person("other", "member");
    let start = |api: &Api, request, state| {
        let job = api.start_job(request);
        api.job_when(&job, state, "running on the simulator");
        job
    };
    let jobs = ["running", "running", "queued"].map(|state| start(&busy, endless(), state));
    busy.call("POST", "/sessions", endless()).assert_problem(429, "already have 3 jobs");
    assert_eq!(eventually("a position", || busy.get(&jobs[2])["position"].as_u64()), 2);
    other.session(squares());
    assert_eq!(jobs.each_ref().map(|job| busy.get(job)["state"].clone()), ["running", "running", "queued"]);
    for job in &jobs {
        busy.call("DELETE", job, Value::Null).ok();
        busy.job_when(job, "cancelled", "");
    }
    eventually("the workers to end", || daemon.workers().is_empty().then_some(()));
}

#[test]
fn a_device_is_shared_with_someone_who_has_nothing_running() {
    let daemon = Daemon::start();
    let devices = daemon.get("/devices")["devices"].as_array().unwrap().clone();
    let Some(device) = devices.iter().find(|device| device["engine"] == "opencl") else {
        return lanewise_testkit::skip("there is no OpenCL device");
    };
    let hog = daemon.start_job(endless_in_opencl());
    daemon.job_when(&hog, "running", "running on");
    daemon.person("other", "member").session(squares_on(device));
    assert_eq!(daemon.get(&hog)["state"], "running");
}

#[test]
fn a_device_that_comes_late_is_found_with_no_restart() {
    let Some(vendor) = std::fs::read_dir("/etc/OpenCL/vendors").into_iter().flatten().flatten().next() else {
        return lanewise_testkit::skip("there is no OpenCL driver");
    };
    let vendors = tempfile::tempdir().unwrap();
    let daemon = Daemon::with(&[("OCL_ICD_VENDORS", vendors.path().to_str().unwrap())]);
    let has_opencl = || daemon.get("/devices").to_string().contains("opencl:0");
    assert!(!has_opencl());
    std::fs::copy(vendor.path(), vendors.path().join(vendor.file_name())).unwrap();
    eventually("the device", || has_opencl().then_some(()));
}

#[test]
fn a_dead_worker_is_a_message_and_had_no_token() {
    let daemon = Daemon::start();
    let (job, worker) = start_endless(&daemon);
    let environment = eventually("its environment", || {
        Some(std::fs::read_to_string(format!("/proc/{worker}/environ")).unwrap())
            .filter(|text| text.contains("POCL_CACHE_DIR"))
    });
    assert!(!environment.contains(TOKEN));
    signal(worker, libc::SIGKILL);
    let detail = daemon.job_when(&job, "failed", "")["problem"]["detail"].to_string();
    assert!(detail.contains("the worker died (signal: 9"), "{detail}");
    daemon.session(squares());
}

#[test]
fn a_deadline_and_a_memory_limit_each_end_a_run() {
    Daemon::with(&[("LANEWISE_RUN_SECONDS", "1")])
        .call("POST", "/sessions", endless())
        .assert_problem(422, "deadline of 1 s");
    Daemon::with(&[("LANEWISE_RUN_MEMORY_MIB", "1")])
        .call("POST", "/sessions", endless())
        .assert_problem(422, "1 MiB of memory");
}

#[test]
fn workers_end_with_the_daemon_and_their_jobs_say_so() {
    for how in [libc::SIGKILL, libc::SIGTERM] {
        let mut daemon = Daemon::start();
        let (job, _) = start_endless(&daemon);
        let process = &mut daemon.process.as_mut().unwrap().0;
        signal(process.id() as i32, how);
        assert_eq!(process.wait().unwrap().success(), how == libc::SIGTERM);
        eventually("the worker to end", || daemon.workers().is_empty().then_some(()));
        daemon.restart();
        let detail = daemon.job_when(&job, "failed", "")["problem"]["detail"].to_string();
        assert!(detail.contains("the daemon stopped before this job ended"), "{detail}");
    }
}

#[test]
fn a_devices_worker_waits_for_its_own_session_alone() {
    let daemon = Daemon::start();
    let devices = daemon.get("/devices")["devices"].as_array().unwrap().clone();
    let Some(device) = devices.iter().find(|device| device["engine"] != "sim") else {
        return lanewise_testkit::skip("there is no device");
    };
    let the_worker = || {
        let [worker] = daemon.workers()[..] else { panic!("the workers are {:?}", daemon.workers()) };
        worker
    };
    let square_in = |session: &str, block: u32| {
        let request = json!({ "at": { "line": 4, "block": [block] }, "expressions": ["square"] });
        daemon.call("POST", &format!("{session}/evaluate"), request).ok()["columns"][0]["values"][0].clone()
    };
    let first = daemon.session(squares_on(device));
    let first_worker = the_worker();
    assert_eq!(square_in(&first, 2), 64);
    let count = daemon.call("POST", &format!("{first}/count"), json!({ "line": 4, "condition": "square > 800" }));
    assert_eq!(count.ok()["threads"], 3);
    assert_eq!((square_in(&first, 3), the_worker()), (json!(144), first_worker));

    let second = daemon.session(squares_on(device));
    assert_ne!(the_worker(), first_worker);
    signal(the_worker(), libc::SIGKILL);
    eventually("the worker to end", || daemon.workers().is_empty().then_some(()));
    assert_eq!(square_in(&second, 4), 256);

    let brief = Daemon::with(&[("LANEWISE_WARM_SECONDS", "1")]);
    brief.session(squares_on(device));
    eventually("the worker to end", || brief.workers().is_empty().then_some(()));
}

#[test]
fn devices_work_side_by_side_and_one_crashing_harms_no_other() {
    let daemon = Daemon::with(&[("POCL_DEVICES", "basic basic")]);
    let devices = daemon.get("/devices")["devices"].as_array().unwrap().clone();
    let [first, second] = devices.iter().filter(|device| device["engine"] == "opencl").collect::<Vec<_>>()[..] else {
        return lanewise_testkit::skip("PoCL is not the only OpenCL platform");
    };
    let hog = daemon.start_job(endless_in_opencl());
    daemon.job_when(&hog, "running", "running on");
    let hogs_worker = eventually("a worker", || daemon.workers().pop());

    let mut anywhere = squares_on(second);
    anywhere["device"] = Value::Null;
    assert_eq!(daemon.get(&format!("{}/buffers/out?start=31", daemon.session(anywhere)))["values"], json!([961]));
    let behind = daemon.start_job(squares_on(first));
    daemon.job_when(&behind, "queued", "running on");
    signal(hogs_worker, libc::SIGKILL);
    daemon.job_when(&hog, "failed", "");
    daemon.job_when(&behind, "done", "");
}
