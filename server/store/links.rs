//! Links, each of which opens one session, or those of one program. Only a secret's hash is ever stored.

use serde::Serialize;
use sqlx::FromRow;
use utoipa::ToSchema;

use super::people::found;
use super::{Store, hash_token, new_token};
use crate::problem::Result;

#[derive(Clone, Debug, Serialize, ToSchema, FromRow)]
pub struct Link {
    pub id: i64,
    pub session: i64,
    pub created: String,
    /// Whether its holders may also leave breakpoints, watches and snapshots.
    pub can_mark: bool,
    /// The program whose other sessions it opens too.
    pub program: Option<i64>,
    #[serde(skip)]
    pub maker: i64,
    /// The link's token, given only when it is made. The link is `/sessions/ID?token=SECRET`.
    #[sqlx(skip)]
    pub secret: Option<String>,
}

impl Store {
    pub async fn links(&self, session: i64) -> Result<Vec<Link>> {
        let select = sqlx::query_as("SELECT * FROM working_links WHERE session = ? ORDER BY id");
        Ok(select.bind(session).fetch_all(&self.pool).await?)
    }

    pub async fn add_link(&self, session: i64, maker: i64, can_mark: bool, program: Option<i64>) -> Result<Link> {
        let secret = new_token();
        let mut change = self.write().await?;
        let insert = sqlx::query_as(
            "INSERT INTO links (session, hash, maker, can_mark, program) VALUES (?, ?, ?, ?, ?) RETURNING *",
        );
        let insert =
            insert.bind(session).bind(hash_token(&secret).to_string()).bind(maker).bind(can_mark).bind(program);
        let link = insert.fetch_one(&mut *change).await?;
        change.commit().await?;
        Ok(Link { secret: Some(secret), ..link })
    }

    pub async fn revoke_link(&self, session: i64, id: i64) -> Result<()> {
        let delete = || async {
            let delete = sqlx::query("DELETE FROM links WHERE session = ? AND id = ?").bind(session).bind(id);
            found(delete.execute(&self.pool).await?, "link", id)
        };
        self.even_when_full(delete).await
    }

    /// It comes with the secret that was given.
    pub async fn link_with(&self, token: &str) -> Result<Option<Link>> {
        let select = sqlx::query_as("SELECT * FROM working_links WHERE hash = ?").bind(hash_token(token).to_string());
        let link = select.fetch_optional(&self.pool).await?;
        Ok(link.map(|link| Link { secret: Some(token.to_owned()), ..link }))
    }
}
