//! A command's way to a daemon: the one that `LANEWISE_URL` names, the one serving the data folder, or else one of
//! its own in this process. All three are reached over HTTP, so they behave alike.

use std::fs::File;
use std::io::IsTerminal;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::serve::Folder;
use super::spinner::Spinner;
use crate::api::PREFIX;
use crate::config::Config;
use crate::daemon::{Daemon, given_token, own_token, running_in, wait_for_turn};
use crate::device::Choice;
use crate::jobs::{JobState, JobStatus};
use crate::problem::Problem;

const MAX_POLL_PERIOD: Duration = Duration::from_millis(250);

pub struct Client {
    url: String,
    token: String,
    agent: Agent,
    /// Whether the token is the data folder's own, which the person has never seen.
    is_local: bool,
    own_daemon: Option<OwnDaemon>,
}

struct OwnDaemon {
    thread: JoinHandle<Result<()>>,
    stopper: CancellationToken,
    /// Other commands wait while this is held.
    turn: File,
    /// Cancelling it lets a signal stop the daemon.
    heeding: CancellationToken,
}

impl Drop for Client {
    /// The next command must find the folder and the port free.
    fn drop(&mut self) {
        if let Some(daemon) = self.own_daemon.take() {
            daemon.stopper.cancel();
            drop(daemon.thread.join());
        }
    }
}

fn given_url() -> Option<String> {
    std::env::var("LANEWISE_URL").ok().filter(|url| !url.trim().is_empty())
}

fn is_at_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

impl Client {
    pub fn connect() -> Result<Self> {
        Self::connect_or_use(&Folder::default())
    }

    pub fn connect_or_use(folder: &Folder) -> Result<Self> {
        match given_url() {
            Some(url) => Self::remote(&url),
            None => Self::local(folder.config()?),
        }
    }

    /// Ctrl+C is then meant for the program, so a daemon of this process's own goes on until [`Self::finish`].
    pub fn connect_beside_program(device_jobs: usize) -> Result<Self> {
        if let Some(url) = given_url() {
            return Self::remote(&url);
        }
        let config = Folder::default().config()?;
        let config = Config { device_jobs: config.device_jobs.max(device_jobs), ..config };
        let client = Self::local_and_deaf(config)?;
        // It will go on serving, so other commands need not wait for the program to end.
        if let Some(daemon) = client.own_daemon.as_ref().filter(|_| is_at_terminal()) {
            daemon.turn.unlock()?;
        }
        Ok(client)
    }

    /// An editor stays open for long, so other commands use a daemon of this process's own and do not wait for it.
    pub fn connect_beside_editor() -> Result<Self> {
        if let Some(url) = given_url() {
            return Self::remote(&url);
        }
        let client = Self::local_and_deaf(Folder::default().config()?)?;
        if let Some(daemon) = &client.own_daemon {
            daemon.turn.unlock()?;
        }
        Ok(client)
    }

    pub fn keeps_others_waiting(&self) -> bool {
        self.own_daemon.is_some() && !is_at_terminal()
    }

    fn remote(url: &str) -> Result<Self> {
        let token = given_token().context("LANEWISE_URL is set, so set LANEWISE_TOKEN to your token on that daemon")?;
        let url = url.trim().trim_end_matches('/');
        Ok(Self::new(if url.contains("://") { url.to_owned() } else { format!("http://{url}") }, token, false))
    }

    pub fn local(config: Config) -> Result<Self> {
        let client = Self::local_and_deaf(config)?;
        client.own_daemon.iter().for_each(|daemon| daemon.heeding.cancel());
        Ok(client)
    }

    fn local_and_deaf(config: Config) -> Result<Self> {
        let turn = wait_for_turn(&config.data)?;
        if let Some(url) = running_in(&config.data) {
            return Ok(Self::new(url, own_token(&config.data)?, true));
        }
        // Another program may have the usual port.
        let is_taken =
            config.listen == Config::default().listen && std::net::TcpListener::bind(&config.listen).is_err();
        let daemon = Daemon::bind(if is_taken { Config { listen: "127.0.0.1:0".into(), ..config } } else { config })?;
        let mut client = Self::new(daemon.url.clone(), daemon.token.clone(), true);
        let stopper = daemon.stopper();
        let heeding = CancellationToken::new();
        let cue = heeding.clone().cancelled_owned();
        let thread = std::thread::spawn(|| daemon.serve_heeding_signals_after(cue));
        client.own_daemon = Some(OwnDaemon { thread, stopper, turn, heeding });
        Ok(client)
    }

    fn new(url: String, token: String, is_local: bool) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .tls_config(tls)
            .timeout_connect(Some(Duration::from_secs(20)));
        let is_loopback = ["://127.", "://localhost", "://[::1]"].iter().any(|host| url.contains(host));
        let agent = if is_loopback { config.proxy(None) } else { config }.build().into();
        Self { url, token, agent, is_local, own_daemon: None }
    }

    /// A link that opens a session that the API gave, and no other. What a script prints of a team's daemon may end in
    /// a log, so that has no secret, and opens for whoever is signed in.
    pub fn link(&self, session: &Value) -> Result<String> {
        let path = format!("/sessions/{}", session["id"]);
        if self.is_local || std::io::stdout().is_terminal() {
            self.make_address(&format!("{path}/links"), &[("can_mark", "true")])
        } else {
            self.public_address(&path)
        }
    }

    /// The same for the page of a session's program, and all its sessions.
    pub fn program_link(&self, session: i64) -> Result<String> {
        if self.is_local || std::io::stdout().is_terminal() {
            self.make_address(&format!("/sessions/{session}/links"), &[("can_mark", "true"), ("whole_program", "true")])
        } else {
            self.public_address(&format!("/sessions/{session}/program"))
        }
    }

    /// Prints a link that signs one browser in as this client's person.
    pub fn offer_sign_in(&self) -> Result<()> {
        let link = self.make_address("/sign-in-links", &[])?;
        super::serve::print_sign_in_link(&link);
        Ok(())
    }

    fn make_address(&self, route: &str, query: &[(&str, &str)]) -> Result<String> {
        let address = self.post_telling(route, query, "application/json", b"{}", &|_| {})?;
        self.public_address(address["path"].as_str().context("the daemon is an older lanewise: upgrade it")?)
    }

    fn public_address(&self, path: &str) -> Result<String> {
        let identity: Value = self.get("/me")?.read_json()?;
        Ok(format!("{}{path}", identity["public_url"].as_str().unwrap_or(&self.url)))
    }

    pub fn get(&self, path: &str) -> Result<Body> {
        self.get_with(path, &[])
    }

    pub fn get_with(&self, path: &str, query: &[(&str, &str)]) -> Result<Body> {
        let request = self
            .agent
            .get(format!("{}{PREFIX}{path}", self.url))
            .query_pairs(query.iter().copied())
            .header("Authorization", format!("Bearer {}", self.token));
        Ok(self.accepted(request.call())?.into_body())
    }

    /// Makes a session from the JSON that `POST /sessions` takes.
    pub fn create_session(&self, request: &Value) -> Result<Value> {
        self.post("/sessions", &[], "application/json", &serde_json::to_vec(request)?)
    }

    /// Asks one of the debugger's questions.
    pub fn ask(&self, path: &str, request: &impl serde::Serialize) -> Result<Value> {
        self.post(path, &[], "application/json", &serde_json::to_vec(request)?)
    }

    /// Makes a session from a bundle's bytes.
    pub fn import(&self, bundle: &[u8], choice: &Choice, progress: &dyn Fn(&str)) -> Result<Value> {
        let choice = serde_json::to_value(choice)?;
        let query: Vec<_> =
            ["engine", "device"].into_iter().filter_map(|key| Some((key, choice[key].as_str()?))).collect();
        self.post_telling("/import", &query, "application/octet-stream", bundle, progress)
    }

    /// Shows the job's progress until its result comes.
    fn post(&self, path: &str, query: &[(&str, &str)], content_type: &str, body: &[u8]) -> Result<Value> {
        let spinner = Spinner::default();
        self.post_telling(path, query, content_type, body, &|line| spinner.say(line))
    }

    fn post_telling(
        &self,
        path: &str,
        query: &[(&str, &str)],
        content_type: &str,
        body: &[u8],
        progress: &dyn Fn(&str),
    ) -> Result<Value> {
        progress("sending");
        let request = self
            .agent
            .post(format!("{}{PREFIX}{path}", self.url))
            .query("wait", "false")
            .query_pairs(query.iter().copied());
        let request = request.header("Authorization", format!("Bearer {}", self.token)).content_type(content_type);
        // A daemon that will refuse says so before the body is sent.
        let mut response = self.accepted(request.header("Expect", "100-continue").send(body))?;
        if response.status() != StatusCode::ACCEPTED {
            return Ok(response.body_mut().read_json()?);
        }
        let (mut job, mut period): (JobStatus, _) = (response.body_mut().read_json()?, Duration::from_millis(5));
        while matches!(job.state, JobState::Queued | JobState::Running) {
            progress(&match (job.position, job.progress) {
                (Some(ahead), _) => format!("waiting behind {}", super::counted(ahead, "job")),
                (_, Some(progress)) => format!("{} ({:.0}%)", job.stage, progress * 100.0),
                _ => job.stage.clone(),
            });
            std::thread::sleep(period);
            job = self.get(&format!("/jobs/{}", job.id))?.read_json()?;
            period = (period * 2).min(MAX_POLL_PERIOD);
        }
        job.result.ok_or_else(|| job.problem.map_or(anyhow!("the job gave no result"), Into::into))
    }

    fn accepted(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
        let mut response = response.with_context(|| format!("cannot reach the daemon at {}", self.url))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED => {
                bail!("the daemon at {} does not know this token: check LANEWISE_TOKEN", self.url)
            }
            status => Err(response
                .body_mut()
                .read_json::<Problem>()
                .map_or(anyhow!("{} answered {status}", self.url), Into::into)),
        }
    }

    /// A daemon of this process's own goes on serving for a person at a terminal.
    pub fn finish(self) -> Result<()> {
        if is_at_terminal() {
            return self.keep_serving();
        }
        if self.own_daemon.is_some() {
            eprintln!("Run `lanewise serve` to open links.");
        }
        Ok(())
    }

    pub fn keep_serving(mut self) -> Result<()> {
        let Some(OwnDaemon { thread, turn, heeding, .. }) = self.own_daemon.take() else { return Ok(()) };
        heeding.cancel();
        drop(turn);
        if std::io::stdin().is_terminal() {
            eprintln!(
                "Serving until Ctrl+C. To edit kernels in the browser too, press Enter for a link that signs you in."
            );
            std::thread::spawn(move || self.offer_sign_in_at_each_line());
        } else {
            eprintln!("Serving until Ctrl+C. To edit kernels in the browser too, run `lanewise sign-in`.");
        }
        thread.join().map_err(|_| anyhow!("the daemon failed"))?
    }

    fn offer_sign_in_at_each_line(&self) {
        // SAFETY: a plain system call. Without it, reading in the background would stop the whole daemon.
        unsafe { libc::signal(libc::SIGTTIN, libc::SIG_IGN) };
        for _ in std::io::stdin().lines().map_while(Result::ok) {
            self.offer_sign_in().unwrap_or_else(|error| eprintln!("error: {error:#}"));
        }
    }
}
