//! Decides whether the driver should optimise. For a large kernel with its probes that takes far longer
//! than the run that it would speed up.

use lanewise_plan::{Action, Call, Callee, Plan};

/// Optimising this many takes the driver about ten seconds, and more grows faster than in proportion.
const MAX_INLINED_STEPS: u64 = 6000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Optimise,
    /// As for a `-G` build.
    KeepCalls,
}

/// Only for a plan with no recursion.
fn inlined_steps(plan: &Plan, function: usize, known: &mut [Option<u64>]) -> u64 {
    if let Some(steps) = known[function] {
        return steps;
    }
    let steps = plan.functions[function].steps.iter().fold(0u64, |sum, step| match step.action {
        Action::Call(Call { callee: Callee::Function(callee), .. }) => {
            sum.saturating_add(inlined_steps(plan, callee.index(), known))
        }
        _ => sum.saturating_add(1),
    });
    *known[function].insert(steps)
}

impl Effort {
    pub fn for_plan(plan: &Plan) -> Self {
        // The check of a recursion's depth holds only for optimised frames.
        let is_large = !plan.functions.iter().any(|function| function.is_recursive)
            && inlined_steps(plan, 0, &mut vec![None; plan.functions.len()]) > MAX_INLINED_STEPS;
        if is_large { Self::KeepCalls } else { Self::Optimise }
    }
}
