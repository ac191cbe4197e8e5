//! Decides whether the driver should optimise. For a large kernel with its probes that takes far longer
//! than the run that it would speed up.

use lanewise_launch::Launch;
use lanewise_plan::{Action, Call, Callee, FunctionId, Runnable};
use rustc_hash::FxHashMap;

/// Optimising this many takes the driver about ten seconds, and more grows faster than in proportion.
const MAX_INLINED_STEPS: u64 = 6000;
/// Past this many, a second compile costs more than the fastest code can save, and so does optimising a small launch.
const MAX_QUICK_STEPS: u64 = 2500;
const MAX_SMALL_THREADS: u64 = 1 << 15;
const MAX_SMALL_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Optimise,
    /// As for a `-G` build.
    KeepCalls,
}

/// A recursive call counts as one step.
fn inlined_steps(code: &Runnable, id: FunctionId, known: &mut FxHashMap<FunctionId, u64>) -> u64 {
    if let Some(&steps) = known.get(&id) {
        return steps;
    }
    known.insert(id, 1);
    let steps = code.routine(id).actions().fold(0u64, |sum, action| match action {
        &Action::Call(Call { callee: Callee::Function(callee), .. }) => {
            sum.saturating_add(inlined_steps(code, callee, known))
        }
        _ => sum.saturating_add(1),
    });
    known.insert(id, steps);
    steps
}

pub fn is_slow_to_compile(code: &Runnable) -> bool {
    inlined_steps(code, FunctionId(0), &mut FxHashMap::default()) > MAX_QUICK_STEPS
}

impl Effort {
    /// By the largest of the copies that a launch holds.
    pub fn for_code<'a>(copies: impl IntoIterator<Item = &'a Runnable>, launch: &Launch) -> Self {
        let n_bytes: usize = launch.allocations.iter().map(|allocation| allocation.bytes.len()).sum();
        let n_threads = launch.grid.count().saturating_mul(launch.block.count());
        let is_small = n_threads <= MAX_SMALL_THREADS && n_bytes <= MAX_SMALL_BYTES;
        let max_steps = if is_small { MAX_QUICK_STEPS } else { MAX_INLINED_STEPS };
        let is_large = |code: &Runnable| inlined_steps(code, FunctionId(0), &mut FxHashMap::default()) > max_steps;
        if copies.into_iter().any(is_large) { Self::KeepCalls } else { Self::Optimise }
    }
}
