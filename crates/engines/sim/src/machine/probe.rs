//! The probes that judge: the NaN check, demands, and a plan's condition.

use lanewise_checks::{Lanes, WARP, first_lane};
use lanewise_ptx::Type;
use lanewise_trace::{FaultKind, Match, Matches};

use super::Block;
use super::warp::{Group, Warp};
use crate::code::Node;
use crate::rows::{Row, RowId, join, lanes_where};
use crate::semantics::is_nan;

/// The lanes in which any element has every bit of its exponent set. Only a double has a high row.
#[inline(always)]
fn not_finite(ty: Type, (low, high): (&Row, &Row)) -> Lanes {
    let has_all = |row: &Row, exponent: u32| lanes_where(|lane| row[lane] & exponent == exponent);
    match ty {
        Type::F64 => has_all(high, 0x7ff << 20),
        Type::F16 | Type::F16x2 => has_all(low, 0x7c00) | has_all(low, 0x7c00 << 16),
        Type::Bf16 | Type::Bf16x2 => has_all(low, 0x7f80) | has_all(low, 0x7f80 << 16),
        _ => has_all(low, 0xff << 23),
    }
}

fn nans(ty: Type, (low, high): (&Row, &Row)) -> Lanes {
    lanes_where(|lane| is_nan(ty, join(low[lane], high[lane])))
}

impl Block<'_, '_> {
    #[inline(always)]
    pub(super) fn check_nan(&mut self, warp: &Warp, group: &Group, node: &Node<RowId>, types: &[Type]) {
        let mut rows = node.ins.iter().map(|&id| warp.registers.get(id));
        let mut next_float = |ty: Type| {
            let low = rows.next().unwrap_or(&Row::ZERO);
            (low, if ty == Type::F64 { rows.next().unwrap_or(&Row::ZERO) } else { &Row::ZERO })
        };
        let result = next_float(types[0]);
        let suspects = group.lanes & not_finite(types[0], result);
        if suspects == 0 {
            return;
        }
        let mut made_nans = suspects & nans(types[0], result);
        let mut made_infinities = suspects & !made_nans;
        for &ty in &types[1..] {
            let operand = next_float(ty);
            made_nans &= !nans(ty, operand);
            made_infinities &= !not_finite(ty, operand);
        }
        for (lanes, kind) in [(made_nans, FaultKind::Nan), (made_infinities, FaultKind::Infinity)] {
            if lanes != 0 {
                self.fault(warp.party(group, self.code).only(lanes), kind);
            }
        }
    }

    /// The node reads the predicate, and then the value.
    #[inline(always)]
    pub(super) fn require(&mut self, warp: &Warp, group: &Group, node: &Node<RowId>, is_error: bool) {
        let failing = group.lanes & !warp.registers.get(node.ins[0]).nonzero();
        if failing != 0 {
            let value = warp.registers.value(&node.ins[1..], first_lane(failing));
            self.fault(warp.party(group, self.code).only(failing), FaultKind::Unmet { value, is_error });
        }
    }

    /// A lane's count of tries stops at its first match.
    #[inline(always)]
    pub(super) fn test(&mut self, warp: &mut Warp, node: &Node<RowId>) {
        let trying = warp.registers.lanes & !warp.matched;
        let mask = Row::mask(trying);
        warp.tries = Row::from_fn(|lane| warp.tries[lane].wrapping_sub(mask[lane]));
        warp.matched |= trying & warp.registers.get(node.ins[0]).nonzero();
    }
}

pub fn count_matches(block: u64, warps: &[Warp], matches: &mut Matches) {
    let Some(warp) = warps.iter().find(|warp| warp.matched != 0) else { return };
    let lane = first_lane(warp.matched);
    let found = Match { block, thread: (warp.index * WARP + lane) as u32, hit: warp.tries[lane] };
    matches.first = Some(matches.first.map_or(found, |first| first.min(found)));
    matches.blocks.push((block, warps.iter().map(|warp| warp.matched.count_ones()).sum()));
}
