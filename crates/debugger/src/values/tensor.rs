//! A Triton tensor's elements, gathered from the threads that hold them.
//!
//! Every thread of a program makes every assignment, so a pass's number means the same in all of them.

use lanewise_expr::{Missing, Reading};
use lanewise_trace::{Position, ThreadId};

use super::machine::Thread;
use crate::block::{Block, Point};
use crate::subject::tensor::{Assignment, ENTRY, Holding, Tensor};

/// One assignment of one element, in the thread that holds it.
#[derive(Clone, Copy)]
pub struct ElementWrite {
    pub thread: ThreadId,
    pub point: Point,
    /// The same step in the thread that asked.
    pub here: Point,
}

/// The assignment that was finished last.
fn current<'a>(tensor: &'a Tensor, machine: &Thread, since: Position) -> Reading<&'a Assignment> {
    let finished = |assignment: &Assignment| Some(machine.last_log(*assignment.values.registers.last()?)?.0.0);
    let made = tensor.assignments.iter().filter_map(|assignment| Some((finished(assignment)?, assignment)));
    let last = made.max_by_key(|(point, _)| *point).filter(|(point, _)| point.position >= since);
    last.map(|(_, assignment)| assignment).ok_or(Missing::NotAssigned)
}

fn bits(tensor: &Tensor, machine: &Thread, holding: &Holding, offset: i64) -> Reading<u64> {
    let (thread, register) = tensor.holder(holding, offset)?;
    let log = machine.last_log(register).filter(|_| machine.block.has(thread));
    log.and_then(|log| machine.block.value_of(thread, log).1).ok_or(Missing::NotRecorded)
}

pub fn read(tensor: &Tensor, machine: &Thread, since: Position, offset: i64, bytes: u64) -> Reading<u64> {
    let whole = bits(tensor, machine, &current(tensor, machine, since)?.values, offset)?;
    Ok(whole & u64::MAX >> (64 - 8 * bytes))
}

pub fn is_masked(tensor: &Tensor, machine: &Thread, since: Position, offset: i64) -> Reading<bool> {
    let mask = current(tensor, machine, since)?.mask.as_ref();
    mask.map_or(Ok(false), |mask| Ok(bits(tensor, machine, mask, offset)? == 0))
}

/// Every assignment of one element that the traces have, in order.
pub fn writes(tensor: &Tensor, block: &Block, asking: ThreadId, offset: i64) -> Vec<ElementWrite> {
    let mut writes = Vec::new();
    let holders = tensor.assignments.iter().filter_map(|assignment| tensor.holder(&assignment.values, offset).ok());
    for (thread, register) in holders.filter(|&(thread, _)| block.has(thread)) {
        for &site in block.subject.writers(ENTRY, register) {
            let passes = |thread| {
                let positions = block.path(thread).positions(block.subject.plan[site].segment);
                positions.iter().map(move |&position| Point { position, site })
            };
            writes.extend(passes(thread).zip(passes(asking)).map(|(point, here)| ElementWrite { thread, point, here }));
        }
    }
    writes.sort_by_key(|write| write.here);
    writes
}
