//! Runs of whole programs: every launch and copy in order, with the sessions of the launches that were kept.

use axum::extract::State;
use axum::{Extension, Json};
use lanewise_debugger::Finding;
use lanewise_launch::History;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::access::{InSession, Member, Readable};
use super::create::Upload;
use super::sessions::{MAX_NAME, Session};
use super::{Caller, Routes};
use crate::app::App;
use crate::events::Change;
use crate::jobs::Job;
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, Program};
use crate::store::{self, SessionRow};

const MAX_STEPS: usize = 1 << 16;

#[derive(Deserialize, Serialize, ToSchema)]
pub struct KeptStep {
    pub step: u64,
    pub session: i64,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct NewProgram {
    pub history: History,
    pub sessions: Vec<KeptStep>,
}

#[derive(Serialize, ToSchema)]
struct ProgramSessions {
    /// Those that the caller may open.
    sessions: Vec<Session>,
}

#[derive(Serialize, ToSchema)]
struct ProgramDetail {
    name: String,
    #[serde(flatten)]
    history: History,
    /// Those that the caller may open.
    sessions: Vec<Session>,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(add_program)).routes(routes!(get_program))
}

impl Caller {
    /// The program that a session is part of, as far as the caller may see it.
    pub(super) async fn program_of(&self, app: &App, session: &SessionRow) -> Result<Option<Program>> {
        let Some(id) = session.program else { return Ok(None) };
        let blobs = app.store.blobs.clone();
        let hash = app.store.history_blob(id).await?;
        let history =
            spawn_blocking(move || serde_json::from_slice(&blobs.get(&hash)?).map_err(Problem::internal)).await??;
        let mut sessions = app.store.sessions_of_program(id).await?;
        sessions.retain(|session| self.may_read(session));
        Ok(Some(Program { history, sessions }))
    }
}

/// Joins the caller's sessions into one run of a program, as `lanewise run` does when that has ended.
#[utoipa::path(post, path = "/programs", tag = "sessions", request_body = NewProgram, responses((status = OK, body = ProgramSessions)))]
async fn add_program(
    State(app): State<App>,
    Extension(job): Extension<Arc<Job>>,
    Extension(caller): Extension<Caller>,
    Member(owner): Member,
    upload: Upload,
) -> Result<Json<ProgramSessions>> {
    let NewProgram { history, sessions } = upload.json().await?;
    if sessions.is_empty() || history.steps.len().max(history.races.len()) > MAX_STEPS {
        return Err(Problem::invalid(format!("a program has at least one session, and at most {MAX_STEPS} steps")));
    }
    let history = Arc::new(history);
    let mut members = Vec::new();
    for &KeptStep { step, session } in &sessions {
        let session = caller.readable(&app, session).await?;
        if session.owner != owner.id {
            return Err(Problem::forbidden("a program is made of your own sessions"));
        }
        let mut findings: Vec<Finding> = serde_json::from_str(&session.findings).map_err(Problem::internal)?;
        let asked = Asked { app: app.clone(), job: job.clone(), session };
        let races = history.clone();
        findings.extend(
            asked.ask(move |debugger, recorder| Ok(debugger.races_between(recorder, &races.races, step))).await?,
        );
        findings.sort_by_key(|finding| finding.severity);
        let findings = serde_json::to_string(&findings).map_err(Problem::internal)?;
        members.push(store::ProgramMember { session: asked.session.id, step: step as i64, findings });
    }
    let name: String = history.command.join(" ").trim_start_matches("-- ").chars().take(MAX_NAME).collect();
    let _writing = app.store.writing_blobs().await;
    let blobs = app.store.blobs.clone();
    let blob = spawn_blocking(move || blobs.put(&serde_json::to_vec(&history).map_err(Problem::internal)?)).await??;
    app.store.add_program(&name, &blob, &members).await?;
    let mut joined = Vec::new();
    for KeptStep { session, .. } in sessions {
        app.events.changed(session, Change::Session);
        joined.push(app.store.session(session).await?.into());
    }
    Ok(Json(ProgramSessions { sessions: joined }))
}

/// The run of the whole program that this session's launch was part of.
#[utoipa::path(get, path = "/sessions/{session}/program", tag = "sessions", params(InSession), responses((status = OK, body = ProgramDetail)))]
async fn get_program(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Readable(session): Readable,
) -> Result<Json<ProgramDetail>> {
    let absent = || Problem::invalid("this session is no part of a program: `lanewise run` makes those that are");
    let Program { history, sessions } = caller.program_of(&app, &session).await?.ok_or_else(absent)?;
    let name = session.program_name.unwrap_or_default();
    Ok(Json(ProgramDetail { name, history, sessions: sessions.into_iter().map(Session::from).collect() }))
}
