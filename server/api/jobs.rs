//! Jobs, and `?wait=false`, which works the same on every route.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::Item;
use super::{Caller, PREFIX, Routes};
use crate::app::App;
use crate::jobs::{Job, JobStatus};
use crate::problem::{Problem, Result};
use crate::store::Role;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// When false, a request that needs a compile or a run answers 202 with a job at once.
    wait: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct JobList {
    jobs: Vec<JobStatus>,
}

/// Runs each request as a task of its own, so that a client who hangs up leaves nothing half done.
pub async fn track(
    State(app): State<App>,
    Query(Wait { wait }): Query<Wait>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let caller: &Caller = request.extensions().get().expect("every tracked route is authenticated");
    let job = app.jobs.prepare(caller.key(), caller.account());
    request.extensions_mut().insert(job.clone());
    let is_detached = wait == Some(false);
    // The server drops this future when its client hangs up.
    let _abandons = (!is_detached).then(|| job.abandonment.clone().drop_guard());
    let answer = tokio::spawn(next.run(request));
    let ending = tokio::spawn(end(job.clone(), answer, is_detached));
    tokio::select! {
        biased;
        response = ending => Ok(response?),
        () = job.has_begun(), if is_detached => {
            let status = job.status();
            let location = format!("{}{PREFIX}/jobs/{}", app.config.path_prefix(), status.id);
            Ok((StatusCode::ACCEPTED, [(header::LOCATION, location)], Json(status)).into_response())
        }
    }
}

async fn end(job: Arc<Job>, answer: tokio::task::JoinHandle<Response>, keeps_result: bool) -> Response {
    let response = answer.await.unwrap_or_else(|error| Problem::from(error).into_response());
    if job.status().id == 0 {
        return response;
    }
    let (parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let reply = match parts.status.is_success() {
        true => Ok(keeps_result.then(|| serde_json::from_slice(&body).ok()).flatten()),
        false => {
            Err(serde_json::from_slice(&body).unwrap_or_else(|_| Problem::new(parts.status, "the request failed")))
        }
    };
    job.end(reply).await;
    Response::from_parts(parts, Body::from(body))
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_jobs)).routes(routes!(get_job, cancel_job))
}

fn is_callers(caller: &Caller, owner: i64) -> bool {
    caller.key() == owner || caller.has_role(Role::Administrator)
}

/// The caller's jobs that are queued or running; an administrator sees everyone's.
#[utoipa::path(get, path = "/jobs", tag = "jobs", responses((status = OK, body = JobList)))]
async fn list_jobs(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<JobList> {
    Json(JobList {
        jobs: app.jobs.live().iter().filter(|job| is_callers(&caller, job.owner)).map(|job| job.status()).collect(),
    })
}

/// A job, for a week after it began.
#[utoipa::path(get, path = "/jobs/{id}", tag = "jobs", params(Item), responses((status = OK, body = JobStatus)))]
async fn get_job(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(Item { id }): Path<Item>,
) -> Result<Json<JobStatus>> {
    match app.jobs.status(id).await? {
        (owner, status) if is_callers(&caller, owner) => Ok(Json(status)),
        _ => Err(Problem::not_found(format!("job {id}"))),
    }
}

/// Cancels a job and ends its worker. A job that has ended stays as it is.
#[utoipa::path(delete, path = "/jobs/{id}", tag = "jobs", params(Item), responses((status = NO_CONTENT)))]
async fn cancel_job(app: State<App>, caller: Extension<Caller>, item: Path<Item>) -> Result<StatusCode> {
    let Json(status) = get_job(app.clone(), caller, item).await?;
    app.jobs.find_live(status.id).inspect(|job| job.cancellation.cancel());
    Ok(StatusCode::NO_CONTENT)
}
