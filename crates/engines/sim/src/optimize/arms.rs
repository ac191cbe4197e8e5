//! Finds the branches whose lanes can take both ways in turn and stay one group, which is much cheaper than parting.

use crate::code::{Arms, Op};

/// For the operations from `start` on.
pub fn mark(ops: &mut [Op], start: usize) {
    // Where the run of operations that only compute ends, from each on.
    let mut run_ends = vec![ops.len(); ops.len() + 1 - start];
    for pc in (start..ops.len()).rev() {
        let only_computes = matches!(ops[pc], Op::Compute(..) | Op::Move { .. } | Op::Count(_));
        run_ends[pc - start] = if only_computes { run_ends[pc + 1 - start] } else { pc };
    }
    let run_end = |pc: u32| run_ends[pc as usize - start] as u32;
    for pc in start..ops.len() {
        let Op::Branch { target, .. } = ops[pc] else { continue };
        let first_end = run_end(pc as u32 + 1).min(target);
        let found = match ops[first_end as usize] {
            _ if target as usize <= pc => None,
            _ if first_end == target => Some(Arms { first_end, join: target }),
            Op::Jump(join) if (target..=run_end(target)).contains(&join) => Some(Arms { first_end, join }),
            _ => None,
        };
        if let Op::Branch { arms, .. } = &mut ops[pc] {
            *arms = found;
        }
    }
}
