//! `lanewise dap`: a debug adapter on standard input and output, for a launch run in this process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use lanewise_dap::Target;
use lanewise_debugger::{Debugger, Recorder};
use lanewise_launch::Spec;
use lanewise_plan::Plan;
use lanewise_program::Program;
use serde_json::Value;

use crate::kernel::first_request;
use crate::local::{Local, folder_of};

struct Opened {
    local: Local,
    /// The folder that the program's own file names start from.
    root: Option<PathBuf>,
}

impl Target for Opened {
    fn debugger(&self) -> &Debugger {
        &self.local.ready.debugger
    }

    fn recorder(&self) -> &dyn Recorder {
        &self.local
    }

    fn program(&self) -> &Program {
        &self.local.ready.program
    }

    fn under(&self, plan: Arc<Plan>) -> Result<Box<dyn Target>> {
        let local = self.local.under(plan)?;
        local.record(&first_request(local.device.engine, &local.ready))?;
        Ok(Box::new(Self { local, root: self.root.clone() }))
    }

    fn path_of(&self, name: &str) -> Option<PathBuf> {
        let file = self.program().files.iter().find(|file| file.name == name)?;
        self.root.as_ref()?.join(&file.path).canonicalize().ok()
    }
}

fn open(arguments: &Value) -> Result<Box<dyn Target>> {
    let launch = Path::new(arguments["program"].as_str().context("`program` must be the path of a launch file")?);
    let (spec, choice) = (Spec::read(launch)?, serde_json::from_value(arguments.clone())?);
    let local = Local::open(&spec, folder_of(launch), &choice, &|line| eprintln!("{line}"))?;
    local.record(&first_request(local.device.engine, &local.ready))?;
    let source = spec.source.and_then(|source| folder_of(launch).join(source).canonicalize().ok());
    let depth = local.ready.program.files.first().map_or(0, |main| Path::new(&main.name).components().count());
    let root = source.and_then(|source| source.ancestors().nth(depth).map(Path::to_owned));
    Ok(Box::new(Opened { local, root }))
}

pub fn run() -> Result<()> {
    lanewise_dap::serve(std::io::stdin().lock(), std::io::stdout(), &open)
}
