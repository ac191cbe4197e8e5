//! Where a value came from, and who wrote an element.

use std::convert::Infallible;
use std::sync::Arc;

use lanewise_expr::{Missing, Shown, Value};
use lanewise_plan::{AccessKind, Action, Plan};
use lanewise_ptx::{Base, Operand as PtxOperand, Space, Type};
use lanewise_trace::{Address, FaultKind, Matches, Owner, ThreadId};
use serde::{Deserialize, Serialize};

use super::stepping::Stop;
use super::table::SourceLine;
use super::watch::place_of;
use crate::block::{Block, Point};
use crate::cursor::Cursor;
use crate::moment::Moment;
use crate::provenance::naming::{assignment, product_element, stored_element};
use crate::provenance::slice::{From, Input};
use crate::provenance::slice::{inputs, source_of};
use crate::subject::arrays::{Array, array_at};
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

/// Of the blocks that write an element, this many are recorded in search of the write that lasted.
const MAX_CANDIDATES: usize = 8;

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

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WriterRequest {
    /// The buffer or array.
    pub name: String,
    /// Flat, whatever the shape.
    pub index: u64,
    /// The write that this moment's thread sees, rather than the last of the run.
    pub moment: Option<String>,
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
    notes: Vec<String>,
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
            self.add_note((!is_whole).then_some("the statement does so much that these are only some of its operands"));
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

/// The plan in which a thread matches when it writes any of so many bytes at an offset in an array.
fn plan_watching(plan: &Plan, array: &Array, offset: u64, bytes: u64) -> Plan {
    let address = array.start + offset;
    let size = bytes as i64;
    let watched = plan.with_condition(|_, step, code| {
        let Action::Access(access) = &step.action else { return Ok::<(), Infallible>(()) };
        let mut address_of = |name: &String| {
            let in_space = code.compute(Type::B64, "mov.u64", [PtxOperand::Symbol(name.clone(), 0)]);
            PtxOperand::from(code.compute(Type::B64, "cvta.global.u64", [in_space.into()]))
        };
        let base = match (&access.base, access.space, access.kind) {
            (_, _, AccessKind::Load | AccessKind::Barrier) => return Ok(()),
            (Base::Register(register), Space::Generic | Space::Global, _) => (*register).into(),
            (Base::Symbol(name), Space::Global, _) => address_of(name),
            _ => return Ok(()),
        };
        // A variable may be somewhere else in the next run; an allocation never is.
        let (start, offset) = match &array.region.owner {
            Owner::Variable(name) => (address_of(name), address.offset_in(&array.region.addresses) as i64),
            _ => (PtxOperand::Int(address.0 as i64), 0),
        };
        let distance = code.compute(Type::B64, "sub.s64", [base, start]);
        let reach = i64::from(access.bytes) - 1;
        let last_byte = code.compute(Type::B64, "add.s64", [distance.into(), (access.offset + reach - offset).into()]);
        let overlaps = code.compute(Type::Pred, "setp.lt.u64", [last_byte.into(), (size + reach).into()]);
        code.test(overlaps);
        Ok(())
    });
    let Ok(plan) = watched;
    plan
}

/// The block's write that left some bytes as they were after the run, or else its last one, and whether it did.
fn last_write(block: &Block, array: &Array, offset: u64, bytes: u64) -> Option<(From, bool)> {
    let address = array.start + offset;
    let launch = &block.subject.launch;
    let after = array.region.bytes_after(launch)?;
    let bytes = address.bytes(bytes.min(256)).filter(|byte| byte.byte_in_word() == 0 || *byte == address);
    let writes =
        bytes.flat_map(|byte| block.writes_to(ThreadId::FIRST, byte).iter().filter(move |write| write.covers(byte)));
    let lasted = |write: &crate::block::Touch| {
        let written = block.logged_bytes(write.thread, write.point, &block.access_of(write).written);
        let kept = after.get(write.address().offset_in(&array.region.addresses) as usize..);
        written.zip(kept).is_some_and(|(written, kept)| kept.starts_with(&written))
    };
    let best = writes.max_by_key(|write| (lasted(write), block.time(write.thread, write.point), write.point.site))?;
    Some((From::write(best, address), lasted(best)))
}

impl Debugger {
    /// A value that another block wrote leads on to that block's store.
    pub(super) fn across_blocks(&self, recorder: &dyn Recorder, lead: Lead) -> Result<Lead, Error> {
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
            From::Step(writer, point, _) => (2, block.time(writer, point), point.site.0),
            From::Nowhere => (0, 0, 0),
            _ => (1, 0, 0),
        });
        let from = match newest {
            _ if watched.shown == Missing::NotAssigned.into() => From::Nowhere,
            None if watched.shown.value.is_missing() => From::Unknown,
            newest => newest.unwrap_or(From::Argument),
        };
        self.across_blocks(recorder, Lead::new(block.clone(), expression.clone(), watched.shown, from))
    }

    /// The store that made an element, in whichever block that was.
    pub fn writer(&self, recorder: &dyn Recorder, request: &WriterRequest) -> Result<Origin, Error> {
        self.writer_lead(recorder, request)?.origin()
    }

    pub(super) fn writer_lead(&self, recorder: &dyn Recorder, request: &WriterRequest) -> Result<Lead, Error> {
        let subject = &*self.subject;
        let index = request.index;
        let (cursor, run) = self.run_at(recorder, request.moment.as_deref())?;
        let array = subject.array_named(&run.layout, &request.name)?;
        if index >= array.len() {
            return Err(Error::Invalid(format!(
                "`{}` has {} elements, so there is no element {index}",
                array.name,
                array.len()
            )));
        }
        if let Some(Cursor { block, thread, position }) = &cursor {
            let name = array.name_at(&subject.symbols, array.address_of(index), array.element.bytes());
            let thread = *thread;
            let point = Point::start_of(*position);
            let shown = View::of_thread(block, thread, point).element(subject, &array, index);
            let from = source_of(block, thread, point, array.address_of(index));
            return self.across_blocks(recorder, Lead::new(block.clone(), name, shown, from));
        }
        self.last_writer(recorder, &array, index * array.element.bytes(), array.element.bytes())
    }

    /// The last store of the run to so many bytes at an offset in an array, which lie in one element.
    pub(super) fn last_writer(
        &self,
        recorder: &dyn Recorder,
        array: &Array,
        offset: u64,
        bytes: u64,
    ) -> Result<Lead, Error> {
        let subject = &*self.subject;
        let address = array.start + offset;
        let index = array.index_of(address) as u64;
        let name = array.name_at(&subject.symbols, array.address_of(index), array.element.bytes());
        let shown = View::of_run(subject, array, false)?.element(subject, array, index);
        let needs_search = subject.launch.grid.count() > 1 || self.block(recorder, 0, None)?.has_partial_threads;
        let matches = match array.region.space {
            Space::Global if needs_search => recorder.search(&plan_watching(&subject.plan, array, offset, bytes))?,
            _ => Matches { first: None, blocks: vec![(0, 1)] },
        };
        let write_in = |block: &Block| {
            last_write(block, &subject.array_named(&block.recording.run.layout, &array.name).ok()?, offset, bytes)
        };
        let mut best = None;
        for &(candidate, _) in matches.blocks.iter().rev().take(MAX_CANDIDATES) {
            let mut block = self.block(recorder, candidate, None)?;
            if let Some(first) = matches.first.filter(|first| first.block == candidate) {
                block = self.reaching(recorder, block, ThreadId(first.thread), |block| {
                    matches!(write_in(block), Some((.., true)))
                })?;
            }
            if let Some((from, lasted)) = write_in(&block)
                && (lasted || best.is_none())
            {
                best = Some((block, from, lasted));
            }
            if matches!(best, Some((.., true))) {
                break;
            }
        }
        let (thread_word, block_word) = subject.words();
        let Some((block, from, lasted)) = best else {
            let was_written = !matches!(array.region.owner, Owner::Allocation(at) if !subject.launch.allocations[at as usize].is_written);
            let is_unchanged = shown == View::of_run(subject, array, true)?.element(subject, array, index);
            let (from, note) = match (is_unchanged && matches.first.is_none(), was_written) {
                (true, true) => (From::Launch(address), format!("no {thread_word} writes it")),
                (true, false) => {
                    (From::Nowhere, format!("no {thread_word} writes it, and nothing did before the launch"))
                }
                (false, _) => (From::Unknown, self.far_writer(recorder, &matches, address)?),
            };
            return Ok(Lead { notes: vec![note], ..Lead::new(self.any_block(recorder)?, name, shown, from) });
        };
        let n_blocks = matches.blocks.len();
        let others = (n_blocks > 1).then(|| format!("{n_blocks} {block_word}s write it"));
        let later = (!lasted).then(|| format!("a write that is not in this trace came later, and left {}", shown.text));
        Ok(Lead { notes: [others, later].into_iter().flatten().collect(), ..Lead::new(block, name, shown, from) })
    }

    /// Says what is known of a write that no trace has room for.
    fn far_writer(&self, recorder: &dyn Recorder, matches: &Matches, address: Address) -> Result<String, Error> {
        let too_far = "it is written past the end of the longest trace that can be had";
        let Some(first) = matches.first else { return Ok(too_far.to_owned()) };
        let thread = ThreadId(first.thread);
        let mut line = None;
        if self.has_windows(recorder)? {
            let passes = self.last_passes(recorder, &*self.block(recorder, first.block, None)?, thread)?;
            let write = passes.writes_to(thread, address).iter().rfind(|write| write.covers(address));
            line = write.and_then(|write| self.subject.plan[write.point.site].user_line);
        }
        let place = line.map(|line| format!(" at {}:{}", self.subject.file_name(line.file), line.number));
        let thread = self.subject.thread_name(thread);
        let block = self.subject.block_name(first.block);
        Ok(format!("{too_far}; {thread} of {block} writes it{}", place.unwrap_or_default()))
    }

    /// One that is recorded already, if there is one.
    pub(super) fn any_block(&self, recorder: &dyn Recorder) -> Result<Arc<Block>, Error> {
        let recorded = recorder.traced_blocks()?.into_iter().flat_map(|(_, blocks)| blocks).next();
        self.block(recorder, recorded.unwrap_or(0), None)
    }
}
