//! `cvt`, among integers and floats of every width.

use lanewise_ptx::{Instruction, Type};

use super::float::{Finish, QUIET_F64};
use super::softfloat::{Format, Number, Rounding};
use super::{Formula, choose, ones};

pub fn number(ty: Type, value: u64) -> i128 {
    if ty.is_signed() { (value as i64).into() } else { value.into() }
}

pub fn saturate(value: i128, bits: u32, is_signed: bool) -> u64 {
    let largest = i128::from(ones(bits - u32::from(is_signed)));
    value.clamp(if is_signed { !largest } else { 0 }, largest) as u64 & ones(bits)
}

/// `cvt.pack`: two saturated integers below what is left of a third operand.
fn packing(instruction: &Instruction) -> Option<Formula> {
    let name = instruction.modifiers.iter().find(|modifier| modifier.starts_with(['u', 's']) && *modifier != "sat")?;
    let (bits, is_signed) = (name[1..].parse().ok().filter(|bits| (2..=16).contains(bits))?, name.starts_with('s'));
    let narrow = move |value: u64| saturate((value as i64).into(), bits, is_signed);
    let sources = &[Type::S32, Type::S32, Type::B32][..if bits == 16 { 2 } else { 3 }];
    Some(Formula::new(Type::B32, sources, move |[a, b, c, _]| (c << bits | narrow(a)) << bits | narrow(b)))
}

/// Conversions from or to a pair of 8-bit floats.
fn eight_bit(instruction: &Instruction, small: Format) -> Option<Formula> {
    let (other, finish) = (instruction.ty()?, Finish::of(instruction));
    let pair = move |to: Format, from: Format, high, low| {
        finish.pack(to, from.unpack(high)) << to.bits() | finish.pack(to, from.unpack(low))
    };
    let format = Format::of(other);
    Some(match (instruction.modifiers.last()? == other.name(), other) {
        (true, Type::F32) => Formula::new(Type::B16, &[other; 2], move |[a, b, ..]| pair(small, format, a, b)),
        (true, _) => Formula::new(Type::B16, &[other], move |[a, ..]| pair(small, format, a >> 16, a)),
        (false, _) => Formula::new(other, &[Type::B16], move |[a, ..]| pair(format, small, a >> 8, a)),
    })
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

pub fn formula(instruction: &Instruction) -> Option<Formula> {
    if instruction.has("pack") {
        return packing(instruction);
    }
    if let Some(small) = choose(instruction, &[("e4m3x2", Format::E4M3), ("e5m2x2", Format::E5M2)]) {
        return eight_bit(instruction, small);
    }
    let [to, from] = instruction.types().collect::<Vec<_>>().try_into().ok()?;
    let (target, source, mut finish) = (Format::of(to), Format::of(from), Finish::of(instruction));
    let (saturates, rounding) = (instruction.has("sat"), finish.rounding);
    let flushes_source = finish.flushes && from == Type::F32;
    finish.flushes &= to == Type::F32;
    let unpack = move |bits| source.unpack(if flushes_source { source.flush(bits) } else { bits });
    Some(match (to.is_float(), from.is_float()) {
        (false, false) if saturates => {
            Formula::new(to, &[from], move |[a, ..]| saturate(number(from, a), to.bits(), to.is_signed()))
        }
        (false, false) => Formula::new(to, &[from], |[a, ..]| a),
        (true, false) => {
            Formula::new(to, &[from], move |[a, ..]| finish.pack(target, Number::integer(number(from, a))))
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
            let step_back = if instruction.has("satfinite") { 1 << 13 } else { 0 };
            Formula::new(to, &[from], move |[a, ..]| {
                let is_finite = |bits: u64| bits >> 23 & 0xff != 0xff;
                let rounded = (a + if is_finite(a) { 1 << 12 } else { 0 }) >> 13 << 13;
                rounded - if is_finite(rounded) { 0 } else { step_back }
            })
        }
        (true, true) if to == Type::Tf32 => {
            Formula::new(to, &[from], move |[a, ..]| finish.pack(Format::TF32, unpack(a)) << 13)
        }
        (true, true) if target.bits() < to.bits() => Formula::new(to, &[from; 2], move |[a, b, ..]| {
            finish.pack(target, unpack(a)) << 16 | finish.pack(target, unpack(b))
        }),
        (true, true) => {
            let is_integral = ["rni", "rzi", "rmi", "rpi"].iter().any(|modifier| instruction.has(modifier));
            Formula::new(to, &[from], move |[a, ..]| match unpack(a) {
                Number::Nan if !saturates => {
                    converted_nan(target, source, if flushes_source { source.nan() } else { a })
                }
                number => finish.pack(target, if is_integral { number.integral(rounding) } else { number }),
            })
        }
    })
}
