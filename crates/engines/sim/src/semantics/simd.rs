//! Forms of the common instructions that the compiler turns into vector code. Each gives the same bits as the
//! instruction's [`super::formula`], and the sweep holds both to a GPU's.

use lanewise_ptx::{Instruction, Type};

use super::compare::{EQUAL, GREATER, LESS, UNORDERED, relation};
use super::kernel::vector;
use super::{Kernel, Shape, narrow};
use crate::rows::{join, split};

pub fn not() -> Kernel {
    vector(|[a]| [a ^ 1]).shaped(Shape::Not)
}

pub fn sign_of() -> Kernel {
    vector(|[a]| [(a as i32 >> 31) as u32]).shaped(Shape::SignOf)
}

pub fn add32() -> Kernel {
    vector(|[a, b]| [a.wrapping_add(b)])
}

#[inline(always)]
fn sum64([a, a_high]: [u32; 2], [b, b_high]: [u32; 2]) -> [u32; 2] {
    let low = a.wrapping_add(b);
    [low, a_high.wrapping_add(b_high).wrapping_add((low < a).into())]
}

pub fn add64() -> Kernel {
    vector(|[a, a_high, b, b_high]| sum64([a, a_high], [b, b_high])).shaped(Shape::Add64)
}

/// A 64-bit base plus a 32-bit index shifted left by 1 to 31.
pub fn index(shift: u32, is_signed: bool) -> Kernel {
    let (up, down) = (shift & 31, (32 - shift) & 31);
    if is_signed {
        vector(move |[low, high, index]| sum64([low, high], [index << up, (index as i32 >> down) as u32]))
    } else {
        vector(move |[low, high, index]| sum64([low, high], [index << up, index >> down]))
    }
}

/// Some bits of a word, extended to `width` bits.
pub fn extract(position: u32, bits: u32, is_signed: bool, width: u32) -> Kernel {
    let (up, down, mask) = ((32 - position - bits) & 31, (32 - bits) & 31, u32::MAX >> (32 - width));
    if is_signed {
        vector(move |[a]| [((a << up) as i32 >> down) as u32 & mask])
    } else {
        vector(move |[a]| [a << up >> down])
    }
}

/// The first word, with some of its bits replaced by the lowest of the second.
pub fn insert(position: u32, bits: u32) -> Kernel {
    let (position, mask) = (position & 31, u32::MAX >> (32 - bits) << position);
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

fn bitwise(opcode: &str, ty: Type) -> Option<Kernel> {
    Some(match (opcode, ty.bits()) {
        ("and", ..=32) => vector(|[a, b]| [a & b]),
        ("or", ..=32) => vector(|[a, b]| [a | b]),
        ("xor", ..=32) => vector(|[a, b]| [a ^ b]),
        ("selp", ..=32) => vector(|[a, b, c]| [if c != 0 { a } else { b }]),
        ("not", 1) => not(),
        ("not", 32) => vector(|[a]| [!a]),
        ("and", 64) => vector(|[a, b, c, d]| [a & c, b & d]),
        ("or", 64) => vector(|[a, b, c, d]| [a | c, b | d]),
        ("xor", 64) => vector(|[a, b, c, d]| [a ^ c, b ^ d]),
        ("selp", 64) => vector(|[a, b, c, d, p]| [if p != 0 { a } else { c }, if p != 0 { b } else { d }]),
        _ => return None,
    })
}

fn integer(name: &str, ty: Type) -> Option<Kernel> {
    Some(match (name, ty.bits(), ty.is_signed()) {
        ("add", 16, _) => vector(|[a, b]| [a.wrapping_add(b) & 0xffff]),
        ("sub", 16, _) => vector(|[a, b]| [a.wrapping_sub(b) & 0xffff]),
        ("shl", 16, _) => vector(|[a, b]| [a.unbounded_shl(b) & 0xffff]),
        ("add", 32, _) => add32(),
        ("sub", 32, _) => vector(|[a, b]| [a.wrapping_sub(b)]),
        ("neg", 32, _) => vector(|[a]| [a.wrapping_neg()]),
        ("abs", 32, _) => vector(|[a]| [(a as i32).unsigned_abs()]),
        ("mul.lo", 32, _) => vector(|[a, b]| [a.wrapping_mul(b)]),
        ("mad.lo", 32, _) => vector(|[a, b, c]| [a.wrapping_mul(b).wrapping_add(c)]),
        ("mul.hi", 32, true) => vector(|[a, b]| [(signed_product(a, b) >> 32) as u32]),
        ("mul.hi", 32, false) => vector(|[a, b]| [(unsigned_product(a, b) >> 32) as u32]),
        ("mul.wide", 32, true) => vector(|[a, b]| split(signed_product(a, b))),
        ("mul.wide", 32, false) => vector(|[a, b]| split(unsigned_product(a, b))),
        ("mad.wide", 32, true) => vector(|[a, b, low, high]| sum64(split(signed_product(a, b)), [low, high])),
        ("mad.wide", 32, false) => vector(|[a, b, low, high]| sum64(split(unsigned_product(a, b)), [low, high])),
        ("div", 32, true) => vector(|[a, b]| unless_zero(b, quotient(a, b, true))),
        ("div", 32, false) => vector(|[a, b]| unless_zero(b, quotient(a, b, false))),
        ("rem", 32, true) => vector(|[a, b]| unless_zero(b, a.wrapping_sub(quotient(a, b, true).wrapping_mul(b)))),
        ("rem", 32, false) => vector(|[a, b]| unless_zero(b, a.wrapping_sub(quotient(a, b, false).wrapping_mul(b)))),
        ("min", 32, true) => vector(|[a, b]| [(a as i32).min(b as i32) as u32]),
        ("max", 32, true) => vector(|[a, b]| [(a as i32).max(b as i32) as u32]),
        ("min", 32, false) => vector(|[a, b]| [a.min(b)]),
        ("max", 32, false) => vector(|[a, b]| [a.max(b)]),
        ("shl", 32, _) => vector(|[a, b]| [a.unbounded_shl(b)]),
        ("shr", 32, true) => vector(|[a, b]| [(a as i32).wrapping_shr(b.min(31)) as u32]),
        ("bfe", 32, false) => vector(|[a, b, c]| [a.unbounded_shr(b & 0xff) & !u32::MAX.unbounded_shl(c & 0xff)]),
        ("shr", 16 | 32, false) => vector(|[a, b]| [a.unbounded_shr(b)]),
        ("popc", 32, _) => vector(|[a]| [a.count_ones()]),
        ("add", 64, _) => add64(),
        ("sub", 64, _) => vector(|[a, b, c, d]| [a.wrapping_sub(c), b.wrapping_sub(d).wrapping_sub((a < c).into())]),
        ("mul.lo", 64, _) => {
            vector(|[a, b, c, d]| split(join(a, b).wrapping_mul(join(c, d)))).shaped(Shape::Multiply64)
        }
        ("shl", 64, _) => vector(|[a, b, c]| split(join(a, b).unbounded_shl(c))).shaped(Shape::ShiftLeft64),
        ("shr", 64, true) => vector(|[a, b, c]| split((join(a, b) as i64).wrapping_shr(c.min(63)) as u64)),
        ("shr", 64, false) => vector(|[a, b, c]| split(join(a, b).unbounded_shr(c))),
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
    let (sum, error) = (-sum, -error);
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
    let (result, doubled) = (a.mul_add(b, c), (a + a).mul_add(b, c + c));
    canonical(if doubled.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(result) } else { flushed(result.to_bits()) })
}

/// Taylor's series of `e^(x ln 2)` around the nearest whole number, good to a hundredth of a single's last place.
#[inline(always)]
fn exp2(a: f32) -> f32 {
    let x = f64::from(a).clamp(-200.0, 200.0);
    let (rest, mut sum) = ((x - x.round_ties_even()) * std::f64::consts::LN_2, 1.0);
    for inverse in [1.0 / 8.0, 1.0 / 7.0, 1.0 / 6.0, 1.0 / 5.0, 1.0 / 4.0, 1.0 / 3.0, 1.0 / 2.0, 1.0] {
        sum = 1.0 + sum * (rest * inverse);
    }
    (sum * double(0, low_word(x).wrapping_add(1023) << 20)) as f32
}

fn float(name: &str, ty: Type) -> Option<Kernel> {
    Some(match (name, ty) {
        ("add", Type::F32) => vector(|[a, b]| canonical(single(a) + single(b))),
        ("sub", Type::F32) => vector(|[a, b]| canonical(single(a) - single(b))),
        ("mul", Type::F32) => vector(|[a, b]| canonical(single(a) * single(b))),
        ("div" | "div.full", Type::F32) => vector(|[a, b]| canonical(single(a) / single(b))),
        ("fma", Type::F32) => vector(|[a, b, c]| canonical(single(a).mul_add(single(b), single(c)))),
        ("fma.rm", Type::F32) => vector(|[a, b, c]| fma_rounding_down(single(a), single(b), single(c))),
        ("sqrt" | "sqrt.approx", Type::F32) => vector(|[a]| canonical(single(a).sqrt())),
        ("rcp" | "rcp.approx", Type::F32) => vector(|[a]| canonical(1.0 / single(a))),
        ("rsqrt.approx", Type::F32) => vector(|[a]| canonical((1.0 / f64::from(single(a)).sqrt()) as f32)),
        ("add.ftz", Type::F32) => vector(|[a, b]| canonical(flushed((flushed(a) + flushed(b)).to_bits()))),
        ("sub.ftz", Type::F32) => vector(|[a, b]| canonical(flushed((flushed(a) - flushed(b)).to_bits()))),
        ("mul.ftz", Type::F32) => vector(|[a, b]| fma_flushing(flushed(a), flushed(b), -0.0)),
        ("fma.ftz", Type::F32) => vector(|[a, b, c]| fma_flushing(flushed(a), flushed(b), flushed(c))),
        ("rcp.approx.ftz", Type::F32) => vector(|[a]| canonical(flushed((1.0 / flushed(a)).to_bits()))),
        ("ex2.approx", Type::F32) => vector(|[a]| canonical(exp2(single(a)))),
        ("ex2.approx.ftz", Type::F32) => vector(|[a]| canonical(flushed(exp2(single(a)).to_bits()))),
        ("neg", Type::F32) => vector(|[a]| canonical(-single(a))),
        ("abs", Type::F32) => vector(|[a]| canonical(single(a).abs())),
        ("min", Type::F32) => vector(|[a, b]| extreme(a, b, true)),
        ("max", Type::F32) => vector(|[a, b]| extreme(a, b, false)),
        ("add", Type::F64) => on_doubles(|a, b| with_payload(a + b, [b, a])),
        ("sub", Type::F64) => on_doubles(|a, b| with_payload(a - b, [b, a])),
        ("mul", Type::F64) => on_doubles(|a, b| with_payload(a * b, [b, a])),
        ("div", Type::F64) => on_doubles(|a, b| with_payload(a / b, [a, b])),
        ("sqrt", Type::F64) => vector(|[a, b]| with_payload(double(a, b).sqrt(), [double(a, b)])),
        ("fma", Type::F64) => vector(|[a, a_high, b, b_high, c, c_high]| {
            let (a, b, c) = (double(a, a_high), double(b, b_high), double(c, c_high));
            with_payload(a.mul_add(b, c), [b, c, a])
        }),
        _ => return narrow::find(name, ty),
    })
}

fn on_doubles<const OUTS: usize>(f: impl Fn(f64, f64) -> [u32; OUTS] + Send + Sync + 'static) -> Kernel {
    vector(move |[a, a_high, b, b_high]| f(double(a, a_high), double(b, b_high)))
}

#[inline(always)]
fn whole(value: f32, least: f64, most: f64) -> [u32; 1] {
    [if value.is_nan() { 0 } else { low_word(f64::from(value).max(least).min(most)) }]
}

fn conversion(name: &str, to: Type, from: Type) -> Option<Kernel> {
    let (least, most) = if to == Type::S32 { (i32::MIN.into(), i32::MAX.into()) } else { (0.0, u32::MAX.into()) };
    Some(match (name, to, from) {
        ("cvt", Type::F32, Type::S32) => vector(|[a]| [(a as i32 as f32).to_bits()]),
        ("cvt", Type::F32, Type::U32) => vector(|[a]| [(a as f32).to_bits()]),
        ("cvt", Type::F64, Type::S32) => vector(|[a]| split(f64::from(a as i32).to_bits())),
        ("cvt", Type::F64, Type::F32) => vector(|[a]| split(f64::from(single(a)).to_bits())),
        ("cvt", Type::F32, Type::F64) => vector(|[a, b]| [(double(a, b) as f32).to_bits()]),
        ("cvt", ..) => return narrow::conversion(to, from),
        ("cvt.rzi", Type::S32 | Type::U32, Type::F32) => vector(move |[a]| whole(single(a).trunc(), least, most)),
        ("cvt.rni", Type::S32 | Type::U32, Type::F32) => vector(move |[a]| whole(single(a), least, most)),
        ("cvt.rzi", Type::F32, Type::F32) => vector(|[a]| canonical(single(a).trunc())),
        ("cvt.rni", Type::F32, Type::F32) => vector(|[a]| canonical(single(a).round_ties_even())),
        ("cvt.rmi", Type::F32, Type::F32) => vector(|[a]| canonical(single(a).floor())),
        ("cvt.sat", Type::F32, Type::F32) => vector(|[a]| [if single(a) > 0.0 { a.min(0x3f80_0000) } else { 0 }]),
        _ => return None,
    })
}

/// Gives only the first destination.
fn comparison(relation: u8, ty: Type) -> Option<Kernel> {
    let [less, equal, greater, unordered] = [LESS, EQUAL, GREATER, UNORDERED].map(|bit| u32::from(relation & bit != 0));
    let pick = move |is_less: bool, is_equal: bool, is_greater: bool| {
        let is_unordered = !(is_less | is_equal | is_greater);
        let some = u32::from(is_less) & less | u32::from(is_equal) & equal | u32::from(is_greater) & greater;
        [some | u32::from(is_unordered) & unordered]
    };
    // Flipping its sign bit puts a signed number in unsigned order.
    let flip = u32::from(ty.is_signed()) << ((ty.bits() - 1) % 32);
    Some(match ty {
        Type::F32 => vector(move |[a, b]| pick(single(a) < single(b), single(a) == single(b), single(a) > single(b))),
        Type::F64 => on_doubles(move |a, b| pick(a < b, a == b, a > b)),
        _ if ty.is_float() => return None,
        _ if relation == EQUAL && ty.bits() <= 32 => vector(|[a, b]| [(a == b).into()]),
        _ if ty.bits() <= 32 => vector(move |[a, b]| pick(a ^ flip < b ^ flip, a == b, a ^ flip > b ^ flip)),
        _ => vector(move |[a, a_high, b, b_high]| {
            let is_less = (a_high ^ flip < b_high ^ flip) | ((a_high == b_high) & (a < b));
            let is_equal = (a_high == b_high) & (a == b);
            pick(is_less, is_equal, !(is_less | is_equal))
        }),
    })
}

pub fn find(instruction: &Instruction) -> Option<Kernel> {
    let ty = instruction.ty()?;
    let options = instruction.modifiers.iter().filter(|name| *name != "rn" && Type::from_name(name).is_none());
    let name = options.fold(instruction.opcode.clone(), |name, option| name + "." + option);
    match instruction.opcode.as_str() {
        "setp" if instruction.modifiers.len() == 2 => comparison(relation(instruction)?, ty),
        "cvt" => conversion(&name, ty, instruction.types().nth(1)?),
        _ => bitwise(&name, ty).or_else(|| if ty.is_float() { float(&name, ty) } else { integer(&name, ty) }),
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
