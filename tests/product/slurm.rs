//! Runs go to a real Slurm of one node, which the test starts on loopback with a configuration of its own.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn runs_queue_in_slurm_and_their_endings_come_back() {
    if !has_programs(&["slurmctld", "slurmd", "sbatch"]) {
        return;
    }
    if succeed(command("id").arg("-u")).trim() != "0" {
        return lanewise_testkit::skip("slurmd needs root");
    }
    let folder = tempfile::tempdir().unwrap();
    let state = folder.path().display();
    let file = folder.path().join("slurm.conf").display().to_string();
    let [controller, node] = [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|listener| listener.local_addr().unwrap().port());
    let settings = format!(
        "ClusterName=test SlurmctldHost=localhost(127.0.0.1) SlurmctldPort={controller} SlurmdPort={node} \
         CommunicationParameters=NoCtldInAddrAny,NoInAddrAny AuthType=auth/none CredType=cred/none MpiDefault=none \
         ProctrackType=proctrack/pgid TaskPlugin=task/none SlurmUser=root StateSaveLocation={state} \
         SlurmdSpoolDir={state}/spool SlurmctldPidFile={state}/controller.pid SlurmdPidFile={state}/node.pid \
         SchedulerParameters=batch_sched_delay=0,sched_interval=1 SlurmdParameters=config_overrides KillWait=1 \
         GresTypes=gpu SelectType=select/cons_tres"
    );
    let nodes = "NodeName=localhost NodeAddr=127.0.0.1 CPUs=1 Gres=gpu:1\nPartitionName=debug Nodes=localhost State=UP";
    std::fs::write(&file, format!("{}\n{nodes}\n", settings.replace(' ', "\n"))).unwrap();
    // Any device file will do for Slurm to count.
    std::fs::write(folder.path().join("gres.conf"), "Name=gpu File=/dev/zero\n").unwrap();
    let slurm = |program: &str, arguments: &[&str]| {
        let mut command = command(program);
        command.args(arguments).env("SLURM_CONF", &file);
        command
    };
    let start = |program, arguments| {
        Process(slurm(program, arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    };
    let _daemons = [start("slurmctld", &["-D"]), start("slurmd", &["-D", "-N", "localhost"])];
    eventually("an idle node", || run(&mut slurm("sinfo", &["-h", "-o", "%t"])).1.starts_with("idle\n").then_some(()));

    let shared = folder.path().join("shared jobs").display().to_string();
    let on = |partition, n_gpus| {
        Daemon::with(&[
            ("SLURM_CONF", &file),
            ("LANEWISE_SLURM_PARTITION", partition),
            ("LANEWISE_SLURM_FOLDER", &shared),
            ("LANEWISE_SLURM_GPUS", n_gpus),
        ])
    };
    on("absent", "0").call("POST", "/sessions", squares()).assert_problem(503, "Invalid partition");
    let mut on_gpu = squares();
    on_gpu["engine"] = "cuda".into();
    on("debug", "2").call("POST", "/sessions", on_gpu.clone()).assert_problem(503, "Slurm refused");
    let reply = on("debug", "1").call("POST", "/sessions", on_gpu);
    if reply.status != 200 {
        reply.assert_problem(503, "is not there");
    }
    assert!(succeed(&mut slurm("squeue", &["-h", "--states=all", "--format=%b"])).contains("gpu:1"));

    let mut daemon = on("debug", "0");
    let hog = daemon.start_job(endless());
    let is_drained = || succeed(&mut slurm("squeue", &["-h"])).is_empty().then_some(());
    daemon.job_when(&hog, "running", "Slurm job");
    let waiting = daemon.start_job(squares());
    daemon.job_when(&waiting, "queued", "is pending");
    daemon.call("DELETE", &hog, Value::Null).ok();
    let session = daemon.job_when(&waiting, "done", "")["result"]["id"].clone();
    assert_eq!(daemon.get(&format!("/sessions/{session}/buffers/out?start=31"))["values"], json!([961]));

    let doomed = daemon.start_job(endless());
    daemon.job_when(&doomed, "running", "Slurm job");
    succeed(&mut slurm("scancel", &["--name=lanewise"]));
    assert!(daemon.job_when(&doomed, "failed", "")["problem"]["detail"].to_string().contains("CANCELLED"));

    daemon.job_when(&daemon.start_job(endless()), "running", "Slurm job");
    daemon.restart();
    eventually("the crashed daemon's job to be cancelled", is_drained);
}

/// Stands in for Slurm's commands on a site with several clusters. It notes each call, and starts nothing.
const PENDING_FOR_EVER: &str = r#"#!/bin/sh
calls="$(dirname "$0")/calls"
name="$(basename "$0")"
echo "$name $*" >> "$calls"
case $name in
sbatch) echo "$$;gpu" | tee -a "$calls.ids" ;;
squeue) echo "CLUSTER: gpu"; sed 's/;gpu/|PENDING|Priority/' "$calls.ids" ;;
esac
"#;

#[test]
fn slurm_is_asked_seldom_and_of_the_right_cluster() {
    let folder = tempfile::tempdir().unwrap();
    for program in ["sbatch", "squeue", "scancel"].map(|name| folder.path().join(name)) {
        std::fs::write(&program, PENDING_FOR_EVER).unwrap();
        succeed(command("chmod").arg("+x").arg(program));
    }
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let shared = folder.path().to_str().unwrap();
    let daemon =
        Daemon::with(&[("PATH", &path), ("LANEWISE_SLURM_PARTITION", "any"), ("LANEWISE_SLURM_FOLDER", shared)]);
    let start = std::time::Instant::now();
    let jobs = [(); 4].map(|()| daemon.start_job(squares()));
    for job in &jobs {
        daemon.job_when(job, "queued", "is pending (Priority)");
    }
    let calls = |program: &str| {
        let all = std::fs::read_to_string(folder.path().join("calls")).unwrap();
        Vec::from_iter(all.lines().filter(|call| call.starts_with(program)).map(str::to_owned))
    };
    assert!(calls("squeue").len() as u64 <= 1 + start.elapsed().as_secs() / 10, "{:?}", calls("squeue"));
    daemon.call("DELETE", &jobs[0], Value::Null).ok();
    let cancellation = eventually("scancel", || calls("scancel").pop());
    assert!([cancellation, calls("squeue").remove(0)].iter().all(|call| call.contains(" --clusters=gpu ")));
}
