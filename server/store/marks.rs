//! What people leave on a session: breakpoints, watches and snapshots. Each is kept as the JSON that they were given.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::FromRow;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::people::found;
use super::{Hash, Store};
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

    /// A session never has two that are the same, so a double click or a request that is sent again adds one.
    fn is_same_as(&self, other: &Self) -> bool;
}

#[derive(Clone, Debug, Serialize, ToSchema, FromRow)]
pub struct Saved<T> {
    pub id: i64,
    pub session: i64,
    pub author: String,
    pub created: String,
    #[serde(skip)]
    pub table_blob: Option<Hash>,
    #[serde(flatten)]
    #[sqlx(json)]
    pub body: T,
}

#[derive(Clone, Debug)]
pub struct Author {
    /// The person here who answers for the mark.
    pub id: i64,
    /// Who made it, if that was someone else.
    pub name: Option<String>,
}

pub struct NewMark {
    kind: MarkKind,
    body: Value,
    author: Author,
    /// Now, unless it is given.
    pub created: Option<String>,
    pub table_blob: Option<Hash>,
}

impl<T> Saved<T> {
    pub fn with_body<U>(self, convert: impl FnOnce(T) -> U) -> Saved<U> {
        let Self { id, session, author, created, table_blob, body } = self;
        Saved { id, session, author, created, table_blob, body: convert(body) }
    }
}

impl NewMark {
    pub fn new<T: Mark>(body: &T, author: Author) -> Self {
        let body = serde_json::to_value(body).expect("a mark is plain data");
        Self { kind: T::KIND, body, author, created: None, table_blob: None }
    }

    /// For another session, with the author and the time that it has.
    pub fn copy_of<T: Mark>(saved: &Saved<T>, copier: i64) -> Self {
        let author = Author { id: copier, name: Some(saved.author.clone()) };
        Self { created: Some(saved.created.clone()), ..Self::new(&saved.body, author) }
    }

    pub(super) async fn insert(&self, change: &mut sqlx::SqliteConnection, session: i64) -> sqlx::Result<i64> {
        let insert = sqlx::query_scalar(
            "INSERT INTO marks (session, kind, author, author_name, body, table_blob, created) VALUES (?, ?, ?, ?, ?, ?,
             coalesce(strftime('%Y-%m-%dT%H:%M:%SZ', ?), strftime('%Y-%m-%dT%H:%M:%SZ'))) RETURNING id",
        );
        let insert = insert.bind(session).bind(self.kind).bind(self.author.id).bind(&self.author.name);
        insert.bind(Json(&self.body)).bind(&self.table_blob).bind(&self.created).fetch_one(change).await
    }
}

async fn bodies<T: Mark>(change: &mut sqlx::SqliteConnection, session: i64) -> sqlx::Result<Vec<(i64, Json<T>)>> {
    let select = sqlx::query_as("SELECT id, body FROM marks WHERE session = ? AND kind = ? ORDER BY id");
    select.bind(session).bind(T::KIND).fetch_all(change).await
}

impl Store {
    /// Where the session has the same mark already, that one takes the new body.
    pub async fn add_mark<T: Mark>(&self, session: i64, mark: &NewMark) -> Result<Saved<T>> {
        let body = T::deserialize(&mark.body).map_err(Problem::internal)?;
        let mut change = self.write().await?;
        let others = bodies::<T>(&mut change, session).await?;
        let id = match others.iter().find(|(_, other)| other.is_same_as(&body)) {
            Some(&(id, _)) => {
                let update = sqlx::query("UPDATE marks SET body = ? WHERE id = ?").bind(Json(&body)).bind(id);
                update.execute(&mut *change).await?;
                id
            }
            None if others.len() >= MAX_MARKS_OF_A_KIND as usize => {
                let noun = T::NOUN;
                let count = others.len();
                return Err(Problem::invalid(format!(
                    "this would be {noun} {}, and a session's limit is {count}",
                    count + 1
                )));
            }
            None => mark.insert(&mut change, session).await?,
        };
        change.commit().await?;
        self.mark(session, id).await
    }

    /// Oldest first, from the one after `after`.
    pub async fn marks<T: Mark>(&self, session: i64, after: i64, limit: u32) -> Result<Vec<Saved<T>>> {
        let select = sqlx::query_as(
            "SELECT marks.id, session, coalesce(author_name, name) AS author, created, body, table_blob
             FROM marks JOIN people ON people.id = marks.author
             WHERE session = ? AND kind = ? AND marks.id > ? ORDER BY marks.id LIMIT ?",
        );
        Ok(select.bind(session).bind(T::KIND).bind(after).bind(limit).fetch_all(&self.pool).await?)
    }

    pub async fn all_marks<T: Mark>(&self, session: i64) -> Result<Vec<Saved<T>>> {
        self.marks(session, 0, MAX_MARKS_OF_A_KIND).await
    }

    pub async fn mark<T: Mark>(&self, session: i64, id: i64) -> Result<Saved<T>> {
        let first = self.marks(session, id.saturating_sub(1), 1).await?.pop();
        first.filter(|saved| saved.id == id).ok_or_else(|| Problem::not_found(format!("{} {id}", T::NOUN)))
    }

    pub async fn session_of_mark<T: Mark>(&self, id: i64) -> Result<i64> {
        let select = sqlx::query_scalar("SELECT session FROM marks WHERE id = ? AND kind = ?").bind(id).bind(T::KIND);
        select.fetch_optional(&self.pool).await?.ok_or_else(|| Problem::not_found(format!("{} {id}", T::NOUN)))
    }

    /// Reads and writes under one lock, so that two people's changes both last. A mark that the change makes the same
    /// as this one gives way to it.
    pub async fn change_mark<T: Mark>(
        &self,
        session: i64,
        id: i64,
        edit: impl FnOnce(&mut T) -> Result<()>,
    ) -> Result<Saved<T>> {
        let mut change = self.write().await?;
        let mut others = bodies::<T>(&mut change, session).await?;
        let index = others.iter().position(|&(other, _)| other == id);
        let (_, mut body) = others.remove(index.ok_or_else(|| Problem::not_found(format!("{} {id}", T::NOUN)))?);
        edit(&mut body)?;
        for (twin, _) in others.iter().filter(|(_, other)| other.is_same_as(&body)) {
            sqlx::query("DELETE FROM marks WHERE id = ?").bind(twin).execute(&mut *change).await?;
        }
        sqlx::query("UPDATE marks SET body = ? WHERE id = ?").bind(body).bind(id).execute(&mut *change).await?;
        change.commit().await?;
        self.mark(session, id).await
    }

    pub async fn delete_mark<T: Mark>(&self, session: i64, id: i64) -> Result<()> {
        let delete = || async {
            let delete = sqlx::query("DELETE FROM marks WHERE session = ? AND kind = ? AND id = ?");
            found(delete.bind(session).bind(T::KIND).bind(id).execute(&self.pool).await?, T::NOUN, id)
        };
        self.even_when_full(delete).await
    }
}
