//! Jobs' last known status, so that one can be asked after across a restart.

use sqlx::types::Json;

use super::Store;
use crate::jobs::JobStatus;
use crate::problem::Result;

impl Store {
    pub async fn add_job(&self, owner: i64, status: &JobStatus) -> Result<i64> {
        let insert = sqlx::query("INSERT INTO jobs (owner, status) VALUES (?, ?)").bind(owner).bind(Json(status));
        Ok(insert.execute(&self.pool).await?.last_insert_rowid())
    }

    pub async fn save_job(&self, status: &JobStatus) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET status = ? WHERE id = ?").bind(Json(status)).bind(status.id);
        Ok(update.execute(&self.pool).await.map(drop)?)
    }

    /// With its owner.
    pub async fn job(&self, id: i64) -> Result<Option<(i64, JobStatus)>> {
        let row =
            sqlx::query_as("SELECT owner, status FROM jobs WHERE id = ?").bind(id).fetch_optional(&self.pool).await?;
        Ok(row.map(|(owner, Json(status))| (owner, JobStatus { id, ..status })))
    }
}
