//! People, their tokens and their sign-in codes. Only a secret's hash is ever stored.

use base64::Engine;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;

use super::Store;
use crate::problem::{Problem, Result};

/// The person whom the daemon's own token names.
pub const ADMINISTRATOR: i64 = 1;
const MAX_NAME_CHARACTERS: usize = 100;
pub const SIGN_IN_MINUTES: u32 = 10;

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
    /// Whether this request came with it, so that revoking it locks the caller out.
    #[sqlx(default)]
    pub is_in_use: bool,
    /// The token itself, given only when it is made.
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

    pub async fn removed_names(&self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar("SELECT name FROM people WHERE role IS NULL ORDER BY name").fetch_all(&self.pool).await?)
    }

    /// Always a new person. A removed namesake's work stays theirs, under a name that says so.
    pub async fn add_person(&self, name: &str, role: Role) -> Result<Person> {
        check_name("a name", name)?;
        let mut change = self.write().await?;
        let step_aside =
            sqlx::query("UPDATE people SET name = name || ' (removed, #' || id || ')' WHERE name = ? AND role IS NULL");
        step_aside.bind(name.trim()).execute(&mut *change).await?;
        let insert = sqlx::query_as("INSERT INTO people (name, role) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING *");
        let added = insert.bind(name.trim()).bind(role).fetch_optional(&mut *change).await?;
        change.commit().await?;
        added.ok_or_else(|| Problem::conflict(format!("there is already someone called {name}")))
    }

    /// Brings a removed person back, with their sessions.
    pub async fn restore_person(&self, name: &str, role: Role) -> Result<Person> {
        let mut change = self.write().await?;
        let update = sqlx::query_as("UPDATE people SET role = ? WHERE name = ? AND role IS NULL RETURNING *");
        let restored = update.bind(role).bind(name.trim()).fetch_optional(&mut *change).await?;
        change.commit().await?;
        restored.ok_or_else(|| Problem::not_found(format!("removed person called {name}")))
    }

    /// No role removes the person, with every token, code and link of theirs. Their sessions stay.
    pub async fn set_role(&self, id: i64, role: Option<Role>) -> Result<()> {
        const REVOCATIONS: [&str; 3] = [
            "DELETE FROM tokens WHERE person = ?",
            "DELETE FROM sign_in_codes WHERE person = ?",
            "DELETE FROM links WHERE maker = ?",
        ];
        if self.person(id).await?.id == ADMINISTRATOR {
            return Err(Problem::invalid("the daemon's own administrator cannot be changed or removed"));
        }
        let update = || async {
            let mut change = self.write().await?;
            sqlx::query("UPDATE people SET role = ? WHERE id = ?").bind(role).bind(id).execute(&mut *change).await?;
            if role.is_none() {
                for revocation in REVOCATIONS {
                    sqlx::query(revocation).bind(id).execute(&mut *change).await?;
                }
            }
            Ok(change.commit().await?)
        };
        self.even_when_full(update).await
    }

    pub async fn tokens(&self, person: i64, in_use: Option<blake3::Hash>) -> Result<Vec<Token>> {
        self.person(person).await?;
        let select = sqlx::query_as("SELECT *, hash IS ? AS is_in_use FROM tokens WHERE person = ? ORDER BY id");
        Ok(select.bind(in_use.map(|hash| hash.to_string())).bind(person).fetch_all(&self.pool).await?)
    }

    pub async fn add_token(&self, person: i64, label: &str) -> Result<Token> {
        check_name("a label", label)?;
        self.person(person).await?;
        let secret = new_token();
        let mut change = self.write().await?;
        let insert = sqlx::query_as("INSERT INTO tokens (person, hash, label) VALUES (?, ?, ?) RETURNING *");
        let token =
            insert.bind(person).bind(hash_token(&secret).to_string()).bind(label).fetch_one(&mut *change).await?;
        change.commit().await?;
        Ok(Token { secret: Some(secret), ..token })
    }

    pub async fn revoke_token(&self, person: i64, id: i64) -> Result<()> {
        let delete = || async {
            let delete = sqlx::query("DELETE FROM tokens WHERE person = ? AND id = ?").bind(person).bind(id);
            found(delete.execute(&self.pool).await?, "token", id)
        };
        self.even_when_full(delete).await
    }

    pub async fn person_with(&self, token: &str) -> Result<Option<Person>> {
        let select = sqlx::query_as(
            "SELECT people.* FROM tokens JOIN people ON people.id = person WHERE hash = ? AND role NOT NULL",
        );
        Ok(select.bind(hash_token(token).to_string()).fetch_optional(&self.pool).await?)
    }

    /// A secret that is safe in an address, since it works once and not for long.
    pub async fn add_sign_in_code(&self, person: i64) -> Result<String> {
        let code = new_token();
        let insert = sqlx::query("INSERT INTO sign_in_codes VALUES (?, ?, unixepoch() + 60 * ?)");
        insert.bind(hash_token(&code).to_string()).bind(person).bind(SIGN_IN_MINUTES).execute(&self.pool).await?;
        Ok(code)
    }

    /// Spends a code on a new token, which its person can revoke like any other.
    pub async fn redeem_sign_in_code(&self, code: &str) -> Result<Option<String>> {
        let spend =
            sqlx::query_scalar("DELETE FROM sign_in_codes WHERE hash = ? AND expires > unixepoch() RETURNING person");
        match spend.bind(hash_token(code).to_string()).fetch_all(&self.pool).await?[..] {
            [person] => Ok(self.add_token(person, "browser").await?.secret),
            _ => Ok(None),
        }
    }
}

pub(super) fn found(result: sqlx::sqlite::SqliteQueryResult, what: &str, id: i64) -> Result<()> {
    if result.rows_affected() > 0 { Ok(()) } else { Err(Problem::not_found(format!("{what} {id}"))) }
}
