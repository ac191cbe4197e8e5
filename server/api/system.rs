//! What the daemon has to offer, apart from any session.

use axum::Json;
use axum::extract::{Path, State};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::access::Viewer;
use crate::app::App;
use crate::device::Device;
use crate::examples::{self, BuiltExample, Example};
use crate::problem::Result;

#[derive(Serialize, ToSchema)]
struct Health {
    version: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Devices {
    devices: Vec<DeviceLoad>,
}

#[derive(Serialize, ToSchema)]
struct DeviceLoad {
    #[serde(flatten)]
    device: Device,
    /// How many jobs are running on it or waiting for it.
    jobs: usize,
}

#[derive(Serialize, ToSchema)]
struct Examples {
    examples: Vec<Example>,
    /// These are in Python, so they come compiled, from `/examples/{name}`.
    built: Vec<BuiltExample>,
}

pub fn open_routes() -> Routes {
    Routes::new().routes(routes!(health))
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_devices))
        .routes(routes!(list_examples))
        .routes(routes!(built_example))
        .routes(routes!(openapi))
}

/// Answers once the daemon is up. The only route that needs no token.
#[utoipa::path(get, path = "/health", tag = "daemon", security(()), responses((status = OK, body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { version: env!("CARGO_PKG_VERSION") })
}

/// Where kernels can run.
#[utoipa::path(get, path = "/devices", tag = "daemon", responses((status = OK, body = Devices)))]
async fn list_devices(State(app): State<App>, _: Viewer) -> Json<Devices> {
    let with_load = |device: &Device| DeviceLoad { device: device.clone(), jobs: app.runner.load(&device.id) };
    Json(Devices { devices: app.runner.devices().await.iter().map(with_load).collect() })
}

/// The built-in examples. Each has the `files` and `launch` that make a session.
#[utoipa::path(get, path = "/examples", tag = "daemon", responses((status = OK, body = Examples)))]
async fn list_examples(_: Viewer) -> Json<Examples> {
    Json(Examples { examples: examples::all(), built: examples::built() })
}

/// A built example, as a file for `POST /import`.
#[utoipa::path(get, path = "/examples/{name}", tag = "daemon", params(("name" = String, Path)),
    responses((status = OK, content_type = "application/octet-stream")))]
async fn built_example(_: Viewer, Path(name): Path<String>) -> Result<Vec<u8>> {
    Ok(tokio::task::spawn_blocking(move || examples::bundle(&name)).await??.to_bytes())
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", tag = "daemon", responses((status = OK, body = Object)))]
async fn openapi() -> Json<utoipa::openapi::OpenApi> {
    Json(super::document())
}
