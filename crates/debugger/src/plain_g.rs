//! Variables in PTX that someone else built with plain `-G`, which keeps them in registers.
//!
//! Its location lists follow the text rather than the flow of control, so the value is in whichever of a variable's
//! registers was written last. It also deletes an assignment whose value nothing reads, and says nothing of that, so
//! the source is searched for assignments that have no code.

use std::sync::LazyLock;

use lanewise_expr::{Missing, Reading};
use lanewise_plan::{FunctionId, Site, Slot};
use lanewise_symbols::{Line, Location, ScopeId, Variable};
use regex::Regex;

use crate::machine::Thread;
use crate::storage::Content;
use crate::subject::Subject;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?:[^=\w]|\b|$)|\+\+|--)|(?:\+\+|--)\s*(\w+)")
        .expect("the pattern is fixed")
});

/// It may name too many, which only hides a value that was right.
fn assigned_in(text: &str) -> impl Iterator<Item = &str> {
    ASSIGNMENT.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

#[derive(Clone, Debug)]
pub struct InRegisters {
    /// The probes that log its new values.
    logs: Vec<(Site, Slot)>,
    /// The lines that assign to it and write none of its registers.
    deleted: Vec<u32>,
}

impl InRegisters {
    /// `None` for a variable that is in memory, or that one location describes truly.
    pub fn of(subject: &Subject, function: FunctionId, frame: ScopeId, variable: &Variable) -> Option<Self> {
        let is_in_frame = |location: &Location| matches!(location, Location::Symbol(name, _) if name.starts_with(lanewise_ptx::FRAME_PREFIX));
        let declared = variable
            .declared
            .filter(|_| variable.binding.is_none())
            .filter(|_| variable.ty.scalar().is_some() && !variable.locations.iter().any(|(_, at)| is_in_frame(at)))?;
        let (plan, symbols) = (&subject.plan, &subject.symbols);
        let (mut registers, mut logs) = (Vec::new(), Vec::new());
        for (code, location) in &variable.locations {
            let storage = Some(subject.storage(function, Some(location), variable.ty.bytes()))
                .filter(|own| own.rest.is_none())?;
            let Some(Content::Register(register)) = storage.cells.first().map(|cell| cell.content) else { continue };
            // Where branches join, one register takes another variable's value on another path.
            let all = subject.logs(function, register);
            logs.extend(all.iter().rfind(|(site, _)| plan[*site].pc < code.start).or(all.first()));
            registers.push(register);
        }
        let writers = logs.iter().map(|&(_, slot): &(Site, Slot)| &plan[slot].site);
        // A copy of the variable to itself is how branches join, and stands for no statement.
        let assigns = |site: &&Site| !matches!(&plan.step(**site).action.reads()[..], [only] if registers.contains(only) && plan.step(**site).action.instruction().is_some_and(|own| own.opcode == "mov"));
        let written: Vec<_> = writers
            .filter(assigns)
            .filter_map(|&site| symbols.frames_at(plan[site].pc).find(|own| own.0 == frame)?.1)
            .collect();
        let last = plan
            .stops
            .iter()
            .filter(|stop| stop.frame == frame && stop.line.file == declared.file)
            .map(|stop| stop.line.number)
            .max()?;
        let source = subject.program.files[declared.file.0 as usize].text.as_deref().unwrap_or_default();
        let is_deleted = |&(number, text): &(u32, &str)| {
            text.contains(&variable.name)
                && !written.contains(&Line { number, ..declared })
                && assigned_in(text).any(|name| name == variable.name)
        };
        let deleted: Vec<_> = (1..=last)
            .zip(source.lines())
            .skip(declared.number as usize)
            .filter(is_deleted)
            .map(|(number, _)| number)
            .collect();
        (variable.locations.len() > 1 || !deleted.is_empty()).then_some(Self { logs, deleted })
    }

    /// `None` while no register has been written, as for a kernel's parameter that is still the launch's.
    pub fn read(&self, machine: &Thread, since: u32) -> Reading<Option<u64>> {
        let Thread { block, thread, point, activation, .. } = *machine;
        let last = block.last_of(thread, activation, &self.logs, point);
        let last = last.filter(|(written, _)| written.position >= since);
        let is_own = |&(position, stop): &(u32, &lanewise_plan::Stop)| {
            stop.frame == machine.scope.frame && block.activation(thread, position) == activation
        };
        let written_at = last.map_or(since, |(written, _)| written.position);
        if !self.deleted.is_empty() {
            let start = block
                .stops(thread, activation.entry..written_at + 1)
                .rfind(is_own)
                .map_or(written_at, |(position, _)| position);
            let lines: Vec<u32> = block
                .stops(thread, start..point.position + 1)
                .filter(is_own)
                .map(|(_, stop)| stop.line.number)
                .collect();
            let passes =
                |from: u32, to: u32| self.deleted.iter().any(|&line| from <= line && (line < to || to <= from));
            if lines.first().is_some_and(|&first| last.is_none() && passes(0, first))
                || lines.windows(2).any(|pair| passes(pair[0], pair[1]))
            {
                return Err(Missing::Removed);
            }
        }
        match last {
            Some((_, value)) => value.map(Some).ok_or(Missing::NotRecorded),
            None => Ok(None),
        }
    }
}
