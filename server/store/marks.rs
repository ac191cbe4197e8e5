//! What people leave on a session: breakpoints, watches and snapshots. Each is kept as the JSON that they were given.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::Store;
use super::people::found;
use crate::problem::{Problem, Result};

const MAX_MARKS_OF_A_KIND: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum MarkKind {
    Breakpoints,
    Watches,
    Snapshots,
}

pub trait Mark: Serialize + DeserializeOwned + Send + Sync + Unpin + 'static {
    const KIND: MarkKind;
    const NOUN: &'static str;
}

#[derive(Clone, Debug, Serialize, ToSchema, FromRow)]
pub struct Saved<T> {
    pub id: i64,
    pub session: i64,
    pub author: String,
    pub created: String,
    #[serde(flatten)]
    #[sqlx(json)]
    pub body: T,
}

impl Store {
    pub async fn add_mark<T: Mark>(&self, session: i64, author: i64, body: &T) -> Result<Saved<T>> {
        let mut change = self.write().await?;
        let count =
            sqlx::query_scalar("SELECT count(*) FROM marks WHERE session = ? AND kind = ?").bind(session).bind(T::KIND);
        let count: u32 = count.fetch_one(&mut *change).await?;
        if count >= MAX_MARKS_OF_A_KIND {
            return Err(Problem::invalid(format!(
                "this would be {} {}, and a session's limit is {count}",
                T::NOUN,
                count + 1
            )));
        }
        let id = insert(&mut change, session, T::KIND, author, body).await?;
        change.commit().await?;
        self.mark(session, id).await
    }

    /// Oldest first, from the one after `after`.
    pub async fn marks<T: Mark>(&self, session: i64, after: i64, limit: u32) -> Result<Vec<Saved<T>>> {
        let select = sqlx::query_as(
            "SELECT marks.id, session, name AS author, created, body FROM marks JOIN people ON people.id = marks.author
             WHERE session = ? AND kind = ? AND marks.id > ? ORDER BY marks.id LIMIT ?",
        );
        Ok(select.bind(session).bind(T::KIND).bind(after).bind(limit).fetch_all(&self.pool).await?)
    }

    pub async fn all_marks<T: Mark>(&self, session: i64) -> Result<Vec<T>> {
        Ok(self.marks(session, 0, MAX_MARKS_OF_A_KIND).await?.into_iter().map(|saved| saved.body).collect())
    }

    pub async fn mark<T: Mark>(&self, session: i64, id: i64) -> Result<Saved<T>> {
        let first = self.marks(session, id.saturating_sub(1), 1).await?.pop();
        first.filter(|saved| saved.id == id).ok_or_else(|| Problem::not_found(format!("{} {id}", T::NOUN)))
    }

    pub async fn session_of_mark<T: Mark>(&self, id: i64) -> Result<i64> {
        let select = sqlx::query_scalar("SELECT session FROM marks WHERE id = ? AND kind = ?").bind(id).bind(T::KIND);
        select.fetch_optional(&self.pool).await?.ok_or_else(|| Problem::not_found(format!("{} {id}", T::NOUN)))
    }

    /// Reads and writes under one lock, so that two people's changes to different fields both last.
    pub async fn change_mark<T: Mark>(&self, session: i64, id: i64, edit: impl FnOnce(&mut T)) -> Result<Saved<T>> {
        let mut change = self.write().await?;
        let select = sqlx::query_scalar("SELECT body FROM marks WHERE session = ? AND kind = ? AND id = ?");
        let body: Option<Json<T>> = select.bind(session).bind(T::KIND).bind(id).fetch_optional(&mut *change).await?;
        let mut body = body.ok_or_else(|| Problem::not_found(format!("{} {id}", T::NOUN)))?;
        edit(&mut body);
        sqlx::query("UPDATE marks SET body = ? WHERE id = ?").bind(body).bind(id).execute(&mut *change).await?;
        change.commit().await?;
        self.mark(session, id).await
    }

    pub async fn delete_mark<T: Mark>(&self, session: i64, id: i64) -> Result<()> {
        let delete = sqlx::query("DELETE FROM marks WHERE session = ? AND kind = ? AND id = ?");
        found(delete.bind(session).bind(T::KIND).bind(id).execute(&self.pool).await?, T::NOUN, id)
    }
}

pub(super) async fn insert(
    change: &mut sqlx::SqliteConnection,
    session: i64,
    kind: MarkKind,
    author: i64,
    body: &(impl Serialize + Sync),
) -> sqlx::Result<i64> {
    let insert = sqlx::query_scalar("INSERT INTO marks (session, kind, author, body) VALUES (?, ?, ?, ?) RETURNING id");
    insert.bind(session).bind(kind).bind(author).bind(Json(body)).fetch_one(change).await
}
