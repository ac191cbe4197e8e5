//! The protocol's framing: a `Content-Length` header, a blank line, and that many bytes of JSON.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, ensure};
use dapts::{Event, IEvent, IRequest, Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_HEADER_BYTES: u64 = 1 << 10;
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub fn arguments<T: DeserializeOwned>(request: &Request) -> Result<T> {
    T::deserialize(&request.arguments).with_context(|| format!("`{}` has the wrong arguments", request.command))
}

/// Gives a handler a request's arguments, and takes its response, as the types that the protocol has for them.
pub fn answer<R: IRequest>(
    request: &Request,
    handler: impl FnOnce(R::Arguments) -> Result<R::Response>,
) -> Result<Value> {
    Ok(serde_json::to_value(handler(arguments(request)?)?)?)
}

/// It is numbered when it is sent.
pub fn event<E: IEvent>(body: E::Body) -> Event {
    Event::new(0, E::EVENT.to_owned(), body)
}

/// `None` once the client has closed its end.
pub fn receive(input: &mut impl BufRead) -> Result<Option<Request>> {
    let mut length = None;
    loop {
        let mut header = String::new();
        if input.by_ref().take(MAX_HEADER_BYTES).read_line(&mut header)? == 0 {
            return Ok(None);
        }
        match header.trim().split_once(':') {
            Some(("Content-Length", bytes)) => length = bytes.trim().parse().ok(),
            Some(_) => {}
            None => break,
        }
    }
    let length: usize = length.context("a message has no Content-Length")?;
    ensure!(length <= MAX_MESSAGE_BYTES, "a message is over {} MiB", MAX_MESSAGE_BYTES >> 20);
    let mut body = vec![0; length];
    input.read_exact(&mut body)?;
    serde_json::from_slice(&body).context("a message is not a request")
}

pub struct Sender<W> {
    output: W,
    n_sent: u64,
}

impl<W: Write> Sender<W> {
    pub fn new(output: W) -> Self {
        Self { output, n_sent: 0 }
    }

    fn send(&mut self, kind: &str, message: impl Serialize, command: Option<&str>) -> Result<()> {
        self.n_sent += 1;
        let mut message = serde_json::to_value(message)?;
        message["seq"] = self.n_sent.into();
        message["type"] = kind.into();
        if let Some(command) = command {
            message["command"] = command.into();
        }
        let text = message.to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{text}", text.len())?;
        Ok(self.output.flush()?)
    }

    pub fn respond(&mut self, request: &Request, reply: Result<Value>) -> Result<()> {
        let response = match reply {
            Ok(body) => Response::new(request.seq, true, None, Some(body).filter(|body| !body.is_null())),
            Err(error) => Response::error(request.seq, Some(format!("{error:#}")), None),
        };
        self.send("response", response, Some(&request.command))
    }

    pub fn event(&mut self, event: Event) -> Result<()> {
        self.send("event", event, None)
    }
}
