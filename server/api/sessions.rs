//! Sessions that exist: listing, describing, changing, exporting and deleting them.

use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use lanewise_debugger::{Finding, Overview};
use lanewise_program::Language;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::{InSession, Owned, Readable, Viewer};
use super::{Caller, Routes};
use crate::app::App;
use crate::device::EngineName;
use crate::events::Change;
use crate::kernel::LIBRARY_PLAN_FILE;
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, Bundle, for_browsers};
use crate::store::{Search, SessionRow, Visibility};

const DEFAULT_PAGE: u32 = 200;
const MAX_PAGE: u32 = 1000;
pub const MAX_NAME: usize = 200;
/// A deletion answers once its room is free, unless a backup holds the files for longer than this.
const FREEING_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LanguageName {
    Cuda,
    Opencl,
    Amp,
    Triton,
    Numba,
}

#[derive(Serialize, ToSchema)]
struct SessionHead {
    id: i64,
    name: String,
    language: LanguageName,
    engine: EngineName,
    /// The id of the device that makes its runs.
    device_id: String,
    owner: String,
    visibility: Visibility,
    /// The session that it was forked from.
    parent: Option<i64>,
    /// The run of a whole program that its launch was part of.
    program: Option<InProgram>,
    created: String,
}

#[derive(Serialize, ToSchema)]
struct InProgram {
    id: i64,
    name: String,
    step: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Session {
    #[serde(flatten)]
    head: SessionHead,
    kernel: String,
    device: String,
    /// Those of its first run.
    #[schema(value_type = Vec<Finding>)]
    findings: Value,
}

#[derive(Serialize, ToSchema)]
struct SessionDetail {
    #[serde(flatten)]
    head: SessionHead,
    #[serde(flatten)]
    overview: Overview,
    /// The main source first.
    files: Vec<FileName>,
    options: Vec<String>,
    /// The launch as written. A captured launch has none.
    launch: Option<Value>,
    /// The files that its buffers were read from.
    data_files: Vec<String>,
    /// OpenCL's work dimension and global offset.
    dimensions: u32,
    global_offset: [u64; 3],
    shared_bytes: u32,
    /// Whether the caller may leave marks on it.
    can_mark: bool,
    /// Whether the caller may also fork it.
    can_edit: bool,
    /// Whether the caller may rename, share and delete it.
    can_manage: bool,
    /// The token of the link that lets the caller in, if nothing else does.
    link_token: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct FileName {
    name: String,
    /// False for the toolchain's headers.
    is_user: bool,
}

#[derive(Serialize, ToSchema)]
struct Source {
    name: String,
    is_user: bool,
    /// Absent when the file could not be read at the compile.
    text: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Sessions {
    sessions: Vec<Session>,
    /// The `after` of the next page, if there is one.
    next: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// The `next` of the page before.
    pub after: Option<i64>,
    /// 200 by default, and 1,000 at most.
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfFile {
    /// The main source by default.
    file: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct SessionChange {
    name: Option<String>,
    visibility: Option<Visibility>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Keep the sessions that have this in their number, name, kernel, owner, device or a finding's kind.
    search: Option<String>,
    /// Beside those, keep the sessions with a finding of one of these kinds, which commas part.
    or_findings: Option<String>,
}

impl From<Language> for LanguageName {
    fn from(language: Language) -> Self {
        match language {
            Language::Cuda => Self::Cuda,
            Language::OpenCl => Self::Opencl,
            Language::Amp => Self::Amp,
            Language::Triton => Self::Triton,
            Language::Numba => Self::Numba,
        }
    }
}

impl From<SessionRow> for SessionHead {
    fn from(
        SessionRow { id, owner_name: owner, created, program, program_name, program_step, made }: SessionRow,
    ) -> Self {
        let program =
            program.zip(program_name).zip(program_step).map(|((id, name), step)| InProgram { id, name, step });
        let language = made.language.0.into();
        let device_id = made.device;
        Self {
            id,
            name: made.name,
            language,
            engine: made.engine,
            device_id,
            owner,
            visibility: made.visibility,
            parent: made.parent,
            program,
            created,
        }
    }
}

impl From<SessionRow> for Session {
    fn from(row: SessionRow) -> Self {
        let findings = serde_json::from_str(&row.findings).unwrap_or_default();
        Self { kernel: row.kernel.clone(), device: row.device_name.clone(), findings, head: row.into() }
    }
}

impl Page {
    /// One more than the page holds, which tells whether another follows.
    pub fn rows_to_read(&self) -> u32 {
        self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE) + 1
    }

    /// Drops the extra row, and gives the next page's `after`.
    pub fn cut<T>(&self, rows: &mut Vec<T>, id: impl Fn(&T) -> i64) -> Option<i64> {
        (rows.len() as u32 == self.rows_to_read()).then(|| rows.pop()).and_then(|_| rows.last().map(id))
    }
}

pub fn check_length(field: &str, text: Option<&str>, most: usize) -> Result<()> {
    match text.map_or(0, |text| text.chars().count()) {
        length if length > most => {
            Err(Problem::invalid(format!("`{field}` has {length} characters, and the limit is {most}")))
        }
        _ => Ok(()),
    }
}

pub fn check_name(name: Option<&str>) -> Result<()> {
    if name.is_some_and(|name| name.trim().is_empty()) {
        return Err(Problem::invalid("a name cannot be blank"));
    }
    check_length("name", name, MAX_NAME)
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_sessions))
        .routes(routes!(get_session, change_session, delete_session))
        .routes(routes!(get_source))
        .routes(routes!(export_session))
}

/// The sessions that the caller may open, newest first.
#[utoipa::path(get, path = "/sessions", tag = "sessions", params(Page, Wanted), responses((status = OK, body = Sessions)))]
async fn list_sessions(
    State(app): State<App>,
    Viewer(person): Viewer,
    Query(page): Query<Page>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Sessions>> {
    check_length("search", wanted.search.as_deref(), MAX_NAME)?;
    let findings = wanted.or_findings.iter().flat_map(|kinds| kinds.split(',')).map(str::to_owned).collect();
    let search = Search { text: wanted.search.unwrap_or_default(), findings };
    let mut rows = app.store.sessions(&person, &search, page.after.unwrap_or(i64::MAX), page.rows_to_read()).await?;
    let next = page.cut(&mut rows, |row| row.id);
    Ok(Json(Sessions { sessions: rows.into_iter().map(Session::from).collect(), next }))
}

/// A session with its shape, files, buffers and findings, and what was checked.
#[utoipa::path(get, path = "/sessions/{session}", tag = "sessions", params(InSession), responses((status = OK, body = SessionDetail)))]
async fn get_session(asked: Asked, Extension(caller): Extension<Caller>) -> Result<Json<SessionDetail>> {
    let mut overview = asked.ask(|debugger, recorder| debugger.overview(recorder)).await?;
    let stored: Vec<Finding> = serde_json::from_str(&asked.session.findings).unwrap_or_default();
    overview.findings.extend(stored.into_iter().filter(|finding| finding.is_between_launches));
    overview.findings.sort_by_key(|finding| finding.severity);
    let ready = asked.open().await?;
    let Asked { app, session, .. } = asked;
    if let Err(problem) = app.store.note_opened(session.id).await {
        tracing::warn!(%problem, "cannot note that a session was opened");
    }
    Ok(Json(SessionDetail {
        overview,
        files: ready
            .program
            .files
            .iter()
            .map(|file| FileName { name: file.name.clone(), is_user: file.is_user })
            .collect(),
        options: ready.program.options.clone(),
        launch: session.spec.as_deref().and_then(|spec| serde_json::from_str(spec).ok()).map(for_browsers),
        data_files: app
            .store
            .data_files(session.id)
            .await?
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| name != LIBRARY_PLAN_FILE)
            .collect(),
        dimensions: ready.launch.dimensions,
        global_offset: ready.launch.global_offset,
        shared_bytes: ready.launch.dynamic_shared_bytes,
        can_mark: caller.author_in(&session).is_some(),
        link_token: caller.needed_link(&session),
        can_edit: caller.may_edit(&session),
        can_manage: caller.may_manage(&session),
        head: session.into(),
    }))
}

/// Renames a session, or changes who may open it.
#[utoipa::path(patch, path = "/sessions/{session}", tag = "sessions", params(InSession), responses((status = OK, body = Session)))]
async fn change_session(
    State(app): State<App>,
    Owned(session): Owned,
    Json(change): Json<SessionChange>,
) -> Result<Json<Session>> {
    check_name(change.name.as_deref())?;
    app.store.change_session(session.id, change.name.as_deref(), change.visibility).await?;
    app.events.changed(session.id, Change::Session);
    app.events.access_changed();
    Ok(Json(app.store.session(session.id).await?.into()))
}

/// Deletes a session with its runs, marks and links. Its forks stay.
#[utoipa::path(delete, path = "/sessions/{session}", tag = "sessions", params(InSession), responses((status = NO_CONTENT)))]
async fn delete_session(State(app): State<App>, Owned(session): Owned) -> Result<StatusCode> {
    let blobs = app.store.delete_session(session.id).await?;
    app.jobs
        .live()
        .iter()
        .filter(|job| job.status().session == Some(session.id))
        .for_each(|job| job.cancellation.cancel());
    tokio::task::block_in_place(|| app.cache.close(session.id));
    app.events.changed(session.id, Change::Deleted);
    // Whatever this leaves goes at the next collection.
    let freeing = tokio::spawn(async move { app.store.free(blobs).await });
    tokio::time::timeout(FREEING_PATIENCE, freeing).await.ok();
    Ok(StatusCode::NO_CONTENT)
}

/// One file's text, as it was compiled.
#[utoipa::path(get, path = "/sessions/{session}/source", tag = "sessions", params(InSession, OfFile), responses((status = OK, body = Source)))]
async fn get_source(asked: Asked, Query(OfFile { file }): Query<OfFile>) -> Result<Json<Source>> {
    let ready = asked.open().await?;
    let found = ready.program.files.iter().find(|source| file.as_ref().is_none_or(|name| source.name == *name));
    let found =
        found.ok_or_else(|| Problem::not_found(format!("file `{}` in this session", file.unwrap_or_default())))?;
    Ok(Json(Source { name: found.name.clone(), is_user: found.is_user, text: found.text.clone() }))
}

/// The whole session as one file, which `POST /import` opens on any daemon.
#[utoipa::path(get, path = "/sessions/{session}/export", tag = "sessions", params(InSession),
    responses((status = OK, content_type = "application/octet-stream")))]
async fn export_session(State(app): State<App>, Readable(session): Readable) -> Result<impl IntoResponse> {
    let disposition = format!("attachment; filename=\"session-{}.lanewise\"", session.id);
    let bundle = Bundle::of_session(&app, session).await?;
    Ok(([(header::CONTENT_DISPOSITION, disposition)], tokio::task::spawn_blocking(move || bundle.to_bytes()).await?))
}
