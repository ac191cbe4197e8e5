//! How a browser comes by its cookies: from a pasted token, a session's link, or a link that signs in once.

use axum::extract::{OriginalUri, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use serde::Serialize;
use url::form_urlencoded;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::access::Viewer;
use super::auth::{bearer, note_host};
use super::{Caller, Routes, cookies};
use crate::app::App;
use crate::problem::Result;
use crate::store::Person;

#[derive(Serialize, ToSchema)]
struct Identity {
    /// Absent for a guest, who has only a link.
    person: Option<Person>,
    /// The sessions that the caller has links to.
    shared_sessions: Vec<i64>,
    /// What links to this daemon begin with, where that is set.
    public_url: Option<String>,
}

/// An address with a secret in it.
#[derive(Serialize, ToSchema)]
pub struct SecretAddress {
    /// From the daemon's root.
    pub path: String,
}

impl SecretAddress {
    pub async fn to_sign_in(app: &App, person: i64) -> Result<Self> {
        Ok(Self { path: format!("/?sign-in={}", app.store.add_sign_in_code(person).await?) })
    }
}

/// Turns a page's `?token=` or `?sign-in=` into a cookie, and takes it out of the address bar. One that does not work
/// leaves `?refused` in its place, for the page to explain.
pub async fn from_address(
    State(app): State<App>,
    OriginalUri(uri): OriginalUri,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    note_host(&mut request);
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let (secrets, mut others): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| key == "token" || key == "sign-in");
    let Some((key, secret)) = secrets.first() else { return Ok(next.run(request).await) };
    let token = if key == "token" { Some(secret.to_string()) } else { app.store.redeem_sign_in_code(secret).await? };
    let holder = Caller::holding(&app, token.as_slice()).await?;
    let cookies = match token.filter(|_| !holder.is_nobody()) {
        Some(token) => cookies::remember(&app, request.headers(), &holder, &token),
        None => {
            others.push(("refused".into(), key.clone()));
            Vec::new()
        }
    };
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
    // Two slashes would name another host.
    let path = request.uri().path().trim_start_matches(['/', '\\']);
    let address = format!("{}/{path}{}{query}", app.config.path_prefix(), if query.is_empty() { "" } else { "?" });
    Ok((AppendHeaders(cookies), Redirect::to(&address)).into_response())
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(me))
        .routes(routes!(sign_in))
        .routes(routes!(add_sign_in_link))
        .routes(routes!(sign_out))
}

/// Who the caller is.
#[utoipa::path(get, path = "/me", tag = "people", responses((status = OK, body = Identity)))]
async fn me(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Identity> {
    let shared_sessions = caller.links.iter().map(|link| link.session).collect();
    Json(Identity { person: caller.person, shared_sessions, public_url: app.config.public_root() })
}

/// Gives a browser a cookie in place of the bearer token that it sent.
#[utoipa::path(post, path = "/sign-in", tag = "people", responses((status = NO_CONTENT)))]
async fn sign_in(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let cookies = bearer(&headers).map(|token| cookies::remember(&app, &headers, &caller, &token));
    (StatusCode::NO_CONTENT, AppendHeaders(cookies.unwrap_or_default()))
}

/// Makes a link that signs one browser in as the caller, once, within ten minutes.
#[utoipa::path(post, path = "/sign-in-links", tag = "people", responses((status = OK, body = SecretAddress)))]
async fn add_sign_in_link(State(app): State<App>, Viewer(person): Viewer) -> Result<Json<SecretAddress>> {
    SecretAddress::to_sign_in(&app, person.id).await.map(Json)
}

/// Takes a browser's cookies away.
#[utoipa::path(post, path = "/sign-out", tag = "people", responses((status = NO_CONTENT)))]
async fn sign_out(State(app): State<App>, headers: HeaderMap) -> impl IntoResponse {
    (StatusCode::NO_CONTENT, AppendHeaders(cookies::forget_all(&app, &headers)))
}
