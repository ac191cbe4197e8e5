//! The WebSocket: pushes jobs and changes, and relays people's cursors. It tells nobody more than the API would.

use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::broadcast::error::RecvError;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Caller, Routes};
use crate::app::App;
use crate::events::{Change, Event, Peer};
use crate::problem::Result;

const MAX_MESSAGE_BYTES: usize = 8 << 10;
/// Also how long a socket can stay open after a command has revoked its token.
const PING_PERIOD: Duration = Duration::from_secs(10);
/// A socket that has answered no ping for this long is dead, though nobody closed it.
const MAX_SILENCE: Duration = Duration::from_secs(25);
/// Cursors that come faster than this are passed on only as the latest.
const CURSOR_PERIOD: Duration = Duration::from_millis(25);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Subscription {
    /// The session to join. With none, the socket tells of every session that the caller may open.
    session: Option<i64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Sent {
    Ping { ping: bool },
    Cursor { cursor: Value },
}

struct Listener {
    app: App,
    headers: HeaderMap,
    caller: Caller,
    session: Option<i64>,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(events))
}

/// A WebSocket of `Event`s. In a session, send `{"cursor": …}` to tell the others where you are.
/// `{"ping": true}` is answered with a `pong`, for clients that cannot see the protocol's own pings.
#[utoipa::path(get, path = "/events", tag = "jobs", params(Subscription), responses((status = SWITCHING_PROTOCOLS)))]
async fn events(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(Subscription { session }): Query<Subscription>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response> {
    if let Some(session) = session {
        caller.readable(&app, session).await?;
    }
    let listener = Listener { app, headers, caller, session };
    Ok(upgrade
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
        .on_upgrade(|socket| listener.listen(socket)))
}

async fn send(socket: &mut WebSocket, message: Message) -> Option<()> {
    tokio::time::timeout(PING_PERIOD, socket.send(message)).await.ok()?.ok()
}

fn text_of(event: &Event) -> Message {
    Message::text(serde_json::to_string(event).expect("an event is plain data"))
}

impl Listener {
    async fn listen(mut self, mut socket: WebSocket) {
        let app = self.app.clone();
        let (connection, mut events) = app.events.subscribe();
        let session = self.session;
        let name = self.caller.name().to_owned();
        let place =
            |cursor| session.map(|session| app.events.place(Peer { session, connection, name: name.clone(), cursor }));
        let peers = session.map(|session| app.events.peers_in(session)).unwrap_or_default();
        place(Value::Null);
        let mut pings = tokio::time::interval_at(tokio::time::Instant::now() + PING_PERIOD, PING_PERIOD);
        let mut pace = tokio::time::interval(CURSOR_PERIOD);
        let mut cursor = None;
        pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);

        let mut access_changes = app.events.access_changes();
        let mut last_heard = Instant::now();
        let mut is_open = send(&mut socket, text_of(&Event::Hello { connection, peers })).await;
        while is_open.is_some() {
            is_open = tokio::select! {
                () = app.jobs.stopping.cancelled() => None,
                _ = access_changes.changed() => self.is_still_allowed().await.then_some(()),
                _ = pings.tick() => match last_heard.elapsed() < MAX_SILENCE && self.is_still_allowed().await {
                    true => send(&mut socket, Message::Ping(Default::default())).await,
                    false => None,
                },
                _ = pace.tick(), if cursor.is_some() => cursor.take().and_then(place).or(Some(())),
                message = socket.recv() => {
                    let Some(Ok(message)) = message else { break };
                    last_heard = Instant::now();
                    match serde_json::from_slice(&message.into_data()) {
                        Ok(Sent::Ping { ping: true }) => send(&mut socket, text_of(&Event::Pong)).await,
                        Ok(Sent::Cursor { cursor: moved }) => {
                            cursor = Some(moved);
                            Some(())
                        }
                        _ => Some(()),
                    }
                }
                event = events.recv() => match event {
                    Ok(event) if self.wants(connection, event.0, &event.1).await => send(&mut socket, text_of(&event.1)).await,
                    Ok(_) => Some(()),
                    Err(RecvError::Lagged(_)) => send(&mut socket, text_of(&Event::Resync)).await,
                    Err(RecvError::Closed) => None,
                },
            };
        }
        app.events.leave(connection);
    }

    async fn is_still_allowed(&mut self) -> bool {
        self.caller = Caller::of(&self.app, &self.headers).await.unwrap_or_default();
        match self.session {
            Some(session) => self.caller.readable(&self.app, session).await.is_ok(),
            None => !self.caller.is_nobody(),
        }
    }

    async fn wants(&self, listener: u64, owner: Option<i64>, event: &Event) -> bool {
        let is_here = |session: i64| self.session == Some(session);
        match *event {
            Event::Job { ref job } => owner == Some(self.caller.key()) || job.session.is_some_and(is_here),
            Event::Changed { session, .. } if self.session.is_some() => is_here(session),
            // Nobody can say any more who could open it, and its number tells nothing.
            Event::Changed { what: Change::Deleted, .. } => self.caller.person.is_some(),
            Event::Changed { session, what } => {
                matches!(what, Change::Created | Change::Session)
                    && self.caller.readable(&self.app, session).await.is_ok()
            }
            Event::Peer { peer: Peer { session, connection, .. } } | Event::Left { session, connection } => {
                is_here(session) && connection != listener
            }
            Event::Hello { .. } | Event::Resync | Event::Pong => false,
        }
    }
}
