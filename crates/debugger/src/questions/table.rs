//! Tables of expressions: across the threads of a block at one arrival, or across all arrivals at one line.

use std::sync::Arc;

use lanewise_expr::{Environment, Meaning, Value};
use lanewise_symbols::Line;
use lanewise_trace::ThreadId;
use serde::{Deserialize, Serialize};

use super::arrival::Arrival;
use super::standing::{Standing, ThreadState};
use crate::block::Block;
use crate::cursor::Cursor;
use crate::scope::Scope;
use crate::values::evaluator::{Cell, Evaluator};
use crate::{Debugger, Error, Recorder};

const MAX_EXPRESSIONS: usize = 256;
const MAX_VARIABLES: usize = 2048;
const MAX_ROWS: usize = 4096;
const DEFAULT_SCALARS: usize = 1024;
/// Of one whole table. Past it, arrays in its cells end early.
const MAX_SCALARS: usize = 1 << 21;

/// A moment, or else a line.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct At {
    pub moment: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub hit: Option<u32>,
    pub block: Option<Vec<u32>>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SourceLine {
    /// The kernel's own by default.
    pub file: Option<String>,
    pub line: u32,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct EvaluateRequest {
    #[serde(default)]
    pub at: At,
    /// The same as `at.moment`.
    pub moment: Option<String>,
    pub expressions: Vec<String>,
    /// Names mean what they do on this line, which may be in another block of the frame or in a caller.
    pub written_at: Option<SourceLine>,
    /// Which frame of the moment's stack, 0 being the innermost. Other threads are shown in the same function's.
    #[serde(default)]
    pub frame: usize,
    /// Before the expressions, add a column for every variable of the frame.
    #[serde(default)]
    pub variables: bool,
    /// An array ends early once its cell has this many numbers; 1,024 by default.
    pub max_scalars: Option<usize>,
    /// Give the columns rows for only these threads, in this order. `states` and `lines` still cover the block.
    pub threads: Option<Vec<u32>>,
    /// How the texts write numbers. The values stay exact.
    pub notation: Option<Notation>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Notation {
    #[default]
    Natural,
    Hex,
    Fixed,
    Scientific,
}

impl From<Notation> for lanewise_expr::Notation {
    fn from(notation: Notation) -> Self {
        match notation {
            Notation::Natural => Self::Natural,
            Notation::Hex => Self::Hex,
            Notation::Fixed => Self::Fixed,
            Notation::Scientific => Self::Scientific,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ColumnKind {
    Parameter,
    Local,
    Capture,
    Global,
    Expression,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Column {
    pub expression: String,
    pub kind: ColumnKind,
    /// Empty where the expression means nothing here.
    #[serde(rename = "type")]
    pub ty: String,
    /// Null where there is no value, and then the text says why.
    pub values: Vec<Value>,
    pub texts: Vec<String>,
    /// The rows whose memory another thread writes with nothing to order the two.
    pub unordered: Vec<u32>,
    /// The rows whose value has more numbers than the cell holds. Null in a snapshot from before this was kept.
    #[serde(default)]
    pub cut: Option<Vec<u32>>,
    /// What is wrong with the expression itself.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Table {
    pub file: String,
    pub line: u32,
    pub hit: u32,
    pub block: [u32; 3],
    /// Each has one row for each thread of the block, or for each that was asked for.
    pub columns: Vec<Column>,
    pub states: Vec<ThreadState>,
    /// For each thread, the line that it is on, or took instead.
    pub lines: Vec<Option<u32>>,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct HitsRequest {
    pub file: Option<String>,
    pub line: u32,
    pub block: Option<Vec<u32>>,
    /// All threads by default.
    pub thread: Option<u32>,
    /// Keep only the arrivals at which this holds.
    pub condition: Option<String>,
    #[serde(default)]
    pub expressions: Vec<String>,
    #[serde(default)]
    pub start: usize,
    /// 100 by default, and 4,096 at most.
    pub count: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct HitRow {
    pub thread: u32,
    pub hit: u32,
    pub moment: String,
}

/// A page of the arrivals at a line, by thread and then by hit.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Hits {
    pub file: String,
    pub line: u32,
    /// How many arrivals there are in the block, before any condition.
    pub total: usize,
    /// The `start` of the next page, if there is one.
    pub next: Option<usize>,
    pub rows: Vec<HitRow>,
    pub columns: Vec<Column>,
    /// False where some thread's trace was cut, so that it has more arrivals than these.
    pub is_complete: bool,
    pub note: Option<String>,
}

fn check_count(expressions: &[String]) -> Result<(), Error> {
    let too_many = || Error::Invalid(format!("a table may have at most {MAX_EXPRESSIONS} expressions"));
    (expressions.len() <= MAX_EXPRESSIONS).then_some(()).ok_or_else(too_many)
}

fn columns(evaluator: &Evaluator, named: Vec<(String, ColumnKind)>, rows: Vec<Vec<Cell>>) -> Vec<Column> {
    let column = |(index, (expression, kind))| {
        let (ty, error) = evaluator.type_of(index).map_or_else(|error| (String::new(), error), |ty| (ty, None));
        let cut = Some(Vec::new());
        Column { expression, kind, ty, values: Vec::new(), texts: Vec::new(), unordered: Vec::new(), cut, error }
    };
    let mut columns: Vec<Column> = named.into_iter().enumerate().map(column).collect();
    for (row, cells) in (0..).zip(rows) {
        for (column, cell) in columns.iter_mut().zip(cells) {
            column.values.push(cell.shown.value);
            column.texts.push(cell.shown.text);
            column.unordered.extend(cell.is_unordered.then_some(row));
            column.cut.get_or_insert_default().extend(cell.is_cut.then_some(row));
        }
    }
    columns
}

/// The names that a frame has, in the source's order.
pub(crate) fn variables(cursor: &Cursor, frame: usize) -> Vec<(String, ColumnKind)> {
    let Some(frame) = cursor.block.stack(cursor.thread, cursor.position).nth(frame) else { return Vec::new() };
    let scope = Scope::of_frame(&cursor.block, cursor.thread, frame);
    let symbols = &cursor.block.subject.symbols;
    let is_found = |name: &str, index: usize| matches!(scope.meaning(name), Some(Meaning::Variable(id, _)) if id.0 as usize == index);
    let captures = scope.captures().into_iter().flatten().filter(|capture| {
        !capture.name.is_empty() && matches!(scope.meaning(&capture.name), Some(Meaning::Member { .. }))
    });
    let mut names: Vec<_> = captures.map(|capture| (&*capture.name, ColumnKind::Capture)).collect();
    let visible = (0..scope.locals.len()).filter(|&index| scope.is_visible(index));
    let mut locals: Vec<_> = visible.map(|index| scope.locals[index].variable).collect();
    locals.sort_by_key(|variable| (!variable.is_parameter, variable.declared, std::ptr::from_ref(*variable)));
    locals.retain(|variable| variable.name != "this" || scope.captures().is_none());
    // In the user's code such names are the compiler's own, as in a range-based `for`.
    locals.retain(|variable| !variable.name.starts_with("__") || frame.line.is_none_or(|line| !symbols.is_user(line)));
    names.extend(
        locals
            .iter()
            .map(|local| (&*local.name, if local.is_parameter { ColumnKind::Parameter } else { ColumnKind::Local })),
    );
    let globals = symbols.globals.iter().zip(scope.locals.len()..).filter(|(global, index)| {
        global.declared.is_some_and(|line| symbols.is_user(line))
            && !global.name.contains(' ')
            && is_found(&global.name, *index)
    });
    names.extend(globals.map(|(global, _)| (&*global.name, ColumnKind::Global)));
    names.into_iter().map(|(name, kind)| (if name == "this" { "*this" } else { name }.to_owned(), kind)).collect()
}

impl Debugger {
    pub(crate) fn source_line(&self, place: Option<&SourceLine>) -> Result<Option<Line>, Error> {
        place.map(|place| Ok(Line { file: self.subject.file(place.file.as_deref())?, number: place.line })).transpose()
    }

    /// Each thread is shown just before its own arrival of the same number.
    pub fn evaluate(&self, recorder: &dyn Recorder, request: &EvaluateRequest) -> Result<Table, Error> {
        check_count(&request.expressions)?;
        let arrival = self.arrival(recorder, &request.at, request.moment.as_ref())?;
        let block = &arrival.block;
        let threads: Vec<ThreadId> = match &request.threads {
            Some(listed) if listed.len() > block.n_threads() as usize => {
                return Err(Error::Invalid(format!("`threads` may list at most {}", block.n_threads())));
            }
            Some(listed) => listed.iter().map(|&thread| self.check_thread(thread)).collect::<Result<_, _>>()?,
            None => block.threads().collect(),
        };
        let Arrival { block, line, hit, cursor, note } =
            self.widest(recorder, arrival, &threads, request.threads.is_some())?;
        let written_at = self.source_line(request.written_at.as_ref())?;
        let first = || {
            let here = block.threads().filter_map(|thread| Some((thread, block.arrival(thread, line, hit)?)));
            let mut here = here.map(|(thread, position)| Cursor { block: block.clone(), thread, position });
            here.clone()
                .find(|cursor| block.stack(cursor.thread, cursor.position).nth(request.frame).is_some())
                .or(here.next())
        };
        let cursor = cursor.or_else(first);
        let frame = cursor.as_ref().map_or(request.frame, |cursor| cursor.frame_with(written_at, request.frame));
        let mut named =
            cursor.iter().filter(|_| request.variables).flat_map(|cursor| variables(cursor, frame)).collect::<Vec<_>>();
        let left_out = (named.len() > MAX_VARIABLES).then(|| {
            format!("these are the first {MAX_VARIABLES} of {} variables; ask for the rest by name", named.len())
        });
        named.truncate(MAX_VARIABLES);
        named.extend(request.expressions.iter().map(|text| (text.clone(), ColumnKind::Expression)));

        let texts: Vec<String> = named.iter().map(|(text, _)| text.clone()).collect();
        let max_scalars = request
            .max_scalars
            .unwrap_or(DEFAULT_SCALARS)
            .min(MAX_SCALARS / (texts.len() * threads.len()).max(1))
            .max(1);
        let further = match &cursor {
            Some(cursor) => self.window_for_busier(recorder, cursor, &threads)?,
            None => None,
        };
        let mut standings = Standing::of_all(&block, line, hit, cursor.as_ref(), frame);
        let notation = request.notation.unwrap_or_default().into();
        let evaluator_of = |block| Evaluator::new(block, &texts).written_at(written_at).in_notation(notation);
        let row = |evaluator: &mut Evaluator, thread, standing: &Standing| match standing.place.clone() {
            Ok((position, frame)) => evaluator.row(thread, position, frame, max_scalars),
            Err(missing) => evaluator.without_values(missing),
        };
        let mut evaluator = evaluator_of(&block);
        let mut rows: Vec<_> =
            threads.iter().map(|&thread| row(&mut evaluator, thread, &standings[thread.index()])).collect();
        if let Some(further) = &further {
            let in_window = Standing::of_all(&further.block, line, hit, Some(further), frame);
            let mut evaluator = evaluator_of(&further.block);
            for (&thread, cells) in threads.iter().zip(&mut rows) {
                if standings[thread.index()].state == ThreadState::NotRecorded {
                    *cells = row(&mut evaluator, thread, &in_window[thread.index()]);
                }
            }
            for (standing, later) in standings.iter_mut().zip(in_window) {
                if standing.state == ThreadState::NotRecorded {
                    *standing = later;
                }
            }
        }
        let unrecorded = standings.iter().any(|standing| standing.state == ThreadState::NotRecorded).then(|| {
            let word = self.subject.words().0;
            format!(
                "some traces end before this; go to such a {word}, or put it first in `threads`, to record it further"
            )
        });
        Ok(Table {
            file: self.subject.file_name(line.file).to_owned(),
            line: line.number,
            hit,
            block: self.subject.launch.grid.coordinates(block.index()),
            columns: columns(&evaluator, named, rows),
            states: standings.iter().map(|standing| standing.state).collect(),
            lines: standings.iter().map(|standing| standing.line).collect(),
            note: [note, left_out, unrecorded].into_iter().flatten().reduce(|first, then| format!("{first}; {then}")),
        })
    }

    /// printf after the fact: expressions at every arrival at a line in one block.
    pub fn hits(&self, recorder: &dyn Recorder, request: &HitsRequest) -> Result<Hits, Error> {
        check_count(&request.expressions)?;
        let (block, line, note) =
            self.block_with_line(recorder, request.file.as_deref(), request.line, request.block.as_deref())?;
        let (block, threads) = match request.thread {
            Some(thread) => {
                let thread = self.check_thread(thread)?;
                let end = request.start.saturating_add(request.count.unwrap_or(100).min(MAX_ROWS));
                let has_page = |block: &Arc<Block>| {
                    request.condition.as_ref().is_none_or(|text| text.trim().is_empty())
                        && block.arrivals(thread, line).len() > end
                };
                (self.reaching(recorder, block, thread, has_page)?, vec![thread])
            }
            None => (block.clone(), block.threads().collect()),
        };
        let arrivals: Vec<_> = threads.iter().map(|&thread| (thread, block.arrivals(thread, line))).collect();
        let condition: Vec<String> = request.condition.iter().filter(|text| !text.trim().is_empty()).cloned().collect();
        let mut filter = Evaluator::new(&block, &condition);
        let mut evaluator = Evaluator::new(&block, &request.expressions);

        let all = arrivals.iter().flat_map(|(thread, positions)| {
            (1..).zip(positions.iter()).map(|(hit, &position)| (*thread, hit, position))
        });
        let mut kept = all
            .enumerate()
            .skip(request.start)
            .filter(|&(_, (thread, _, position))| condition.is_empty() || filter.holds(thread, position, 0));
        let page: Vec<_> =
            kept.by_ref().take(request.count.unwrap_or(100).min(MAX_ROWS)).map(|(_, arrival)| arrival).collect();
        let next = kept.next().map(|(index, _)| index);
        if let Some(Err(Some(error))) = condition.first().map(|_| filter.type_of(0)) {
            return Err(Error::Invalid(error));
        }
        let max_scalars = (MAX_SCALARS / (page.len() * request.expressions.len()).max(1)).clamp(1, DEFAULT_SCALARS);
        let cells = page.iter().map(|&(thread, _, position)| evaluator.row(thread, position, 0, max_scalars)).collect();
        let named = request.expressions.iter().map(|text| (text.clone(), ColumnKind::Expression)).collect();
        Ok(Hits {
            file: self.subject.file_name(line.file).to_owned(),
            line: line.number,
            total: arrivals.iter().map(|(_, positions)| positions.len()).sum(),
            next,
            rows: page
                .iter()
                .map(|&(thread, hit, position)| HitRow {
                    thread: thread.0,
                    hit,
                    moment: block.moment(thread, position),
                })
                .collect(),
            columns: columns(&evaluator, named, cells),
            is_complete: threads.into_iter().all(|thread| !block.is_cut(thread)),
            note,
        })
    }
}
