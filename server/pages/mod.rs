//! The pages and their assets. A page holds no one's data: its script asks the API, which checks who is asking.

use askama::Template;
use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use tower_http::compression::CompressionLayer;

use crate::app::App;
use crate::problem::{Problem, Result};

include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

const PAGES: &[&str] = &[
    "/",
    "/new",
    "/people",
    "/api",
    "/sessions/{session}",
    "/sessions/{session}/program",
    "/sessions/{session}/snapshots/{id}",
];

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    prefix: &'a str,
    version: &'a str,
}

pub fn router() -> Router<App> {
    // A browser fetches these once, so they get a slower and better compression than the API's replies.
    let assets = Router::<App>::new().route("/assets/{version}/{name}", get(asset)).layer(CompressionLayer::new());
    let pages = PAGES.iter().fold(assets, |router, path| router.route(path, get(page)));
    pages.fallback(async |app| (StatusCode::NOT_FOUND, page(app).await))
}

async fn page(State(app): State<App>) -> Result<Html<String>> {
    Page { prefix: &app.config.path_prefix(), version: VERSION }.render().map(Html).map_err(Problem::internal)
}

async fn asset(Path((version, name)): Path<(String, String)>) -> Result<Response> {
    let found = FILES.iter().find(|&&(known, _)| known == name && version == VERSION);
    let &(name, bytes) = found.ok_or_else(|| Problem::not_found("such file in this version; reload the page"))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    let (body, caching) = match std::env::var_os("LANEWISE_LIVE_BUNDLE").filter(|_| cfg!(debug_assertions)) {
        // Work on the pages then needs no Rust build.
        Some(folder) => (Body::from(tokio::fs::read(std::path::Path::new(&folder).join(name)).await?), "no-store"),
        None => (Body::from(bytes), "public, max-age=31536000, immutable"),
    };
    Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, caching)], body).into_response())
}
