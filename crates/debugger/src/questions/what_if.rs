//! The plan of a run in which a variable or an element takes another value at a moment.

use std::sync::Arc;

use lanewise_expr::{Location, Missing, Value, locate, lower_assignment, show};
use lanewise_plan::{Occasion, Plan};
use lanewise_ptx::Space;
use lanewise_trace::Address;
use serde::{Deserialize, Serialize};

use crate::condition::AtStop;
use crate::cursor::Cursor;
use crate::scope::Scope;
use crate::values::evaluator::{Compiled, Evaluator};
use crate::values::machine::Thread;
use crate::{Debugger, Error, Recorder};

const MAX_CHANGES: usize = 64;
/// Each takes a word of the device's memory.
const MAX_THREADS: u64 = 1 << 26;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WhatIf {
    pub moment: String,
    /// A variable, a member or an element, as the moment's innermost frame names it.
    pub expression: String,
    /// A number, or the text of an expression.
    pub value: Value,
    /// Every thread of the grid, each at its own arrival of the same number, and not only the moment's.
    #[serde(default)]
    pub all_threads: bool,
}

impl WhatIf {
    pub fn value_text(&self) -> String {
        match self.value {
            Value::Float(number) if number.is_nan() => "NAN".to_owned(),
            Value::Float(number) if number.is_infinite() => format!("{}INFINITY", if number < 0.0 { "-" } else { "" }),
            _ => self.value.to_string(),
        }
    }
}

/// Refuses what would do nothing in the moment's own thread, or not all that it seems to.
fn check(compiled: &Compiled, machine: &Thread, text: &str) -> Result<(), String> {
    let [changed, value] = [0, 1].map(|index| compiled.expressions[index].as_ref().map_err(ToString::to_string));
    let changed = changed?;
    let value = value?;
    let located = locate(changed, machine).ok_or("it is not a variable, a member or an element")?;
    if compiled.scope.is_folded(text, &changed.ty) {
        return Err("it is a constant, which the compiler has put in its place".to_owned());
    }
    let format = lanewise_expr::Format::natural(&compiled.scope.subject.symbols, 1);
    let held = show(changed, machine, format);
    let address = match located.map_err(|missing| missing.to_string())?.0 {
        _ if held == Missing::Outside.into() => return Err(held.text),
        Location::Memory(address) => Some(Address(address)),
        Location::Variable(..) if compiled.scope.subject.symbols.is_described => {
            return Err("a Python kernel's variables are only copies of what it computes with".to_owned());
        }
        Location::Variable(id, _) => lanewise_expr::Machine::address_of(machine, id).ok().map(Address),
    };
    if let Some(address) = address.filter(|&address| !machine.block.is_local(address)) {
        let region = machine.block.region_at(address);
        if region.ok_or_else(|| Missing::Unreadable(address.0).to_string())?.space == Space::Const {
            return Err("it is in constant memory, so change the launch instead".to_owned());
        }
    }
    let new = show(value, machine, format);
    if new.value.is_missing() { Err(format!("the new value is missing: {}", new.text)) } else { Ok(()) }
}

impl Debugger {
    fn occasion(&self, cursor: &Cursor, all_threads: bool) -> Result<Occasion, Error> {
        let n_threads = u64::from(self.subject.n_threads());
        let focused = cursor.block.index() * n_threads + u64::from(cursor.thread.0);
        let threads = if all_threads {
            0..self.subject.launch.grid.count().saturating_mul(n_threads)
        } else {
            focused..focused + 1
        };
        if threads.end - threads.start > MAX_THREADS {
            return Err(Error::Invalid(format!("a change can be made in at most {MAX_THREADS} threads")));
        }
        Ok(Occasion { line: cursor.stop().line, hit: cursor.hit(), threads })
    }

    fn amend(&self, plan: &Plan, cursor: &Cursor, change: &WhatIf) -> Result<Plan, Error> {
        let subject = &self.subject;
        let refusal = |reason: String| Error::Invalid(format!("cannot change `{}`: {reason}", change.expression));
        if subject.hides_libraries() && subject.is_library(cursor.stop().line.file) {
            return Err(refusal("this is library code, so step out to a line of your own first".to_owned()));
        }
        let texts = [change.expression.clone(), change.value_text()];
        let checked =
            Evaluator::new(&cursor.block, &texts)
                .at(cursor.thread, cursor.position, 0, |compiled, machine| check(compiled, machine, &texts[0]));
        checked.unwrap_or(Err(Missing::OutOfScope.to_string())).map_err(refusal)?;

        let occasion = self.occasion(cursor, change.all_threads)?;
        let who = match change.all_threads {
            true => format!("every {}", subject.words().0),
            false => format!("{} of {}", subject.thread_name(cursor.thread), subject.block_name(cursor.block.index())),
        };
        let Occasion { line, hit, .. } = occasion;
        let place = format!("{}:{}", subject.file_name(line.file), line.number);
        let description = format!("`{} = {}` in {who}, before pass {hit} of {place}", texts[0], texts[1]);
        let amended = plan.amended(&subject.symbols, &occasion, |id, code| {
            // Amending leaves stops and registers their numbers, so the first plan serves to look names up.
            let stop = subject.plan[id];
            let scope = Scope::new(subject, subject.plan[stop.segment].function, stop.frame, stop.pc, Some(line));
            match texts.each_ref().map(|text| lanewise_expr::compile(text, &scope)) {
                _ if !change.all_threads && stop.pc != cursor.stop().pc => Ok(()),
                [Ok(changed), Ok(value)] => {
                    lower_assignment([&changed, &value], &description, &AtStop::unflagged(&scope), code)
                }
                // The line has a stop where the names mean nothing, as a loop's header has before its counter exists.
                _ => Ok(()),
            }
        });
        amended.map_err(|error| refusal(error.to_string()))
    }

    /// The session's plan, with these changes on top of any that it has.
    pub fn what_if(&self, recorder: &dyn Recorder, changes: &[WhatIf]) -> Result<Arc<Plan>, Error> {
        if changes.len() > MAX_CHANGES {
            return Err(Error::Invalid(format!("a fork can have at most {MAX_CHANGES} changes")));
        }
        if !changes.is_empty() && crate::scope::plain_g::is_built_so(&self.subject.symbols) {
            return Err(Error::Invalid(
                "a plain -G build does not say truly where its variables are; capture the program again with its source".into(),
            ));
        }
        changes.iter().try_fold(self.subject.plan.clone(), |plan, change| {
            Ok(self.amend(&plan, &self.cursor(recorder, &change.moment)?, change)?.into())
        })
    }
}
