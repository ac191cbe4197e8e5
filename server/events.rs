//! What the daemon pushes to open pages. An event says what changed; the API has the truth.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;
use tokio::sync::{broadcast, watch};
use utoipa::ToSchema;

use crate::jobs::JobStatus;

const BACKLOG: usize = 1024;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Event {
    /// The first message. `connection` is this socket's own number, and `peers` are the others in the session.
    Hello {
        connection: u64,
        peers: Vec<Peer>,
    },
    /// A job of yours or of this session's moved on. Its `result` is left out: fetch the job for that.
    Job {
        job: JobStatus,
    },
    Changed {
        session: i64,
        what: Change,
    },
    /// Someone joined the session or moved their cursor.
    Peer {
        peer: Peer,
    },
    Left {
        session: i64,
        connection: u64,
    },
    /// Events were missed, so fetch everything again.
    Resync,
    /// The answer to `{"ping": true}`.
    Pong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Created,
    /// Its name, or who may open it.
    Session,
    Deleted,
    Runs,
    Breakpoints,
    Watches,
    Snapshots,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Peer {
    pub session: i64,
    pub connection: u64,
    pub name: String,
    /// Whatever that page last sent as `{"cursor": …}`.
    pub cursor: Value,
}

/// An event, and the person it concerns wherever they are.
pub type Envelope = Arc<(Option<i64>, Event)>;

#[derive(Clone)]
pub struct Events {
    sender: broadcast::Sender<Envelope>,
    peers: Arc<Mutex<BTreeMap<u64, Peer>>>,
    connections: Arc<AtomicU64>,
    access: watch::Sender<()>,
}

impl Events {
    pub fn new() -> Self {
        Self {
            sender: broadcast::Sender::new(BACKLOG),
            peers: Arc::default(),
            connections: Arc::default(),
            access: watch::Sender::default(),
        }
    }

    pub fn send(&self, owner: Option<i64>, event: Event) {
        // It fails only when nobody is listening.
        self.sender.send(Arc::new((owner, event))).ok();
    }

    pub fn changed(&self, session: i64, what: Change) {
        self.send(None, Event::Changed { session, what });
    }

    /// Has every socket ask again whether its caller may listen.
    pub fn access_changed(&self) {
        self.access.send_replace(());
    }

    pub fn access_changes(&self) -> watch::Receiver<()> {
        self.access.subscribe()
    }

    /// Gives the new connection's number too.
    pub fn subscribe(&self) -> (u64, broadcast::Receiver<Envelope>) {
        (self.connections.fetch_add(1, Ordering::Relaxed) + 1, self.sender.subscribe())
    }

    pub fn n_listeners(&self) -> usize {
        self.sender.receiver_count()
    }

    pub fn peers_in(&self, session: i64) -> Vec<Peer> {
        self.peers.lock().expect("no holder panics").values().filter(|peer| peer.session == session).cloned().collect()
    }

    pub fn place(&self, peer: Peer) {
        self.peers.lock().expect("no holder panics").insert(peer.connection, peer.clone());
        self.send(None, Event::Peer { peer });
    }

    pub fn leave(&self, connection: u64) {
        if let Some(Peer { session, .. }) = self.peers.lock().expect("no holder panics").remove(&connection) {
            self.send(None, Event::Left { session, connection });
        }
    }
}
