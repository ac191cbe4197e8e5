//! The Debug Adapter Protocol, translated into the debugger's questions. It keeps no value of its own.

mod adapter;
mod variables;
mod wire;

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::Arc;

use lanewise_debugger::{Debugger, Recorder};
use lanewise_plan::Plan;
use lanewise_program::Program;
use serde_json::Value;

/// A launch that has had its first run.
pub trait Target {
    fn debugger(&self) -> &Debugger;
    fn recorder(&self) -> &dyn Recorder;
    fn program(&self) -> &Program;
    /// The same launch, run under a what-if's plan.
    fn under(&self, plan: Arc<Plan>) -> anyhow::Result<Box<dyn Target>>;
    /// Where one of the program's files is on this machine, if it is.
    fn path_of(&self, file: &str) -> Option<PathBuf>;
}

/// Makes a target from the arguments of a `launch` request.
pub type Open<'a> = &'a dyn Fn(&Value) -> anyhow::Result<Box<dyn Target>>;

/// Serves one client until it disconnects.
pub fn serve(mut input: impl BufRead, output: impl Write, open: Open) -> anyhow::Result<()> {
    let (mut sender, mut adapter) = (wire::Sender::new(output), adapter::Adapter::default());
    while let Some(request) = wire::receive(&mut input)? {
        let reply = adapter.handle(&request.command, &request.arguments, open);
        sender.respond(&request, reply)?;
        for (event, body) in adapter.take_events() {
            sender.event(event, body)?;
        }
        if request.command == "disconnect" {
            break;
        }
    }
    Ok(())
}
