//! The integer functions. `i128` holds every operand and every sum, so nothing wraps before the end.

use crate::{Elements, Operation, Scalar, Value};

pub type Function = fn(Elements<i128>, Scalar) -> i128;

fn unsigned(value: i128, ty: Scalar) -> u64 {
    value as u64 & (u64::MAX >> (64 - ty.bits()))
}

/// A product of two `ulong`s may wrap `i128`, which leaves its low 128 bits right.
fn high_half(a: i128, b: i128, ty: Scalar) -> i128 {
    a.wrapping_mul(b) >> ty.bits()
}

fn rotate([value, by, _]: Elements<i128>, ty: Scalar) -> i128 {
    let shifted = u128::from(unsigned(value, ty)) << (by as u32 % ty.bits());
    (shifted | shifted >> ty.bits()) as i128
}

fn low_24(value: i128, ty: Scalar) -> i128 {
    if ty.is_signed() { value << 104 >> 104 } else { value & 0xff_ffff }
}

pub fn find(name: &str, parameters: &[Value]) -> Option<(Operation, Value)> {
    let first = Some(parameters[0]).filter(|first| !first.scalar.is_float())?;
    let function: Function = match name {
        "abs" => |[a, ..], _| a.abs(),
        "abs_diff" => |[a, b, _], _| (a - b).abs(),
        "add_sat" => |[a, b, _], ty| ty.saturate(a + b),
        "sub_sat" => |[a, b, _], ty| ty.saturate(a - b),
        "hadd" => |[a, b, _], _| (a + b) >> 1,
        "rhadd" => |[a, b, _], _| (a + b + 1) >> 1,
        "min" => |[a, b, _], _| a.min(b),
        "max" => |[a, b, _], _| a.max(b),
        "clamp" => |[a, low, high], _| a.max(low).min(high),
        "clz" => |[a, ..], ty| (unsigned(a, ty).leading_zeros() + ty.bits() - 64).into(),
        "ctz" => |[a, ..], ty| a.trailing_zeros().min(ty.bits()).into(),
        "popcount" => |[a, ..], ty| unsigned(a, ty).count_ones().into(),
        "mul_hi" => |[a, b, _], ty| high_half(a, b, ty),
        "mad_hi" => |[a, b, c], ty| high_half(a, b, ty) + c,
        "mad_sat" => |[a, b, c], ty| ty.saturate(a.saturating_mul(b).saturating_add(c)),
        "mul24" | "mad24" => |[a, b, c], ty| low_24(a, ty) * low_24(b, ty) + c,
        "rotate" => rotate,
        "upsample" => |[high, low, _], ty| high << ty.bits() | low,
        _ => return None,
    };
    let scalar = match name {
        "abs" | "abs_diff" => Scalar::integer(first.scalar.bytes(), false)?,
        "upsample" => Scalar::integer(2 * first.scalar.bytes(), first.scalar.is_signed())?,
        _ => first.scalar,
    };
    Some((Operation::Integer(function), first.of(scalar)))
}
