//! Vector forms of arithmetic on halves and bfloat16, with no branch and no help from the processor.

use lanewise_ptx::Type;
use lanewise_ptx::op::FloatOp;

use super::Kernel;
use super::kernel::vector;

const NAN: u32 = 0x7fff;

/// From the lowest 16 bits.
#[inline(always)]
pub fn widen<const IS_HALF: bool>(bits: u32) -> f32 {
    if !IS_HALF {
        return f32::from_bits(bits << 16);
    }
    let rest = bits & 0x7fff;
    let subnormal = (rest as i32 as f32 * (1.0 / (1 << 24) as f32)).to_bits();
    let other = (rest << 13).wrapping_add(if rest >= 0x7c00 { 224 << 23 } else { 112 << 23 });
    f32::from_bits((bits & 0x8000) << 16 | if rest < 0x400 { subnormal } else { other })
}

/// To the nearest, with ties to even.
#[inline(always)]
pub fn narrow<const IS_HALF: bool>(value: f32) -> u32 {
    let sign = value.to_bits() >> 16 & 0x8000;
    let rest = value.to_bits() & 0x7fff_ffff;
    let rounded =
        |dropped: u32| rest.wrapping_add((1 << (dropped - 1)) - 1).wrapping_add(rest >> dropped & 1) >> dropped;
    // Adding one half leaves a subnormal half's bits at the bottom of a single.
    let subnormal = (value.abs() + 0.5).to_bits() & 0x7ff;
    let half = if rest < 113 << 23 { subnormal } else { rounded(13).wrapping_sub(112 << 10).min(0x7c00) };
    if value.is_nan() { NAN } else { sign | if IS_HALF { half } else { rounded(16) } }
}

/// The nearest double to `a * b + c`, and its error.
#[inline(always)]
pub fn fused(a: f32, b: f32, c: f32) -> (f64, f64) {
    let product = f64::from(a) * f64::from(b);
    let addend = f64::from(c);
    let sum = product + addend;
    let taken = sum - product;
    (sum, (product - (sum - taken)) + (addend - taken))
}

/// Goes by way of a single that is odd if it is inexact, so that the second rounding sees no false tie.
#[inline(always)]
fn fma<const IS_HALF: bool>(a: u32, b: u32, c: u32) -> u32 {
    let (sum, error) = fused(widen::<IS_HALF>(a), widen::<IS_HALF>(b), widen::<IS_HALF>(c));
    let nearest = sum as f32;
    let shortfall = ((sum - f64::from(nearest)) + error) * 1f64.copysign(sum);
    let is_above = u32::from(shortfall < 0.0);
    let is_below = u32::from(shortfall > 0.0);
    narrow::<IS_HALF>(f32::from_bits(nearest.to_bits().wrapping_sub(is_above) | is_above | is_below))
}

fn arithmetic<const IS_HALF: bool, const IS_PAIR: bool>(op: FloatOp) -> Option<Kernel> {
    #[inline(always)]
    fn both<const IS_HALF: bool, const IS_PAIR: bool>(a: u32, b: u32, c: u32) -> [u32; 1] {
        [fma::<IS_HALF>(a, b, c) | if IS_PAIR { fma::<IS_HALF>(a >> 16, b >> 16, c >> 16) << 16 } else { 0 }]
    }
    let one = if IS_HALF { 0x3c00_3c00 } else { 0x3f80_3f80 };
    let signs = 0x8000_8000;
    let flip = if op == FloatOp::Sub { signs } else { 0 };
    Some(match op {
        FloatOp::Add | FloatOp::Sub => vector(
            #[inline(always)]
            move |[a, b]| both::<IS_HALF, IS_PAIR>(a, one, b ^ flip),
        ),
        FloatOp::Mul => vector(
            #[inline(always)]
            move |[a, b]| both::<IS_HALF, IS_PAIR>(a, b, signs),
        ),
        FloatOp::Fma => vector(
            #[inline(always)]
            |[a, b, c]| both::<IS_HALF, IS_PAIR>(a, b, c),
        ),
        _ => return None,
    })
}

pub fn find(op: FloatOp, ty: Type) -> Option<Kernel> {
    match ty {
        Type::F16 => arithmetic::<true, false>(op),
        Type::F16x2 => arithmetic::<true, true>(op),
        Type::Bf16 => arithmetic::<false, false>(op),
        Type::Bf16x2 => arithmetic::<false, true>(op),
        _ => None,
    }
}

/// A `cvt` that rounds to the nearest, or not at all.
pub fn conversion(to: Type, from: Type) -> Option<Kernel> {
    let single = f32::from_bits;
    Some(match (to, from) {
        (Type::F32, Type::Bf16) => vector(|[a]| [a << 16]),
        (Type::F32, Type::F16) => {
            vector(|[a]| [if a & 0x7fff > 0x7c00 { 0x7fff_ffff } else { widen::<true>(a).to_bits() }])
        }
        (Type::F16, Type::F32) => vector(move |[a]| [narrow::<true>(single(a))]),
        (Type::Bf16, Type::F32) => vector(move |[a]| [narrow::<false>(single(a))]),
        (Type::F16x2, Type::F32) => vector(move |[a, b]| [narrow::<true>(single(a)) << 16 | narrow::<true>(single(b))]),
        (Type::Bf16x2, Type::F32) => {
            vector(move |[a, b]| [narrow::<false>(single(a)) << 16 | narrow::<false>(single(b))])
        }
        _ => return None,
    })
}
