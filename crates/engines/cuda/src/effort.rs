//! Decides whether the driver should optimise. For a large kernel with its probes that takes far longer
//! than the run that it would speed up.

use lanewise_plan::{Action, Call, Callee, FunctionId, Runnable};
use rustc_hash::FxHashMap;

/// Optimising this many takes the driver about ten seconds, and more grows faster than in proportion.
const MAX_INLINED_STEPS: u64 = 6000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Optimise,
    /// As for a `-G` build.
    KeepCalls,
}

/// Only for code with no recursion.
fn inlined_steps(code: &Runnable, id: FunctionId, known: &mut FxHashMap<FunctionId, u64>) -> u64 {
    if let Some(&steps) = known.get(&id) {
        return steps;
    }
    let steps = code.routine(id).actions().fold(0u64, |sum, action| match action {
        &Action::Call(Call { callee: Callee::Function(callee), .. }) => {
            sum.saturating_add(inlined_steps(code, callee, known))
        }
        _ => sum.saturating_add(1),
    });
    known.insert(id, steps);
    steps
}

impl Effort {
    /// By the largest of the copies that a launch holds.
    pub fn for_code<'a>(copies: impl IntoIterator<Item = &'a Runnable>) -> Self {
        let is_large = |code: &Runnable| {
            // The check of a recursion's depth holds only for optimised frames.
            !code.routines().any(|(_, routine)| routine.function.is_recursive)
                && inlined_steps(code, FunctionId(0), &mut FxHashMap::default()) > MAX_INLINED_STEPS
        };
        if copies.into_iter().any(is_large) { Self::KeepCalls } else { Self::Optimise }
    }
}
