//! HTTP. Handlers only translate; the OpenAPI document is made from them, so it cannot drift.

mod access;
mod auth;
mod cookies;
mod create;
mod jobs;
mod layers;
mod links;
mod marks;
mod metrics;
mod people;
mod programs;
mod questions;
mod results;
mod sessions;
mod sign_in;
mod snapshots;
mod socket;
mod system;

pub use auth::{Caller, RateLimit};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
pub use metrics::Metrics;
pub use programs::{KeptStep, NewProgram};
pub use questions::{Chain, Step};
pub use sign_in::SecretAddress;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;
use crate::problem::{self, Problem};

pub const PREFIX: &str = "/api/v1";
/// For every request but an upload.
const MAX_QUESTION_BYTES: usize = 1 << 20;

type Routes = OpenApiRouter<App>;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "lanewise",
        description = "A request that needs a compile or a run waits for it. With `?wait=false` it answers 202 with a \
                       job instead, whose `result` becomes the reply."
    ),
    servers((url = "/api/v1")),
    security(("token" = [])),
    components(schemas(Problem, crate::events::Event, lanewise_launch::Form))
)]
struct Document;

fn guarded_routes() -> Routes {
    let groups = [
        system::routes(),
        socket::routes(),
        sign_in::routes(),
        create::routes(),
        sessions::routes(),
        links::routes(),
        programs::routes(),
        questions::routes(),
        results::routes(),
        marks::routes(),
        snapshots::routes(),
        jobs::routes(),
        people::routes(),
    ];
    groups.into_iter().fold(Routes::new(), Routes::merge)
}

pub fn document() -> OpenApi {
    let base = Routes::with_openapi(<Document as utoipa::OpenApi>::openapi());
    let mut document = base.merge(system::open_routes()).merge(guarded_routes()).into_openapi();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure = ResponseBuilder::new().description("What went wrong").content(problem::CONTENT_TYPE, content).build();
    for item in document.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    document
}

pub fn router(app: App) -> Router {
    let authenticate = from_fn_with_state(app.clone(), auth::authenticate);
    let api = Router::from(guarded_routes())
        .fallback(async || Problem::not_found("such route; `GET /api/v1/openapi.json` lists them"))
        .layer(from_fn_with_state(app.clone(), jobs::track))
        .layer(authenticate.clone())
        .merge(Router::from(system::open_routes()))
        .layer(DefaultBodyLimit::max(MAX_QUESTION_BYTES));
    let api = Router::new().nest(PREFIX, api).route("/metrics", get(metrics::report).layer(authenticate));
    let site = api
        .layer(CatchPanicLayer::new())
        .layer(from_fn(layers::as_problem))
        .merge(crate::pages::router().layer(from_fn_with_state(app.clone(), sign_in::from_address)))
        .layer(from_fn(layers::with_safe_headers))
        .layer(from_fn(layers::closing_if_unread))
        .layer(from_fn_with_state(app.clone(), metrics::observe))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(app.clone());
    // A proxy may pass the prefix on, or strip it.
    match app.config.path_prefix().as_str() {
        "" => site,
        prefix => Router::new().nest_service(prefix, site.clone()).fallback_service(site),
    }
}
