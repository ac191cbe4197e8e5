//! Arithmetic on scalars' bits, with a GPU's results where C leaves them open.

use half::{bf16, f16};
use lanewise_symbols::Scalar;

use crate::typed::{Function, Operator};

/// Every scalar fits one of these exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

pub fn mask(ty: Scalar) -> u64 {
    u64::MAX >> (64 - 8 * ty.bytes())
}

pub fn decode(bits: u64, ty: Scalar) -> Number {
    let spare = 64 - 8 * ty.bytes();
    match ty {
        Scalar::F16 => Number::Float(f16::from_bits(bits as u16).into()),
        Scalar::Bf16 => Number::Float(bf16::from_bits(bits as u16).into()),
        Scalar::F32 => Number::Float(f32::from_bits(bits as u32).into()),
        Scalar::F64 => Number::Float(f64::from_bits(bits)),
        _ if ty.is_signed() => Number::Integer(((bits << spare) as i64 >> spare).into()),
        _ => Number::Integer((bits & mask(ty)).into()),
    }
}

fn encode(number: Number, ty: Scalar) -> u64 {
    let single = match number {
        Number::Integer(value) => value as f32,
        Number::Float(value) => value as f32,
    };
    match (number, ty) {
        (Number::Integer(value), Scalar::Bool) => (value != 0).into(),
        (Number::Float(value), Scalar::Bool) => (value != 0.0).into(),
        (_, Scalar::F16) => f16::from_f32(single).to_bits().into(),
        (_, Scalar::Bf16) => bf16::from_f32(single).to_bits().into(),
        (_, Scalar::F32) => single.to_bits().into(),
        (Number::Integer(value), Scalar::F64) => (value as f64).to_bits(),
        (Number::Float(value), Scalar::F64) => value.to_bits(),
        (Number::Integer(value), _) => value as u64 & mask(ty),
        // A float saturates, at 32 bits for the narrower types.
        (Number::Float(value), Scalar::U64) => value as u64,
        (Number::Float(value), Scalar::I64) => value as i64 as u64,
        (Number::Float(value), Scalar::U32) => (value as u32).into(),
        (Number::Float(value), _) => value as i32 as u64 & mask(ty),
    }
}

pub fn convert(bits: u64, from: Scalar, to: Scalar) -> u64 {
    encode(decode(bits, from), to)
}

/// `None` for an integer division by zero.
pub fn binary(operator: Operator, ty: Scalar, left: u64, right: u64) -> Option<u64> {
    use Number::{Float, Integer};
    let left = decode(left, ty);
    let right = decode(right, ty);
    // A shift by the width or more shifts everything out.
    let distance = |count: i128| (count as u32).min(8 * ty.bytes() as u32);
    let result = match (operator, left, right) {
        (Operator::Eq, ..) => return Some((left == right).into()),
        (Operator::Ne, ..) => return Some((left != right).into()),
        (Operator::Lt, ..) => return Some((left < right).into()),
        (Operator::Le, ..) => return Some((left <= right).into()),
        // A double holds enough of each of these that rounding again to a float gives the float's own result.
        (Operator::Add, Float(a), Float(b)) => Float(a + b),
        (Operator::Sub, Float(a), Float(b)) => Float(a - b),
        (Operator::Mul, Float(a), Float(b)) => Float(a * b),
        (Operator::Div, Float(a), Float(b)) => Float(a / b),
        // Of the two zeros, the negative is the less.
        (Operator::Min, Float(a), Float(b)) if a == b => Float(if a.is_sign_negative() { a } else { b }),
        (Operator::Max, Float(a), Float(b)) if a == b => Float(if a.is_sign_negative() { b } else { a }),
        (Operator::Min, Float(a), Float(b)) => Float(a.min(b)),
        (Operator::Max, Float(a), Float(b)) => Float(a.max(b)),
        (_, Integer(a), Integer(b)) => Integer(match operator {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a.wrapping_mul(b),
            Operator::Div => a.checked_div(b)?,
            Operator::Rem => a.checked_rem(b)?,
            Operator::And => a & b,
            Operator::Or => a | b,
            Operator::Xor => a ^ b,
            Operator::Shl => a << distance(b),
            Operator::Shr => a >> distance(b),
            Operator::Min => a.min(b),
            _ => a.max(b),
        }),
        _ => return None,
    };
    Some(encode(result, ty))
}

pub fn apply(function: Function, ty: Scalar, bits: u64) -> u64 {
    let Number::Float(value) = decode(bits, ty) else { return bits.count_ones().into() };
    let result = match function {
        Function::Sqrt => value.sqrt(),
        Function::Floor => value.floor(),
        Function::Ceil => value.ceil(),
        Function::Trunc | Function::PopCount => value.trunc(),
    };
    encode(Number::Float(result), ty)
}
