//! `cvt`, among integers and floats of every width.

use lanewise_ptx::Type;
use lanewise_ptx::op::{Finish, Float8, Rounding};

use super::float::{QUIET_F64, finished};
use super::softfloat::{Format, Number};
use super::{Formula, ones};

pub fn number(ty: Type, value: u64) -> i128 {
    if ty.is_signed() { (value as i64).into() } else { value.into() }
}

pub fn saturate(value: i128, bits: u32, is_signed: bool) -> u64 {
    let largest = i128::from(ones(bits - u32::from(is_signed)));
    value.clamp(if is_signed { !largest } else { 0 }, largest) as u64 & ones(bits)
}

/// `cvt.pack`: two saturated integers below what is left of a third operand.
pub fn packing(bits: u32, is_signed: bool) -> Formula {
    let narrow = move |value: u64| saturate((value as i64).into(), bits, is_signed);
    let sources = &[Type::S32, Type::S32, Type::B32][..if bits == 16 { 2 } else { 3 }];
    Formula::new(Type::B32, sources, move |[a, b, c, _]| (c << bits | narrow(a)) << bits | narrow(b))
}

fn pair(finish: Finish, to: Format, from: Format, [high, low]: [u64; 2]) -> u64 {
    finished(finish, to, from.unpack(high)) << to.bits() | finished(finish, to, from.unpack(low))
}

/// From two singles, or from a pair of halves.
pub fn to_float8(to: Float8, from: Type, finish: Finish) -> Formula {
    let convert = move |values| pair(finish, Format::of_float8(to), Format::of(from), values);
    match from {
        Type::F32 => Formula::new(Type::B16, &[from; 2], move |[a, b, ..]| convert([a, b])),
        _ => Formula::new(Type::B16, &[from], move |[a, ..]| convert([a >> 16, a])),
    }
}

pub fn from_float8(to: Type, from: Float8, finish: Finish) -> Formula {
    Formula::new(to, &[Type::B16], move |[a, ..]| pair(finish, Format::of(to), Format::of_float8(from), [a >> 8, a]))
}

/// Between single and double a NaN keeps its sign and what fits of its payload.
fn converted_nan(to: Format, from: Format, bits: u64) -> u64 {
    match (to, from) {
        (Format::F64, Format::F64) => bits | QUIET_F64,
        (Format::F32, Format::BF16) => bits << 16,
        (Format::F64, _) | (_, Format::F64) => {
            let sign = if bits & from.sign() == 0 { 0 } else { to.sign() };
            let payload = bits << (64 - from.fraction_bits) | 1 << 63;
            sign | (to.largest() + 1) | payload >> (64 - to.fraction_bits)
        }
        _ => to.nan(),
    }
}

pub fn formula(to: Type, from: Type, mut finish: Finish, is_integral: bool) -> Formula {
    let target = Format::of(to);
    let source = Format::of(from);
    let Finish { saturates, rounding, .. } = finish;
    let flushes_source = finish.flushes && from == Type::F32;
    finish.flushes &= to == Type::F32;
    let unpack = move |bits| source.unpack(if flushes_source { source.flush(bits) } else { bits });
    match (to.is_float(), from.is_float()) {
        (false, false) if saturates => {
            Formula::new(to, &[from], move |[a, ..]| saturate(number(from, a), to.bits(), to.is_signed()))
        }
        (false, false) => Formula::new(to, &[from], |[a, ..]| a),
        (true, false) => {
            Formula::new(to, &[from], move |[a, ..]| finished(finish, target, Number::integer(number(from, a))))
        }
        (false, true) => Formula::new(to, &[from], move |[a, ..]| {
            let (is_negative, magnitude) = match unpack(a).integral(rounding) {
                Number::Nan if from == Type::F64 || to.bits() == 64 => return 1 << (to.bits() - 1),
                Number::Nan => return 0,
                Number::Infinite { is_negative } => (is_negative, i128::MAX),
                Number::Finite { is_negative, exponent, magnitude } => {
                    (is_negative, (magnitude << exponent.min(64)) as i128)
                }
            };
            saturate(if is_negative { -magnitude } else { magnitude }, to.bits(), to.is_signed())
        }),
        // Rounding ties away is done on the bits, as integers, whether or not they are a NaN.
        (true, true) if to == Type::Tf32 && rounding == Rounding::NearestAway => {
            let step_back = if finish.stays_finite { 1 << 13 } else { 0 };
            Formula::new(to, &[from], move |[a, ..]| {
                let is_finite = |bits: u64| bits >> 23 & 0xff != 0xff;
                let rounded = (a + if is_finite(a) { 1 << 12 } else { 0 }) >> 13 << 13;
                rounded - if is_finite(rounded) { 0 } else { step_back }
            })
        }
        (true, true) if to == Type::Tf32 => {
            Formula::new(to, &[from], move |[a, ..]| finished(finish, Format::TF32, unpack(a)) << 13)
        }
        (true, true) if target.bits() < to.bits() => Formula::new(to, &[from; 2], move |[a, b, ..]| {
            finished(finish, target, unpack(a)) << 16 | finished(finish, target, unpack(b))
        }),
        (true, true) => Formula::new(to, &[from], move |[a, ..]| match unpack(a) {
            Number::Nan if !saturates => converted_nan(target, source, if flushes_source { source.nan() } else { a }),
            number => finished(finish, target, if is_integral { number.integral(rounding) } else { number }),
        }),
    }
}
