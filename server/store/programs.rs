//! Runs of whole programs. One lasts as long as any of its sessions.

use super::{Hash, Store};
use crate::problem::{Problem, Result};

/// A session's place in its program, with its findings once those between launches have joined them.
pub struct ProgramMember {
    pub session: i64,
    pub step: i64,
    pub findings: String,
}

impl Store {
    pub async fn add_program(&self, name: &str, history: &Hash, members: &[ProgramMember]) -> Result<()> {
        let mut change = self.write().await?;
        let insert = sqlx::query_scalar("INSERT INTO programs (name, history_blob) VALUES (?, ?) RETURNING id");
        let program: i64 = insert.bind(name).bind(history).fetch_one(&mut *change).await?;
        for ProgramMember { session, step, findings } in members {
            let update = sqlx::query(
                "UPDATE sessions SET program = ?, program_step = ?, findings = ? WHERE id = ? AND program IS NULL",
            );
            let updated = update.bind(program).bind(step).bind(findings).bind(session).execute(&mut *change).await?;
            if updated.rows_affected() == 0 {
                return Err(Problem::invalid(format!("session {session} is part of a program already")));
            }
        }
        Ok(change.commit().await?)
    }

    pub async fn history_blob(&self, program: i64) -> Result<Hash> {
        Ok(sqlx::query_scalar("SELECT history_blob FROM programs WHERE id = ?")
            .bind(program)
            .fetch_one(&self.pool)
            .await?)
    }

    pub async fn sessions_of_program(&self, program: i64) -> Result<Vec<super::SessionRow>> {
        let select = sqlx::query_as(concat!(super::select_sessions!(), " WHERE program = ? ORDER BY program_step"));
        Ok(select.bind(program).fetch_all(&self.pool).await?)
    }
}
