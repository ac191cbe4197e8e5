//! An editor's session on a launch file, which runs in this process.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lanewise_dap::{Target, arrival_of};
use lanewise_debugger::*;
use lanewise_launch::Spec;
use lanewise_program::SourceFile;
use serde::Deserialize;

use super::attached::Attached;
use crate::device::Choice;
use crate::kernel::first_request;
use crate::local::{Local, folder_of};

#[derive(Deserialize)]
struct Arguments {
    program: PathBuf,
    #[serde(flatten)]
    choice: Choice,
}

struct Launched {
    local: Local,
    choice: Choice,
    /// The folder that the program's own file names start from.
    root: Option<PathBuf>,
    /// Only a daemon has pages, so it gets a copy when the first link is asked for.
    copy: OnceCell<Attached>,
}

pub fn open(arguments: &serde_json::Value) -> Result<Box<dyn Target>> {
    let Arguments { program, choice } =
        Arguments::deserialize(arguments).context("`launch` takes `program`, the path of a launch file")?;
    let spec = Spec::read(&program)?;
    let local = Local::open(&spec, folder_of(&program), &choice, &|line| eprintln!("{line}"))?;
    let source = spec.source.and_then(|source| folder_of(&program).join(source).canonicalize().ok());
    let depth = local.ready.program.files.first().map_or(0, |main| Path::new(&main.name).components().count());
    let root = source.and_then(|source| source.ancestors().nth(depth).map(Path::to_owned));
    Launched::start(local, choice, root)
}

impl Launched {
    fn start(local: Local, choice: Choice, root: Option<PathBuf>) -> Result<Box<dyn Target>> {
        local.record(&first_request(local.device.engine, &local.ready))?;
        Ok(Box::new(Self { local, choice, root, copy: OnceCell::new() }))
    }

    fn debugger(&self) -> &Debugger {
        &self.local.ready.debugger
    }

    fn file(&self, name: &str) -> Option<&SourceFile> {
        self.local.ready.program.files.iter().find(|file| file.name == name)
    }
}

impl Target for Launched {
    fn overview(&self) -> Result<Overview> {
        Ok(self.debugger().overview(&self.local)?)
    }

    fn output(&self, count: usize) -> Result<Output> {
        Ok(self.debugger().output(&self.local, 0, count)?)
    }

    fn focus(&self, request: &FocusRequest) -> Result<Stop> {
        Ok(self.debugger().focus(&self.local, request)?)
    }

    fn locate(&self, request: &LocateRequest) -> Result<Stop> {
        Ok(self.debugger().locate(&self.local, request)?)
    }

    fn step(&self, request: &StepRequest, breakpoints: &[BreakpointRequest]) -> Result<Stop> {
        Ok(self.debugger().step(&self.local, request, breakpoints)?)
    }

    fn evaluate(&self, request: &EvaluateRequest) -> Result<Table> {
        Ok(self.debugger().evaluate(&self.local, request)?)
    }

    fn hits(&self, request: &HitsRequest) -> Result<Hits> {
        Ok(self.debugger().hits(&self.local, request)?)
    }

    fn count(&self, request: &BreakpointRequest) -> Result<BreakpointCount> {
        Ok(self.debugger().count_breakpoint(&self.local, request)?)
    }

    fn fork(&self, change: WhatIf) -> Result<Box<dyn Target>> {
        let plan = self.debugger().what_if(&self.local, &[change])?;
        Self::start(self.local.under(plan)?, self.choice.clone(), self.root.clone())
    }

    fn files(&self) -> Vec<String> {
        self.local.ready.program.files.iter().map(|file| file.name.clone()).collect()
    }

    fn text_of(&self, name: &str) -> Result<Option<String>> {
        Ok(self.file(name).and_then(|file| file.text.clone()))
    }

    fn path_of(&self, name: &str) -> Option<PathBuf> {
        self.root.as_ref()?.join(&self.file(name)?.path).canonicalize().ok()
    }

    fn link(&self, stop: &Stop, frame: usize) -> Result<String> {
        let copy = match self.copy.get() {
            Some(copy) => copy,
            None => {
                let copy = Attached::import(&self.local.bundle().to_bytes(), &self.choice)?;
                self.copy.get_or_init(|| copy)
            }
        };
        copy.link(&copy.locate(&arrival_of(stop))?, frame)
    }
}
