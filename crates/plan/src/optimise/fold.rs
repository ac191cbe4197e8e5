//! The integer arithmetic that addresses and branches are made of, on constants. Engines fold the rest.

use lanewise_ptx::Type;
use lanewise_ptx::op::{Comparison, Finish, IntegerOp, Op, Part};

/// A word with its lowest `bits` set, for 1 to 64.
pub fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The number that a register's lowest bits are, as a type reads them.
fn number(bits: u64, ty: Type) -> i128 {
    let spare = 64 - ty.bits();
    if ty.is_signed() { ((bits << spare) as i64 >> spare).into() } else { (bits << spare >> spare).into() }
}

/// Only as many of its bits count as the destination has.
pub fn result(op: Op, operands: &[u64]) -> Option<u64> {
    let is_plain = |ty: Type| !ty.is_float() && ty.bits() <= 64;
    Some(match (op, operands) {
        (Op::Move(_), &[value]) => value,
        (Op::Select(_), &[first, second, truth]) => [second, first][usize::from(truth != 0)],
        (Op::Convert { to, from, finish: Finish::PLAIN, .. }, &[value]) if is_plain(to) && is_plain(from) => {
            number(number(value, from) as u64, to) as u64
        }
        (Op::Compare(Comparison { relation, ty, result: Type::Pred, joined: None, .. }), &[a, b]) if is_plain(ty) => {
            relation.holds(Some(number(a, ty).cmp(&number(b, ty)))).into()
        }
        (Op::Integer(IntegerOp::Not, ty), &[a]) if is_plain(ty) => !a,
        (Op::Integer(IntegerOp::Neg, ty), &[a]) if is_plain(ty) => a.wrapping_neg(),
        (Op::Integer(op, ty), &[a, b]) if is_plain(ty) => binary(op, ty, a, b)? as u64,
        _ => return None,
    })
}

fn binary(op: IntegerOp, ty: Type, first: u64, second: u64) -> Option<i128> {
    let a = number(first, ty);
    let b = number(second, ty);
    let shift = (second as u32).min(64);
    Some(match op {
        IntegerOp::Add => a + b,
        IntegerOp::Sub => a - b,
        IntegerOp::Mul(Part::Low | Part::Wide) => a.wrapping_mul(b),
        IntegerOp::Div => a.checked_div(b)?,
        IntegerOp::Rem => a.checked_rem(b)?,
        IntegerOp::Min => a.min(b),
        IntegerOp::Max => a.max(b),
        IntegerOp::And => a & b,
        IntegerOp::Or => a | b,
        IntegerOp::Xor => a ^ b,
        IntegerOp::Shl => a << shift,
        IntegerOp::Shr => a >> shift,
        _ => return None,
    })
}
