//! Sessions and their runs. A session appears in one transaction, with its first run and its marks.

use lanewise_trace::Request;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::people::found;
use super::{Hash, NewMark, Person, Role, Store};
use crate::device::EngineName;
use crate::problem::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum Visibility {
    /// Its owner, administrators, and whoever has one of its links.
    Private,
    /// Also everyone who has a token.
    Team,
}

/// What a session is made with.
#[derive(Clone, Debug, FromRow)]
pub struct NewSession {
    pub owner: i64,
    pub parent: Option<i64>,
    pub name: String,
    pub visibility: Visibility,
    pub kernel: String,
    pub language: Json<lanewise_program::Language>,
    /// The engine and the name of the device that made its first run.
    pub engine: EngineName,
    pub device_name: String,
    /// The id of the device for further runs, which after an import may be of another engine.
    pub device: String,
    pub program_blob: Hash,
    pub launch_blob: Hash,
    pub plan_blob: Hash,
    pub spec: Option<String>,
    pub findings: String,
}

#[derive(Clone, Debug, FromRow)]
pub struct SessionRow {
    pub id: i64,
    pub owner_name: String,
    pub created: String,
    pub program: Option<i64>,
    pub program_name: Option<String>,
    pub program_step: Option<i64>,
    #[sqlx(flatten)]
    pub made: NewSession,
}

#[derive(Clone, Debug, Serialize, Deserialize, FromRow)]
pub struct NewRun {
    #[sqlx(json)]
    pub request: Request,
    #[sqlx(json)]
    pub blocks: Vec<u64>,
    pub run_blob: Hash,
}

#[derive(Clone, Debug, FromRow)]
pub struct RunRow {
    pub number: u32,
    #[sqlx(flatten)]
    pub made: NewRun,
}

/// A session is found by either part.
pub struct Search {
    /// Part of its number, name, kernel, owner or device, or of the kind of a finding.
    pub text: String,
    pub findings: Vec<String>,
}

impl Search {
    /// `LIKE` would ignore the case of ASCII letters alone.
    fn pattern(&self) -> String {
        let class = |letter: char| match letter {
            '*' | '?' | '[' => format!("[{letter}]"),
            _ if letter.is_alphabetic() => format!("[{}{}]", letter.to_lowercase(), letter.to_uppercase()),
            _ => letter.to_string(),
        };
        format!("*{}*", self.text.trim().chars().map(class).collect::<String>())
    }
}

impl std::ops::Deref for SessionRow {
    type Target = NewSession;

    fn deref(&self) -> &NewSession {
        &self.made
    }
}

/// The start of a query for [`SessionRow`]s.
macro_rules! select_sessions {
    () => {
        "SELECT sessions.*, people.name AS owner_name, programs.name AS program_name
         FROM sessions JOIN people ON people.id = owner LEFT JOIN programs ON programs.id = program"
    };
}
pub(super) use select_sessions;

impl Store {
    pub async fn add_session(
        &self,
        session: &NewSession,
        buffers: &[Hash],
        runs: &[NewRun],
        data_files: &[(String, Hash)],
        marks: &[NewMark],
    ) -> Result<SessionRow> {
        let mut change = self.write().await?;
        let id: i64 = sqlx::query_scalar(
            "INSERT INTO sessions (owner, parent, name, visibility, kernel, language, engine, device, device_name,
                                   program_blob, launch_blob, plan_blob, spec, findings)
             VALUES (?, (SELECT id FROM sessions WHERE id = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        )
        .bind(session.owner)
        .bind(session.parent)
        .bind(&session.name)
        .bind(session.visibility)
        .bind(&session.kernel)
        .bind(session.language)
        .bind(session.engine)
        .bind(&session.device)
        .bind(&session.device_name)
        .bind(&session.program_blob)
        .bind(&session.launch_blob)
        .bind(&session.plan_blob)
        .bind(&session.spec)
        .bind(&session.findings)
        .fetch_one(&mut *change)
        .await?;
        for blob in buffers {
            sqlx::query("INSERT OR IGNORE INTO buffers VALUES (?, ?)")
                .bind(id)
                .bind(blob)
                .execute(&mut *change)
                .await?;
        }
        for run in runs {
            insert_run(&mut change, id, run).await?;
        }
        for (name, blob) in data_files {
            sqlx::query("INSERT INTO data_files VALUES (?, ?, ?)")
                .bind(id)
                .bind(name)
                .bind(blob)
                .execute(&mut *change)
                .await?;
        }
        for mark in marks {
            mark.insert(&mut change, id).await?;
        }
        change.commit().await?;
        self.session(id).await
    }

    /// For the same program with more facts.
    pub async fn set_program(&self, id: i64, program: &Hash) -> Result<()> {
        sqlx::query("UPDATE sessions SET program_blob = ? WHERE id = ?")
            .bind(program)
            .bind(id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn session(&self, id: i64) -> Result<SessionRow> {
        let select = sqlx::query_as(concat!(select_sessions!(), " WHERE sessions.id = ?"));
        select.bind(id).fetch_optional(&self.pool).await?.ok_or_else(|| Problem::not_found(format!("session {id}")))
    }

    /// Those that `person` may open, newest first.
    pub async fn sessions(&self, person: &Person, search: &Search, before: i64, limit: u32) -> Result<Vec<SessionRow>> {
        let select = sqlx::query_as(
            concat!(select_sessions!(), "
             WHERE sessions.id < ?1 AND (?2 OR owner = ?3 OR visibility = 'team')
             AND (concat_ws(char(10), '#' || sessions.id, sessions.name, kernel, people.name, device_name, programs.name) GLOB ?4
                  OR EXISTS (SELECT 1 FROM json_each(findings) WHERE value ->> 'kind' GLOB ?4
                             OR value ->> 'kind' IN (SELECT value FROM json_each(?5))))
             ORDER BY sessions.id DESC LIMIT ?6"),
        );
        let select = select.bind(before).bind(person.role == Role::Administrator).bind(person.id);
        Ok(select.bind(search.pattern()).bind(Json(&search.findings)).bind(limit).fetch_all(&self.pool).await?)
    }

    pub async fn count_sessions(&self, owner: i64) -> Result<u32> {
        Ok(sqlx::query_scalar("SELECT count(*) FROM sessions WHERE owner = ?")
            .bind(owner)
            .fetch_one(&self.pool)
            .await?)
    }

    pub async fn change_session(&self, id: i64, name: Option<&str>, visibility: Option<Visibility>) -> Result<()> {
        let update = || async {
            let update = sqlx::query(
                "UPDATE sessions SET name = coalesce(?, name), visibility = coalesce(?, visibility) WHERE id = ?",
            );
            found(update.bind(name).bind(visibility).bind(id).execute(&self.pool).await?, "session", id)
        };
        self.even_when_full(update).await
    }

    /// Retention counts in days, so this writes at most once a day.
    pub async fn note_opened(&self, id: i64) -> Result<()> {
        let update =
            sqlx::query("UPDATE sessions SET opened = strftime('%Y-%m-%dT%H:%M:%SZ') WHERE id = ? AND opened < date()");
        Ok(update.bind(id).execute(&self.pool).await.map(drop)?)
    }

    /// Gives its files, to be [freed](Self::free).
    pub async fn delete_session(&self, id: i64) -> Result<Vec<Hash>> {
        let blobs = sqlx::query_scalar("SELECT blob FROM named_blobs WHERE session = ?").bind(id);
        let blobs = blobs.fetch_all(&self.pool).await?;
        let delete = || async {
            found(sqlx::query("DELETE FROM sessions WHERE id = ?").bind(id).execute(&self.pool).await?, "session", id)
        };
        self.even_when_full(delete).await.map(|()| blobs)
    }

    pub async fn data_files(&self, session: i64) -> Result<Vec<(String, Hash)>> {
        let select = sqlx::query_as("SELECT name, data_blob FROM data_files WHERE session = ? ORDER BY name");
        Ok(select.bind(session).fetch_all(&self.pool).await?)
    }

    /// One that has the name already stays.
    pub async fn add_data_file(&self, session: i64, name: &str, blob: &Hash) -> Result<()> {
        let insert = sqlx::query("INSERT INTO data_files VALUES (?, ?, ?) ON CONFLICT DO NOTHING");
        Ok(insert.bind(session).bind(name).bind(blob).execute(&self.pool).await.map(drop)?)
    }

    pub async fn runs(&self, session: i64) -> Result<Vec<RunRow>> {
        Ok(sqlx::query_as("SELECT * FROM runs WHERE session = ? ORDER BY number")
            .bind(session)
            .fetch_all(&self.pool)
            .await?)
    }

    /// Gives its number.
    pub async fn add_run(&self, session: i64, run: &NewRun) -> Result<u32> {
        let mut change = self.write().await?;
        let number = insert_run(&mut change, session, run).await?;
        change.commit().await?;
        Ok(number)
    }
}

async fn insert_run(change: &mut sqlx::SqliteConnection, session: i64, run: &NewRun) -> sqlx::Result<u32> {
    let insert = sqlx::query_scalar(
        "INSERT INTO runs VALUES (?1, (SELECT count(*) + 1 FROM runs WHERE session = ?1), ?2, ?3, ?4) RETURNING number",
    );
    insert.bind(session).bind(Json(&run.request)).bind(Json(&run.blocks)).bind(&run.run_blob).fetch_one(change).await
}
