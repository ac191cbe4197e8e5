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
        ("GET", ["sessions" | "devices" | "examples"] | ["examples", _]) => Who::Viewer,
        ("POST", ["sign-in-links"]) => Who::Viewer,
        ("POST", ["sessions" | "compile" | "import" | "read-launch" | "programs"] | ["sessions", _, "fork"]) => {
            Who::Member
        }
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
    let session = owner.session(squares());
    let private = owner.session(squares());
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
    let document = daemon.get("/openapi.json");
    let mut n_routes = 0;
    for (route, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            n_routes += 1;
            let least = least_allowed(&method, route);
            // Items that do not exist keep the walk from changing anything, but these two are found by their own id.
            let id = if route.starts_with("/jobs") || route.starts_with("/snapshots") { "1" } else { "999" };
            let person = if route.contains("tokens") { "2" } else { "999" };
            let name = if route.starts_with("/examples") { "triton-softmax" } else { "out" };
            let path = route.replace("{id}", id).replace("{person}", person).replace("{name}", name);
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
    assert!(listed.iter().any(|session| session["id"] == 1) && listed.iter().all(|session| session["id"] != 2));
    assert!(callers[4].1.socket("?session=2").is_none());
    assert_eq!(callers[0].1.fetch("GET", "/metrics", b"").unwrap().status, 401);
}

#[test]
fn an_answer_that_leaves_the_request_unread_says_that_the_connection_ends() {
    let daemon = Daemon::start();
    let refused = daemon.with_token("wrong").call("POST", "/sessions", squares());
    assert_eq!(refused.status, 401);
    assert_eq!(refused.headers["connection"], "close");
    let taken = daemon.call("POST", "/sessions", squares());
    assert_eq!(taken.status, 200);
    assert!(!taken.headers.contains_key("connection"));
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
    let same_origin = from(&daemon.url);
    let other = from("http://127.0.0.1:1");
    assert_eq!(other.get("/me")["person"]["name"], "admin");
    other.call("POST", "/sessions", squares()).assert_problem(403, "another site");
    daemon.with_headers(&[("Cookie", cookie)]).call("POST", "/sessions", squares()).assert_problem(403, "another site");
    assert!(other.socket("").is_none() && same_origin.socket("").is_some());
    same_origin.session(squares());
    assert!(
        same_origin.call("POST", "/sign-out", json!({})).headers["set-cookie"].to_str().unwrap().contains("Max-Age=0")
    );
}

#[test]
fn tokens_are_stored_hashed_and_end_when_revoked() {
    let daemon = Daemon::start();
    let session = daemon.session(squares());
    let link = daemon.post(&format!("{session}/links"), json!({}));
    let first = daemon.person("member", "member");
    let second = succeed(&mut daemon.command(&["token", "add", "member"]));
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
    let eager = daemon.person("eager", "member");
    let calm = daemon.person("calm", "member");
    eager.session(squares());
    eager.call("POST", "/sessions", squares()).assert_problem(403, "which is the limit");
    let refusal =
        eventually("a refusal", || Some(eager.call("GET", "/me", Value::Null)).filter(|reply| reply.status != 200));
    refusal.assert_problem(429, "3 requests a second");
    calm.session(squares());
}

#[test]
fn a_printed_link_opens_its_session_alone_and_can_be_revoked() {
    let daemon = Daemon::start();
    let other = daemon.session(squares());
    let link = succeed(
        daemon.command(&["debug", "--engine", "sim", "examples/matmul/launch.toml"]).env_remove("LANEWISE_URL"),
    );
    assert!(!link.contains(TOKEN));
    let (guest, landing) = daemon.following(link.trim());
    assert_eq!((landing.as_str(), guest.get("/me")["person"].clone()), ("/sessions/2", Value::Null));
    assert!(link.trim().ends_with(guest.get("/sessions/2")["link_token"].as_str().unwrap()));
    assert_eq!(guest.post("/sessions/2/watches", json!({ "expression": "row" }))["author"], "guest");
    guest.call("GET", &other, Value::Null).assert_problem(404, "no session 1");
    for route in ["/sessions", "/sessions/2/fork", "/sessions/2/links", "/sign-in-links", "/people"] {
        assert_eq!(guest.call("POST", route, squares()).status, 403, "{route}");
    }

    let mut socket = guest.socket("?session=2").unwrap();
    socket.send(json!({ "ping": true }));
    socket.event(|event| event["type"] == "pong");
    daemon.call("DELETE", "/sessions/2/links/1", Value::Null).ok();
    socket.wait_until_closed();
    guest.call("GET", "/sessions/2", Value::Null).assert_problem(401, "no longer works");
    assert_eq!(daemon.following(link.trim()).1, "/sessions/2?refused=token");
}

#[test]
fn a_sign_in_link_works_once_and_leaves_a_token_that_can_be_revoked() {
    let daemon = Daemon::start();
    let link = succeed(&mut daemon.command(&["sign-in"]));
    let browser = daemon.following(link.trim()).0;
    assert_eq!(browser.get("/me")["person"]["name"], "admin");
    assert_eq!(daemon.following(link.trim()).1, "/?refused=sign-in");
    let is_in_use = |api: &Api| api.get("/people/1/tokens")["tokens"][0]["is_in_use"].clone();
    assert_eq!([is_in_use(&browser), is_in_use(&daemon)], [true, false]);
    daemon.call("DELETE", "/people/1/tokens/1", Value::Null).ok();
    assert_eq!(browser.call("GET", "/me", Value::Null).status, 401);
}

#[test]
fn the_oldest_links_give_way_in_a_browser_that_follows_many() {
    let daemon = Daemon::start();
    let path = daemon.post(&format!("{}/links", daemon.session(squares())), json!({}))["path"].clone();
    let port = daemon.url.rsplit(':').next().unwrap();
    let cookies = Vec::from_iter((100..140).map(|link| format!("lanewise-{port}.link{link}=old"))).join("; ");
    let landing = daemon.with_headers(&[("Cookie", &cookies)]).fetch("GET", path.as_str().unwrap(), b"").unwrap();
    let set: Vec<&str> = landing.headers.get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap()).collect();
    assert!(set.len() == 2 && set[1].contains(".link100=;") && set[1].contains("Max-Age=0"), "{set:?}");
}

#[test]
fn links_end_with_their_makers_right_to_share() {
    let daemon = Daemon::start();
    let owner = daemon.person("owner", "member");
    let deputy = daemon.person("deputy", "administrator");
    let session = owner.session(squares());
    let guests = [&owner, &deputy, &daemon]
        .map(|maker| daemon.with_token(maker.post(&format!("{session}/links"), json!({}))["secret"].as_str().unwrap()));
    let statuses =
        || guests.each_ref().map(|guest| guest.call("GET", &format!("{session}/export"), Value::Null).status);
    assert_eq!(statuses(), [200, 200, 200]);
    succeed(&mut daemon.command(&["people", "role", "deputy", "member"]));
    succeed(&mut daemon.command(&["people", "remove", "owner"]));
    assert_eq!(statuses(), [401, 401, 200]);
    succeed(&mut daemon.command(&["people", "add", "owner", "--restore"]));
    assert_eq!(statuses(), [401, 401, 200]);
}

#[test]
fn a_namesake_inherits_nothing_unless_restored() {
    let daemon = Daemon::start();
    let session = daemon.person("Tester", "member").session(squares());
    let remove = || succeed(&mut daemon.command(&["people", "remove", "tester"]));
    remove();
    let restored = daemon.with_token(succeed(&mut daemon.command(&["people", "add", "tester", "--restore"])).trim());
    assert_eq!(restored.get(&session)["can_manage"], true);
    remove();
    daemon.person("tester", "member").call("GET", &session, Value::Null).assert_problem(404, "no session");
    assert_eq!(daemon.get(&session)["owner"], "Tester (removed, #2)");
}
