//! A daemon to talk to, and small kernels to give it.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::client::IntoClientRequest;
use tungstenite::stream::MaybeTlsStream;

pub const BINARY: &str = env!("CARGO_BIN_EXE_lanewise");
pub const TOKEN: &str = "the-tests-own-token";
/// Far more than anything takes, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(120);

pub const SQUARES: &str = "__global__ void squares(const int *in, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int square = in[i] * in[i];
    out[i] = square; // @store
}
";

pub fn squares() -> Value {
    let args = json!({ "in": { "len": 32, "iota": 0 }, "out": { "len": 32 } });
    json!({ "files": { "squares.cu": SQUARES }, "launch": { "grid": [8], "block": [4], "args": args }, "engine": "sim" })
}

/// `device` is as the API lists it.
pub fn squares_on(device: &Value) -> Value {
    let mut request = squares();
    request["engine"] = device["engine"].clone();
    request["device"] = device["id"].clone();
    if device["engine"] == "opencl" {
        let source = SQUARES.replace("__global__", "kernel").replace("int *", "global int *");
        request["files"] =
            json!({ "squares.cl": source.replace("blockIdx.x * blockDim.x + threadIdx.x", "get_global_id(0)") });
    }
    request
}

/// It has fuel for hours.
pub fn endless() -> Value {
    let source = "__global__ void spin(unsigned *n) { for (unsigned x = *n; x != 1; x = x * 2 + 2) *n = x; }";
    let launch = json!({ "grid": 1, "block": 1024, "fuel": u32::MAX, "args": { "n": [0] } });
    json!({ "files": { "spin.cu": source }, "launch": launch, "engine": "sim" })
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn npy(numbers: &[i32]) -> Vec<u8> {
    let header = format!("{{'descr': '<i4', 'fortran_order': False, 'shape': ({},), }}\n", numbers.len());
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    start.into_iter().chain(numbers.iter().flat_map(|number| number.to_le_bytes())).collect()
}

/// A certificate for 127.0.0.1 that vouches for itself, and its key.
pub fn certificate_in(folder: &Path) -> [String; 2] {
    let [certificate, key] = ["certificate", "key"].map(|name| folder.join(name).display().to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    succeed(command("openssl").args(request.split(' ')).args(["-out", &certificate, "-keyout", &key]));
    [certificate, key]
}

/// Says so when one is missing.
pub fn has_programs(names: &[&str]) -> bool {
    let is_there =
        |name: &&&str| Command::new("sh").args(["-c", "command -v \"$0\"", name]).output().unwrap().status.success();
    names
        .iter()
        .find(|name| !is_there(name))
        .inspect(|name| lanewise_testkit::skip(&format!("{name} is not installed")))
        .is_none()
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whatever daemon and settings the developer has are kept out.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env_remove("LANEWISE_URL")
        .env_remove("LANEWISE_TOKEN")
        .env("LANEWISE_CONFIG", "/dev/null")
        .stdin(Stdio::null());
    command
}

/// The exit status, standard output and standard error.
pub fn run(command: &mut Command) -> (i32, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let (status, out, errors) = run(command);
    assert_eq!(status, 0, "{out}{errors}");
    out
}

/// Killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub struct Daemon {
    pub api: Api,
    pub process: Option<Process>,
    pub folder: TempDir,
    settings: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub bytes: Vec<u8>,
}

pub struct Socket(tungstenite::WebSocket<MaybeTlsStream<TcpStream>>);

impl Daemon {
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// `settings` are environment variables.
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let mut daemon = Self::stopped(settings);
        daemon.restart();
        daemon
    }

    pub fn stopped(settings: &[(&str, &str)]) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        let api = Api { url: String::new(), headers: Vec::new(), agent }.with_token(TOKEN);
        let settings = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { api, process: None, folder: tempfile::tempdir().unwrap(), settings }
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Any earlier process ends as by `kill -9`.
    pub fn restart(&mut self) {
        self.restart_as(command(BINARY));
    }

    pub fn restart_as(&mut self, mut command: Command) {
        self.process = None;
        let log = self.folder.path().join("log");
        command.args(["serve", "--listen", "127.0.0.1:0", "--data"]).arg(self.data()).envs(self.settings.clone());
        command.env("LANEWISE_TOKEN", TOKEN).env("LANEWISE_JSON_LOGS", "true").env_remove("LANEWISE_LOG");
        let mut process = Process(command.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap());
        self.api.url = eventually("the daemon", || {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "the daemon ended: {log}");
            log.lines()
                .find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["fields"]["url"].as_str()?.to_owned()))
        });
        self.process = Some(process);
    }

    /// The program, pointed at this daemon and at its data folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(BINARY);
        command
            .args(arguments)
            .env("LANEWISE_URL", &self.url)
            .env("LANEWISE_TOKEN", TOKEN)
            .env("LANEWISE_DATA", self.data());
        command
    }

    pub fn person(&self, name: &str, role: &str) -> Api {
        self.with_token(succeed(&mut self.command(&["people", "add", name, "--role", role])).trim())
    }

    /// A gauge of `/metrics`.
    pub fn gauge(&self, name: &str) -> u64 {
        let metrics = String::from_utf8(self.fetch("GET", "/metrics", b"").unwrap().bytes).unwrap();
        metrics.lines().find_map(|line| line.strip_prefix(&format!("lanewise_{name} "))?.parse().ok()).unwrap()
    }

    /// The most that it has had resident.
    pub fn peak_mib(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.as_ref().unwrap().0.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    }

    /// The processes whose working folder is one of this daemon's jobs.
    pub fn workers(&self) -> Vec<i32> {
        let jobs = self.data().canonicalize().unwrap().join("jobs");
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let inside =
            processes.filter(|process| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&jobs)));
        inside.filter_map(|process| process.file_name().to_str()?.parse().ok()).collect()
    }
}

impl std::ops::Deref for Daemon {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.status < 300, "{}: {}", self.status, String::from_utf8_lossy(&self.bytes));
        self.json()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, words: &str) {
        let detail = self.json()["detail"].as_str().unwrap_or_default().to_owned();
        assert!(
            self.status == status && detail.contains(words),
            "{}: {}",
            self.status,
            String::from_utf8_lossy(&self.bytes)
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
    }
}

impl Api {
    pub fn with_headers(&self, headers: &[(&'static str, &str)]) -> Self {
        Self { headers: headers.iter().map(|&(name, value)| (name, value.into())).collect(), ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_headers(&[("Authorization", &format!("Bearer {token}"))])
    }

    /// A browser that follows a link, and sends back the cookie that it got. Also gives where it was sent.
    pub fn following(&self, link: &str) -> (Self, String) {
        let landing = self.with_headers(&[]).fetch("GET", link.strip_prefix(&self.url).unwrap(), b"").unwrap();
        let cookie = landing.headers.get("set-cookie").and_then(|cookie| cookie.to_str().unwrap().split(';').next());
        let browser = self.with_headers(&[("Cookie", cookie.unwrap_or("none=")), ("Origin", &self.url)]);
        (browser, landing.headers["location"].to_str().unwrap().to_owned())
    }

    /// `path` is from the daemon's root. Gives `None` when the daemon has gone.
    pub fn fetch(&self, method: &str, path: &str, body: &[u8]) -> Option<Reply> {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let request = request.header("Content-Type", "application/json");
        let response = match body {
            [] => self.agent.run(request.body(()).unwrap()),
            body => self.agent.run(request.body(body).unwrap()),
        };
        let (parts, mut body) = response.ok()?.into_parts();
        let bytes = body.with_config().limit(u64::MAX).read_to_vec().ok()?;
        Some(Reply { status: parts.status.as_u16(), headers: parts.headers, bytes })
    }

    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> Option<Reply> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.fetch(method, &format!("/api/v1{path}"), body.as_bytes())
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        self.try_call(method, path, &body).expect("the daemon answers")
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null).ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).ok()
    }

    /// Gives the new session's path.
    #[track_caller]
    pub fn session(&self, request: Value) -> String {
        format!("/sessions/{}", self.post("/sessions", request)["id"])
    }

    /// Gives the job's path.
    #[track_caller]
    pub fn start_job(&self, request: Value) -> String {
        format!("/jobs/{}", self.post("/sessions?wait=false", request)["id"])
    }

    #[track_caller]
    pub fn job_when(&self, job: &str, state: &str, stage: &str) -> Value {
        eventually(state, || {
            let status = self.get(job);
            let is_there = status["state"] == state && status["stage"].as_str().unwrap().contains(stage);
            assert!(is_there || status["state"] == "queued" || status["state"] == "running", "{status}");
            is_there.then_some(status)
        })
    }

    pub fn socket(&self, query: &str) -> Option<Socket> {
        let mut request =
            format!("{}/api/v1/events{query}", self.url.replacen("http", "ws", 1)).into_client_request().unwrap();
        self.headers.iter().for_each(|(name, value)| drop(request.headers_mut().insert(*name, value.parse().unwrap())));
        Some(Socket(tungstenite::connect(request).ok()?.0))
    }
}

impl Socket {
    pub fn send(&mut self, message: Value) {
        self.0.send(message.to_string().into()).unwrap();
    }

    pub fn wait_until_closed(&mut self) {
        eventually("the socket to close", || self.0.read().err());
    }

    /// The daemon's pings keep this from waiting for ever.
    #[track_caller]
    pub fn event(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("an event", || serde_json::from_slice(&self.0.read().unwrap().into_data()).ok().filter(&is_wanted))
    }
}
