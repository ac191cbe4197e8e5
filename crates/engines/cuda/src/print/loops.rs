//! Prints a short loop with no fuel and with its test at the end too, which is the form that the driver unrolls.

use std::ops::Range;

use lanewise_plan::{Action, Label};
use lanewise_ptx::Guard;
use lanewise_trace::EngineError;
use rustc_hash::FxHashMap;

use super::function::Printer;

const MAX_TEST_TASKS: usize = 8;

#[derive(Clone)]
pub struct Rotation {
    /// The tasks that begin each pass, up to the jump that leaves.
    test: Range<usize>,
    leaves_if: Guard,
    exit: Label,
    /// Where the pass goes on after that jump.
    body: String,
}

impl<'a> Printer<'a> {
    /// For the index of each one's fuel probe, that of its jump back. Where a launch has fuel, every pass must count.
    pub fn unwatched_loops(&self) -> Option<&'a FxHashMap<usize, usize>> {
        self.proofs()
            .filter(|_| self.is_hopeful() && self.build.launch.fuel.is_none())
            .map(|proofs| &proofs.short_loops)
    }

    /// By the indices of the jump that leaves, and of the jump back.
    pub fn rotations(&mut self) -> FxHashMap<usize, Rotation> {
        let tasks = &self.routine.tasks;
        let mut rotations = FxHashMap::default();
        for (&fuel, &back) in self.unwatched_loops().into_iter().flatten() {
            let is_control = |&index: &usize| {
                tasks[index].action().is_some_and(|action| !matches!(action, Action::Compute(_) | Action::Probe(_)))
            };
            if let Some(leaving) = (fuel + 1..back).take(MAX_TEST_TASKS).find(is_control)
                && let Some(&Action::Jump { guard: Some(leaves_if), target: exit }) = tasks[leaving].action()
                && let Some(&Action::Jump { guard: None, target: top }) = tasks[back].action()
            {
                let rotation = Rotation { test: fuel + 1..leaving, leaves_if, exit, body: self.label(top) + "_body" };
                rotations.extend([(leaving, rotation.clone()), (back, rotation)]);
            }
        }
        rotations
    }

    pub fn rotated(&mut self, index: usize, rotation: &Rotation) -> Result<(), EngineError> {
        let Rotation { test, leaves_if, exit, body } = rotation;
        if index == test.end {
            emit!(self, "{leaves_if} bra {};\n{body}:", self.label(*exit));
            return Ok(());
        }
        test.clone().try_for_each(|task| self.task(task))?;
        let stays_if = Guard { negated: !leaves_if.negated, ..*leaves_if };
        emit!(self, "{stays_if} bra {body};\nbra {};", self.label(*exit));
        Ok(())
    }
}
