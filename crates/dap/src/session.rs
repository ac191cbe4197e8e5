//! One editor's session: its cursor and its breakpoints. The threads that it lists are those of the cursor's block.

use anyhow::{Context, Result, bail, ensure};
use dapts::{
    Event, OutputEvent, OutputEventCategory, Request, SetVariableArguments, SetVariableResponse, Source,
    SourceResponse, StackFrame, StackFramePresentationHint, StackTraceArguments, StackTraceResponse, StoppedEvent,
    StoppedEventReason, Thread, ThreadsResponse, event, request,
};
use lanewise_debugger::{FocusRequest, StepAction, StepRequest, Stop, WhatIf};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::breakpoints::{Breakpoints, Direction};
use crate::variables::{Frame, Handles};
use crate::wire::{self, answer};
use crate::{Target, arrival_of};

const MAX_PRINTED: usize = 10_000;

/// The arguments that `launch` and `attach` share.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opening {
    block: Option<Vec<u32>>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    step_into_libraries: bool,
}

/// Of our own request `laneTable`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LaneTableArguments {
    frame_id: Option<u64>,
}

pub struct Session {
    target: Box<dyn Target>,
    cursor: Stop,
    stops_on_entry: bool,
    steps_into_libraries: bool,
    breakpoints: Breakpoints,
    handles: Handles,
    events: Vec<Event>,
}

/// Editors take 0 for no thread, so ids start at 1.
fn thread_of(id: u64) -> Result<u32> {
    let thread = id.checked_sub(1).and_then(|thread| u32::try_from(thread).ok());
    thread.context("`threadId` must be one of the ids that `threads` gave")
}

impl Session {
    pub fn new(target: Box<dyn Target>, opening: Opening) -> Result<Self> {
        Ok(Self {
            cursor: target.focus(&FocusRequest { block: opening.block, ..Default::default() })?,
            target,
            stops_on_entry: opening.stop_on_entry,
            steps_into_libraries: opening.step_into_libraries,
            breakpoints: Breakpoints::default(),
            handles: Handles::default(),
            // Breakpoints can be checked only against a compiled kernel, so the editor is asked for them now.
            events: vec![wire::event::<event::Initialized>(None)],
        })
    }

    /// What to tell the editor after the response.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn handle(&mut self, asked: &Request) -> Result<Value> {
        let target = &*self.target;
        match &*asked.command {
            "setBreakpoints" => answer::<request::SetBreakpoints>(asked, |given| self.breakpoints.set(target, given)),
            "setExceptionBreakpoints" => Ok(Value::Null),
            "configurationDone" => self.start().map(|()| Value::Null),
            "threads" => Ok(serde_json::to_value(self.threads()?)?),
            "stackTrace" => answer::<request::StackTrace>(asked, |given| self.stack(&given)),
            "scopes" => answer::<request::Scopes>(asked, |given| self.handles.scopes(given.frame_id)),
            "variables" => {
                answer::<request::Variables>(asked, |given| self.handles.variables(target, given.variables_reference))
            }
            "setVariable" => answer::<request::SetVariable>(asked, |given| self.set_variable(given)),
            "evaluate" => answer::<request::Evaluate>(asked, |given| {
                let frame = self.frame(given.frame_id)?;
                self.handles.evaluate(&*self.target, &frame, &given.expression)
            }),
            "source" => answer::<request::Source>(asked, |given| self.text(given.source_reference)),
            "next" => answer::<request::Next>(asked, |given| self.step(given.thread_id, StepAction::Over)),
            "stepIn" => answer::<request::StepIn>(asked, |given| self.step(given.thread_id, StepAction::Into)),
            "stepOut" => answer::<request::StepOut>(asked, |given| self.step(given.thread_id, StepAction::Out)),
            "stepBack" => answer::<request::StepBack>(asked, |given| self.step(given.thread_id, StepAction::BackOver)),
            "continue" => answer::<request::Continue>(asked, |given| {
                self.run(given.thread_id, Direction::Forwards).map(|()| Default::default())
            }),
            "reverseContinue" => {
                answer::<request::ReverseContinue>(asked, |given| self.run(given.thread_id, Direction::Backwards))
            }
            "laneTable" => Ok(json!({ "url": self.lane_table(wire::arguments(asked)?)? })),
            command => bail!("lanewise has no `{command}`"),
        }
    }

    /// The cursor's innermost frame by default.
    fn frame(&self, id: Option<u64>) -> Result<Frame> {
        id.map_or_else(|| Ok(Frame::of(&self.cursor, 0)), |id| self.handles.frame(id))
    }

    fn say(&mut self, category: OutputEventCategory, output: String) {
        let body = OutputEvent { category: Some(category), output, ..Default::default() };
        self.events.push(wire::event::<event::Output>(body));
    }

    fn stop(&mut self, stop: Stop, reason: StoppedEventReason) {
        if let Some(note) = &stop.note {
            self.say(OutputEventCategory::Console, format!("{note}\n"));
        }
        let thread_id = Some(u64::from(stop.thread) + 1);
        let body = StoppedEvent { reason, thread_id, all_threads_stopped: Some(true), ..Default::default() };
        self.events.push(wire::event::<event::Stopped>(body));
        self.cursor = stop;
        self.handles = Handles::default();
    }

    fn start(&mut self) -> Result<()> {
        for printed in self.target.output(MAX_PRINTED)?.printed {
            self.say(OutputEventCategory::Stdout, printed.text);
        }
        let findings = self.target.overview()?.findings;
        for finding in &findings {
            let places: String = finding
                .places
                .iter()
                .map(|place| format!("  {}: {}:{}\n", place.label, place.file, place.line))
                .collect();
            self.say(OutputEventCategory::Stderr, format!("{}\n{places}  help: {}\n", finding.message, finding.help));
        }
        let first_hit = match self.stops_on_entry {
            true => None,
            false => self.breakpoints.hit_beyond(&*self.target, None, Direction::Forwards)?,
        };
        match first_hit {
            Some(stop) => self.stop(stop, StoppedEventReason::Breakpoint),
            None if findings.is_empty() => self.stop(self.cursor.clone(), StoppedEventReason::Entry),
            None => self.stop(self.cursor.clone(), StoppedEventReason::Exception),
        }
        Ok(())
    }

    fn after(&self, thread_id: u64, action: StepAction) -> Result<Stop> {
        let moment = self.cursor.moment.clone();
        let request = StepRequest {
            moment,
            thread: Some(thread_of(thread_id)?),
            action,
            toolchain: self.steps_into_libraries,
            frame: 0,
        };
        self.target.step(&request, &self.breakpoints.requests())
    }

    fn step(&mut self, thread_id: u64, action: StepAction) -> Result<()> {
        self.stop(self.after(thread_id, action)?, StoppedEventReason::Step);
        Ok(())
    }

    fn run(&mut self, thread_id: u64, direction: Direction) -> Result<()> {
        let action = if direction == Direction::Forwards { StepAction::Continue } else { StepAction::BackContinue };
        let mut stop = self.after(thread_id, action)?;
        if stop.end {
            stop = self.breakpoints.hit_beyond(&*self.target, Some(&stop), direction)?.unwrap_or(stop);
        }
        if stop.end && direction == Direction::Forwards && self.breakpoints.has_unlisted_blocks() {
            let advice = "A breakpoint holds in more blocks than continue goes through. Narrow its condition.\n";
            self.say(OutputEventCategory::Console, advice.to_owned());
        }
        let reason = if stop.end { StoppedEventReason::Step } else { StoppedEventReason::Breakpoint };
        self.stop(stop, reason);
        Ok(())
    }

    fn stop_of(&self, frame: &Frame) -> Result<Stop> {
        let moment = Some(frame.moment.clone());
        self.target.focus(&FocusRequest { moment, thread: Some(frame.thread), ..Default::default() })
    }

    fn lane_table(&self, arguments: Option<LaneTableArguments>) -> Result<String> {
        let frame = self.frame(arguments.and_then(|given| given.frame_id))?;
        self.target.link(&self.stop_of(&frame)?, frame.depth)
    }

    /// Runs the launch again with the change, and goes to the same arrival in that run.
    fn set_variable(&mut self, arguments: SetVariableArguments) -> Result<SetVariableResponse> {
        let (frame, expression) = self.handles.child(arguments.variables_reference, &arguments.name)?;
        ensure!(frame.depth == 0, "only the innermost frame's variables can be changed, so step out first");
        let before = self.stop_of(&frame)?;
        let fork = self.target.fork(WhatIf {
            moment: before.moment.clone(),
            expression: expression.clone(),
            value: lanewise_debugger::Value::Text(arguments.value),
            all_threads: self.handles.is_across_lanes(arguments.variables_reference),
        })?;
        let stop = fork.locate(&arrival_of(&before))?;
        self.breakpoints.recount(&*fork)?;
        self.target = fork;
        self.stop(stop, StoppedEventReason::Step);
        let value = self.handles.evaluate(&*self.target, &Frame::of(&self.cursor, 0), &expression)?.result;
        Ok(SetVariableResponse { value, ..Default::default() })
    }

    fn threads(&self) -> Result<ThreadsResponse> {
        let overview = self.target.overview()?;
        let [width, height, depth] = overview.block;
        let [x, y, z] = self.cursor.block;
        let thread = |index: u32| {
            let position = format!("({},{},{})", index % width, index / width % height, index / width / height);
            let name = format!("{} {position} of {} ({x},{y},{z})", overview.thread_word, overview.block_word);
            Thread { id: u64::from(index) + 1, name }
        };
        Ok(ThreadsResponse { threads: (0..width * height * depth).map(thread).collect() })
    }

    /// The editor asks by number for the text of a file that it cannot open.
    fn source(&self, name: &str) -> Source {
        let path = self.target.path_of(name).map(|path| path.to_string_lossy().into_owned());
        let number = (1..).zip(self.target.files()).find(|(_, file)| file == name).map(|(number, _)| number);
        let source_reference = number.filter(|_| path.is_none());
        Source { name: Some(name.to_owned()), path, source_reference, ..Default::default() }
    }

    fn text(&self, reference: u32) -> Result<SourceResponse> {
        let file = (1..).zip(self.target.files()).find(|(number, _)| *number == reference);
        let text = self.target.text_of(&file.context("there is no such file")?.1)?;
        Ok(SourceResponse { content: text.context("the program does not have that file's text")?, mime_type: None })
    }

    fn stack(&mut self, arguments: &StackTraceArguments) -> Result<StackTraceResponse> {
        let stop = self.stop_of(&Frame { thread: thread_of(arguments.thread_id)?, ..Frame::of(&self.cursor, 0) })?;
        let start = arguments.start_frame.unwrap_or(0) as usize;
        let levels = arguments.levels.filter(|&levels| levels > 0).map_or(usize::MAX, |levels| levels as usize);
        let mut stack_frames = Vec::new();
        for (depth, frame) in stop.stack.iter().enumerate().skip(start).take(levels) {
            let hint =
                if frame.is_user { StackFramePresentationHint::Normal } else { StackFramePresentationHint::Subtle };
            stack_frames.push(StackFrame {
                id: self.handles.add_frame(Frame::of(&stop, depth)),
                name: frame.function.clone(),
                source: frame.file.as_ref().map(|file| self.source(file)),
                line: frame.line.unwrap_or(0),
                column: 1,
                presentation_hint: Some(hint),
                can_restart: None,
                end_column: None,
                end_line: None,
                instruction_pointer_reference: None,
                module_id: None,
            });
        }
        Ok(StackTraceResponse { stack_frames, total_frames: Some(stop.stack.len() as u64) })
    }
}
