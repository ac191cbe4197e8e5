//! Where a value came from.

use std::sync::Arc;

use lanewise_expr::{Missing, Shown, Value};
use lanewise_plan::Action;
use lanewise_trace::{Address, FaultKind, ThreadId};
use serde::{Deserialize, Serialize};

use super::stepping::Stop;
use super::table::SourceLine;
use super::watch::place_of;
use super::writer::WriterRequest;
use crate::block::{Block, Point};
use crate::cursor::Cursor;
use crate::moment::Moment;
use crate::provenance::naming::{assignment, product_element, stored_element};
use crate::provenance::slice::{From, Input};
use crate::provenance::slice::{inputs, source_of};
use crate::subject::arrays::array_at;
use crate::windows::NOT_REACHED_AGAIN;
use crate::{Debugger, Error, Recorder};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct OriginRequest {
    /// With no expression, the `step` of an operand, to follow that operand back.
    pub moment: String,
    /// A variable, a member or an element.
    pub expression: Option<String>,
    #[serde(default)]
    pub frame: usize,
    /// Another thread of the block, at its arrival of the same number and in the same function's frame.
    pub thread: Option<u32>,
    /// The expression's names mean what they do on this line.
    pub written_at: Option<SourceLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    Assignment,
    /// A kernel argument.
    Argument,
    /// `threadIdx` and its kin.
    Position,
    /// Memory as it was at the launch.
    Launch,
    /// The change that a fork was made with.
    WhatIf,
    OtherBlock,
    Unwritten,
    /// The trace cannot tell.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Operand {
    pub name: String,
    pub value: Value,
    pub text: String,
    /// The thread that read it, which is another one across a shuffle.
    pub thread: u32,
    /// It chose an element, and is not itself part of the value.
    pub is_index: bool,
    pub source: SourceKind,
    /// For an assignment, the moment to ask the origin of.
    pub step: Option<String>,
    /// For what was in memory at the launch, the address to follow back into an earlier launch.
    pub address: Option<u64>,
    /// For another block's write, what to ask the writer of.
    pub element: Option<WriterRequest>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Origin {
    /// What got the value: `total`, `tile[3][1]`.
    pub name: String,
    pub value: Value,
    pub text: String,
    pub source: SourceKind,
    /// For an assignment, its statement and that line's text.
    pub at: Option<Stop>,
    pub statement: Option<String>,
    /// For an assignment, the moment to follow back from.
    pub step: Option<String>,
    pub operands: Vec<Operand>,
    pub note: Option<String>,
}

fn kind(from: From) -> SourceKind {
    match from {
        From::Step(..) => SourceKind::Assignment,
        From::Argument => SourceKind::Argument,
        From::Position => SourceKind::Position,
        From::Launch(_) => SourceKind::Launch,
        From::WhatIf => SourceKind::WhatIf,
        From::OtherBlock(_) => SourceKind::OtherBlock,
        From::Nowhere => SourceKind::Unwritten,
        From::Unknown => SourceKind::Unknown,
    }
}

fn element_at(block: &Block, address: Address) -> Option<WriterRequest> {
    let arrays = block.subject.arrays(&block.recording.run.layout);
    let array = array_at(&arrays, address)?;
    Some(WriterRequest { name: array.name.clone(), index: array.index_of(address).try_into().ok()?, moment: None })
}

fn operand(block: &Block, input: Input) -> Operand {
    let (step, element) = match input.from {
        From::Step(thread, point, offset) => (Some(block.step_moment(thread, point, offset)), None),
        From::OtherBlock(address) => (None, element_at(block, address)),
        _ => (None, None),
    };
    let Input { name, shown: Shown { value, text }, thread, is_index, from, .. } = input;
    let address = if let From::Launch(address) = from { Some(address.0) } else { None };
    Operand { name, value, text, thread: thread.0, is_index, source: kind(from), step, address, element }
}

/// A value and where it is from, before its statement is looked into.
pub(super) struct Lead {
    pub block: Arc<Block>,
    pub name: String,
    pub shown: Shown,
    pub from: From,
    pub notes: Vec<String>,
}

impl Lead {
    /// A step speaks for itself, since it may have assigned more or less than was asked about.
    pub fn new(block: Arc<Block>, name: String, shown: Shown, from: From) -> Self {
        match from {
            From::Step(thread, point, offset) => Self::of_step(block, thread, point, offset),
            _ => Self { block, name, shown, from, notes: Vec::new() },
        }
    }

    pub fn of_step(block: Arc<Block>, thread: ThreadId, point: Point, offset: u8) -> Self {
        let unnamed = || ("this operation".to_owned(), Missing::NotRecorded.into());
        let (name, shown) = stored_element(&block, thread, point, offset)
            .or_else(|| product_element(&block, thread, point, offset))
            .or_else(|| assignment(&block, thread, point))
            .unwrap_or_else(unnamed);
        let what_if = block.subject.plan.what_if_at(point.site).map(str::to_owned);
        let from = if what_if.is_some() { From::WhatIf } else { From::Step(thread, point, offset) };
        Self { block, name, shown, from, notes: what_if.into_iter().collect() }
    }

    pub fn add_note(&mut self, note: Option<&str>) {
        self.notes.extend(note.map(str::to_owned));
    }

    /// Whether its step only gives a kernel's parameter its argument.
    pub fn is_argument(&self, inputs: &[Input]) -> bool {
        matches!(inputs, [Input { from: From::Argument, name, .. }] if *name == self.name)
    }

    pub fn origin(mut self) -> Result<Origin, Error> {
        let mut at = None;
        let mut statement = None;
        let mut operands = Vec::new();
        if let From::Step(thread, point, offset) = self.from {
            let (mut inputs, is_whole) = inputs(&self.block, thread, point, offset);
            self.add_note((!is_whole).then_some(match self.block.is_window() {
                true => "this far into the run, these may be only some of its operands",
                false => "the statement does so much that these are only some of its operands",
            }));
            if self.is_argument(&inputs) {
                self.from = From::Argument;
            } else {
                let holder = self.block.stored_from(thread, point, offset.into());
                let (thread, point) = holder.map_or((thread, point), |(holder, _)| (holder.thread, holder.point));
                let cursor = Cursor::of_step(self.block.clone(), thread, point)?;
                let text = self.block.subject.text_of(cursor.stop().line);
                sort_as_mentioned(&mut inputs, text.unwrap_or_default());
                at = Some(Stop::at(&cursor, None));
                statement = text.map(str::to_owned);
                operands = inputs.into_iter().map(|input| operand(&self.block, input)).collect();
            }
        }
        let step = match self.from {
            From::Step(thread, point, offset) => Some(self.block.step_moment(thread, point, offset)),
            _ => None,
        };
        let Self { name, shown: Shown { value, text }, from, notes, .. } = self;
        let note = (!notes.is_empty()).then(|| notes.join("; "));
        Ok(Origin { name, value, text, source: kind(from), at, statement, step, operands, note })
    }
}

fn sort_as_mentioned(inputs: &mut [Input], statement: &str) {
    let words: Vec<&str> = statement.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    inputs.sort_by_key(|input| {
        let variable = input.name.split(['.', '[']).next();
        (input.is_index, words.iter().position(|word| variable == Some(word)).unwrap_or(usize::MAX))
    });
}

/// The last branch that a statement took before one of its steps.
fn last_test(block: &Block, thread: ThreadId, point: Point) -> Option<Point> {
    let start = block.statement_of(thread, point)?;
    let in_call = start
        .until(point.position)
        .filter(|&position| block.activation(thread, position) == block.activation(thread, start));
    let mut ends =
        in_call.map(|position| Point { position, site: block.subject.last_site(block.path(thread).at(position)) });
    ends.rfind(|end| matches!(block.subject.plan.step(end.site).action, Action::Jump { guard: Some(_), .. }))
}

impl Debugger {
    /// A step from before a window is recorded again, and a value that another block wrote leads on to that block's store.
    pub(super) fn lead(
        &self,
        recorder: &dyn Recorder,
        block: &Arc<Block>,
        name: String,
        shown: Shown,
        from: From,
    ) -> Result<Lead, Error> {
        let From::Step(thread, point, offset) = from else {
            return self.across_blocks(recorder, Lead::new(block.clone(), name, shown, from));
        };
        Ok(match self.with_statement(recorder, block.clone(), thread, point)? {
            Some((block, point)) => Lead::of_step(block, thread, point, offset),
            None => Lead {
                notes: vec![NOT_REACHED_AGAIN.to_owned()],
                ..Lead::new(block.clone(), name, shown, From::Unknown)
            },
        })
    }

    fn across_blocks(&self, recorder: &dyn Recorder, lead: Lead) -> Result<Lead, Error> {
        let From::OtherBlock(address) = lead.from else { return Ok(lead) };
        let Some(element) = element_at(&lead.block, address) else { return Ok(lead) };
        let mut last = self.writer_lead(recorder, &element)?;
        last.notes =
            vec![format!("another {} wrote it; this is the last write of the whole run", self.subject.words().1)];
        Ok(last)
    }

    /// The assignment that gave a variable the value that it has at a moment, with that statement's operands.
    pub fn origin(&self, recorder: &dyn Recorder, request: &OriginRequest) -> Result<Origin, Error> {
        self.origin_lead(recorder, request)?.origin()
    }

    pub(super) fn origin_lead(&self, recorder: &dyn Recorder, request: &OriginRequest) -> Result<Lead, Error> {
        let Some(expression) = &request.expression else {
            let (block, thread, point) = self.point(recorder, &request.moment)?;
            let moment = request.moment.parse()?;
            let is_assertion = match moment {
                Moment::Stop { .. } => {
                    return Err(Error::Invalid("at a line, `expression` must say which value to follow".to_owned()));
                }
                Moment::Fault { run, fault, .. } => {
                    matches!(self.recording(recorder, run)?.run.faults[fault].kind, FaultKind::Assert { .. })
                }
                _ => false,
            };
            let test = is_assertion.then(|| last_test(&block, thread, point)).flatten();
            let offset = if let Moment::Step { offset, .. } = moment { offset } else { 0 };
            return Ok(Lead::of_step(block, thread, test.unwrap_or(point), offset));
        };
        let mut cursor = self.cursor(recorder, &request.moment)?;
        let written_at = self.source_line(request.written_at.as_ref())?;
        let mut frame = cursor.frame_with(written_at, request.frame);
        if let Some(thread) = request.thread.filter(|&thread| thread != cursor.thread.0) {
            let thread = self.check_thread(thread)?;
            let position = cursor.block.arrival(thread, cursor.stop().line, cursor.hit());
            let place = position.and_then(|position| Some((position, cursor.same_frame(frame, thread, position)?)));
            let absent = || Error::NotFound(format!("{} does not get here", self.subject.thread_name(thread)));
            (cursor.position, frame) = place.ok_or_else(absent)?;
            cursor.thread = thread;
        }
        let block = &cursor.block;
        let thread = cursor.thread;
        let now = Point::start_of(cursor.position);
        let watched = place_of(&cursor, expression, frame, written_at)?;
        let in_registers = watched.registers.iter().filter_map(|&register| {
            Some(From::register(block, thread, block.last_write(thread, watched.activation, register, now)?, register))
        });
        let element_write = watched.element_writes.iter().rfind(|write| write.here < now);
        let sources = in_registers
            .chain(element_write.map(|write| From::Step(write.thread, write.point, 0)))
            .chain(watched.addresses.iter().map(|&address| source_of(block, thread, now, address)));
        let newest = sources.max_by_key(|from| match *from {
            // A write that a window lacks may be the newest.
            From::Unknown if block.is_window() => (3, 0, 0),
            From::Step(writer, point, _) => (2, block.time(writer, point), point.site.0),
            From::Nowhere => (0, 0, 0),
            _ => (1, 0, 0),
        });
        let from = match newest {
            _ if watched.shown == Missing::NotAssigned.into() => From::Nowhere,
            None if watched.shown.value.is_missing() => From::Unknown,
            newest => newest.unwrap_or(From::Argument),
        };
        self.lead(recorder, block, expression.clone(), watched.shown, from)
    }
}
