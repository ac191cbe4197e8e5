//! Who is asking. A script sends a bearer token; a browser keeps it in a cookie that no script of a page can read,
//! and that counts for a write or a socket only from lanewise's own pages.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Mutex;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::cookies;
use crate::app::App;
use crate::problem::{Problem, Result};
use crate::store::{ADMINISTRATOR, Link, Person, Role, hash_token};

/// A person, the holder of links, or both.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub person: Option<Person>,
    /// The hash of the person's token.
    pub token: Option<blake3::Hash>,
    pub links: Vec<Link>,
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
        let tokens = bearer(headers).map_or_else(|| cookies::tokens(headers), |token| vec![token]);
        Self::holding(app, &tokens).await
    }

    pub(super) async fn holding(app: &App, tokens: &[String]) -> Result<Self> {
        let mut caller = Self::default();
        for token in tokens {
            let hash = hash_token(token);
            let person = match hash == app.administrator {
                true => Some(Person { id: ADMINISTRATOR, name: "admin".into(), role: Role::Administrator }),
                false => app.store.person_with(token).await?,
            };
            if person.is_some() {
                caller.person = person;
                caller.token = Some(hash);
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

    /// Whose a job or a quota is: a person's id, or minus the id of a guest's link.
    pub fn key(&self) -> i64 {
        self.person.as_ref().map(|person| person.id).or(self.links.first().map(|link| -link.id)).unwrap_or(0)
    }

    /// Whose turn a job takes. All the guests of one person share one, or making links would buy more turns.
    pub fn account(&self) -> i64 {
        self.person.as_ref().map(|person| person.id).or(self.links.first().map(|link| -link.maker)).unwrap_or(0)
    }

    pub fn name(&self) -> &str {
        self.person.as_ref().map_or("guest", |person| &person.name)
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

fn is_own_origin(app: &App, request: &Request) -> bool {
    let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let Some(origin) = text(header::ORIGIN) else { return false };
    let is_public = app.config.public_url().is_some_and(|url| url.origin().ascii_serialization() == origin);
    is_public || origin.split_once("://").is_some_and(|(_, authority)| Some(authority) == text(header::HOST))
}

/// HTTP/2 has the host in the request's address, in place of a header.
pub(super) fn note_host(request: &mut Request) {
    let host = request.uri().authority().and_then(|authority| HeaderValue::from_str(authority.as_str()).ok());
    request.headers_mut().extend(host.map(|host| (header::HOST, host)));
}

pub async fn authenticate(State(app): State<App>, mut request: Request, next: Next) -> Result<Response> {
    note_host(&mut request);
    let caller = Caller::of(&app, request.headers()).await?;
    if caller.is_nobody() {
        let detail = match bearer(request.headers()) {
            Some(_) => "this daemon does not know that token: it may be mistyped, or have been revoked",
            None if cookies::tokens(request.headers()).is_empty() => {
                "this needs a valid token, sent as `Authorization: Bearer TOKEN`"
            }
            None => "your token or link no longer works: sign in again",
        };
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
