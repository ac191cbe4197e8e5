//! People, their tokens, and sessions' read-only links. Only a token's hash is ever stored.

use base64::Engine;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use super::Store;
use crate::problem::{Problem, Result};

/// The person whom the daemon's own token names.
pub const ADMINISTRATOR: i64 = 1;
const MAX_NAME_CHARACTERS: usize = 100;

/// Each may do all that the one before may.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum, sqlx::Type,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum Role {
    /// Opens the team's sessions, and changes nothing
    Viewer,
    /// Makes sessions, breakpoints and snapshots
    Member,
    /// Manages people, and every session
    Administrator,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Person {
    pub id: i64,
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Token {
    pub id: i64,
    pub label: String,
    pub created: String,
    /// The token itself, given only when it is made.
    #[sqlx(skip)]
    pub secret: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema, FromRow)]
pub struct Link {
    pub id: i64,
    pub session: i64,
    pub created: String,
    /// The link's token, given only when it is made. The link is `/sessions/ID?token=SECRET`.
    #[sqlx(skip)]
    pub secret: Option<String>,
}

pub fn new_token() -> String {
    format!("lw_{}", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

/// Tokens are long and random, so a fast hash with no salt is enough.
pub fn hash_token(token: &str) -> blake3::Hash {
    blake3::hash(token.as_bytes())
}

fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARACTERS || name.contains(char::is_control) {
        return Err(Problem::invalid(format!("{what} is 1 to {MAX_NAME_CHARACTERS} characters on one line")));
    }
    Ok(())
}

impl Store {
    pub async fn people(&self) -> Result<Vec<Person>> {
        Ok(sqlx::query_as("SELECT * FROM people WHERE role NOT NULL ORDER BY name").fetch_all(&self.pool).await?)
    }

    pub async fn person(&self, id: i64) -> Result<Person> {
        let person = sqlx::query_as("SELECT * FROM people WHERE id = ? AND role NOT NULL").bind(id);
        person.fetch_optional(&self.pool).await?.ok_or_else(|| Problem::not_found(format!("person {id}")))
    }

    /// Someone who was removed gets their sessions back with their name.
    pub async fn add_person(&self, name: &str, role: Role) -> Result<Person> {
        check_name("a name", name)?;
        let added = sqlx::query_as(
            "INSERT INTO people (name, role) VALUES (?, ?)
             ON CONFLICT (name) DO UPDATE SET role = excluded.role WHERE role IS NULL RETURNING *",
        );
        let added: Vec<Person> = added.bind(name.trim()).bind(role).fetch_all(&self.pool).await?;
        let taken =
            || Problem::new(axum::http::StatusCode::CONFLICT, format!("there is already someone called {name}"));
        added.into_iter().next().ok_or_else(taken)
    }

    /// No role removes the person and their tokens. Their sessions stay.
    pub async fn set_role(&self, id: i64, role: Option<Role>) -> Result<()> {
        if self.person(id).await?.id == ADMINISTRATOR {
            return Err(Problem::invalid("the daemon's own administrator cannot be changed or removed"));
        }
        let mut change = self.write().await?;
        sqlx::query("UPDATE people SET role = ? WHERE id = ?").bind(role).bind(id).execute(&mut *change).await?;
        if role.is_none() {
            sqlx::query("DELETE FROM tokens WHERE person = ?").bind(id).execute(&mut *change).await?;
        }
        Ok(change.commit().await?)
    }

    pub async fn tokens(&self, person: i64) -> Result<Vec<Token>> {
        self.person(person).await?;
        Ok(sqlx::query_as("SELECT * FROM tokens WHERE person = ? ORDER BY id")
            .bind(person)
            .fetch_all(&self.pool)
            .await?)
    }

    pub async fn add_token(&self, person: i64, label: &str) -> Result<Token> {
        check_name("a label", label)?;
        self.person(person).await?;
        let (secret, mut change) = (new_token(), self.write().await?);
        let insert = sqlx::query_as("INSERT INTO tokens (person, hash, label) VALUES (?, ?, ?) RETURNING *");
        let token =
            insert.bind(person).bind(hash_token(&secret).to_string()).bind(label).fetch_one(&mut *change).await?;
        change.commit().await?;
        Ok(Token { secret: Some(secret), ..token })
    }

    pub async fn revoke_token(&self, person: i64, id: i64) -> Result<()> {
        let delete = sqlx::query("DELETE FROM tokens WHERE person = ? AND id = ?").bind(person).bind(id);
        found(delete.execute(&self.pool).await?, "token", id)
    }

    pub async fn person_with(&self, token: &str) -> Result<Option<Person>> {
        let select = sqlx::query_as(
            "SELECT people.* FROM tokens JOIN people ON people.id = person WHERE hash = ? AND role NOT NULL",
        );
        Ok(select.bind(hash_token(token).to_string()).fetch_optional(&self.pool).await?)
    }

    pub async fn links(&self, session: i64) -> Result<Vec<Link>> {
        Ok(sqlx::query_as("SELECT * FROM links WHERE session = ? ORDER BY id")
            .bind(session)
            .fetch_all(&self.pool)
            .await?)
    }

    pub async fn add_link(&self, session: i64) -> Result<Link> {
        let (secret, mut change) = (new_token(), self.write().await?);
        let insert = sqlx::query_as("INSERT INTO links (session, hash) VALUES (?, ?) RETURNING *");
        let link = insert.bind(session).bind(hash_token(&secret).to_string()).fetch_one(&mut *change).await?;
        change.commit().await?;
        Ok(Link { secret: Some(secret), ..link })
    }

    pub async fn revoke_link(&self, session: i64, id: i64) -> Result<()> {
        let delete = sqlx::query("DELETE FROM links WHERE session = ? AND id = ?").bind(session).bind(id);
        found(delete.execute(&self.pool).await?, "link", id)
    }

    pub async fn link_with(&self, token: &str) -> Result<Option<Link>> {
        let select = sqlx::query_as("SELECT * FROM links WHERE hash = ?").bind(hash_token(token).to_string());
        Ok(select.fetch_optional(&self.pool).await?)
    }
}

pub(super) fn found(result: sqlx::sqlite::SqliteQueryResult, what: &str, id: i64) -> Result<()> {
    if result.rows_affected() > 0 { Ok(()) } else { Err(Problem::not_found(format!("{what} {id}"))) }
}
