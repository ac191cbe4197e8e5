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
        sqlx::query("DELETE FROM jobs WHERE created < date('now', '-7 days')").execute(&self.pool).await?;
        let expire = sqlx::query(
            "DELETE FROM sessions WHERE ?1 > 0 AND opened < date('now', -?1 || ' days')
             AND id NOT IN (SELECT session FROM marks WHERE kind = 'snapshots')",
        );
        let sessions = expire.bind(keep_days).execute(&self.pool).await?.rows_affected();
        let (named, folder) = (self.named_blobs().await?, self.blobs.0.clone());
        let sweep = move || {
            let mut collected = Collected { sessions, ..Collected::default() };
            for entry in fs::read_dir(folder)?.flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                let is_old = metadata.modified()?.elapsed().is_ok_and(|age| age >= grace);
                if is_old && !named.contains(&Hash(entry.file_name().to_string_lossy().into_owned())) {
                    fs::remove_file(entry.path())?;
                    (collected.files, collected.bytes) = (collected.files + 1, collected.bytes + metadata.len());
                }
            }
            Ok(collected)
        };
        tokio::task::spawn_blocking(sweep).await?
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
        let select = sqlx::query_scalar(
            "SELECT program_blob FROM sessions UNION SELECT launch_blob FROM sessions UNION SELECT plan_blob FROM sessions
             UNION SELECT run_blob FROM runs UNION SELECT data_blob FROM data_files UNION SELECT buffer_blob FROM buffers",
        );
        Ok(select.fetch_all(&self.pool).await?.into_iter().collect())
    }
}
