//! Runs a whole grid at once, for a kernel whose blocks wait for one another.

use lanewise_checks::Observer;

use super::{Halt, Machine, Outcome, World};
use crate::code::Code;

/// A block that has begun.
pub struct Resident<'a, 'o> {
    pub code: &'a Code,
    pub machine: Machine,
    pub observer: Observer<'o>,
}

/// Each block in turn runs until it ends, or until it spins on memory that only another block can change.
fn take_turns(world: World, blocks: &mut [Resident], out: &mut Outcome) -> Result<(), Halt> {
    let (mut waiting, mut has_changed): (Vec<&mut Resident>, _) = (blocks.iter_mut().collect(), true);
    while !waiting.is_empty() {
        // After a sweep that changed nothing they all spin for ever, which the first is left to find.
        let may_pause = std::mem::take(&mut has_changed);
        for block in std::mem::take(&mut waiting) {
            let pause = block.machine.resume(world, block.code, &mut block.observer, out, may_pause)?;
            has_changed |= pause.is_none_or(|pause| pause.has_changed_global);
            waiting.extend(pause.map(|_| block));
        }
    }
    Ok(())
}

pub fn run_together(world: World, blocks: &mut [Resident], out: &mut Outcome) -> Result<(), Halt> {
    for (index, block) in (0..).zip(&mut *blocks) {
        block.machine.begin(world, block.code, index, &mut block.observer);
    }
    let result = take_turns(world, blocks, out);
    if matches!(result, Ok(()) | Err(Halt::Hung)) {
        blocks.iter_mut().for_each(|block| block.machine.end(world, block.code, &mut block.observer, out));
    }
    result
}
