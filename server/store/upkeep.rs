//! Retention, garbage collection and backup. All are safe while a daemon is using the folder.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{DATABASE, Hash, Store, make_private_folder};

#[derive(Debug, Default)]
pub struct Collected {
    pub sessions: u64,
    pub files: u64,
    pub bytes: u64,
}

impl Store {
    /// A file this new may belong to a row that is about to be written, or to a backup that is under way.
    pub const GRACE: Duration = Duration::from_secs(3600);

    /// Deletes sessions with no snapshot that nobody opened for `keep_days`, then the files that no row names.
    pub async fn collect(&self, keep_days: u32, grace: Duration) -> Result<Collected> {
        let _no_backup = self.lock_blobs().await?;
        let sessions = self.even_when_full(|| self.expire(keep_days)).await?;
        let named = self.named_blobs().await?;
        let folder = self.blobs.0.clone();
        let sweep = move || {
            let mut collected = Collected { sessions, ..Collected::default() };
            for entry in fs::read_dir(folder)?.flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                let is_old = metadata.modified()?.elapsed().is_ok_and(|age| age >= grace);
                if is_old && !named.contains(&Hash(entry.file_name().to_string_lossy().into_owned())) {
                    fs::remove_file(entry.path())?;
                    collected.files += 1;
                    collected.bytes += metadata.len();
                }
            }
            Ok(collected)
        };
        let collected = tokio::task::spawn_blocking(sweep).await?;
        self.keep_reserve();
        collected
    }

    /// Gives the number of sessions that went.
    async fn expire(&self, keep_days: u32) -> crate::problem::Result<u64> {
        sqlx::query("DELETE FROM jobs WHERE created < date('now', '-7 days')").execute(&self.pool).await?;
        sqlx::query("DELETE FROM sign_in_codes WHERE expires < unixepoch()").execute(&self.pool).await?;
        let expire = sqlx::query(
            "DELETE FROM sessions WHERE ?1 > 0 AND opened < date('now', -?1 || ' days')
             AND id NOT IN (SELECT session FROM marks WHERE kind = 'snapshots')",
        );
        Ok(expire.bind(keep_days).execute(&self.pool).await?.rows_affected())
    }

    /// Deletes those of a deleted session's files that no other needs. Only the folder's daemon may call it.
    pub async fn free(&self, blobs: Vec<Hash>) -> Result<()> {
        let _no_backup = self.lock_blobs().await?;
        let _no_writer = self.unnamed_blobs.write().await;
        let select = sqlx::query_scalar("SELECT value FROM json_each(?) EXCEPT SELECT blob FROM named_blobs");
        let unnamed: Vec<Hash> = select.bind(sqlx::types::Json(blobs)).fetch_all(&self.pool).await?;
        for hash in unnamed {
            tokio::fs::remove_file(self.blobs.0.join(hash.0)).await.ok();
        }
        self.keep_reserve();
        Ok(())
    }

    /// Makes `destination` a data folder with the rows of one instant. Gives the files that were too damaged to copy.
    pub async fn copy_to(&self, destination: &Path) -> Result<Vec<String>> {
        let destination = make_private_folder(destination)?;
        ensure!(fs::read_dir(&destination)?.next().is_none(), "{} is not empty", destination.display());
        let _no_collection = self.lock_blobs().await?;
        // The database moves into place last, so a copy that was cut short never passes for a whole one.
        let staging = tempfile::tempdir_in(&destination)?;
        let database = staging.path().join(DATABASE);
        sqlx::query("VACUUM INTO ?")
            .bind(database.to_str().context("the path is not UTF-8")?)
            .execute(&self.pool)
            .await?;
        let copy = Self::open(staging.path()).await?;
        let mut damaged = Vec::new();
        for hash in copy.named_blobs().await? {
            match self.blobs.get(&hash) {
                Ok(bytes) => drop(copy.blobs.put(&bytes)?),
                Err(_) => damaged.push(format!("blobs/{}", hash.0)),
            }
        }
        copy.close().await;
        File::open(&database)?.sync_all()?;
        fs::rename(&copy.blobs.0, destination.join("blobs"))?;
        fs::rename(database, destination.join(DATABASE))?;
        File::open(destination)?.sync_all()?;
        Ok(damaged)
    }

    pub fn exists_in(folder: &Path) -> bool {
        folder.join(DATABASE).is_file()
    }

    async fn lock_blobs(&self) -> Result<File> {
        let folder = File::open(&self.blobs.0)?;
        Ok(tokio::task::spawn_blocking(|| folder.lock().map(|()| folder)).await??)
    }

    async fn named_blobs(&self) -> Result<HashSet<Hash>> {
        let select = sqlx::query_scalar("SELECT DISTINCT blob FROM named_blobs");
        Ok(select.fetch_all(&self.pool).await?.into_iter().collect())
    }
}
