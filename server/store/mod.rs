//! The data folder: SQLite for rows, and files named by their hash for all that is large.
//! A file is on disk before the row that names it, so whatever was acknowledged reads back after a crash.

mod blobs;
pub mod disk;
mod jobs;
mod links;
mod marks;
mod people;
mod programs;
mod sessions;
mod split_launch;
mod upgrade;
mod upkeep;

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
pub use blobs::{Blobs, Hash, TableFile};
pub use links::Link;
pub use marks::{Author, Mark, MarkKind, NewMark, Saved};
pub use people::{ADMINISTRATOR, Person, Role, SIGN_IN_MINUTES, Token, hash_token, new_token};
pub use programs::ProgramMember;
use sessions::select_sessions;
pub use sessions::{NewRun, NewSession, Search, SessionRow, Visibility};
pub use split_launch::SplitLaunch;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

const DATABASE: &str = "lanewise.db";

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
    pub blobs: Blobs,
    pool: SqlitePool,
    /// Read-locked from the writing of a file to that of the row that names it.
    unnamed_blobs: Arc<RwLock<()>>,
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
            // A short log fits in the reserve, and so can be emptied on a full disk.
            .pragma("wal_autocheckpoint", "128")
            .busy_timeout(Duration::from_secs(30));
        let pool = SqlitePoolOptions::new().max_connections(8).test_before_acquire(false).connect_with(options).await;
        let pool = pool.with_context(|| format!("cannot open the database in {}", folder.display()))?;
        let migrated = sqlx::migrate!().run(&pool).await;
        migrated.with_context(|| {
            format!("cannot use the database in {}, which a later lanewise may have made", folder.display())
        })?;
        let blobs = Blobs(make_private_folder(&folder.join("blobs"))?);
        let store = Self { blobs, folder, pool, unnamed_blobs: Arc::default() };
        store.move_tables_to_files().await?;
        Ok(store)
    }

    /// While this is held, deleting a session deletes no file, since an equal one may be about to get a new row.
    pub async fn writing_blobs(&self) -> OwnedRwLockReadGuard<()> {
        self.unnamed_blobs.clone().read_owned().await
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
