//! The protocol's framing: a `Content-Length` header, a blank line, and that many bytes of JSON.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_HEADER_BYTES: u64 = 1 << 10;
const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
pub struct Request {
    seq: u64,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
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

    fn send(&mut self, mut message: Value) -> Result<()> {
        self.n_sent += 1;
        message["seq"] = self.n_sent.into();
        let text = message.to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{text}", text.len())?;
        Ok(self.output.flush()?)
    }

    pub fn respond(&mut self, request: &Request, reply: Result<Value>) -> Result<()> {
        let mut response = json!({ "type": "response", "request_seq": request.seq, "command": request.command, "success": reply.is_ok() });
        match reply {
            Ok(body) => response["body"] = body,
            Err(error) => response["message"] = format!("{error:#}").into(),
        }
        self.send(response)
    }

    pub fn event(&mut self, event: &str, body: Value) -> Result<()> {
        self.send(json!({ "type": "event", "event": event, "body": body }))
    }
}
