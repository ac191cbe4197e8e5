//! Starts and stops the daemon. One data folder has one daemon, which holds a lock on it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::api::SecretAddress;
use crate::app::App;
use crate::config::Config;
use crate::store::{ADMINISTRATOR, Store, disk, make_private_folder, new_token};

/// Holds the daemon's address while it is locked.
const LOCK_FILE: &str = "daemon";
const TURN_FILE: &str = "turn";
const TOKEN_FILE: &str = "token";
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const COLLECTION_PERIOD: Duration = Duration::from_secs(3600);

pub struct Daemon {
    /// Where this host reaches it.
    pub url: String,
    pub token: String,
    app: App,
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    runtime: tokio::runtime::Runtime,
    _lock: File,
}

/// The address of the daemon that is serving a data folder now.
pub fn running_in(data: &Path) -> Option<String> {
    let lock = File::open(data.join(LOCK_FILE)).ok()?;
    matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| std::io::read_to_string(lock).ok())?
}

/// Waits for any command that is serving the folder only for itself, and so would leave in the middle of this one.
pub fn wait_for_turn(data: &Path) -> Result<File> {
    let path = make_private_folder(data)?.join(TURN_FILE);
    let turn = File::create(&path).and_then(|turn| turn.lock().map(|()| turn));
    turn.with_context(|| format!("cannot lock {}", path.display()))
}

pub fn given_token() -> Option<String> {
    std::env::var("LANEWISE_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
}

/// `LANEWISE_TOKEN`, or else a token that the data folder keeps for whoever can read it.
pub fn own_token(data: &Path) -> Result<String> {
    let path = data.join(TOKEN_FILE);
    let kept = || fs::read_to_string(&path).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    if let Some(token) = given_token().or_else(kept) {
        return Ok(token);
    }
    let token = new_token();
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
    file.and_then(|mut file| writeln!(file, "{token}")).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(token)
}

impl Daemon {
    /// Connections wait from here on, and are answered once [`Self::serve`] is called.
    pub fn bind(config: Config) -> Result<Self> {
        let data = make_private_folder(&config.data)?;
        let mut lock = OpenOptions::new().append(true).create(true).open(data.join(LOCK_FILE))?;
        // A worker that a crashed daemon was just starting holds the lock for an instant longer.
        let try_again = |_| {
            std::thread::sleep(Duration::from_millis(500));
            lock.try_lock()
        };
        if lock.try_lock().or_else(try_again).is_err() {
            bail!("another daemon is serving {} at {}", data.display(), running_in(&data).unwrap_or_default());
        }
        let listener =
            TcpListener::bind(&config.listen).with_context(|| format!("cannot listen on {}", config.listen))?;
        listener.set_nonblocking(true)?;
        let mut address = listener.local_addr()?;
        if !address.ip().is_loopback() && !config.is_https() {
            tracing::warn!(
                "tokens will cross the network in the clear: set tls_certificate and tls_key, or use a proxy"
            );
        }
        if crate::worker::confine::is_system(&data) {
            tracing::warn!("workers can read {}, which is among the system's files: move it", data.display());
        }
        if disk::is_on_network(&data) {
            tracing::warn!(
                "{} is on a network disk, where SQLite can lose data: move it to a local one",
                data.display()
            );
        }
        if address.ip().is_unspecified() {
            address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
        }
        let url =
            format!("{}://{address}{}", if config.tls_key.is_some() { "https" } else { "http" }, config.path_prefix());
        lock.set_len(0)?;
        lock.write_all(url.as_bytes())?;

        let token = own_token(&data)?;
        let runtime = tokio::runtime::Runtime::new()?;
        let tls = config.tls_certificate.as_ref().zip(config.tls_key.as_ref()).map(|(certificate, key)| {
            let loaded = runtime.block_on(RustlsConfig::from_pem_file(certificate, key));
            loaded.with_context(|| format!("cannot load {} and {}", certificate.display(), key.display()))
        });
        let tls = tls.transpose()?;
        let app = runtime.block_on(async { crate::app::new(config, Store::open(&data).await?, &token) })?;
        Ok(Self { url, token, app, listener, tls, runtime, _lock: lock })
    }

    /// For the administrator.
    pub fn sign_in_link(&self) -> Result<String> {
        let address = self.runtime.block_on(SecretAddress::to_sign_in(&self.app, ADMINISTRATOR))?;
        Ok(self.app.config.public_root().unwrap_or(self.url.clone()) + &address.path)
    }

    pub fn stopper(&self) -> CancellationToken {
        self.app.jobs.stopping.clone()
    }

    /// Until SIGINT, SIGTERM or its [stopper](Self::stopper). Then jobs end with a reason, and other requests get time to finish.
    pub fn serve(self) -> Result<()> {
        self.serve_heeding_signals_after(async {})
    }

    /// Until the cue, signals do to this process what they would with no daemon in it.
    pub fn serve_heeding_signals_after(self, cue: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Self { app, listener, tls, runtime, url, _lock, .. } = self;
        let served = runtime.block_on(async {
            tracing::info!(url, data = %app.store.folder.display(), "serving");
            app.store.keep_reserve();
            tokio::spawn(keep_up(app.clone()));
            let handle = axum_server::Handle::new();
            let stopper = handle.clone();
            let jobs = app.jobs.clone();
            let signalled = async {
                cue.await;
                let mut interrupt = signal(SignalKind::interrupt())?;
                let mut terminate = signal(SignalKind::terminate())?;
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                std::io::Result::Ok(())
            };
            tokio::spawn(async move {
                tokio::select! { Ok(()) = signalled => {}, () = jobs.stopping.cancelled() => {} }
                tracing::info!("stopping");
                jobs.stopping.cancel();
                stopper.graceful_shutdown(Some(SHUTDOWN_GRACE));
            });
            let server = axum_server::from_tcp(listener)?.handle(handle);
            let service = crate::api::router(app.clone()).into_make_service();
            match tls {
                Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(service).await?,
                None => server.acceptor(NoDelayAcceptor).serve(service).await?,
            }
            app.store.close().await;
            Ok(())
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        served
    }
}

async fn keep_up(app: App) {
    tracing::info!(devices = ?app.runner.devices().await.into_iter().map(|device| device.name).collect::<Vec<_>>());
    loop {
        match app.store.collect(app.config.keep_days, Store::GRACE).await {
            Ok(collected) if collected.sessions + collected.files > 0 => tracing::info!(?collected),
            Ok(_) => {}
            Err(error) => tracing::error!(%error, "cannot collect garbage"),
        }
        tokio::time::sleep(COLLECTION_PERIOD).await;
        tokio::task::block_in_place(|| app.runner.drop_driver_caches(COLLECTION_PERIOD));
    }
}
