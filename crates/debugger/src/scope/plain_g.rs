//! Variables in PTX that someone else built with plain `-G`, which keeps them in registers.
//!
//! Its location lists follow the text rather than the flow of control, so the value is in whichever of a variable's
//! registers was written last. It also deletes an assignment whose value nothing reads, and says nothing of that, so
//! the source is searched for assignments that have no code.

use std::sync::LazyLock;

use lanewise_plan::{FunctionId, Site, Slot};
use lanewise_ptx::Pc;
use lanewise_symbols::{Line, Location, ScopeId, Symbols, Variable};
use regex::Regex;

use crate::subject::Subject;
use crate::subject::storage::Content;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?:[^=\w]|\b|$)|\+\+|--)|(?:\+\+|--)\s*(\w+)")
        .expect("the pattern is fixed")
});

/// It may name too many, which only hides a value that was right.
fn assigned_in(text: &str) -> impl Iterator<Item = &str> {
    ASSIGNMENT.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

/// In lanewise's own builds, no variable moves.
pub fn is_built_so(symbols: &Symbols) -> bool {
    let mut variables = symbols.scopes.iter().flat_map(|scope| &scope.variables);
    !symbols.is_described
        && variables
            .any(|variable| variable.locations.len() > 1 && variable.declared.is_some_and(|line| symbols.is_user(line)))
}

/// The probes that log a variable's registers, by what the write stands for.
#[derive(Clone, Debug, Default)]
pub struct InRegisters {
    pub assignments: Vec<(Site, Slot)>,
    /// Copies where branches join, which may carry a value that a deleted assignment has outdated.
    pub joins: Vec<(Site, Slot)>,
    /// On the way to a join, or on a line that does not name it. The value may be another's, or meant for later.
    pub unexplained: Vec<(Site, Slot)>,
    /// The lines that assign to it and write none of its registers.
    pub deleted: Vec<u32>,
    pub declared: u32,
}

impl InRegisters {
    /// `None` for a variable that is in memory, or that one location describes truly.
    pub fn of(subject: &Subject, function: FunctionId, frame: ScopeId, variable: &Variable) -> Option<Self> {
        let is_in_frame = |location: &Location| matches!(location, Location::Symbol(name, _) if name.starts_with(lanewise_ptx::FRAME_PREFIX));
        let declared = variable
            .declared
            .filter(|_| variable.binding.is_none() && !subject.symbols.is_described)
            .filter(|_| variable.ty.scalar().is_some() && !variable.locations.iter().any(|(_, at)| is_in_frame(at)))?;
        let plan = &subject.plan;
        let symbols = &subject.symbols;
        let source = subject.program.files[declared.file.0 as usize].text.as_deref().unwrap_or_default();
        let mut found = Self { declared: declared.number, ..Self::default() };
        let mut written = Vec::new();
        for (code, location) in &variable.locations {
            let storage = Some(subject.storage(function, Some(location), variable.ty.bytes()))
                .filter(|storage| storage.rest.is_none())?;
            let Some(Content::Register(register)) = storage.cells.first().map(|cell| cell.content) else { continue };
            let all = subject.logs(function, register);
            let Some(&log) = all.iter().rfind(|(site, _)| plan[*site].pc < code.start).or(all.first()) else {
                continue;
            };
            let pc = plan[log.0].pc;
            let writer = &plan.step(plan[log.1].site).action;
            // A register with several writers carries values to a join, and some are other variables' values.
            let is_carrier = |register| subject.writers(function, register).len() > 1;
            // A copy from another variable has no code, and that one's register was written at another time.
            let is_fresh = variable.is_parameter && pc >= code.start
                || (pc.0..code.start.0).all(|between| symbols.line_at(Pc(between)) == symbols.line_at(pc));
            if !is_fresh {
                continue;
            }
            let line = symbols.frames_at(pc).find(|found| found.0 == frame).and_then(|found| found.1);
            let text = line.and_then(|line| subject.text_of(line)).unwrap_or(&variable.name);
            let is_copy = writer.instruction().is_some_and(|copy| copy.op().is_move());
            // The join of a `? :` is the assignment itself.
            let is_selected = |carrier| {
                subject
                    .writers(function, carrier)
                    .iter()
                    .all(|&site| symbols.line_at(plan[site].pc) == symbols.line_at(pc))
            };
            if is_carrier(register) {
                found.unexplained.push(log);
            } else if is_copy && writer.reads().into_iter().any(|source| is_carrier(source) && !is_selected(source)) {
                found.joins.push(log);
            } else if text.contains(&variable.name) {
                found.assignments.push(log);
                written.extend(line);
            } else {
                found.unexplained.push(log);
            }
        }
        let last = plan
            .stops
            .iter()
            .filter(|stop| stop.frame == frame && stop.line.file == declared.file)
            .map(|stop| stop.line.number)
            .max()?;
        let assigns = |&(_, text): &(u32, &str)| {
            text.contains(&variable.name) && assigned_in(text).any(|name| name == variable.name)
        };
        let lines = (1..=last).zip(source.lines()).skip(declared.number.saturating_sub(1) as usize).filter(assigns);
        let lines: Vec<u32> = lines.map(|(number, _)| number).collect();
        // One location serves a variable that only its declaration assigns, with code or without.
        if variable.locations.len() <= 1 && lines.iter().all(|&number| number == declared.number) {
            return None;
        }
        found.deleted = lines.into_iter().filter(|&number| !written.contains(&Line { number, ..declared })).collect();
        (variable.locations.len() > 1 || !found.deleted.is_empty()).then_some(found)
    }
}
