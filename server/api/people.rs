//! People and their tokens.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::{Administrator, Item, Viewer};
use super::{Caller, Routes};
use crate::app::App;
use crate::problem::{Problem, Result};
use crate::store::{Person, Role, Token};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct OfPerson {
    person: i64,
}

#[derive(Serialize, ToSchema)]
struct People {
    people: Vec<Person>,
    /// The names of those who were removed, and can be restored.
    removed: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
struct NewPerson {
    name: String,
    role: Role,
    /// Bring back the removed person of this name, with their sessions, in place of adding a new one.
    restore: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
struct RoleChange {
    role: Role,
}

#[derive(Serialize, ToSchema)]
struct Tokens {
    tokens: Vec<Token>,
}

#[derive(Deserialize, ToSchema)]
struct NewToken {
    /// What it is for: `laptop`, `ci`.
    label: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_people, add_person))
        .routes(routes!(change_person, remove_person))
        .routes(routes!(list_tokens, add_token))
        .routes(routes!(revoke_token))
}

/// Everyone, by name.
#[utoipa::path(get, path = "/people", tag = "people", responses((status = OK, body = People)))]
async fn list_people(State(app): State<App>, _: Administrator) -> Result<Json<People>> {
    Ok(Json(People { people: app.store.people().await?, removed: app.store.removed_names().await? }))
}

/// Adds a person, who needs a token next.
#[utoipa::path(post, path = "/people", tag = "people", responses((status = OK, body = Person)))]
async fn add_person(State(app): State<App>, _: Administrator, Json(new): Json<NewPerson>) -> Result<Json<Person>> {
    match new.restore {
        Some(true) => app.store.restore_person(&new.name, new.role).await.map(Json),
        _ => app.store.add_person(&new.name, new.role).await.map(Json),
    }
}

/// Changes a person's role.
#[utoipa::path(patch, path = "/people/{person}", tag = "people", params(OfPerson), responses((status = OK, body = Person)))]
async fn change_person(
    State(app): State<App>,
    _: Administrator,
    Path(of): Path<OfPerson>,
    Json(change): Json<RoleChange>,
) -> Result<Json<Person>> {
    app.store.set_role(of.person, Some(change.role)).await?;
    app.events.access_changed();
    app.store.person(of.person).await.map(Json)
}

/// Removes a person, with their tokens and the links that they made. Their sessions stay.
#[utoipa::path(delete, path = "/people/{person}", tag = "people", params(OfPerson), responses((status = NO_CONTENT)))]
async fn remove_person(State(app): State<App>, _: Administrator, Path(of): Path<OfPerson>) -> Result<StatusCode> {
    app.store.set_role(of.person, None).await?;
    app.events.access_changed();
    Ok(StatusCode::NO_CONTENT)
}

impl OfPerson {
    fn managed_by(&self, Viewer(caller): Viewer) -> Result<i64> {
        let is_allowed = caller.id == self.person || caller.role == Role::Administrator;
        is_allowed.then_some(self.person).ok_or_else(|| Problem::forbidden("only administrators manage others' tokens"))
    }
}

/// A person's tokens, without their secrets.
#[utoipa::path(get, path = "/people/{person}/tokens", tag = "people", params(OfPerson), responses((status = OK, body = Tokens)))]
async fn list_tokens(
    State(app): State<App>,
    Extension(Caller { token, .. }): Extension<Caller>,
    caller: Viewer,
    Path(of): Path<OfPerson>,
) -> Result<Json<Tokens>> {
    Ok(Json(Tokens { tokens: app.store.tokens(of.managed_by(caller)?, token).await? }))
}

/// Makes a token. Its secret is in this reply and nowhere else.
#[utoipa::path(post, path = "/people/{person}/tokens", tag = "people", params(OfPerson), responses((status = OK, body = Token)))]
async fn add_token(
    State(app): State<App>,
    caller: Viewer,
    Path(of): Path<OfPerson>,
    Json(new): Json<NewToken>,
) -> Result<Json<Token>> {
    app.store.add_token(of.managed_by(caller)?, &new.label).await.map(Json)
}

/// Revokes a token, which also signs out the browsers that hold it.
#[utoipa::path(delete, path = "/people/{person}/tokens/{id}", tag = "people", params(OfPerson, Item), responses((status = NO_CONTENT)))]
async fn revoke_token(
    State(app): State<App>,
    caller: Viewer,
    Path(of): Path<OfPerson>,
    Path(token): Path<Item>,
) -> Result<StatusCode> {
    app.store.revoke_token(of.managed_by(caller)?, token.id).await?;
    app.events.access_changed();
    Ok(StatusCode::NO_CONTENT)
}
