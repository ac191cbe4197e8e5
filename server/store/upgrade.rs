//! What a migration cannot do in SQL. Each step does nothing to a folder that has had it.

use lanewise_stored::Stored;

use super::{Store, TableFile};
use crate::problem::Result;

impl Store {
    /// Before migration 3, a snapshot's table was part of its row.
    pub(super) async fn move_tables_to_files(&self) -> Result<()> {
        let unmoved = sqlx::query_scalar("SELECT id FROM marks WHERE kind = 'snapshots' AND table_blob IS NULL");
        let unmoved: Vec<i64> = unmoved.fetch_all(&self.pool).await?;
        for id in unmoved {
            let mut change = self.write().await?;
            let select = sqlx::query_scalar(
                "SELECT json_object('columns', body -> 'columns', 'states', body -> 'states') FROM marks
                 WHERE id = ? AND table_blob IS NULL",
            );
            // A command may be opening the folder at the same time.
            let Some(json) = select.bind(id).fetch_optional(&mut *change).await? else { continue };
            let blob = self.blobs.put(&TableFile { json }.to_bytes())?;
            let update = sqlx::query(
                "UPDATE marks SET table_blob = ?, body = json_remove(body, '$.columns', '$.states') WHERE id = ?",
            );
            update.bind(blob).bind(id).execute(&mut *change).await?;
            change.commit().await?;
        }
        Ok(())
    }
}
