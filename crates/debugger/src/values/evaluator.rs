//! Evaluates a list of expressions in many threads, compiling each once for every place that they are at.

use lanewise_expr::{Error, Expression, Format, Missing, Notation, Shown, Value, compile, holds, show_or_cut};
use lanewise_program::Language;
use lanewise_ptx::Pc;
use lanewise_symbols::{Line, ScopeId};
use lanewise_trace::{Position, ThreadId};
use rustc_hash::FxHashMap;

use crate::block::{Block, Point, StackFrame};
use crate::scope::Scope;
use crate::values::machine::{Searches, Thread};

pub struct Compiled<'a> {
    pub scope: Scope<'a>,
    pub expressions: Vec<Result<Expression, Error>>,
    searches: Searches,
    notation: Notation,
}

pub struct Evaluator<'a> {
    block: &'a Block,
    texts: &'a [String],
    /// The line that the expressions were taken from, if their names are to mean what they do there.
    written_at: Option<Line>,
    notation: Notation,
    places: FxHashMap<(ScopeId, Pc), Compiled<'a>>,
    /// A Triton program's last row, with its line, hit and frame. It is the same in all threads.
    program_row: Option<((Line, u32, usize), Vec<Cell>)>,
}

#[derive(Clone)]
pub struct Cell {
    pub shown: Shown,
    pub is_unordered: bool,
    /// The value has more numbers than were asked for.
    pub is_cut: bool,
}

impl<T: Into<Shown>> From<T> for Cell {
    fn from(shown: T) -> Self {
        Self { shown: shown.into(), is_unordered: false, is_cut: false }
    }
}

impl Compiled<'_> {
    fn cells(&self, machine: &Thread, max_scalars: usize) -> Vec<Cell> {
        let format = Format { notation: self.notation, ..Format::natural(&self.scope.subject.symbols, max_scalars) };
        let cell = |expression: &Result<Expression, Error>| match expression {
            Ok(expression) => {
                let (shown, is_cut) = show_or_cut(expression, machine, format);
                Cell { shown, is_cut, is_unordered: machine.is_unordered.take() }
            }
            Err(Error::Unavailable(_, missing)) => missing.clone().into(),
            Err(Error::Invalid(text) | Error::NeedsCode(text)) => {
                Shown { value: Value::Missing, text: text.clone() }.into()
            }
        };
        self.expressions.iter().map(cell).collect()
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(block: &'a Block, texts: &'a [String]) -> Self {
        Self {
            block,
            texts,
            written_at: None,
            notation: Notation::Natural,
            places: FxHashMap::default(),
            program_row: None,
        }
    }

    pub fn in_notation(self, notation: Notation) -> Self {
        Self { notation, ..self }
    }

    pub fn written_at(self, line: Option<Line>) -> Self {
        Self { written_at: line, ..self }
    }

    /// Calls `read` with the expressions as they compile in one frame of a thread's stop, 0 being the innermost.
    pub fn at<T>(
        &mut self,
        thread: ThreadId,
        position: Position,
        frame: usize,
        read: impl FnOnce(&Compiled, &Thread) -> T,
    ) -> Option<T> {
        let frame = self.block.stack(thread, position).nth(frame)?;
        Some(self.in_frame(thread, frame, Point::start_of(position), read))
    }

    fn in_frame<T>(
        &mut self,
        thread: ThreadId,
        frame: StackFrame,
        point: Point,
        read: impl FnOnce(&Compiled, &Thread) -> T,
    ) -> T {
        crate::interrupt::checkpoint();
        let compiled = self.places.entry((frame.scope, frame.pc)).or_insert_with(|| {
            let scope = Scope::of_frame(self.block, thread, frame).seen_from(self.written_at);
            Compiled {
                expressions: self.texts.iter().map(|text| compile(text, &scope)).collect(),
                scope,
                searches: Searches::default(),
                notation: self.notation,
            }
        });
        read(compiled, &Thread::new(self.block, &compiled.scope, &compiled.searches, thread, point, frame.activation))
    }

    /// A row in which every cell gives one reason.
    pub fn without_values(&self, missing: Missing) -> Vec<Cell> {
        self.texts.iter().map(|_| missing.clone().into()).collect()
    }

    pub fn row(&mut self, thread: ThreadId, position: Position, frame: usize, max_scalars: usize) -> Vec<Cell> {
        let names_thread = |text: &String| ["$", "threadIdx", "laneid"].iter().any(|word| text.contains(word));
        let is_shared = self.block.subject.program.language == Language::Triton && !self.texts.iter().any(names_thread);
        let line = self.block.stop_at(thread, position).map(|stop| stop.line).filter(|_| is_shared);
        let arrival = line.map(|line| (line, self.block.hit_at(thread, position, line), frame));
        if let Some((_, row)) = self.program_row.as_ref().filter(|(known, _)| Some(*known) == arrival) {
            return row.clone();
        }
        let row = self.at(thread, position, frame, |compiled, machine| compiled.cells(machine, max_scalars));
        let row = row.unwrap_or_else(|| self.without_values(Missing::OutOfScope));
        self.program_row = arrival.map(|arrival| (arrival, row.clone()));
        row
    }

    /// With the names of a stop, and the values of a later point of its statement.
    pub fn row_later(&mut self, thread: ThreadId, position: Position, point: Point, max_scalars: usize) -> Vec<Cell> {
        match self.block.stack(thread, position).next() {
            Some(frame) => {
                self.in_frame(thread, frame, point, |compiled, machine| compiled.cells(machine, max_scalars))
            }
            None => self.without_values(Missing::OutOfScope),
        }
    }

    /// Whether the expression with this index is true at a stop.
    pub fn holds(&mut self, thread: ThreadId, position: Position, index: usize) -> bool {
        let test = |compiled: &Compiled, machine: &Thread| {
            compiled.expressions[index].as_ref().is_ok_and(|expression| holds(expression, machine))
        };
        self.at(thread, position, 0, test) == Some(true)
    }

    pub fn has_read_contended(&self) -> bool {
        self.places.values().any(|compiled| compiled.searches.has_read_contended.get())
    }

    /// An expression's types at the places seen so far, or else why it compiled at none of them.
    pub fn type_of(&self, index: usize) -> Result<String, Option<String>> {
        let all = || self.places.values().map(|compiled| &compiled.expressions[index]);
        let mut types: Vec<String> = all().flatten().map(|expression| expression.ty.to_string()).collect();
        types.sort();
        types.dedup();
        let invalid =
            |result: &Result<_, Error>| if let Err(Error::Invalid(text)) = result { Some(text.clone()) } else { None };
        if types.is_empty() { Err(all().find_map(invalid)) } else { Ok(types.join(" | ")) }
    }
}
