//! Float arithmetic in every format and rounding. An approximate instruction gives the nearest value to the truth,
//! which is within the error that PTX allows the hardware.

use lanewise_ptx::{Instruction, Type};

use super::softfloat::{Format, Number, Rounding};
use super::{Formula, ones};

pub fn is_nan(ty: Type, bits: u64) -> bool {
    let format = Format::of(ty);
    format.is_nan(bits) || format.bits() < ty.bits() && format.is_nan(bits >> 16)
}

/// What an instruction's modifiers do to its result.
#[derive(Clone, Copy)]
pub struct Finish {
    pub rounding: Rounding,
    pub flushes: bool,
    saturates: bool,
    rectifies: bool,
    stays_finite: bool,
}

impl Finish {
    pub fn of(instruction: &Instruction) -> Self {
        let [flushes, saturates, rectifies, stays_finite] =
            ["ftz", "sat", "relu", "satfinite"].map(|m| instruction.has(m));
        Self { rounding: Rounding::of(instruction), flushes, saturates, rectifies, stays_finite }
    }

    pub fn pack(self, format: Format, number: Number) -> u64 {
        let mut bits = format.pack(number, self.rounding);
        if matches!(number, Number::Nan) {
            return if self.saturates { 0 } else { bits };
        }
        let sign = bits & format.sign();
        // A result is tiny if it would be so with no limit on the exponent, which doubling it stands in for.
        let doubled = || format.pack(number.times(Number::integer(2)), self.rounding) & !format.sign();
        if self.flushes && (bits ^ sign) >> format.fraction_bits < 2 && doubled() >> format.fraction_bits < 2 {
            bits = sign;
        }
        if self.stays_finite {
            bits = sign | (bits ^ sign).min(format.largest());
        }
        if sign != 0 && (self.saturates || self.rectifies) {
            return 0;
        }
        if self.saturates { bits.min(format.one()) } else { bits }
    }
}

pub const QUIET_F64: u64 = 1 << 51;

/// Applies a function of elements to a scalar, or to both halves of a packed pair.
fn elementwise(
    instruction: &Instruction,
    arity: usize,
    f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
) -> Formula {
    let ty = instruction.ty().unwrap_or(Type::F32);
    let (format, flushes) = (Format::of(ty), instruction.has("ftz"));
    let element = move |operands: [u64; 4], shift: u32| {
        let elements = operands.map(|operand| operand >> shift & ones(format.bits()));
        f(if flushes { elements.map(|bits| format.flush(bits)) } else { elements }) << shift
    };
    let is_pair = format.bits() < ty.bits();
    Formula::new(ty, &[ty; 4][..arity], move |operands| {
        element(operands, 0) | if is_pair { element(operands, 16) } else { 0 }
    })
}

/// Only doubles pass on the payload of a NaN. `priority` has the operands in the order in which they are asked for one.
fn rounded(
    instruction: &Instruction,
    priority: &'static [usize],
    f: impl Fn([Number; 3], Rounding) -> Number + Send + Sync + 'static,
) -> Formula {
    let (format, finish) = (Format::of(instruction.ty().unwrap_or(Type::F32)), Finish::of(instruction));
    elementwise(instruction, priority.len(), move |bits| {
        if format == Format::F64
            && let Some(&index) = priority.iter().find(|&&index| format.is_nan(bits[index]))
        {
            return bits[index] | QUIET_F64;
        }
        finish.pack(format, f([0, 1, 2].map(|index| format.unpack(bits[index])), finish.rounding))
    })
}

fn approximate(instruction: &Instruction, f: fn(f64) -> f64) -> Formula {
    let (format, finish) = (Format::of(instruction.ty().unwrap_or(Type::F32)), Finish::of(instruction));
    elementwise(instruction, 1, move |[a, ..]| finish.pack(format, Format::F64.unpack(f(format.to_f64(a)).to_bits())))
}

/// `rcp.approx.ftz.f64` and its like see and give only the high word.
fn coarse(f: fn(f64) -> f64) -> Formula {
    const HIGH: u64 = 0xffff_ffff << 32;
    Formula::new(Type::F64, &[Type::F64], move |[a, ..]| {
        let result = f(f64::from_bits(Format::F64.flush(a & HIGH)));
        if result.is_nan() { 0x7fff_ffff << 32 } else { Format::F64.flush(result.to_bits()) & HIGH }
    })
}

fn extreme(instruction: &Instruction, format: Format) -> Formula {
    let [keeps_nan, xors_signs, drops_signs] = ["NaN", "xorsign", "abs"].map(|modifier| instruction.has(modifier));
    let (wants_least, sign) = (instruction.opcode == "min", format.sign());
    // Sign and magnitude, in an order where -0 is below +0.
    let rank = move |bits: u64| if bits & sign == 0 { bits as i64 } else { !((bits ^ sign) as i64) };
    elementwise(instruction, 2, move |[a, b, ..]| {
        let forced_sign = if xors_signs { (a ^ b) & sign } else { 0 };
        let (a, b) = if drops_signs { (a & !sign, b & !sign) } else { (a, b) };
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

pub fn formula(instruction: &Instruction) -> Option<Formula> {
    let ty = instruction.ty()?;
    let (format, one) = (Format::of(ty), Number::integer(1));
    let is_coarse = ty == Type::F64 && instruction.has("approx") && instruction.has("ftz");
    let with_sign = |change: fn(u64, u64) -> u64| {
        elementwise(instruction, 1, move |[a, ..]| match (format.is_nan(a), format) {
            (true, Format::F64) => a | QUIET_F64,
            (true, _) => format.nan(),
            (false, _) => change(a, format.sign()),
        })
    };
    Some(match instruction.opcode.as_str() {
        "add" => rounded(instruction, &[1, 0], |[a, b, _], rounding| a.plus(b, rounding)),
        "sub" => rounded(instruction, &[1, 0], |[a, b, _], rounding| a.plus(b.times(Number::integer(-1)), rounding)),
        "mul" => rounded(instruction, &[1, 0], |[a, b, _], _| a.times(b)),
        "fma" | "mad" => rounded(instruction, &[1, 2, 0], |[a, b, c], rounding| a.times(b).plus(c, rounding)),
        // It multiplies by a reciprocal, which is flushed to zero for the largest divisors.
        "div" if instruction.has("approx") => rounded(instruction, &[0, 1], |[a, b, _], _| match b {
            Number::Finite { is_negative, exponent, magnitude } if (exponent, magnitude) > (103, 1 << 23) => {
                a.times(Number::zero(is_negative))
            }
            _ => a.over(b),
        }),
        "div" => rounded(instruction, &[0, 1], |[a, b, _], _| a.over(b)),
        "rcp" if is_coarse => coarse(f64::recip),
        "rcp" => rounded(instruction, &[0], move |[a, ..], _| one.over(a)),
        "sqrt" => rounded(instruction, &[0], |[a, ..], _| a.square_root()),
        "rsqrt" if is_coarse => coarse(|a| a.sqrt().recip()),
        "rsqrt" => approximate(instruction, |a| a.sqrt().recip()),
        "sin" => approximate(instruction, libm::sin),
        "cos" => approximate(instruction, libm::cos),
        "lg2" => approximate(instruction, libm::log2),
        "ex2" => approximate(instruction, libm::exp2),
        "tanh" => approximate(instruction, libm::tanh),
        "abs" => with_sign(|a, sign| a & !sign),
        "neg" => with_sign(|a, sign| a ^ sign),
        "copysign" => elementwise(instruction, 2, move |[a, b, ..]| a & format.sign() | b & !format.sign()),
        "min" | "max" => extreme(instruction, format),
        _ => return None,
    })
}
