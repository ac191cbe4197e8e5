//! Watchpoints: every write to a variable or an address, and the next or the previous one.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanewise_expr::{Format, Location, Missing, Shown, Value, locate, show};
use lanewise_plan::{SegmentId, Site};
use lanewise_ptx::Register;
use lanewise_symbols::Line;
use lanewise_trace::{Address, Position, ThreadId, Window};
use serde::{Deserialize, Serialize};

use super::stepping::Stop;
use crate::block::{Activation, Block, Point};
use crate::cursor::Cursor;
use crate::provenance::naming::assignment;
use crate::subject::storage::Content;
use crate::values::evaluator::{Compiled, Evaluator};
use crate::values::machine::Thread;
use crate::values::tensor::{self, ElementWrite};
use crate::windows::{NOT_REACHED_AGAIN, lacks_history};
use crate::{Debugger, Error, Recorder};

const MAX_WATCHED_BYTES: u64 = 1 << 16;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WatchRequest {
    pub moment: String,
    /// A variable, a member, an element, or an address such as `*(float *)0x600000000040`. It is located once, here.
    pub expression: String,
    #[serde(default)]
    pub frame: usize,
    #[serde(default)]
    pub backwards: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WritesRequest {
    pub moment: String,
    pub expression: String,
    #[serde(default)]
    pub frame: usize,
    #[serde(default)]
    pub start: usize,
    /// 100 by default, and 4,096 at most.
    pub count: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Write {
    /// The part that it wrote.
    pub name: String,
    pub value: Value,
    pub text: String,
    pub thread: u32,
    pub file: String,
    pub line: u32,
    /// Both a cursor and something to ask the origin of.
    pub moment: String,
}

/// A page of the writes in the moment's block, in the order of the timeline.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Writes {
    pub total: usize,
    /// How many come before the moment.
    pub earlier: usize,
    pub writes: Vec<Write>,
    /// False where a trace was cut, so that there may be later writes.
    pub is_complete: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Watched {
    /// Just after the write going forwards, and on its statement going backwards. It is in the thread that wrote.
    pub stop: Stop,
    /// Null at an end, where the cursor stays.
    pub write: Option<Write>,
}

/// Where an expression's bytes are.
pub(crate) struct Place {
    pub activation: Activation,
    pub registers: Vec<Register>,
    /// One address in each word.
    pub addresses: Vec<Address>,
    /// For an element of a tensor, all its assignments.
    pub element_writes: Vec<ElementWrite>,
    pub shown: Shown,
}

/// The nearest write in the direction of a watch.
enum Next {
    Write(Arc<Block>, ThreadId, Point),
    None,
    /// The traces have none, and do not tell all.
    Unknown,
}

impl Place {
    /// Whether no write to it is missing from the cursor's recording.
    fn has_all_writes(&self, cursor: &Cursor) -> bool {
        if self.is_private(cursor) { !cursor.block.is_cut(cursor.thread) } else { !cursor.block.has_partial_threads }
    }

    /// Whether only the cursor's thread can write it.
    fn is_private(&self, cursor: &Cursor) -> bool {
        self.element_writes.is_empty() && self.addresses.iter().all(|&address| cursor.block.is_local(address))
    }
}

fn place(compiled: &Compiled, machine: &Thread, text: &str) -> Result<Place, Error> {
    let expression = compiled.expressions[0].as_ref().map_err(|error| Error::Invalid(error.to_string()))?;
    let located = locate(expression, machine).ok_or_else(|| match expression.ty.dimensions().1.len() {
        0 => Error::Invalid(format!("`{text}` is not a variable, a member or an element")),
        rank => Error::Invalid(format!("name one element, as in `{text}[{}]`", vec!["0"; rank].join(", "))),
    })?;
    let unreadable = |missing: Missing| Error::Invalid(format!("`{text}`: {missing}"));
    let (location, bits) = located.map_err(unreadable)?;
    let bytes = bits.map_or(expression.ty.bytes(), |bits| (bits.shift + bits.width).div_ceil(8).into());
    if bytes > MAX_WATCHED_BYTES {
        return Err(Error::Invalid(format!("`{text}` has more than {MAX_WATCHED_BYTES} bytes: name a part of it")));
    }
    let mut element_writes = Vec::new();
    let mut in_cells = Vec::new();
    let (registers, start) = match location {
        Location::Memory(address) => (Vec::new(), Some(address)),
        Location::Variable(id, offset) => {
            let found = machine.with_variable(id, |storage, _, _| {
                element_writes.extend(
                    storage
                        .tensor
                        .iter()
                        .flat_map(|tensor| tensor::writes(tensor, machine.block, machine.thread, offset)),
                );
                let cells = storage.cells.iter().filter(|cell| {
                    cell.offset < offset.saturating_add(bytes as i64) && offset < cell.offset + cell.bytes as i64
                });
                in_cells
                    .extend(cells.clone().map(|cell| cell.offset - offset..cell.offset - offset + cell.bytes as i64));
                let registers = cells.filter_map(|cell| {
                    if let Content::Register(register) = cell.content { Some(register) } else { None }
                });
                let start = storage.rest.as_ref().map(|base| machine.base(base)).transpose()?;
                Ok((registers.collect(), start.map(|(start, _)| start.wrapping_add_signed(offset))))
            });
            found.map_err(unreadable)?
        }
    };
    let is_in_words = bytes % 4 == 0 && expression.ty.dimensions().0.scalar().is_some_and(|scalar| scalar.bytes() >= 4);
    let offsets = (0..bytes).step_by(if is_in_words { 4 } else { 1 });
    let in_memory = offsets.filter(|&offset| !in_cells.iter().any(|cell| cell.contains(&(offset as i64))));
    let addresses = in_memory.filter_map(|offset| Some(Address(start?) + offset)).collect();
    let shown = show(expression, machine, Format::natural(&machine.block.subject.symbols, 64));
    Ok(Place { activation: machine.activation, registers, addresses, element_writes, shown })
}

impl Debugger {
    pub fn writes(&self, recorder: &dyn Recorder, request: &WritesRequest) -> Result<Writes, Error> {
        let count = request.count.unwrap_or(100).min(4096);
        // A longer recording has fewer threads, and so would lose their writes to what they share.
        let has_page = |cursor: &Cursor| {
            place_of(cursor, &request.expression, request.frame, None).map_or(true, |place| {
                !place.is_private(cursor) || all_writes(cursor, &place).0.len() >= request.start.saturating_add(count)
            })
        };
        let cursor = self.extended(recorder, self.cursor_with_history(recorder, &request.moment)?, has_page)?;
        let place = place_of(&cursor, &request.expression, request.frame, None)?;
        let (all, earlier) = all_writes(&cursor, &place);
        let page = all.iter().skip(request.start).take(count);
        Ok(Writes {
            total: all.len(),
            earlier,
            is_complete: place.has_all_writes(&cursor),
            writes: page.map(|&(_, thread, point)| write_at(&cursor.block, thread, point)).collect::<Result<_, _>>()?,
        })
    }

    pub fn watch(&self, recorder: &dyn Recorder, request: &WatchRequest) -> Result<Watched, Error> {
        let has_write = |cursor: &Cursor| {
            let place = place_of(cursor, &request.expression, request.frame, None);
            request.backwards
                || place.map(|place| all_writes(cursor, &place)).map_or(true, |(all, earlier)| earlier < all.len())
        };
        let cursor = self.extended(recorder, self.cursor(recorder, &request.moment)?, has_write)?;
        let place = place_of(&cursor, &request.expression, request.frame, None)?;
        if cursor.block.is_window() && !place.is_private(&cursor) {
            return Err(lacks_history());
        }
        let (all, earlier) = all_writes(&cursor, &place);
        let near = if request.backwards { all[..earlier].last() } else { all.get(earlier) };
        let since = near.map_or(place.activation.entry, |(.., point)| point.position);
        let lacks_write = |&address: &Address| cursor.block.may_lack_write(cursor.thread, address, since);
        if request.backwards && place.addresses.iter().any(lacks_write) {
            return Err(lacks_history());
        }
        let next = match near {
            Some(&(_, thread, point)) => Next::Write(cursor.block.clone(), thread, point),
            None if place.has_all_writes(&cursor) || request.backwards && place.is_private(&cursor) => Next::None,
            None if request.backwards => Next::Unknown,
            None => self.next_far_write(recorder, &cursor, &place)?,
        };
        let Next::Write(block, thread, point) = next else {
            let note = format!(
                "nothing in this {} writes `{}` {} this{}",
                self.subject.words().1,
                request.expression,
                if request.backwards { "before" } else { "after" },
                if matches!(next, Next::None) { "" } else { ", as far as the traces go" }
            );
            return Ok(Watched { stop: Stop { end: true, ..Stop::at(&cursor, Some(note)) }, write: None });
        };
        let found = self.with_statement(recorder, block, thread, point)?;
        let (block, point) = found.ok_or_else(|| Error::NotFound(NOT_REACHED_AGAIN.to_owned()))?;
        let mut landed = Cursor::of_step(block.clone(), thread, point)?;
        if !request.backwards
            && let Some((after, _)) = block.user_stops(thread, point.position.next()..Position::END).next()
        {
            landed.position = after;
        }
        let doubt = (!place.is_private(&cursor) && cursor.block.has_partial_threads).then(|| {
            format!(
                "some {}s' traces are cut short or absent, so a nearer write may be missing",
                self.subject.words().0
            )
        });
        Ok(Watched { stop: Stop::at(&landed, doubt), write: Some(write_at(&block, thread, point)?) })
    }

    /// For a variable in registers, past the end of the cursor's trace: a window opens at the next pass that writes one.
    fn next_far_write(&self, recorder: &dyn Recorder, cursor: &Cursor, place: &Place) -> Result<Next, Error> {
        let Cursor { block, thread, .. } = cursor;
        let thread = *thread;
        if !place.addresses.is_empty() || !place.element_writes.is_empty() || !self.has_windows(recorder)? {
            return Ok(Next::Unknown);
        }
        let plan = &block.subject.plan;
        let function = block.function_of(thread, place.activation);
        let writers = place.registers.iter().flat_map(|&register| block.subject.writers(function, register));
        let writers: BTreeSet<Site> = writers.copied().collect();
        let mut segments: Vec<SegmentId> = writers.iter().map(|&site| plan[site].segment).collect();
        segments.dedup();
        if segments.iter().any(|&segment| block.subject.is_in_recursion(segment)) {
            return Ok(Next::Unknown);
        }
        let entry = segments.iter().map(|&segment| block.n_entries(thread, segment)).fold(1, u32::saturating_add);
        let window = self.short_window(recorder, block, thread, Window { segments, entry })?;
        let position = window.start(thread);
        if position == window.path(thread).end() {
            return Ok(if window.is_cut(thread) { Next::Unknown } else { Next::None });
        }
        let call = window.entry_at(thread, window.activation(thread, position).entry);
        let site = writers.into_iter().find(|&site| plan[site].segment == window.path(thread).at(position));
        Ok(match site.filter(|_| call == block.entry_at(thread, place.activation.entry)) {
            Some(site) => Next::Write(window, thread, Point { position, site }),
            None => Next::None,
        })
    }
}

pub(crate) fn place_of(
    cursor: &Cursor,
    expression: &str,
    frame: usize,
    written_at: Option<Line>,
) -> Result<Place, Error> {
    let texts = [expression.to_owned()];
    let found = Evaluator::new(&cursor.block, &texts).written_at(written_at).at(
        cursor.thread,
        cursor.position,
        frame,
        |compiled, machine| place(compiled, machine, expression),
    );
    found.ok_or_else(|| Error::Invalid(format!("the stack has no frame {frame}")))?
}

/// Each write as its time, thread and step, in order, and how many of them come before the cursor.
fn all_writes(cursor: &Cursor, place: &Place) -> (Vec<(u32, ThreadId, Point)>, usize) {
    let block = &*cursor.block;
    let thread = cursor.thread;
    if !place.element_writes.is_empty() {
        let timed = |write: &ElementWrite| (block.time(write.thread, write.point), write.thread, write.point);
        let earlier = place.element_writes.partition_point(|write| write.here.position < cursor.position);
        return (place.element_writes.iter().map(timed).collect(), earlier);
    }
    let mut writes = Vec::new();
    for &site in place
        .registers
        .iter()
        .flat_map(|&register| block.subject.writers(block.function_of(thread, place.activation), register))
    {
        let positions = block.path(thread).positions(block.subject.plan[site].segment).iter();
        writes.extend(
            positions
                .filter(|&&position| block.activation(thread, position) == place.activation)
                .map(|&position| (thread, Point { position, site })),
        );
    }
    // Other calls use the same stack at other times.
    let lifetime = place.activation.entry
        ..block.call_of(thread, place.activation).and_then(|call| block.resumes(thread, call)).unwrap_or(Position::END);
    for &address in &place.addresses {
        let touches = block.writes_to(thread, address).iter().filter(|touch| touch.covers(address));
        let is_live = |position| {
            !block.is_local(address)
                || lifetime.contains(&position)
                || !block.is_in_frame_of(thread, place.activation, address)
        };
        writes.extend(touches.filter(|touch| is_live(touch.point.position)).map(|touch| (touch.thread, touch.point)));
    }
    let mut writes: Vec<_> =
        writes.into_iter().map(|(writer, point)| (block.time(writer, point), writer, point)).collect();
    writes.sort_unstable();
    writes.dedup();
    let now = (block.time(thread, Point::start_of(cursor.position)), thread, Point::start_of(cursor.position));
    let earlier = writes.partition_point(|write| *write < now);
    (writes, earlier)
}

fn write_at(block: &Arc<Block>, thread: ThreadId, point: Point) -> Result<Write, Error> {
    let (name, shown) =
        assignment(block, thread, point).unwrap_or_else(|| (String::new(), Missing::NotRecorded.into()));
    let line = Cursor::of_step(block.clone(), thread, point)?.stop().line;
    let file = block.subject.file_name(line.file).to_owned();
    let moment = block.step_moment(thread, point, 0);
    Ok(Write { name, value: shown.value, text: shown.text, thread: thread.0, file, line: line.number, moment })
}
