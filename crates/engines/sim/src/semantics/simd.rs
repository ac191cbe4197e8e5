//! Forms of the common instructions that the compiler turns into vector code. Each gives the same bits as the
//! instruction's [`super::formula`], and the sweep holds both to a GPU's.

use lanewise_ptx::Type;
use lanewise_ptx::op::{Comparison, Extreme, Finish, FloatOp, IntegerOp, Op, Part, Relation, Rounding};

use super::kernel::vector;
use super::{Kernel, Question, Shape, narrow};
use crate::rows::{join, split};

pub fn not() -> Kernel {
    vector(|[a]| [a ^ 1]).shaped(Shape::Not)
}

pub fn sign_of() -> Kernel {
    vector(|[a]| [(a as i32 >> 31) as u32]).shaped(Shape::SignOf)
}

pub fn and32() -> Kernel {
    vector(|[a, b]| [a & b]).shaped(Shape::And32)
}

pub fn add32() -> Kernel {
    vector(|[a, b]| [a.wrapping_add(b)])
}

#[inline(always)]
fn sum64([a, a_high]: [u32; 2], [b, b_high]: [u32; 2]) -> [u32; 2] {
    let low = a.wrapping_add(b);
    [low, a_high.wrapping_add(b_high).wrapping_add((low < a).into())]
}

// These stay in 32-bit halves, since joining and splitting rows costs more than the arithmetic does.

#[inline(always)]
fn product64([a, a_high]: [u32; 2], [b, b_high]: [u32; 2]) -> [u32; 2] {
    let carried = (unsigned_product(a, b) >> 32) as u32;
    [a.wrapping_mul(b), carried.wrapping_add(a.wrapping_mul(b_high)).wrapping_add(a_high.wrapping_mul(b))]
}

/// A count that wraps is past 32, and so shifts everything out.
#[inline(always)]
fn shift_left64([low, high]: [u32; 2], count: u32) -> [u32; 2] {
    let crossing = low.unbounded_shr(32u32.wrapping_sub(count)) | low.unbounded_shl(count.wrapping_sub(32));
    [low.unbounded_shl(count), high.unbounded_shl(count) | crossing]
}

#[inline(always)]
fn shift_right64([low, high]: [u32; 2], count: u32) -> [u32; 2] {
    let crossing = high.unbounded_shl(32u32.wrapping_sub(count)) | high.unbounded_shr(count.wrapping_sub(32));
    [low.unbounded_shr(count) | crossing, high.unbounded_shr(count)]
}

pub fn add64() -> Kernel {
    vector(|[a, a_high, b, b_high]| sum64([a, a_high], [b, b_high])).shaped(Shape::Add64)
}

/// A 64-bit base plus a 32-bit index shifted left by 1 to 31.
pub fn index(shift: u32, is_signed: bool) -> Kernel {
    let up = shift & 31;
    let down = (32 - shift) & 31;
    if is_signed {
        vector(move |[low, high, index]| sum64([low, high], [index << up, (index as i32 >> down) as u32]))
    } else {
        vector(move |[low, high, index]| sum64([low, high], [index << up, index >> down]))
    }
}

/// A 64-bit value times a 32-bit constant, plus another 64-bit value.
pub fn scaled_sum64(factor: u32) -> Kernel {
    vector(move |[a, a_high, b, b_high]| sum64(product64([a, a_high], [factor, 0]), [b, b_high]))
}

/// For an unsigned value, and a count from 1 to 31.
pub fn shift_right64_by(count: u32) -> Kernel {
    let down = count & 31;
    let up = (32 - count) & 31;
    vector(move |[low, high]| [low >> down | high << up, high >> down])
}

/// Some bits of a word, extended to `width` bits.
pub fn extract(position: u32, bits: u32, is_signed: bool, width: u32) -> Kernel {
    let up = (32 - position - bits) & 31;
    let down = (32 - bits) & 31;
    let mask = u32::MAX >> (32 - width);
    if is_signed {
        vector(move |[a]| [((a << up) as i32 >> down) as u32 & mask])
    } else {
        vector(move |[a]| [a << up >> down])
    }
}

/// The first word, with some of its bits replaced by the lowest of the second.
pub fn insert(position: u32, bits: u32) -> Kernel {
    let mask = u32::MAX >> (32 - bits) << position;
    let position = position & 31;
    vector(move |[word, field]| [word & !mask | field << position & mask])
}

#[inline(always)]
fn single(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
fn canonical(value: f32) -> [u32; 1] {
    [if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }]
}

#[inline(always)]
fn double(low: u32, high: u32) -> f64 {
    f64::from_bits(join(low, high))
}

/// Gives the first of the operands that is a NaN, if the result is one.
#[inline(always)]
fn with_payload<const N: usize>(result: f64, operands: [f64; N]) -> [u32; 2] {
    let mut nan = 0xfff8 << 48;
    for index in (0..N).rev() {
        nan = if operands[index].is_nan() { operands[index].to_bits() | 1 << 51 } else { nan };
    }
    split(if result.is_nan() { nan } else { result.to_bits() })
}

/// The low word of a whole number: adding 1.5 * 2^52 leaves it in the lowest bits.
#[inline(always)]
fn low_word(whole: f64) -> u32 {
    (whole + 6_755_399_441_055_744.0).to_bits() as u32
}

/// Doubles divide 32-bit integers exactly enough to truncate, and do so in vectors.
#[inline(always)]
fn quotient(a: u32, b: u32, is_signed: bool) -> u32 {
    let value = |word: u32| if is_signed { f64::from(word as i32) } else { f64::from(word) };
    low_word((value(a) / value(b)).trunc())
}

#[inline(always)]
fn unless_zero(divisor: u32, result: u32) -> [u32; 1] {
    [if divisor == 0 { u32::MAX } else { result }]
}

#[inline(always)]
fn signed_product(a: u32, b: u32) -> u64 {
    i64::from(a as i32).wrapping_mul((b as i32).into()) as u64
}

#[inline(always)]
fn unsigned_product(a: u32, b: u32) -> u64 {
    u64::from(a).wrapping_mul(b.into())
}

fn selection(ty: Type) -> Option<Kernel> {
    match ty.bits() {
        ..=32 => Some(vector(|[a, b, c]| [if c != 0 { a } else { b }])),
        64 => Some(vector(|[a, b, c, d, p]| [if p != 0 { a } else { c }, if p != 0 { b } else { d }])),
        _ => None,
    }
}

fn integer(op: IntegerOp, ty: Type) -> Option<Kernel> {
    use IntegerOp::*;
    Some(match (op, ty.bits(), ty.is_signed()) {
        (And, ..=32, _) => and32(),
        (Or, ..=32, _) => vector(|[a, b]| [a | b]),
        (Xor, ..=32, _) => vector(|[a, b]| [a ^ b]),
        (Not, 1, _) => not(),
        (Not, 32, _) => vector(|[a]| [!a]),
        (And, 64, _) => vector(|[a, b, c, d]| [a & c, b & d]).shaped(Shape::And64),
        (Or, 64, _) => vector(|[a, b, c, d]| [a | c, b | d]),
        (Xor, 64, _) => vector(|[a, b, c, d]| [a ^ c, b ^ d]),
        (Add, 16, _) => vector(|[a, b]| [a.wrapping_add(b) & 0xffff]),
        (Sub, 16, _) => vector(|[a, b]| [a.wrapping_sub(b) & 0xffff]),
        (Shl, 16, _) => vector(|[a, b]| [a.unbounded_shl(b) & 0xffff]),
        (Add, 32, _) => add32(),
        (Sub, 32, _) => vector(|[a, b]| [a.wrapping_sub(b)]),
        (Neg, 32, _) => vector(|[a]| [a.wrapping_neg()]),
        (Abs, 32, _) => vector(|[a]| [(a as i32).unsigned_abs()]),
        (Mul(Part::Low), 32, _) => vector(|[a, b]| [a.wrapping_mul(b)]),
        (Mad(Part::Low), 32, _) => vector(|[a, b, c]| [a.wrapping_mul(b).wrapping_add(c)]),
        (Mul(Part::High), 32, true) => vector(|[a, b]| [(signed_product(a, b) >> 32) as u32]),
        (Mul(Part::High), 32, false) => vector(|[a, b]| [(unsigned_product(a, b) >> 32) as u32]),
        (Mul(Part::Wide), 32, true) => vector(|[a, b]| split(signed_product(a, b))),
        (Mul(Part::Wide), 32, false) => vector(|[a, b]| split(unsigned_product(a, b))),
        (Mad(Part::Wide), 32, true) => vector(|[a, b, low, high]| sum64(split(signed_product(a, b)), [low, high])),
        (Mad(Part::Wide), 32, false) => vector(|[a, b, low, high]| sum64(split(unsigned_product(a, b)), [low, high])),
        (Div, 32, true) => vector(|[a, b]| unless_zero(b, quotient(a, b, true))),
        (Div, 32, false) => vector(|[a, b]| unless_zero(b, quotient(a, b, false))),
        (Rem, 32, true) => vector(|[a, b]| unless_zero(b, a.wrapping_sub(quotient(a, b, true).wrapping_mul(b)))),
        (Rem, 32, false) => vector(|[a, b]| unless_zero(b, a.wrapping_sub(quotient(a, b, false).wrapping_mul(b)))),
        (Min, 32, true) => vector(|[a, b]| [(a as i32).min(b as i32) as u32]),
        (Max, 32, true) => vector(|[a, b]| [(a as i32).max(b as i32) as u32]),
        (Min, 32, false) => vector(|[a, b]| [a.min(b)]),
        (Max, 32, false) => vector(|[a, b]| [a.max(b)]),
        (Shl, 32, _) => vector(|[a, b]| [a.unbounded_shl(b)]),
        (Shr, 32, true) => vector(|[a, b]| [(a as i32).wrapping_shr(b.min(31)) as u32]),
        (Bfe, 32, false) => vector(|[a, b, c]| [a.unbounded_shr(b & 0xff) & !u32::MAX.unbounded_shl(c & 0xff)]),
        (Shr, 16 | 32, false) => vector(|[a, b]| [a.unbounded_shr(b)]),
        (Popc, 32, _) => vector(|[a]| [a.count_ones()]),
        (Add, 64, _) => add64(),
        (Sub, 64, _) => vector(|[a, b, c, d]| [a.wrapping_sub(c), b.wrapping_sub(d).wrapping_sub((a < c).into())]),
        (Mul(Part::Low), 64, _) => vector(|[a, b, c, d]| product64([a, b], [c, d])).shaped(Shape::Multiply64),
        (Shl, 64, _) => vector(|[a, b, c]| shift_left64([a, b], c)).shaped(Shape::ShiftLeft64),
        (Shr, 64, true) => vector(|[a, b, c]| split((join(a, b) as i64).wrapping_shr(c.min(63)) as u64)),
        (Shr, 64, false) => vector(|[a, b, c]| shift_right64([a, b], c)).shaped(Shape::ShiftRight64),
        _ => return None,
    })
}

/// `min` or `max`: a NaN loses to a number, and -0 is below +0.
#[inline(always)]
fn extreme(a: u32, b: u32, wants_least: bool) -> [u32; 1] {
    let rank = |bits: u32| bits as i32 ^ (bits as i32 >> 31 & i32::MAX);
    let takes_first = single(b).is_nan() | (!single(a).is_nan() & ((rank(a) < rank(b)) == wants_least));
    canonical(single(if takes_first { a } else { b }))
}

/// The product is exact in a double, and the sum's error tells on which side of the truth the nearest single lies.
#[inline(always)]
fn fma_rounding_down(a: f32, b: f32, c: f32) -> [u32; 1] {
    // Negating twice gives an exact zero the sign that rounding down does.
    let (sum, error) = narrow::fused(-a, b, -c);
    let sum = -sum;
    let error = -error;
    let nearest = sum as f32;
    let is_above = (f64::from(nearest) > sum) | ((f64::from(nearest) == sum) & (error < 0.0));
    let below = nearest.to_bits().wrapping_sub((nearest.to_bits() as i32 >> 31 | 1) as u32);
    canonical(if is_above { single(below) } else { nearest })
}

#[inline(always)]
fn flushed(bits: u32) -> f32 {
    single(if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits })
}

/// A result is flushed if it would be below the least normal with no limit on the exponent, as its double shows.
#[inline(always)]
fn fma_flushing(a: f32, b: f32, c: f32) -> [u32; 1] {
    let result = a.mul_add(b, c);
    let doubled = (a + a).mul_add(b, c + c);
    canonical(if doubled.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(result) } else { flushed(result.to_bits()) })
}

/// Taylor's series of `e^(x ln 2)` around the nearest whole number, good to a hundredth of a single's last place.
#[inline(always)]
fn exp2(a: f32) -> f32 {
    let x = f64::from(a).clamp(-200.0, 200.0);
    let rest = (x - x.round_ties_even()) * std::f64::consts::LN_2;
    let mut sum = 1.0;
    for inverse in [1.0 / 8.0, 1.0 / 7.0, 1.0 / 6.0, 1.0 / 5.0, 1.0 / 4.0, 1.0 / 3.0, 1.0 / 2.0, 1.0] {
        sum = 1.0 + sum * (rest * inverse);
    }
    (sum * double(0, low_word(x).wrapping_add(1023) << 20)) as f32
}

/// On singles, with subnormals flushed.
fn flushing(op: FloatOp) -> Option<Kernel> {
    use FloatOp::*;
    Some(match op {
        Add => vector(|[a, b]| canonical(flushed((flushed(a) + flushed(b)).to_bits()))),
        Sub => vector(|[a, b]| canonical(flushed((flushed(a) - flushed(b)).to_bits()))),
        Mul => vector(|[a, b]| fma_flushing(flushed(a), flushed(b), -0.0)),
        Fma => vector(|[a, b, c]| fma_flushing(flushed(a), flushed(b), flushed(c))),
        RcpApprox => vector(|[a]| canonical(flushed((1.0 / flushed(a)).to_bits()))),
        Ex2 => vector(|[a]| canonical(flushed(exp2(single(a)).to_bits()))),
        _ => return None,
    })
}

/// Rounding to the nearest.
fn float(op: FloatOp, ty: Type) -> Option<Kernel> {
    use FloatOp::*;
    const USUAL: Extreme = Extreme { keeps_nan: false, xors_signs: false };
    Some(match (op, ty) {
        (Add, Type::F32) => vector(|[a, b]| canonical(single(a) + single(b))),
        (Sub, Type::F32) => vector(|[a, b]| canonical(single(a) - single(b))),
        (Mul, Type::F32) => vector(|[a, b]| canonical(single(a) * single(b))),
        (Div | DivFull, Type::F32) => vector(|[a, b]| canonical(single(a) / single(b))),
        (Fma, Type::F32) => vector(|[a, b, c]| canonical(single(a).mul_add(single(b), single(c)))),
        (Sqrt | SqrtApprox, Type::F32) => vector(|[a]| canonical(single(a).sqrt())),
        (Rcp | RcpApprox, Type::F32) => vector(|[a]| canonical(1.0 / single(a))),
        (Rsqrt, Type::F32) => vector(|[a]| canonical((1.0 / f64::from(single(a)).sqrt()) as f32)),
        (Ex2, Type::F32) => vector(|[a]| canonical(exp2(single(a)))),
        (Neg, Type::F32) => vector(|[a]| canonical(-single(a))),
        (Abs, Type::F32) => vector(|[a]| canonical(single(a).abs())),
        (Min(USUAL), Type::F32) => vector(|[a, b]| extreme(a, b, true)),
        (Max(USUAL), Type::F32) => vector(|[a, b]| extreme(a, b, false)),
        (Add, Type::F64) => on_doubles(|a, b| with_payload(a + b, [b, a])),
        (Sub, Type::F64) => on_doubles(|a, b| with_payload(a - b, [b, a])),
        (Mul, Type::F64) => on_doubles(|a, b| with_payload(a * b, [b, a])),
        (Div, Type::F64) => on_doubles(|a, b| with_payload(a / b, [a, b])),
        (Sqrt, Type::F64) => vector(|[a, b]| with_payload(double(a, b).sqrt(), [double(a, b)])),
        (Fma, Type::F64) => vector(|[a, a_high, b, b_high, c, c_high]| {
            let a = double(a, a_high);
            let b = double(b, b_high);
            let c = double(c, c_high);
            with_payload(a.mul_add(b, c), [b, c, a])
        }),
        _ => return narrow::find(op, ty),
    })
}

fn on_doubles<const OUTS: usize>(f: impl Fn(f64, f64) -> [u32; OUTS] + Send + Sync + 'static) -> Kernel {
    vector(move |[a, a_high, b, b_high]| f(double(a, a_high), double(b, b_high)))
}

#[inline(always)]
fn whole(value: f32, least: f64, most: f64) -> [u32; 1] {
    [if value.is_nan() { 0 } else { low_word(f64::from(value).max(least).min(most)) }]
}

/// Rounding to the nearest, where it must.
fn conversion(to: Type, from: Type) -> Option<Kernel> {
    Some(match (to, from) {
        (Type::F32, Type::S32) => vector(|[a]| [(a as i32 as f32).to_bits()]),
        (Type::F32, Type::U32) => vector(|[a]| [(a as f32).to_bits()]),
        (Type::F64, Type::S32) => vector(|[a]| split(f64::from(a as i32).to_bits())),
        (Type::F64, Type::F32) => vector(|[a]| split(f64::from(single(a)).to_bits())),
        (Type::F32, Type::F64) => vector(|[a, b]| [(double(a, b) as f32).to_bits()]),
        _ => return narrow::conversion(to, from),
    })
}

/// Of a single, to a whole number.
fn integral(rounding: Rounding, to: Type) -> Option<Kernel> {
    let (least, most) = if to == Type::S32 { (i32::MIN.into(), i32::MAX.into()) } else { (0.0, u32::MAX.into()) };
    Some(match (rounding, to) {
        (Rounding::Zero, Type::S32 | Type::U32) => vector(move |[a]| whole(single(a).trunc(), least, most)),
        (Rounding::Nearest, Type::S32 | Type::U32) => vector(move |[a]| whole(single(a), least, most)),
        (Rounding::Zero, Type::F32) => vector(|[a]| canonical(single(a).trunc())),
        (Rounding::Nearest, Type::F32) => vector(|[a]| canonical(single(a).round_ties_even())),
        (Rounding::Down, Type::F32) => vector(|[a]| canonical(single(a).floor())),
        _ => return None,
    })
}

/// Gives only the first destination.
pub(super) fn comparison(relation: Relation, ty: Type) -> Option<Kernel> {
    let [less, equal, greater, unordered] =
        [relation.less, relation.equal, relation.greater, relation.unordered].map(u32::from);
    let pick = move |is_less: bool, is_equal: bool, is_greater: bool| {
        let is_unordered = !(is_less | is_equal | is_greater);
        let some = u32::from(is_less) & less | u32::from(is_equal) & equal | u32::from(is_greater) & greater;
        [some | u32::from(is_unordered) & unordered]
    };
    // Flipping its sign bit puts a signed number in unsigned order.
    let flip = u32::from(ty.is_signed()) << ((ty.bits() - 1) % 32);
    let kernel = match ty {
        Type::F32 => vector(move |[a, b]| pick(single(a) < single(b), single(a) == single(b), single(a) > single(b))),
        Type::F64 => on_doubles(move |a, b| pick(a < b, a == b, a > b)),
        _ if ty.is_float() => return None,
        _ if relation == Relation::EQUAL && ty.bits() <= 32 => vector(|[a, b]| [(a == b).into()]),
        _ if ty.bits() <= 32 => vector(move |[a, b]| pick(a ^ flip < b ^ flip, a == b, a ^ flip > b ^ flip)),
        _ => vector(move |[a, a_high, b, b_high]| {
            let is_less = (a_high ^ flip < b_high ^ flip) | ((a_high == b_high) & (a < b));
            let is_equal = (a_high == b_high) & (a == b);
            pick(is_less, is_equal, !(is_less | is_equal))
        }),
    };
    Some(if ty.is_float() { kernel } else { kernel.shaped(Question::shape_of(relation, ty)) })
}

pub fn find(op: Op) -> Option<Kernel> {
    const FLUSHING: Finish = Finish { flushes: true, ..Finish::PLAIN };
    const ROUNDING_DOWN: Finish = Finish { rounding: Rounding::Down, ..Finish::PLAIN };
    const SATURATING: Finish = Finish { saturates: true, ..Finish::PLAIN };
    match op {
        Op::Integer(op, ty) => integer(op, ty),
        Op::Select(ty) => selection(ty),
        Op::Float(op, ty, Finish::PLAIN) => float(op, ty),
        Op::Float(op, Type::F32, FLUSHING) => flushing(op),
        Op::Float(FloatOp::Fma, Type::F32, ROUNDING_DOWN) => {
            Some(vector(|[a, b, c]| fma_rounding_down(single(a), single(b), single(c))))
        }
        Op::Compare(Comparison { relation, ty, result: Type::Pred, joined: None, flushes: false }) => {
            comparison(relation, ty)
        }
        Op::Convert { to, from, finish: Finish::PLAIN, is_integral: false } => conversion(to, from),
        Op::Convert { to: Type::F32, from: Type::F32, finish: SATURATING, is_integral: false } => {
            Some(vector(|[a]| [if single(a) > 0.0 { a.min(0x3f80_0000) } else { 0 }]))
        }
        Op::Convert { to, from: Type::F32, finish, is_integral: true }
            if finish == Finish { rounding: finish.rounding, ..Finish::PLAIN } =>
        {
            integral(finish.rounding, to)
        }
        _ => None,
    }
}

/// `(seed << lane) + addend`, which makes each of the `%lanemask` registers.
pub fn lane_mask(seed: u32, addend: u32) -> Kernel {
    vector(move |[lane]| [seed.wrapping_shl(lane).wrapping_add(addend)])
}

/// The address of each lane's element of a matrix, from the matrix's address and stride and the lane's number.
/// `places` has each lane's line in memory, and its index in that line.
pub fn element_address(places: [(u32, u32); 32], element_bits: u32) -> Kernel {
    vector(move |[low, high, stride, lane]| {
        let (line, index) = places[lane as usize % 32];
        let elements = unsigned_product(line, stride) + u64::from(index);
        sum64([low, high], split(elements * u64::from(element_bits) / 8))
    })
}
