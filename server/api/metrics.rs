//! `/metrics` for Prometheus, and the log of requests. Neither holds a query, where a token might be.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::access::Viewer;
use crate::app::App;
use crate::jobs::Runner;
use crate::problem::{Problem, Result};

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Histogram, fn() -> Histogram>,
    device_jobs: Family<Labels, Gauge>,
    jobs: Gauge,
    sockets: Gauge,
    cache_bytes: Gauge,
    long_questions: Gauge,
}

impl Metrics {
    pub fn new(runner: &Runner) -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("lanewise"),
            requests: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 10))),
            device_jobs: Family::default(),
            jobs: Gauge::default(),
            sockets: Gauge::default(),
            cache_bytes: Gauge::default(),
            long_questions: Gauge::default(),
        };
        metrics.registry.register("request_seconds", "Time to answer, by route and status", metrics.requests.clone());
        metrics.registry.register(
            "device_jobs",
            "Jobs running on a device or waiting for it",
            metrics.device_jobs.clone(),
        );
        metrics.registry.register("kernel_seconds", "Time spent in kernels, by device", runner.kernel_seconds.clone());
        metrics.registry.register("jobs", "Jobs under way, compiles included", metrics.jobs.clone());
        metrics.registry.register("sockets", "Open WebSockets", metrics.sockets.clone());
        metrics.registry.register("cache_bytes", "What the open sessions hold", metrics.cache_bytes.clone());
        metrics.registry.register(
            "long_questions",
            "Questions that needed a turn, or wait for one",
            metrics.long_questions.clone(),
        );
        metrics
    }
}

pub async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let method = request.method().clone();
    let start = Instant::now();
    let response = next.run(request).await;
    let status = response.status().as_u16();
    let seconds = start.elapsed().as_secs_f64();
    tracing::debug!(%method, route, status, seconds, "request");
    app.metrics.requests.get_or_create(&vec![("route", route), ("status", status.to_string())]).observe(seconds);
    response
}

pub async fn report(State(app): State<App>, _: Viewer) -> Result<impl IntoResponse> {
    let metrics = &app.metrics;
    for device in app.runner.devices().await {
        metrics.device_jobs.get_or_create(&vec![("device", device.id.clone())]).set(app.runner.load(&device.id) as i64);
    }
    metrics.jobs.set(app.jobs.live().len() as i64);
    metrics.sockets.set(app.events.n_listeners() as i64);
    metrics.cache_bytes.set(app.cache.bytes() as i64);
    metrics.long_questions.set(app.questions.load() as i64);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics.registry).map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
