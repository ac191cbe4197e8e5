//! What is true of every response.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use crate::problem::{self, Problem};

/// The editor writes style elements of its own; nothing else may be inline, and nothing comes from another host.
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; \
    object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'";
const MAX_REJECTION_BYTES: usize = 4 << 20;

/// The framework's own refusals are plain text.
pub async fn as_problem(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    let status = response.status();
    let is_problem = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == problem::CONTENT_TYPE);
    if is_problem || status.as_u16() < 400 {
        return response;
    }
    let (parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, MAX_REJECTION_BYTES).await.unwrap_or_default();
    let detail = match status {
        StatusCode::PAYLOAD_TOO_LARGE => format!("this request's limit is {} MiB", super::MAX_QUESTION_BYTES >> 20),
        StatusCode::METHOD_NOT_ALLOWED => "this route does not take that method".to_owned(),
        _ => format!("{:.1000}", String::from_utf8_lossy(&text)),
    };
    let mut response = Problem::new(status, detail).into_response();
    response.headers_mut().extend(parts.headers.get(header::ALLOW).map(|methods| (header::ALLOW, methods.clone())));
    response
}

pub async fn with_safe_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The server may drop a connection whose request was not read to its end. A client that is not told sends its next
/// request there, and loses it.
pub async fn closing_if_unread(request: Request, next: Next) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let is_read = Arc::new(AtomicBool::new(false));
    let has_ended = is_read.clone();
    let end = stream::poll_fn(move |_| {
        has_ended.store(true, Ordering::Relaxed);
        Poll::Ready(None)
    });
    let mut response = next.run(request.map(|body| Body::from_stream(body.into_data_stream().chain(end)))).await;
    if !is_read.load(Ordering::Relaxed) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
