//! Evaluates a list of expressions in many threads, compiling each once for every place that they are at.

use lanewise_expr::{Error, Expression, Format, Missing, Shown, compile, holds, show};
use lanewise_ptx::Pc;
use lanewise_symbols::ScopeId;
use rustc_hash::FxHashMap;

use crate::block::{Block, Point, StackFrame};
use crate::machine::{Searches, Thread};
use crate::scope::Scope;

pub struct Compiled<'a> {
    pub scope: Scope<'a>,
    pub expressions: Vec<Result<Expression, Error>>,
    searches: Searches,
}

pub struct Evaluator<'a> {
    block: &'a Block,
    texts: &'a [String],
    places: FxHashMap<(ScopeId, Pc), Compiled<'a>>,
}

pub struct Cell {
    pub shown: Shown,
    pub is_unordered: bool,
}

impl From<Missing> for Cell {
    fn from(missing: Missing) -> Self {
        Self { shown: missing.into(), is_unordered: false }
    }
}

impl Block {
    pub fn scope(&self, thread: u32, frame: StackFrame) -> Scope<'_> {
        Scope::new(&self.subject, self.function_of(thread, frame.activation), frame.scope, frame.pc, frame.line)
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(block: &'a Block, texts: &'a [String]) -> Self {
        Self { block, texts, places: FxHashMap::default() }
    }

    /// Calls `read` with the expressions as they compile in one frame of a thread's stop, 0 being the innermost.
    pub fn at<T>(
        &mut self,
        thread: u32,
        position: u32,
        frame: usize,
        read: impl FnOnce(&Compiled, &Thread) -> T,
    ) -> Option<T> {
        let (block, texts) = (self.block, self.texts);
        let frame = block.stack(thread, position).nth(frame)?;
        let compiled = self.places.entry((frame.scope, frame.pc)).or_insert_with(|| {
            let scope = block.scope(thread, frame);
            Compiled {
                expressions: texts.iter().map(|text| compile(text, &scope)).collect(),
                scope,
                searches: Searches::default(),
            }
        });
        Some(read(
            compiled,
            &Thread::new(
                block,
                &compiled.scope,
                &compiled.searches,
                thread,
                Point::start_of(position),
                frame.activation,
            ),
        ))
    }

    pub fn row(&mut self, thread: u32, position: u32, frame: usize, max_scalars: usize) -> Vec<Cell> {
        let format = Format { symbols: &self.block.subject.symbols, max_scalars };
        let row = self.at(thread, position, frame, |compiled, machine| {
            let cell = |expression: &Result<Expression, Error>| match expression {
                Ok(expression) => {
                    Cell { shown: show(expression, machine, format), is_unordered: machine.is_unordered.take() }
                }
                Err(Error::Unavailable(_, missing)) => missing.clone().into(),
                Err(Error::Invalid(text)) => {
                    Cell { shown: Shown { value: serde_json::Value::Null, text: text.clone() }, is_unordered: false }
                }
            };
            compiled.expressions.iter().map(cell).collect()
        });
        row.unwrap_or_else(|| self.texts.iter().map(|_| Missing::OutOfScope.into()).collect())
    }

    /// Whether the expression with this index is true at a stop.
    pub fn holds(&mut self, thread: u32, position: u32, index: usize) -> bool {
        let test = |compiled: &Compiled, machine: &Thread| {
            compiled.expressions[index].as_ref().is_ok_and(|own| holds(own, machine))
        };
        self.at(thread, position, 0, test) == Some(true)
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
