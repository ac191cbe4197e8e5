//! The routes that take uploads: compiling, and making, forking and importing sessions.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::{Extension, Json};
use base64::Engine;
use lanewise_compile::Unit;
use lanewise_debugger::WhatIf;
use lanewise_kernel::Compiled;
use lanewise_launch::{Signature, Spec, find_kernel};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::spawn_blocking;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::{Editable, InSession, Member};
use super::jobs::Wait;
use super::sessions::{LanguageName, Session, check_name};
use super::{Caller, Routes};
use crate::app::App;
use crate::config::mebibytes;
use crate::device::{Choice, EngineName};
use crate::jobs::{Job, JobStatus};
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, Files, Maker, read_launch_file, unit_from};
use crate::store::{Person, Visibility};

/// Parsed JSON takes many times the room of its text. Larger buffers come as files.
const MAX_LAUNCH_BYTES: usize = 32 << 20;

/// A body of up to the daemon's limit for uploads.
pub struct Upload(pub Bytes);

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a file is its text, or {\"base64\": its bytes}")]
pub enum FileContent {
    Text(String),
    Binary { base64: String },
}

#[derive(Deserialize, ToSchema)]
struct NewSession {
    /// By relative path: the source, its headers, and any file that a buffer is read from. A fork lists only changes.
    #[serde(default)]
    files: BTreeMap<String, FileContent>,
    /// The keys of a launch file, or its whole text as a string. A fork keeps its parent's by default.
    #[schema(value_type = Option<Value>)]
    launch: Option<Box<RawValue>>,
    engine: Option<EngineName>,
    /// A device's id, or part of its name.
    device: Option<String>,
    /// The kernel's by default.
    name: Option<String>,
    visibility: Option<Visibility>,
    /// For a fork: values to change at moments of its parent.
    #[serde(default)]
    set: Vec<WhatIf>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Placement {
    engine: Option<EngineName>,
    device: Option<String>,
    name: Option<String>,
    visibility: Option<Visibility>,
}

#[derive(Deserialize, ToSchema)]
struct CompileRequest {
    /// A session whose sources to start from. `files` then lists only changes, as for a fork.
    session: Option<i64>,
    files: BTreeMap<String, FileContent>,
    /// Needed when several files are .cu or .cl.
    source: Option<String>,
    /// As a launch would name it.
    kernel: Option<String>,
    #[serde(default)]
    options: Vec<String>,
    engine: Option<EngineName>,
    device: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Kernels {
    source: String,
    language: LanguageName,
    kernels: Vec<Signature>,
    /// The symbol of the kernel that a launch with this `kernel` would run.
    chosen: Option<String>,
    /// Why it would run none.
    refusal: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct LaunchFile {
    /// Its path among a session's files.
    name: String,
    content: FileContent,
}

#[derive(Serialize, ToSchema)]
struct ReadLaunch {
    #[schema(value_type = BTreeMap<String, Value>)]
    launch: Value,
}

impl FromRequest<App> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let limit = mebibytes(app.config.max_upload_mib);
        let refusal = || {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("an upload must come whole, and within {} MiB, the daemon's `max_upload_mib`", limit >> 20),
            )
        };
        let stated =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        if stated.is_some_and(|stated| stated > limit) {
            return Err(refusal());
        }
        axum::body::to_bytes(request.into_body(), limit as usize).await.map(Self).map_err(|_| refusal())
    }
}

impl Upload {
    pub async fn json<T: DeserializeOwned + Send + 'static>(self) -> Result<T> {
        let parsed = spawn_blocking(move || Json::from_bytes(&self.0)).await?;
        parsed
            .map(|Json(value)| value)
            .map_err(|rejection| Problem::new(rejection.status(), format!("{:.1000}", rejection.body_text())))
    }
}

impl FileContent {
    fn into_bytes(self, name: &str) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.into_bytes()),
            Self::Binary { base64 } => base64::prelude::BASE64_STANDARD
                .decode(base64)
                .map_err(|error| Problem::invalid(format!("the file `{name}` is not valid base64: {error}"))),
        }
    }
}

fn decoded(files: BTreeMap<String, FileContent>) -> Result<Files> {
    files.into_iter().map(|(name, content)| content.into_bytes(&name).map(|bytes| (name, bytes))).collect()
}

fn check_launch_size(bytes: usize) -> Result<()> {
    let refusal = || format!("the launch is over {} MiB: give large buffers as .npy files", MAX_LAUNCH_BYTES >> 20);
    if bytes > MAX_LAUNCH_BYTES { Err(Problem::invalid(refusal())) } else { Ok(()) }
}

fn spec_of(launch: &RawValue) -> Result<Spec> {
    check_launch_size(launch.get().len())?;
    Ok(match serde_json::from_str(launch.get()).map_err(|error| Problem::invalid(format!("launch: {error}")))? {
        Value::String(text) => Spec::parse(&text)?,
        table => Spec::from_json(table)?,
    })
}

impl Placement {
    fn maker(self, app: App, job: Arc<Job>, owner: Person) -> Result<Maker> {
        let Self { engine, device, name, visibility } = self;
        check_name(name.as_deref())?;
        Ok(Maker { app, job, owner, name, visibility, choice: Choice { engine, device } })
    }
}

async fn unpack(upload: Upload) -> Result<(Placement, Files, Option<Spec>, Vec<WhatIf>)> {
    let NewSession { files, launch, engine, device, name, visibility, set } = upload.json().await?;
    let placement = Placement { engine, device, name, visibility };
    spawn_blocking(move || Ok((placement, decoded(files)?, launch.as_deref().map(spec_of).transpose()?, set))).await?
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(compile))
        .routes(routes!(read_launch))
        .routes(routes!(create_session))
        .routes(routes!(fork_session))
        .routes(routes!(import_session))
}

/// Compiles without running, and gives the kernels' signatures. A compile error is a 422 with `diagnostics`.
#[utoipa::path(post, path = "/compile", tag = "sessions", params(Wait), request_body = CompileRequest,
    responses((status = OK, body = Kernels), (status = ACCEPTED, body = JobStatus)))]
async fn compile(
    State(app): State<App>,
    Extension(job): Extension<Arc<Job>>,
    Extension(caller): Extension<Caller>,
    _: Member,
    upload: Upload,
) -> Result<Json<Kernels>> {
    let CompileRequest { session, files, source, kernel, options, engine, device } = upload.json().await?;
    let mut sources = Files::new();
    if let Some(id) = session {
        let asked = Asked { app: app.clone(), job: job.clone(), session: caller.readable(&app, id).await? };
        sources = Unit::of(&asked.open().await?.program).files;
    }
    sources.extend(decoded(files)?);
    let unit = unit_from(sources, source.as_deref(), options)?.for_kernel(kernel.as_deref());
    let source = unit.main.clone();
    let language = unit.language;
    let device = app.runner.choose(&Choice { engine, device }, language).await?;
    let program = app.runner.compile(&job, unit, &device).await?;
    let describe = move || {
        let compiled = Compiled::read(program)?;
        let chosen = find_kernel(&compiled.symbols, kernel.as_deref());
        Ok(Json(Kernels {
            source,
            language: language.into(),
            kernels: compiled.signatures(),
            refusal: chosen.as_ref().err().map(ToString::to_string),
            chosen: chosen.ok().map(|kernel| kernel.symbol.clone()),
        }))
    };
    spawn_blocking(describe).await?
}

/// Reads a launch file as the command line does, and gives it as the `launch` that makes a session.
#[utoipa::path(post, path = "/read-launch", tag = "sessions", request_body = LaunchFile, responses((status = OK, body = ReadLaunch)))]
async fn read_launch(_: Member, upload: Upload) -> Result<Json<ReadLaunch>> {
    let LaunchFile { name, content } = upload.json().await?;
    let read = move || {
        let bytes = content.into_bytes(&name)?;
        check_launch_size(bytes.len())?;
        Ok(Json(ReadLaunch { launch: read_launch_file(&name, &bytes)? }))
    };
    spawn_blocking(read).await?
}

/// Compiles a kernel, runs its launch with every check, and keeps the recording.
#[utoipa::path(post, path = "/sessions", tag = "sessions", params(Wait), request_body = NewSession,
    responses((status = OK, body = Session), (status = ACCEPTED, body = JobStatus)))]
async fn create_session(
    State(app): State<App>,
    Extension(job): Extension<Arc<Job>>,
    Member(owner): Member,
    upload: Upload,
) -> Result<Json<Session>> {
    let (placement, files, spec, set) = unpack(upload).await?;
    if !set.is_empty() {
        return Err(Problem::invalid("`set` names moments, so it is for a fork of a session that has them"));
    }
    let spec = spec.ok_or_else(|| Problem::invalid("a new session needs `launch`, with the keys of a launch file"))?;
    Ok(Json(placement.maker(app, job, owner)?.with_sources(spec, files).await?.into()))
}

/// Makes a new session from this one, with its launch, breakpoints and watches, and whatever the body changes.
#[utoipa::path(post, path = "/sessions/{session}/fork", tag = "sessions", params(InSession, Wait), request_body = NewSession,
    responses((status = OK, body = Session), (status = ACCEPTED, body = JobStatus)))]
async fn fork_session(
    State(app): State<App>,
    Extension(job): Extension<Arc<Job>>,
    Editable(parent, owner): Editable,
    upload: Upload,
) -> Result<Json<Session>> {
    let (placement, files, spec, set) = unpack(upload).await?;
    Ok(Json(placement.maker(app, job, owner)?.fork(&parent, files, spec, set).await?.into()))
}

/// Makes a session from an exported file, or from a launch that `lanewise run` captured.
#[utoipa::path(post, path = "/import", tag = "sessions", params(Placement, Wait),
    request_body(content_type = "application/octet-stream"),
    responses((status = OK, body = Session), (status = ACCEPTED, body = JobStatus)))]
async fn import_session(
    State(app): State<App>,
    Extension(job): Extension<Arc<Job>>,
    Member(owner): Member,
    Query(placement): Query<Placement>,
    Upload(file): Upload,
) -> Result<Json<Session>> {
    Ok(Json(placement.maker(app, job, owner)?.import(file).await?.into()))
}
