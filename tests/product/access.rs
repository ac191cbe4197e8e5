//! Who may do what.

use serde_json::{Value, json};

use crate::support::*;

/// In order of what they may do with a session that is open to the team and has a link.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Who {
    Nobody,
    Guest,
    Viewer,
    Member,
    Owner,
    Administrator,
}

/// A route that is not named here is for administrators alone, so a new one fails until it is given its place.
fn least_allowed(method: &str, path: &str) -> Who {
    let words: Vec<&str> = path[1..].split('/').collect();
    match (method, &words[..]) {
        (_, ["health"]) => Who::Nobody,
        (_, ["me" | "sign-in" | "sign-out" | "openapi.json" | "events"] | ["jobs"] | ["snapshots", _]) => Who::Guest,
        ("GET", ["sessions" | "devices" | "examples"]) => Who::Viewer,
        ("POST", ["sessions" | "compile" | "import"] | ["sessions", _, "fork"]) => Who::Member,
        ("PATCH" | "DELETE", ["sessions", _])
        | (_, ["sessions", _, "links", ..] | ["jobs", _] | ["people", _, "tokens", ..]) => Who::Owner,
        ("POST" | "PATCH" | "DELETE", ["sessions", _, "breakpoints" | "watches" | "snapshots", ..]) => Who::Member,
        ("GET" | "POST", ["sessions", _, ..]) => Who::Guest,
        _ => Who::Administrator,
    }
}

#[test]
fn every_route_refuses_exactly_those_it_should() {
    let daemon = Daemon::start();
    let owner = daemon.person("owner", "member");
    let (session, private) = (owner.session(squares()), owner.session(squares()));
    owner.call("PATCH", &session, json!({ "visibility": "team" })).ok();
    let moment = &owner.post(&format!("{session}/focus"), json!({}))["moment"];
    owner.post(&format!("{session}/snapshots"), json!({ "moment": moment }));
    let callers = [
        (Who::Nobody, daemon.with_headers(&[])),
        (Who::Nobody, daemon.with_token("wrong")),
        (Who::Guest, daemon.with_token(owner.post(&format!("{session}/links"), json!({}))["secret"].as_str().unwrap())),
        (Who::Viewer, daemon.person("viewer", "viewer")),
        (Who::Member, daemon.person("member", "member")),
        (Who::Owner, owner.clone()),
        (Who::Administrator, daemon.person("administrator", "administrator")),
    ];
    let (document, mut n_routes) = (daemon.get("/openapi.json"), 0);
    for (route, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            n_routes += 1;
            let least = least_allowed(&method, route);
            // Items that do not exist keep the walk from changing anything, but these two are found by their own id.
            let id = if route.starts_with("/jobs") || route.starts_with("/snapshots") { "1" } else { "999" };
            let person = if route.contains("tokens") { "2" } else { "999" };
            let path = route.replace("{id}", id).replace("{person}", person).replace("{name}", "out");
            let body = if method == "GET" || method == "DELETE" { Value::Null } else { json!({ "label": "walk" }) };
            for (who, api) in &callers {
                let is_refused = |session: &str| {
                    let reply = api.call(&method, &path.replace("/sessions/{session}", session), body.clone());
                    assert!(reply.status < 500 && (reply.status == 401) == (*who == Who::Nobody && route != "/health"));
                    let is_hidden = reply.status == 404 && !reply.json()["detail"].as_str().unwrap().ends_with(" 999");
                    matches!(reply.status, 401 | 403) || is_hidden
                };
                if route.starts_with("/sessions/") && *who < Who::Owner {
                    assert!(is_refused(&private), "{who:?} may {method} {route} of a private session");
                }
                let deletes_session = method == "DELETE" && route == "/sessions/{session}" && *who >= least;
                let target = if deletes_session { owner.session(squares()) } else { session.clone() };
                assert_eq!(is_refused(&target), *who < least, "{who:?}: {method} {route}");
            }
        }
    }
    assert!(n_routes > 50);
    let listed = callers[4].1.get("/sessions")["sessions"].as_array().unwrap().clone();
    assert!(listed.iter().any(|it| it["id"] == 1) && listed.iter().all(|it| it["id"] != 2));
    assert!(callers[4].1.socket("?session=2").is_none());
    assert_eq!(callers[0].1.fetch("GET", "/metrics", b"").unwrap().status, 401);
}

#[test]
fn a_cookie_counts_for_writes_and_sockets_only_from_its_own_pages() {
    let daemon = Daemon::start();
    let landing = daemon.with_headers(&[]).fetch("GET", &format!("/sessions/1?at=r1&token={TOKEN}"), b"").unwrap();
    assert_eq!(landing.headers["location"], "/sessions/1?at=r1");
    assert!(landing.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'self'"));
    let (cookie, attributes) = landing.headers["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite=Lax"));

    let from = |origin: &str| daemon.with_headers(&[("Cookie", cookie), ("Origin", origin)]);
    let (own, other) = (from(&daemon.url), from("http://127.0.0.1:1"));
    assert_eq!(other.get("/me")["person"]["name"], "admin");
    other.call("POST", "/sessions", squares()).assert_problem(403, "another site");
    daemon.with_headers(&[("Cookie", cookie)]).call("POST", "/sessions", squares()).assert_problem(403, "another site");
    assert!(other.socket("").is_none() && own.socket("").is_some());
    own.session(squares());
    assert!(own.call("POST", "/sign-out", json!({})).headers["set-cookie"].to_str().unwrap().contains("Max-Age=0"));
}

#[test]
fn tokens_are_stored_hashed_and_end_when_revoked() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let link = daemon.post(&format!("{session}/links"), json!({}));
    let (first, second) =
        (daemon.person("member", "member"), succeed(&mut daemon.command(&["token", "add", "member"])));
    let secrets = [link["secret"].as_str().unwrap(), second.trim(), TOKEN];
    for file in std::fs::read_dir(daemon.data())
        .unwrap()
        .flatten()
        .chain(std::fs::read_dir(daemon.folder.path()).unwrap().flatten())
    {
        let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default()).into_owned();
        assert!(!secrets.iter().any(|secret| text.contains(secret)), "{file:?}");
    }
    let apis = [daemon.with_token(secrets[0]), first, daemon.with_token(secrets[1])];
    let statuses = || apis.each_ref().map(|api| api.call("GET", "/me", Value::Null).status);
    assert_eq!(statuses(), [200, 200, 200]);
    daemon.call("DELETE", &format!("{session}/links/{}", link["id"]), Value::Null).ok();
    succeed(&mut daemon.command(&["token", "revoke", "member", "1"]));
    assert_eq!(statuses(), [401, 401, 200]);
    succeed(&mut daemon.command(&["people", "remove", "member"]));
    assert_eq!(statuses(), [401, 401, 401]);
}

#[test]
fn one_person_past_a_limit_does_not_hold_back_another() {
    let daemon = Daemon::with(&[("LANEWISE_REQUESTS_PER_SECOND", "3"), ("LANEWISE_SESSIONS_PER_PERSON", "1")]);
    let (eager, calm) = (daemon.person("eager", "member"), daemon.person("calm", "member"));
    eager.session(squares());
    eager.call("POST", "/sessions", squares()).assert_problem(403, "which is the limit");
    let refusal =
        eventually("a refusal", || Some(eager.call("GET", "/me", Value::Null)).filter(|reply| reply.status != 200));
    refusal.assert_problem(429, "3 requests a second");
    calm.session(squares());
}
