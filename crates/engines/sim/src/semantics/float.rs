//! Float arithmetic in every format and rounding. An approximate instruction gives the nearest value to the truth,
//! which is within the error that PTX allows the hardware.

use lanewise_ptx::Type;
use lanewise_ptx::op::{Extreme, Finish, FloatOp, Rounding};

use super::softfloat::{Format, Number};
use super::{Formula, ones};

pub fn is_nan(ty: Type, bits: u64) -> bool {
    let format = Format::of(ty);
    format.is_nan(bits) || format.bits() < ty.bits() && format.is_nan(bits >> 16)
}

/// A result's bits, as an instruction's modifiers leave them.
pub fn finished(finish: Finish, format: Format, number: Number) -> u64 {
    let mut bits = format.pack(number, finish.rounding);
    if matches!(number, Number::Nan) {
        return if finish.saturates { 0 } else { bits };
    }
    let sign = bits & format.sign();
    // A result is tiny if it would be so with no limit on the exponent, which doubling it stands in for.
    let doubled = || format.pack(number.times(Number::integer(2)), finish.rounding) & !format.sign();
    if finish.flushes && (bits ^ sign) >> format.fraction_bits < 2 && doubled() >> format.fraction_bits < 2 {
        bits = sign;
    }
    if finish.stays_finite {
        bits = sign | (bits ^ sign).min(format.largest());
    }
    if sign != 0 && (finish.saturates || finish.rectifies) {
        return 0;
    }
    if finish.saturates { bits.min(format.one()) } else { bits }
}

/// An instruction's type and modifiers.
type Form = (Type, Finish);

pub const QUIET_F64: u64 = 1 << 51;

/// Applies a function of elements to a scalar, or to both halves of a packed pair.
fn elementwise((ty, finish): Form, arity: usize, f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Formula {
    let format = Format::of(ty);
    let element = move |operands: [u64; 4], shift: u32| {
        let elements = operands.map(|operand| operand >> shift & ones(format.bits()));
        f(if finish.flushes { elements.map(|bits| format.flush(bits)) } else { elements }) << shift
    };
    let is_pair = format.bits() < ty.bits();
    Formula::new(ty, &[ty; 4][..arity], move |operands| {
        element(operands, 0) | if is_pair { element(operands, 16) } else { 0 }
    })
}

/// Only doubles pass on the payload of a NaN. `priority` has the operands in the order in which they are asked for one.
fn rounded(
    form @ (ty, finish): Form,
    priority: &'static [usize],
    f: impl Fn([Number; 3], Rounding) -> Number + Send + Sync + 'static,
) -> Formula {
    let format = Format::of(ty);
    elementwise(form, priority.len(), move |bits| {
        if format == Format::F64
            && let Some(&index) = priority.iter().find(|&&index| format.is_nan(bits[index]))
        {
            return bits[index] | QUIET_F64;
        }
        finished(finish, format, f([0, 1, 2].map(|index| format.unpack(bits[index])), finish.rounding))
    })
}

fn approximate(form @ (ty, finish): Form, f: fn(f64) -> f64) -> Formula {
    let format = Format::of(ty);
    elementwise(form, 1, move |[a, ..]| finished(finish, format, Format::F64.unpack(f(format.to_f64(a)).to_bits())))
}

/// `rcp.approx.ftz.f64` and its like see and give only the high word.
fn coarse(f: fn(f64) -> f64) -> Formula {
    const HIGH: u64 = 0xffff_ffff << 32;
    Formula::new(Type::F64, &[Type::F64], move |[a, ..]| {
        let result = f(f64::from_bits(Format::F64.flush(a & HIGH)));
        if result.is_nan() { 0x7fff_ffff << 32 } else { Format::F64.flush(result.to_bits()) & HIGH }
    })
}

fn extreme(form @ (ty, _): Form, Extreme { keeps_nan, xors_signs }: Extreme, wants_least: bool) -> Formula {
    let format = Format::of(ty);
    let sign = format.sign();
    // Sign and magnitude, in an order where -0 is below +0.
    let rank = move |bits: u64| if bits & sign == 0 { bits as i64 } else { !((bits ^ sign) as i64) };
    elementwise(form, 2, move |[a, b, ..]| {
        let forced_sign = if xors_signs { (a ^ b) & sign } else { 0 };
        let (a, b) = if xors_signs { (a & !sign, b & !sign) } else { (a, b) };
        match (format.is_nan(a), format.is_nan(b)) {
            (true, true) if format == Format::F64 => b | QUIET_F64,
            (true, true) => format.nan(),
            (true, _) | (_, true) if keeps_nan => format.nan(),
            (true, _) => b | forced_sign,
            (_, true) => a | forced_sign,
            _ => forced_sign | if (rank(a) < rank(b)) == wants_least { a } else { b },
        }
    })
}

pub fn formula(op: FloatOp, ty: Type, finish: Finish) -> Formula {
    use FloatOp::*;
    let form = (ty, finish);
    let format = Format::of(ty);
    let one = Number::integer(1);
    let is_coarse = ty == Type::F64 && finish.flushes;
    let with_sign = |change: fn(u64, u64) -> u64| {
        elementwise(form, 1, move |[a, ..]| match (format.is_nan(a), format) {
            (true, Format::F64) => a | QUIET_F64,
            (true, _) => format.nan(),
            (false, _) => change(a, format.sign()),
        })
    };
    match op {
        Add => rounded(form, &[1, 0], |[a, b, _], rounding| a.plus(b, rounding)),
        Sub => rounded(form, &[1, 0], |[a, b, _], rounding| a.plus(b.times(Number::integer(-1)), rounding)),
        Mul => rounded(form, &[1, 0], |[a, b, _], _| a.times(b)),
        Fma => rounded(form, &[1, 2, 0], |[a, b, c], rounding| a.times(b).plus(c, rounding)),
        // It multiplies by a reciprocal, which is flushed to zero for the largest divisors.
        DivApprox => rounded(form, &[0, 1], |[a, b, _], _| match b {
            Number::Finite { is_negative, exponent, magnitude } if (exponent, magnitude) > (103, 1 << 23) => {
                a.times(Number::zero(is_negative))
            }
            _ => a.over(b),
        }),
        Div | DivFull => rounded(form, &[0, 1], |[a, b, _], _| a.over(b)),
        RcpApprox if is_coarse => coarse(f64::recip),
        Rcp | RcpApprox => rounded(form, &[0], move |[a, ..], _| one.over(a)),
        Sqrt | SqrtApprox => rounded(form, &[0], |[a, ..], _| a.square_root()),
        Rsqrt if is_coarse => coarse(|a| a.sqrt().recip()),
        Rsqrt => approximate(form, |a| a.sqrt().recip()),
        Sin => approximate(form, libm::sin),
        Cos => approximate(form, libm::cos),
        Lg2 => approximate(form, libm::log2),
        Ex2 => approximate(form, libm::exp2),
        Tanh => approximate(form, libm::tanh),
        Abs => with_sign(|a, sign| a & !sign),
        Neg => with_sign(|a, sign| a ^ sign),
        Copysign => elementwise(form, 2, move |[a, b, ..]| a & format.sign() | b & !format.sign()),
        Min(how) => extreme(form, how, true),
        Max(how) => extreme(form, how, false),
    }
}
