//! A browser's tokens: one cookie for its person, and one for each link that it followed lately.

use axum::http::{HeaderMap, HeaderName, header};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};

use super::Caller;
use crate::app::App;

const KEPT_DAYS: i64 = 30;
/// Proxies refuse a request whose cookies pass a few kilobytes.
const KEPT_LINKS: usize = 40;
const MAX_COOKIES: usize = 50;

pub type SetCookie = (HeaderName, String);

/// Browsers share cookies between the ports of a host, and each port may be another daemon.
fn own_name(headers: &HeaderMap) -> String {
    let port = || headers.get(header::HOST)?.to_str().ok()?.rsplit_once(':')?.1.parse::<u16>().ok();
    format!("lanewise-{}", port().unwrap_or(0))
}

/// Browsers send the oldest first.
fn own_cookies(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    let name = own_name(headers);
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let cookies = lines.flat_map(Cookie::split_parse_encoded).flatten();
    cookies.filter(move |cookie| cookie.name().split('.').next() == Some(&name))
}

pub fn tokens(headers: &HeaderMap) -> Vec<String> {
    own_cookies(headers).take(MAX_COOKIES).map(|cookie| cookie.value().to_owned()).collect()
}

/// An empty token takes the cookie away.
fn set(app: &App, name: &str, token: &str) -> SetCookie {
    let cookie = Cookie::build((name, token)).http_only(true).secure(app.config.is_https());
    // `Strict` would sign people out whenever they follow a link from a chat.
    let cookie = cookie.same_site(SameSite::Lax).path(format!("/{}", app.config.path_prefix().trim_start_matches('/')));
    let days = if token.is_empty() { 0 } else { KEPT_DAYS };
    (header::SET_COOKIE, cookie.max_age(Duration::days(days)).build().encoded().to_string())
}

/// `holder` is whom the token stands for. Following a link signs nobody out, but makes the oldest links give way.
pub fn remember(app: &App, headers: &HeaderMap, holder: &Caller, token: &str) -> Vec<SetCookie> {
    let Some(link) = holder.links.first() else { return vec![set(app, &own_name(headers), token)] };
    let name = format!("{}.link{}", own_name(headers), link.id);
    let others: Vec<_> =
        own_cookies(headers).filter(|other| other.name().contains('.') && other.name() != name).collect();
    let oldest = &others[..(others.len() + 1).saturating_sub(KEPT_LINKS)];
    [set(app, &name, token)].into_iter().chain(oldest.iter().map(|old| set(app, old.name(), ""))).collect()
}

pub fn forget_all(app: &App, headers: &HeaderMap) -> Vec<SetCookie> {
    own_cookies(headers).map(|cookie| set(app, cookie.name(), "")).collect()
}
