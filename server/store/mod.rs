//! The data folder: SQLite for rows, and files named by their hash for all that is large.
//! A file is on disk before the row that names it, so whatever was acknowledged reads back after a crash.

mod blobs;
mod jobs;
mod marks;
mod people;
mod sessions;
mod upkeep;

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
pub use blobs::{Blobs, Hash};
pub use marks::{Mark, MarkKind, Saved};
pub use people::{ADMINISTRATOR, Link, Person, Role, Token, hash_token, new_token};
pub use sessions::{NewRun, NewSession, SessionRow, Visibility};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

const DATABASE: &str = "lanewise.db";

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
    pub blobs: Blobs,
    pool: SqlitePool,
}

impl Store {
    /// Makes the folder if need be. Commands may open it while a daemon has it open.
    pub async fn open(folder: &Path) -> anyhow::Result<Self> {
        let folder = make_private_folder(folder)?;
        let options = SqliteConnectOptions::new()
            .filename(folder.join(DATABASE))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30));
        let pool = SqlitePoolOptions::new().max_connections(8).test_before_acquire(false).connect_with(options).await;
        let pool = pool.with_context(|| format!("cannot open the database in {}", folder.display()))?;
        let migrated = sqlx::migrate!().run(&pool).await;
        migrated.with_context(|| {
            format!("cannot use the database in {}, which a later lanewise may have made", folder.display())
        })?;
        Ok(Self { blobs: Blobs(make_private_folder(&folder.join("blobs"))?), folder, pool })
    }

    /// Takes the write lock at once: a reader that later wants it would fail in place of waiting.
    async fn write(&self) -> sqlx::Result<sqlx::SqliteTransaction<'static>> {
        self.pool.begin_with("BEGIN IMMEDIATE").await
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

/// Gives its real path.
pub fn make_private_folder(folder: &Path) -> anyhow::Result<PathBuf> {
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.and_then(|()| folder.canonicalize()).with_context(|| format!("cannot make the folder {}", folder.display()))
}
