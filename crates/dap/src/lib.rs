//! The Debug Adapter Protocol, translated into the debugger's questions. It keeps no value of its own.

#![forbid(unsafe_code)]

mod breakpoints;
mod session;
mod variables;
mod wire;

use std::io::{BufRead, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use dapts::{Capabilities, InitializeRequestArguments, Request};
use lanewise_debugger::{
    BreakpointCount, BreakpointRequest, EvaluateRequest, FocusRequest, Hits, HitsRequest, LocateRequest, Output,
    Overview, StepRequest, Stop, Table, WhatIf,
};
use serde_json::Value;

use crate::session::Session;
use crate::wire::answer;

/// A launch that has had its first run, in this process or in a daemon.
pub trait Target {
    fn overview(&self) -> Result<Overview>;
    fn output(&self, count: usize) -> Result<Output>;
    fn focus(&self, request: &FocusRequest) -> Result<Stop>;
    fn locate(&self, request: &LocateRequest) -> Result<Stop>;
    fn step(&self, request: &StepRequest, breakpoints: &[BreakpointRequest]) -> Result<Stop>;
    fn evaluate(&self, request: &EvaluateRequest) -> Result<Table>;
    fn hits(&self, request: &HitsRequest) -> Result<Hits>;
    fn count(&self, request: &BreakpointRequest) -> Result<BreakpointCount>;
    /// The same launch, run again with one more change.
    fn fork(&self, change: WhatIf) -> Result<Box<dyn Target>>;
    fn files(&self) -> Vec<String>;
    fn text_of(&self, file: &str) -> Result<Option<String>>;
    /// Where one of the program's files is on this machine, if it is.
    fn path_of(&self, file: &str) -> Option<PathBuf>;
    /// The address of the page that shows a frame of a stop.
    fn link(&self, stop: &Stop, frame: usize) -> Result<String>;
}

/// Makes a target from the arguments of a request.
pub type Open = fn(&Value) -> Result<Box<dyn Target>>;

pub struct Openers {
    pub launch: Open,
    pub attach: Open,
}

/// Asks for the same place in another run.
pub fn arrival_of(stop: &Stop) -> LocateRequest {
    LocateRequest {
        file: Some(stop.file.clone()),
        line: stop.line,
        hit: Some(stop.hit),
        block: Some(stop.block.into()),
        thread: Some(stop.thread),
    }
}

fn initialize(arguments: InitializeRequestArguments) -> Result<Capabilities> {
    ensure!(arguments.lines_start_at1 != Some(false), "lanewise counts lines from 1");
    Ok(Capabilities {
        supports_configuration_done_request: Some(true),
        supports_conditional_breakpoints: Some(true),
        supports_evaluate_for_hovers: Some(true),
        supports_step_back: Some(true),
        supports_set_variable: Some(true),
        ..Default::default()
    })
}

fn handle(session: &mut Option<Session>, request: &Request, openers: &Openers) -> Result<Value> {
    match (&*request.command, session) {
        ("initialize", _) => answer::<dapts::request::Initialize>(request, initialize),
        (command @ ("launch" | "attach"), session) => {
            let open = if command == "launch" { openers.launch } else { openers.attach };
            *session = Some(Session::new(open(&request.arguments)?, wire::arguments(request)?)?);
            Ok(Value::Null)
        }
        ("disconnect", _) => Ok(Value::Null),
        (_, Some(session)) => session.handle(request),
        (command, None) => bail!("`{command}` must come after `launch` or `attach`"),
    }
}

/// Serves one client until it disconnects.
pub fn serve(mut input: impl BufRead, output: impl Write, openers: &Openers) -> Result<()> {
    let mut sender = wire::Sender::new(output);
    let mut session = None;
    while let Some(request) = wire::receive(&mut input)? {
        sender.respond(&request, handle(&mut session, &request, openers))?;
        for event in session.iter_mut().flat_map(Session::take_events) {
            sender.event(event)?;
        }
        if request.command == "disconnect" {
            break;
        }
    }
    Ok(())
}
