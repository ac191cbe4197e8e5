//! Reads a variable of a plain `-G` build, or withholds it where an assignment may have been deleted.

use lanewise_expr::{Missing, Reading};
use lanewise_trace::Position;

use super::machine::Thread;
use crate::scope::plain_g::InRegisters;

/// `None` while no register has been written, as for a kernel's parameter that is still the launch's.
pub fn read(variable: &InRegisters, machine: &Thread, since: Position) -> Reading<Option<u64>> {
    let Thread { block, thread, point, activation, .. } = *machine;
    let [last, joined, unexplained] = [&variable.assignments, &variable.joins, &variable.unexplained]
        .map(|logs| block.last_of(thread, activation, logs, point).filter(|(written, _)| written.position >= since));
    let latest = last.into_iter().chain(joined).max_by_key(|(written, _)| *written);
    if unexplained.is_some_and(|written| latest.is_none_or(|latest| latest.0 < written.0 && latest.1 != written.1)) {
        return Err(Missing::Removed);
    }
    let is_own = |&(position, stop): &(Position, &lanewise_plan::Stop)| {
        stop.frame == machine.scope.frame && block.activation(thread, position) == activation
    };
    let written_at = last.map_or(since, |(written, _)| written.position);
    if !variable.deleted.is_empty() {
        let stop_before = block.stops(thread, activation.entry..written_at.next()).rfind(is_own);
        let start = stop_before.map_or(written_at, |(position, _)| position);
        // A window's prelude leaves out some of the lines that were passed.
        if block.is_window() && start < block.start(thread) {
            return Err(Missing::NotRecorded);
        }
        // A parameter is written before the first stop, and the lines up to that one may have no code.
        let is_from_entry = last.is_none() || stop_before.is_none();
        let lines: Vec<u32> = block
            .stops(thread, start..point.position.next())
            .filter(is_own)
            .map(|(_, stop)| stop.line.number)
            .collect();
        // Nothing tells where a loop begins, so a jump back may pass any line after the declaration.
        let passes = |from: u32, to: u32| {
            let is_passed =
                |line| if from < to { (from..to).contains(&line) } else { from <= line || variable.declared < line };
            variable.deleted.iter().copied().any(is_passed)
        };
        if lines.first().is_some_and(|&first| is_from_entry && passes(0, first))
            || lines.windows(2).any(|pair| passes(pair[0], pair[1]))
        {
            return Err(Missing::Removed);
        }
    }
    match latest {
        Some((_, value)) => value.map(Some).ok_or(Missing::NotRecorded),
        None => Ok(None),
    }
}
