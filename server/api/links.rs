//! A session's links, which let in people who have no token.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::{InSession, Item, Owned};
use super::{Caller, Routes, SecretAddress};
use crate::app::App;
use crate::problem::Result;
use crate::store::Link;

#[derive(Serialize, ToSchema)]
struct Links {
    links: Vec<Link>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Grant {
    /// Also let its holders leave breakpoints, watches and snapshots.
    can_mark: Option<bool>,
    /// Also open the other sessions of this one's program. The link then leads to the program's page.
    whole_program: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct NewLink {
    #[serde(flatten)]
    link: Link,
    #[serde(flatten)]
    address: SecretAddress,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_links, add_link)).routes(routes!(revoke_link))
}

/// A session's links, without their secrets.
#[utoipa::path(get, path = "/sessions/{session}/links", tag = "sessions", params(InSession), responses((status = OK, body = Links)))]
async fn list_links(State(app): State<App>, Owned(session): Owned) -> Result<Json<Links>> {
    Ok(Json(Links { links: app.store.links(session.id).await? }))
}

/// Makes a link that lets anyone read this session, and no other unless it is for the whole program.
#[utoipa::path(post, path = "/sessions/{session}/links", tag = "sessions", params(InSession, Grant), responses((status = OK, body = NewLink)))]
async fn add_link(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Owned(session): Owned,
    Query(grant): Query<Grant>,
) -> Result<Json<NewLink>> {
    let program = session.program.filter(|_| grant.whole_program == Some(true));
    let link = app.store.add_link(session.id, caller.key(), grant.can_mark == Some(true), program).await?;
    let page = if program.is_some() { "/program" } else { "" };
    let path = format!("/sessions/{}{page}?token={}", session.id, link.secret.as_deref().unwrap_or_default());
    Ok(Json(NewLink { link, address: SecretAddress { path } }))
}

/// Revokes a link.
#[utoipa::path(delete, path = "/sessions/{session}/links/{id}", tag = "sessions", params(InSession, Item), responses((status = NO_CONTENT)))]
async fn revoke_link(State(app): State<App>, Owned(session): Owned, Path(link): Path<Item>) -> Result<StatusCode> {
    app.store.revoke_link(session.id, link.id).await?;
    app.events.access_changed();
    Ok(StatusCode::NO_CONTENT)
}
