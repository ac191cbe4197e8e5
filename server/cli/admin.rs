//! The commands for whoever runs a daemon. They work on its data folder directly, whether or not it is being served.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;

use super::counted;
use super::serve::Folder;
use crate::store::{Person, Role, Store};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanewise people add ci --role member --data /var/lib/lanewise")]
pub struct People {
    #[command(subcommand)]
    action: PeopleAction,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Subcommand)]
enum PeopleAction {
    /// List everyone with their role
    List,
    /// Add a person, and print their first token
    Add {
        name: String,
        #[arg(long, default_value = "member")]
        role: Role,
        /// Bring back the removed person of this name, with their sessions
        #[arg(long)]
        restore: bool,
    },
    /// Change a person's role
    Role { name: String, role: Role },
    /// Remove a person, with their tokens and links, and keep their sessions
    Remove { name: String },
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanewise token add ci --label nightly")]
pub struct Tokens {
    #[command(subcommand)]
    action: TokenAction,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Subcommand)]
enum TokenAction {
    /// List a person's tokens
    List { name: String },
    /// Make a token and print it
    Add {
        name: String,
        #[arg(long, default_value = "token")]
        label: String,
    },
    /// Revoke a token by its number
    Revoke { name: String, id: i64 },
}

#[derive(clap::Args)]
pub struct Backup {
    /// A new or empty folder
    destination: PathBuf,
    #[command(flatten)]
    folder: Folder,
}

#[derive(clap::Args)]
#[command(after_help = "The data folder must be new or empty, so that a restore loses nothing.")]
pub struct Restore {
    backup: PathBuf,
    #[command(flatten)]
    folder: Folder,
}

#[derive(clap::Args)]
pub struct Gc {
    #[command(flatten)]
    folder: Folder,
}

fn with_store(folder: &Path, work: impl AsyncFnOnce(&Store) -> Result<()>) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let store = Store::open(folder).await?;
        let result = work(&store).await;
        store.close().await;
        result
    })
}

fn with_existing_store(folder: &Path, work: impl AsyncFnOnce(&Store) -> Result<()>) -> Result<()> {
    ensure!(Store::exists_in(folder), "{} is not a lanewise data folder", folder.display());
    with_store(folder, work)
}

async fn named(store: &Store, name: &str) -> Result<Person> {
    let found = store.people().await?.into_iter().find(|person| person.name.eq_ignore_ascii_case(name));
    found.with_context(|| format!("there is nobody called {name} in {}", store.folder.display()))
}

async fn print_new_token(store: &Store, person: Person, label: &str) -> Result<()> {
    println!("{}", store.add_token(person.id, label).await?.secret.unwrap_or_default());
    Ok(())
}

async fn add_anew(store: &Store, name: &str, role: Role) -> Result<Person> {
    let has_namesake = store.removed_names().await?.iter().any(|removed| removed.eq_ignore_ascii_case(name.trim()));
    let person = store.add_person(name, role).await?;
    if has_namesake {
        eprintln!("note: this is a new person, with none of the removed {name}'s sessions; --restore brings one back");
    }
    Ok(person)
}

impl People {
    pub fn run(self) -> Result<()> {
        with_store(&self.folder.config()?.data, async |store| {
            match self.action {
                PeopleAction::List => store
                    .people()
                    .await?
                    .iter()
                    .for_each(|person| println!("{}\t{}", person.name, format!("{:?}", person.role).to_lowercase())),
                PeopleAction::Add { name, role, restore } => {
                    let person = if restore {
                        store.restore_person(&name, role).await?
                    } else {
                        add_anew(store, &name, role).await?
                    };
                    print_new_token(store, person, "first").await?
                }
                PeopleAction::Role { name, role } => store.set_role(named(store, &name).await?.id, Some(role)).await?,
                PeopleAction::Remove { name } => store.set_role(named(store, &name).await?.id, None).await?,
            }
            Ok(())
        })
    }
}

impl Tokens {
    pub fn run(self) -> Result<()> {
        with_existing_store(&self.folder.config()?.data, async |store| {
            match self.action {
                TokenAction::List { name } => {
                    let tokens = store.tokens(named(store, &name).await?.id, None).await?;
                    tokens.iter().for_each(|token| println!("{}\t{}\t{}", token.id, token.created, token.label));
                }
                TokenAction::Add { name, label } => print_new_token(store, named(store, &name).await?, &label).await?,
                TokenAction::Revoke { name, id } => store.revoke_token(named(store, &name).await?.id, id).await?,
            }
            Ok(())
        })
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    with_existing_store(from, async |store| match &store.copy_to(to).await?[..] {
        [] => Ok(()),
        damaged => {
            bail!("{} has all but these files, which are damaged or missing: {}", to.display(), damaged.join(", "))
        }
    })
}

impl Backup {
    pub fn run(self) -> Result<()> {
        copy(&self.folder.config()?.data, &self.destination)
    }
}

impl Restore {
    pub fn run(self) -> Result<()> {
        copy(&self.backup, &self.folder.config()?.data)
    }
}

impl Gc {
    pub fn run(self) -> Result<()> {
        let config = self.folder.config()?;
        with_existing_store(&config.data, async |store| {
            let collected = store.collect(config.keep_days, Store::GRACE).await?;
            let sessions = counted(collected.sessions as usize, "session");
            let files = counted(collected.files as usize, "file");
            println!("deleted {sessions} and {files}, freeing {}", indicatif::HumanBytes(collected.bytes));
            Ok(())
        })
    }
}
