//! `lanewise serve` and `sign-in`, and the options of every command that opens a data folder.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use tracing_subscriber::EnvFilter;

use super::client::Client;
use crate::config::Config;
use crate::daemon::Daemon;
use crate::store::SIGN_IN_MINUTES;

#[derive(Default, clap::Args)]
pub struct Folder {
    /// The data folder [default: ~/.local/share/lanewise/data]
    #[arg(long, value_name = "DIR", global = true)]
    data: Option<PathBuf>,
    /// The settings [default: ~/.config/lanewise/config.toml]
    #[arg(long, value_name = "FILE", env = "LANEWISE_CONFIG", global = true)]
    config: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(
    after_help = "LANEWISE_TOKEN, when set, is an administrator's token. Otherwise the data folder keeps one in `token`.

Example:
  lanewise serve --listen 127.0.0.1:7432 --data /var/lib/lanewise"
)]
pub struct Serve {
    /// The address and port [default: 127.0.0.1:7432]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    folder: Folder,
}

#[derive(clap::Args)]
#[command(after_help = "It signs in the person of LANEWISE_TOKEN, or else the data folder's administrator.")]
pub struct SignIn {
    #[command(flatten)]
    folder: Folder,
}

pub fn print_sign_in_link(link: &str) {
    eprintln!("This link signs one browser in as you, within {SIGN_IN_MINUTES} minutes. Keep it to yourself.");
    println!("{link}");
}

impl SignIn {
    pub fn run(self) -> Result<()> {
        let client = Client::connect_or_use(&self.folder)?;
        client.offer_sign_in()?;
        client.finish()
    }
}

impl Folder {
    pub fn config(&self) -> Result<Config> {
        let file = self.config.clone().or(std::env::var_os("LANEWISE_CONFIG").map(PathBuf::from));
        let config = Config::load(file.as_deref())?;
        Ok(Config { data: self.data.clone().unwrap_or(config.data), ..config })
    }
}

impl Serve {
    pub fn config(&self) -> Result<Config> {
        let config = self.folder.config()?;
        Ok(Config { listen: self.listen.clone().unwrap_or(config.listen), ..config })
    }

    pub fn run(self) -> Result<()> {
        let config = self.config()?;
        let filter = EnvFilter::try_from_env("LANEWISE_LOG").unwrap_or_else(|_| "warn,lanewise=info".into());
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal());
        if config.json_logs {
            logs.json().init()
        } else {
            logs.init()
        }
        let daemon = Daemon::bind(config)?;
        // A log is no place for a secret. With no link, as on a full disk, the token still signs in.
        if std::io::stdout().is_terminal()
            && let Ok(link) = daemon.sign_in_link()
        {
            print_sign_in_link(&link);
        }
        daemon.serve()
    }
}
