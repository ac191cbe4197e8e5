//! Who is asking. A script sends a bearer token; a browser keeps it in a cookie that no script of a page can read,
//! and that counts for a write or a socket only from lanewise's own pages.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Mutex;

use axum::extract::{OriginalUri, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use cookie::{Cookie, SameSite, time::Duration};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::app::App;
use crate::problem::{Problem, Result};
use crate::store::{ADMINISTRATOR, Link, Person, Role, hash_token};

const COOKIE_DAYS: i64 = 30;

/// A person, the holder of links, or both.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub person: Option<Person>,
    pub links: Vec<Link>,
}

#[derive(Serialize, ToSchema)]
struct Identity {
    /// Absent for a guest, who has only a link.
    person: Option<Person>,
    /// The sessions that the caller has links to.
    shared_sessions: Vec<i64>,
}

pub struct RateLimit {
    quota: Option<Quota>,
    limiters: Mutex<HashMap<i64, DefaultDirectRateLimiter>>,
}

impl RateLimit {
    pub fn new(per_second: u32) -> Self {
        Self { quota: NonZeroU32::new(per_second).map(Quota::per_second), limiters: Mutex::default() }
    }

    fn check(&self, caller: &Caller) -> Result<()> {
        let Some(quota) = self.quota.filter(|_| !caller.has_role(Role::Administrator)) else { return Ok(()) };
        let mut limiters = self.limiters.lock().expect("no holder panics");
        limiters.entry(caller.key()).or_insert_with(|| RateLimiter::direct(quota)).check().map_err(|_| {
            Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("the limit is {} requests a second", quota.burst_size()),
            )
        })
    }
}

impl Caller {
    /// Whoever the request's bearer token, or else its cookies, stand for. It may be nobody.
    pub async fn of(app: &App, headers: &HeaderMap) -> Result<Self> {
        let tokens = bearer(headers)
            .map_or_else(|| own_cookies(headers).map(|it| it.value().to_owned()).collect(), |it| vec![it]);
        Self::holding(app, &tokens).await
    }

    async fn holding(app: &App, tokens: &[String]) -> Result<Self> {
        let mut caller = Self::default();
        for token in tokens {
            if hash_token(token) == app.administrator {
                caller.person = Some(Person { id: ADMINISTRATOR, name: "admin".into(), role: Role::Administrator });
            } else if let Some(person) = app.store.person_with(token).await? {
                caller.person = Some(person);
            } else {
                caller.links.extend(app.store.link_with(token).await?);
            }
        }
        Ok(caller)
    }

    pub fn is_nobody(&self) -> bool {
        self.person.is_none() && self.links.is_empty()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.person.as_ref().is_some_and(|person| person.role >= role)
    }

    /// What quotas and queues count by: a person's id, or minus the id of a guest's link.
    pub fn key(&self) -> i64 {
        self.person.as_ref().map(|person| person.id).or(self.links.first().map(|link| -link.id)).unwrap_or(0)
    }

    pub fn name(&self) -> &str {
        self.person.as_ref().map_or("guest", |person| &person.name)
    }
}

fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

/// Browsers share cookies between the ports of a host, and each port may be another daemon.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = || headers.get(header::HOST)?.to_str().ok()?.rsplit_once(':')?.1.parse::<u16>().ok();
    format!("lanewise-{}", port().unwrap_or(0))
}

fn own_cookies(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    const MAX_COOKIES: usize = 50;
    let own = cookie_name(headers);
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let cookies = lines.flat_map(Cookie::split_parse_encoded).flatten();
    cookies.filter(move |cookie| cookie.name().split('.').next() == Some(&own)).take(MAX_COOKIES)
}

fn set_cookie(app: &App, name: String, token: &str) -> (header::HeaderName, String) {
    let cookie = Cookie::build((name, token)).http_only(true).secure(app.config.is_https());
    // `Strict` would sign people out whenever they follow a link from a chat.
    let cookie = cookie.same_site(SameSite::Lax).path(format!("/{}", app.config.path_prefix().trim_start_matches('/')));
    let days = if token.is_empty() { 0 } else { COOKIE_DAYS };
    (header::SET_COOKIE, cookie.max_age(Duration::days(days)).build().encoded().to_string())
}

/// A link has a cookie of its own, so that following one signs nobody out.
fn remember(app: &App, headers: &HeaderMap, holder: &Caller, token: &str) -> (header::HeaderName, String) {
    let suffix = holder.links.first().map(|link| format!(".{}", link.session)).unwrap_or_default();
    set_cookie(app, cookie_name(headers) + &suffix, token)
}

fn is_own_origin(app: &App, request: &Request) -> bool {
    let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let Some(origin) = text(header::ORIGIN) else { return false };
    let is_public = app.config.public_url().is_some_and(|url| url.origin().ascii_serialization() == origin);
    is_public || origin.split_once("://").is_some_and(|(_, authority)| Some(authority) == text(header::HOST))
}

/// HTTP/2 has the host in the request's address, in place of a header.
fn note_host(request: &mut Request) {
    let host = request.uri().authority().and_then(|authority| HeaderValue::from_str(authority.as_str()).ok());
    request.headers_mut().extend(host.map(|host| (header::HOST, host)));
}

pub async fn authenticate(State(app): State<App>, mut request: Request, next: Next) -> Result<Response> {
    note_host(&mut request);
    let caller = Caller::of(&app, request.headers()).await?;
    if caller.is_nobody() {
        let detail = "this needs a valid token, sent as `Authorization: Bearer TOKEN`";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
    }
    let can_change = !request.method().is_safe() || request.headers().contains_key(header::UPGRADE);
    if can_change && bearer(request.headers()).is_none() && !is_own_origin(&app, &request) {
        return Err(Problem::forbidden(
            "this request comes from another site's page\nhelp: behind a proxy, set `public_url`",
        ));
    }
    app.rate_limit.check(&caller)?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Turns a page's `?token=` into a cookie, and takes it out of the address bar. Pages get the [`Caller`] too.
pub async fn sign_in_by_link(
    State(app): State<App>,
    OriginalUri(uri): OriginalUri,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    note_host(&mut request);
    let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let (tokens, others): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| key == "token");
    let Some((_, token)) = tokens.first() else {
        let caller = Caller::of(&app, request.headers()).await?;
        request.extensions_mut().insert(caller);
        return Ok(next.run(request).await);
    };
    let holder = Caller::holding(&app, &[token.to_string()]).await?;
    let cookie = (!holder.is_nobody()).then(|| remember(&app, request.headers(), &holder, token));
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
    // Two slashes would name another host.
    let path = request.uri().path().trim_start_matches(['/', '\\']);
    let address = format!("{}/{path}{}{query}", app.config.path_prefix(), if query.is_empty() { "" } else { "?" });
    Ok((AppendHeaders(cookie), Redirect::to(&address)).into_response())
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(me)).routes(routes!(sign_in)).routes(routes!(sign_out))
}

/// Who the caller is.
#[utoipa::path(get, path = "/me", tag = "people", responses((status = OK, body = Identity)))]
async fn me(Extension(caller): Extension<Caller>) -> Json<Identity> {
    Json(Identity { shared_sessions: caller.links.iter().map(|link| link.session).collect(), person: caller.person })
}

/// Gives a browser a cookie in place of the bearer token that it sent.
#[utoipa::path(post, path = "/sign-in", tag = "people", responses((status = NO_CONTENT)))]
async fn sign_in(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> impl IntoResponse {
    (StatusCode::NO_CONTENT, AppendHeaders(bearer(&headers).map(|token| remember(&app, &headers, &caller, &token))))
}

/// Takes a browser's cookies away.
#[utoipa::path(post, path = "/sign-out", tag = "people", responses((status = NO_CONTENT)))]
async fn sign_out(State(app): State<App>, headers: HeaderMap) -> impl IntoResponse {
    let removals: Vec<_> = own_cookies(&headers).map(|cookie| set_cookie(&app, cookie.name().to_owned(), "")).collect();
    (StatusCode::NO_CONTENT, AppendHeaders(removals))
}
