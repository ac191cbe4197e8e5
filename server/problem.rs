//! The one error type: a status and a sentence for the kernel's author. The API sends it as RFC 9457 JSON.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lanewise_compile::Diagnostic;
use lanewise_trace::EngineError;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

pub const CONTENT_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize, ToSchema)]
#[error("{detail}")]
pub struct Problem {
    pub status: u16,
    pub title: String,
    pub detail: String,
    /// Where the compiler refused the source. Empty for every other problem.
    pub diagnostics: Vec<Diagnostic>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self { status: status.as_u16(), title, detail: detail.to_string(), diagnostics: Vec::new() }
    }

    pub fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    /// A compiler, device or worker could not do the job.
    pub fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn internal(detail: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }

    pub fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn disk_full() -> Self {
        let detail = "the daemon's disk is full, so this was not done\nhelp: delete sessions, or free some other room";
        Self::new(StatusCode::INSUFFICIENT_STORAGE, detail)
    }

    pub fn is_disk_full(&self) -> bool {
        self.status == StatusCode::INSUFFICIENT_STORAGE
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status.is_server_error() {
            tracing::error!(status = self.status, detail = self.detail);
        }
        let mut response = (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], axum::Json(self)).into_response();
        let hint = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from(1))),
            _ => None,
        };
        response.headers_mut().extend(hint);
        response
    }
}

impl From<lanewise_compile::Error> for Problem {
    fn from(error: lanewise_compile::Error) -> Self {
        use lanewise_compile::Error::*;
        match &error {
            Rejected { diagnostics, .. } => Self { diagnostics: diagnostics.clone(), ..Self::invalid(&error) },
            Invalid(_) => Self::invalid(error),
            Unavailable(_) | Failed(_) => Self::unavailable(error),
        }
    }
}

impl From<lanewise_launch::Error> for Problem {
    fn from(error: lanewise_launch::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<lanewise_kernel::Error> for Problem {
    fn from(error: lanewise_kernel::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<EngineError> for Problem {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Unsupported { .. } | EngineError::Refused(_) => Self::invalid(error),
            EngineError::Unavailable(_) | EngineError::Failed(_) => Self::unavailable(error),
        }
    }
}

impl From<lanewise_debugger::Error> for Problem {
    fn from(error: lanewise_debugger::Error) -> Self {
        use lanewise_debugger::Error::*;
        match error {
            Invalid(detail) => Self::invalid(detail),
            NotFound(detail) => Self::new(StatusCode::NOT_FOUND, detail),
            Recorder(error) => error.downcast().map_or_else(Self::internal, |problem| *problem),
        }
    }
}

impl From<Problem> for lanewise_debugger::Error {
    fn from(problem: Problem) -> Self {
        Self::Recorder(Box::new(problem))
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => Self::disk_full(),
            _ => Self::internal(format!("a file could not be read or written: {error}")),
        }
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        /// `SQLITE_FULL`, and `SQLITE_IOERR_SHMSIZE`, for a log whose index cannot grow.
        const FULL: [&str; 2] = ["13", "4874"];
        match error.as_database_error() {
            Some(error) if error.code().is_some_and(|code| FULL.contains(&&*code)) => Self::disk_full(),
            Some(error) if error.is_foreign_key_violation() => Self::not_found("such session any more"),
            _ => Self::internal(format!("the database failed: {error}")),
        }
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(format!("lanewise met a fault of its own: {error}"))
    }
}
