//! One editor's session: its cursor and its breakpoints. The threads that it lists are those of the cursor's block.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use lanewise_debugger::{
    BreakpointCount, BreakpointRequest, FocusRequest, LocateRequest, StepAction, StepRequest, Stop, WhatIf,
};
use serde_json::{Value, json};

use crate::variables::{Frame, Handles};
use crate::{Open, Target};

const MAX_PRINTED: usize = 10_000;

#[derive(Default)]
pub struct Adapter {
    session: Option<Session>,
}

struct Session {
    target: Box<dyn Target>,
    cursor: Stop,
    stops_on_entry: bool,
    /// By file.
    breakpoints: BTreeMap<String, Vec<BreakpointCount>>,
    handles: Handles,
    events: Vec<(&'static str, Value)>,
}

fn as_request(counted: &BreakpointCount) -> BreakpointRequest {
    BreakpointRequest { file: Some(counted.file.clone()), line: counted.line, condition: counted.condition.clone() }
}

impl Adapter {
    pub fn handle(&mut self, command: &str, arguments: &Value, open: Open) -> Result<Value> {
        match (command, &mut self.session) {
            ("initialize", _) if arguments["linesStartAt1"] == false => bail!("lanewise counts lines from 1"),
            ("initialize", _) => Ok(json!({
                "supportsConfigurationDoneRequest": true,
                "supportsConditionalBreakpoints": true,
                "supportsEvaluateForHovers": true,
                "supportsStepBack": true,
                "supportsSetVariable": true,
            })),
            ("launch", session) => {
                *session = Some(Session::new(open(arguments)?, arguments)?);
                Ok(json!({}))
            }
            ("disconnect", _) => Ok(json!({})),
            (_, Some(session)) => session.handle(command, arguments),
            (_, None) => bail!("`{command}` must come after `launch`"),
        }
    }

    /// What to tell the editor after the response.
    pub fn take_events(&mut self) -> Vec<(&'static str, Value)> {
        self.session.as_mut().map(|session| std::mem::take(&mut session.events)).unwrap_or_default()
    }
}

impl Session {
    fn new(target: Box<dyn Target>, arguments: &Value) -> Result<Self> {
        let block =
            serde_json::from_value(arguments["block"].clone()).context("`block` must be a list of coordinates")?;
        let cursor = target.debugger().focus(target.recorder(), &FocusRequest { block, ..Default::default() })?;
        // Breakpoints can be checked only against a compiled kernel, so the editor is asked for them now.
        let events = vec![("initialized", json!({}))];
        let stops_on_entry = arguments["stopOnEntry"] == true;
        Ok(Self { target, cursor, stops_on_entry, breakpoints: BTreeMap::new(), handles: Handles::default(), events })
    }

    fn handle(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        match command {
            "setBreakpoints" => self.set_breakpoints(arguments),
            "setExceptionBreakpoints" => Ok(json!({})),
            "configurationDone" => self.start(),
            "threads" => self.threads(),
            "stackTrace" => self.stack(arguments),
            "scopes" => Ok(self.handles.scopes(&self.handles.frame(&arguments["frameId"])?)),
            "variables" => self.handles.variables(&*self.target, &arguments["variablesReference"]),
            "setVariable" => self.set_variable(arguments),
            "evaluate" => {
                let at_cursor = Frame { moment: self.cursor.moment.clone(), thread: self.cursor.thread, depth: 0 };
                let frame = arguments.get("frameId").map_or(Ok(at_cursor), |id| self.handles.frame(id))?;
                self.handles.evaluate(
                    &*self.target,
                    &frame,
                    arguments["expression"].as_str().context("there is no expression")?,
                )
            }
            "source" => {
                let index = arguments["sourceReference"].as_u64().and_then(|number| number.checked_sub(1));
                let text = index.and_then(|index| self.target.program().files.get(index as usize)?.text.as_ref());
                Ok(json!({ "content": text.context("the program does not have that file's text")? }))
            }
            "next" => self.step(arguments, StepAction::Over),
            "stepIn" => self.step(arguments, StepAction::Into),
            "stepOut" => self.step(arguments, StepAction::Out),
            "stepBack" => self.step(arguments, StepAction::BackOver),
            "continue" => self.step(arguments, StepAction::Continue),
            "reverseContinue" => self.step(arguments, StepAction::BackContinue),
            _ => bail!("lanewise has no `{command}`"),
        }
    }

    fn say(&mut self, category: &str, text: &str) {
        self.events.push(("output", json!({ "category": category, "output": text })));
    }

    fn stop(&mut self, stop: Stop, reason: &str) -> Value {
        if let Some(note) = &stop.note {
            self.say("console", &format!("{note}\n"));
        }
        self.events
            .push(("stopped", json!({ "reason": reason, "threadId": stop.thread + 1, "allThreadsStopped": true })));
        (self.cursor, self.handles) = (stop, Handles::default());
        json!({})
    }

    fn start(&mut self) -> Result<Value> {
        let (debugger, recorder) = (self.target.debugger(), self.target.recorder());
        let (findings, output) = (debugger.overview(recorder)?.findings, debugger.output(recorder, 0, MAX_PRINTED)?);
        output.printed.iter().for_each(|printed| self.say("stdout", &printed.text));
        for finding in &findings {
            let places: String = finding
                .places
                .iter()
                .map(|place| format!("  {}: {}:{}\n", place.label, place.file, place.line))
                .collect();
            self.say("stderr", &format!("{}\n{places}  help: {}\n", finding.message, finding.help));
        }
        Ok(match self.first_match(None)?.filter(|_| !self.stops_on_entry) {
            Some(stop) => self.stop(stop, "breakpoint"),
            None => self.stop(self.cursor.clone(), if findings.is_empty() { "entry" } else { "exception" }),
        })
    }

    /// The earliest first match of any breakpoint over the whole grid, in a later thread than `after`'s if given.
    fn first_match(&self, after: Option<&Stop>) -> Result<Option<Stop>> {
        let (debugger, recorder) = (self.target.debugger(), self.target.recorder());
        let place = |[x, y, z]: [u32; 3], thread| ([z, y, x], thread);
        let mut stops = Vec::new();
        for (breakpoint, first) in
            self.breakpoints.values().flatten().filter_map(|own| Some((own, own.first.as_ref()?)))
        {
            if after.is_none_or(|after| place(after.block, after.thread) < place(first.block, first.thread)) {
                let (file, block) = (Some(breakpoint.file.clone()), Some(first.block.into()));
                let request = LocateRequest {
                    file,
                    line: breakpoint.line,
                    hit: Some(first.hit),
                    block,
                    thread: Some(first.thread),
                };
                stops.push(debugger.locate(recorder, &request)?);
            }
        }
        Ok(stops.into_iter().min_by_key(|stop| (place(stop.block, stop.thread), stop.time)))
    }

    fn thread(arguments: &Value) -> Result<u32> {
        let id = arguments["threadId"].as_u64().and_then(|id| u32::try_from(id.checked_sub(1)?).ok());
        id.context("`threadId` must be one of the ids that `threads` gave")
    }

    fn step(&mut self, arguments: &Value, action: StepAction) -> Result<Value> {
        let breakpoints: Vec<_> = self.breakpoints.values().flatten().map(as_request).collect();
        let request = StepRequest {
            frame: 0,
            moment: self.cursor.moment.clone(),
            thread: Some(Self::thread(arguments)?),
            action,
            toolchain: false,
        };
        let mut stop = self.target.debugger().step(self.target.recorder(), &request, &breakpoints)?;
        // An editor has no other way to reach a match in another block.
        if stop.end && action == StepAction::Continue {
            stop = self.first_match(Some(&stop))?.unwrap_or(stop);
        }
        let is_hit = matches!(action, StepAction::Continue | StepAction::BackContinue) && !stop.end;
        Ok(self.stop(stop, if is_hit { "breakpoint" } else { "step" }))
    }

    /// Runs the launch again with the change, and goes to the same arrival in that run.
    fn set_variable(&mut self, arguments: &Value) -> Result<Value> {
        let text = |key: &str| arguments[key].as_str().with_context(|| format!("there is no `{key}`"));
        let (frame, expression) = self.handles.child(&arguments["variablesReference"], text("name")?)?;
        if frame.depth > 0 {
            bail!("only the innermost frame's variables can be changed, so step out first");
        }
        let (debugger, recorder) = (self.target.debugger(), self.target.recorder());
        let request = FocusRequest { moment: Some(frame.moment), thread: Some(frame.thread), ..Default::default() };
        let Stop { moment, file, line, hit, block, thread, .. } = debugger.focus(recorder, &request)?;
        let change = WhatIf {
            moment,
            expression: expression.clone(),
            value: lanewise_debugger::Value::Text(text("value")?.to_owned()),
            all_threads: self.handles.is_across_lanes(&arguments["variablesReference"]),
        };
        let target = self.target.under(debugger.what_if(recorder, &[change])?)?;
        let (debugger, recorder) = (target.debugger(), target.recorder());
        let arrival =
            LocateRequest { file: Some(file), line, hit: Some(hit), block: Some(block.into()), thread: Some(thread) };
        let stop = debugger.locate(recorder, &arrival)?;
        for breakpoint in self.breakpoints.values_mut().flatten() {
            *breakpoint = debugger.count_breakpoint(recorder, &as_request(breakpoint))?;
        }
        self.target = target;
        let frame = Frame { moment: stop.moment.clone(), thread, depth: 0 };
        self.stop(stop, "step");
        Ok(json!({ "value": self.handles.evaluate(&*self.target, &frame, &expression)?["result"] }))
    }

    fn set_breakpoints(&mut self, arguments: &Value) -> Result<Value> {
        let (source, target) = (&arguments["source"], &*self.target);
        let given = source["path"].as_str().or(source["name"].as_str()).context("the source has no path")?;
        let on_disk = Path::new(given).canonicalize().ok();
        let is_it = |name: &&String| *name == given || on_disk.is_some() && target.path_of(name) == on_disk;
        let file = target.program().files.iter().map(|file| &file.name).find(is_it);
        let (mut kept, mut replies) = (Vec::new(), Vec::new());
        for wanted in arguments["breakpoints"].as_array().into_iter().flatten() {
            let count = || {
                let request = BreakpointRequest { file: file.cloned(), ..serde_json::from_value(wanted.clone())? };
                file.context("this file is no part of the kernel")?;
                anyhow::Ok(target.debugger().count_breakpoint(target.recorder(), &request)?)
            };
            replies.push(match count() {
                Ok(found) => {
                    let message = found
                        .note
                        .clone()
                        .unwrap_or_else(|| format!("holds in {} of the grid's threads", found.threads));
                    let reply = json!({ "verified": true, "line": found.line, "message": message });
                    kept.push(found);
                    reply
                }
                Err(error) => json!({ "verified": false, "message": error.to_string() }),
            });
        }
        self.breakpoints.insert(given.to_owned(), kept);
        Ok(json!({ "breakpoints": replies }))
    }

    fn threads(&self) -> Result<Value> {
        let overview = self.target.debugger().overview(self.target.recorder())?;
        let ([width, height, depth], [x, y, z]) = (overview.block, self.cursor.block);
        let thread = |index: u32| {
            let own = format!("({},{},{})", index % width, index / width % height, index / width / height);
            json!({ "id": index + 1, "name": format!("{} {own} of {} ({x},{y},{z})", overview.thread_word, overview.block_word) })
        };
        Ok(json!({ "threads": (0..width * height * depth).map(thread).collect::<Vec<_>>() }))
    }

    fn source(&self, name: &str) -> Value {
        let number = self.target.program().files.iter().position(|file| file.name == name).map(|index| index + 1);
        match self.target.path_of(name) {
            Some(path) => json!({ "name": name, "path": path.to_string_lossy() }),
            None => json!({ "name": name, "sourceReference": number }),
        }
    }

    fn stack(&mut self, arguments: &Value) -> Result<Value> {
        let request = FocusRequest {
            moment: Some(self.cursor.moment.clone()),
            thread: Some(Self::thread(arguments)?),
            ..Default::default()
        };
        let stop = self.target.debugger().focus(self.target.recorder(), &request)?;
        let start = arguments["startFrame"].as_u64().unwrap_or(0) as usize;
        let levels =
            arguments["levels"].as_u64().filter(|&levels| levels > 0).map_or(usize::MAX, |levels| levels as usize);
        let mut frames = Vec::new();
        for (depth, own) in stop.stack.iter().enumerate().skip(start).take(levels) {
            let id = self.handles.add_frame(Frame { moment: stop.moment.clone(), thread: stop.thread, depth });
            let hint = if own.is_user { "normal" } else { "subtle" };
            let mut frame = json!({ "id": id, "name": own.function, "line": own.line.unwrap_or(0), "column": 1, "presentationHint": hint });
            if let Some(file) = &own.file {
                frame["source"] = self.source(file);
            }
            frames.push(frame);
        }
        Ok(json!({ "stackFrames": frames, "totalFrames": stop.stack.len() }))
    }
}
