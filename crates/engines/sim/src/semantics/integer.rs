//! Integer arithmetic, logic and bit fields.

use lanewise_ptx::Type;
use lanewise_ptx::op::{Carry, CarryOp, IntegerOp, Part, Permutation, Video, VideoOp};

use super::convert::{number, saturate};
use super::{Formula, extend, ones};

const U32: Type = Type::U32;

fn doubled(ty: Type) -> Option<Type> {
    match ty {
        Type::U16 => Some(Type::U32),
        Type::S16 => Some(Type::S32),
        Type::U32 => Some(Type::U64),
        Type::S32 => Some(Type::S64),
        _ => None,
    }
}

/// The part of a product that `mul`, `mad` and their 24-bit forms keep.
fn product(ty: Type, part: Part, is_24_bit: bool) -> impl Fn(u64, u64) -> u64 {
    let (bits, high_shift) = if is_24_bit { (24, 16) } else { (ty.bits(), ty.bits()) };
    let shift = if part == Part::High { high_shift } else { 0 };
    let factor = move |value| number(ty, extend(value, bits, ty.is_signed()));
    move |a, b| (factor(a).wrapping_mul(factor(b)) >> shift) as u64
}

/// The result and the carry out of an instruction in a carry chain. Both take the carry in as their last operand.
/// A subtraction adds the complement, so its flag is set where there was no borrow.
pub fn carrying(Carry { op, ty, takes: takes_carry, .. }: Carry) -> [Formula; 2] {
    let part = if let CarryOp::Mad(part) = op { Some(part) } else { None };
    let multiplies = part.is_some();
    let subtracts = op == CarryOp::Sub;
    let sources = &[ty, ty, ty, Type::Pred][usize::from(!multiplies)..];
    [(ty, 0), (Type::Pred, ty.bits())].map(|(result, shift)| {
        let product = product(ty, part.unwrap_or(Part::Low), false);
        Formula::new(result, sources, move |[a, b, c, d]| {
            let (a, b, carry) = if multiplies { (product(a, b), c, d) } else { (a, if subtracts { !b } else { b }, c) };
            let carry = if takes_carry { carry } else { subtracts.into() };
            ([a, b, carry].map(|term| u128::from(term & ones(ty.bits()))).iter().sum::<u128>() >> shift) as u64
        })
    })
}

fn field_extract(ty: Type, a: u64, position: u64, length: u64) -> u64 {
    let limit = if ty.bits() == 64 { u64::MAX } else { 0xff };
    let position = position & limit;
    let length = (length & limit).min(64) as u32;
    let shifted = (number(ty, a) >> position.min(64)) as u64;
    if length == 0 { 0 } else { extend(shifted, length, ty.is_signed()) }
}

fn field_mask(position: u64, length: u64) -> u64 {
    (((1u128 << length.min(64)) - 1) << position.min(64)) as u64
}

fn nth_set_bit(mask: u64, base: u64, offset: i64) -> u64 {
    let is_set = |bit: &u64| *bit < 32 && mask >> bit & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base.min(31)).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}

fn permute(mode: Option<Permutation>) -> Formula {
    Formula::new(U32, &[U32; 3], move |[a, b, c, _]| {
        let selectors = mode.map_or(c, |mode| mode.0[c as usize & 3].into());
        (0..4).fold(0, |word, index| {
            let selector = selectors >> (4 * index);
            let byte = ((b << 32 | a) >> (8 * (selector & 7))) as u8;
            word | u64::from(if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }) << (8 * index)
        })
    })
}

fn element(word: u64, index: u32, bits: u32, is_signed: bool) -> i64 {
    extend(word >> (index * bits), bits, is_signed) as i64
}

/// Of `count` elements of the first factor, with as many bytes of the second from its `first` on.
fn dot_product([a_type, b_type]: [Type; 2], count: u32, first: u32) -> Formula {
    Formula::new(U32, &[U32; 3], move |[a, b, c, _]| {
        let term = |at| element(a, at, 32 / count, a_type.is_signed()) * element(b, first + at, 8, b_type.is_signed());
        c.wrapping_add_signed((0..count).map(term).sum())
    })
}

pub fn paired(op: IntegerOp, half: Type) -> Option<Formula> {
    let formula = formula(op, half).filter(|formula| formula.sources.len() == 2)?;
    Some(Formula::new(U32, &[U32; 2], move |[a, b, ..]| {
        formula.apply([a, b, 0, 0]) | formula.apply([a >> 16, b >> 16, 0, 0]) << 16
    }))
}

/// With no selectors on their operands.
pub fn video(Video { op, count, is_signed: [result_sign, a_sign, b_sign], sums, saturates }: Video) -> Formula {
    let bits = 32 / count;
    let combine = move |a: i64, b: i64| match op {
        VideoOp::Add => a + b,
        VideoOp::Sub => a - b,
        VideoOp::Average => (a + b + i64::from(a + b >= 0)) >> 1,
        VideoOp::AbsoluteDifference => (a - b).abs(),
        VideoOp::Min => a.min(b),
        VideoOp::Max => a.max(b),
        VideoOp::Set(relation) => relation.holds(Some(a.cmp(&b))).into(),
    };
    Formula::new(U32, &[U32; 3], move |[a, b, c, _]| {
        let results = (0..count).map(|at| combine(element(a, at, bits, a_sign), element(b, at, bits, b_sign)));
        if sums {
            return c.wrapping_add_signed(results.sum());
        }
        let narrow =
            |value: i64| if saturates { saturate(value.into(), bits, result_sign) } else { value as u64 & ones(bits) };
        results.rev().fold(0, |word, result| word << bits | narrow(result))
    })
}

fn multiplication(ty: Type, part: Part, is_24_bit: bool) -> Option<Formula> {
    let wide = if part == Part::Wide { doubled(ty)? } else { ty };
    let product = product(ty, part, is_24_bit);
    Some(Formula::new(wide, &[ty; 2], move |[a, b, ..]| product(a, b)))
}

fn multiply_add(ty: Type, part: Part, is_24_bit: bool, fit: fn(i128) -> u64) -> Option<Formula> {
    let wide = if part == Part::Wide { doubled(ty)? } else { ty };
    let product = product(ty, part, is_24_bit);
    Some(Formula::new(wide, &[ty, ty, wide], move |[a, b, c, _]| fit(number(ty, product(a, b)) + number(ty, c))))
}

pub fn formula(op: IntegerOp, ty: Type) -> Option<Formula> {
    use IntegerOp::*;
    let bits = Some(ty.bits()).filter(|&bits| bits <= 64)?;
    let value = move |operand| number(ty, operand);
    let amount = |operand: u64, clamps: bool| if clamps { operand.min(32) } else { operand & 31 };
    let wrapped: fn(i128) -> u64 = |sum| sum as u64;
    let saturated: fn(i128) -> u64 = |sum| saturate(sum, 32, true);
    Some(match op {
        Add => Formula::new(ty, &[ty; 2], |[a, b, ..]| a.wrapping_add(b)),
        AddSaturating => Formula::new(ty, &[ty; 2], move |[a, b, ..]| saturated(value(a) + value(b))),
        Sub => Formula::new(ty, &[ty; 2], |[a, b, ..]| a.wrapping_sub(b)),
        SubSaturating => Formula::new(ty, &[ty; 2], move |[a, b, ..]| saturated(value(a) - value(b))),
        Mul(part) => multiplication(ty, part, false)?,
        Mul24(part) => multiplication(ty, part, true)?,
        Mad(part) => multiply_add(ty, part, false, wrapped)?,
        MadSaturating => multiply_add(ty, Part::High, false, saturated)?,
        Mad24(part) => multiply_add(ty, part, true, wrapped)?,
        Mad24Saturating => multiply_add(ty, Part::High, true, saturated)?,
        Sad => Formula::new(ty, &[ty; 3], move |[a, b, c, _]| ((value(a) - value(b)).abs() + value(c)) as u64),
        Div => Formula::new(ty, &[ty; 2], move |[a, b, ..]| match b {
            0 => u64::MAX,
            _ if ty.is_signed() => (a as i64).wrapping_div(b as i64) as u64,
            _ => a / b,
        }),
        Rem => Formula::new(ty, &[ty; 2], move |[a, b, ..]| match b {
            0 => u64::MAX,
            _ if ty.is_signed() => (a as i64).wrapping_rem(b as i64) as u64,
            _ => a % b,
        }),
        Abs => Formula::new(ty, &[ty], |[a, ..]| (a as i64).unsigned_abs()),
        Neg => Formula::new(ty, &[ty], |[a, ..]| a.wrapping_neg()),
        Min => Formula::new(ty, &[ty; 2], move |[a, b, ..]| value(a).min(value(b)) as u64),
        Max => Formula::new(ty, &[ty; 2], move |[a, b, ..]| value(a).max(value(b)) as u64),
        MinRelu => Formula::new(ty, &[ty; 2], move |[a, b, ..]| value(a).min(value(b)).max(0) as u64),
        MaxRelu => Formula::new(ty, &[ty; 2], move |[a, b, ..]| value(a).max(value(b)).max(0) as u64),
        Dp4a { second } => dot_product([ty, second], 4, 0),
        Dp2a { second, part } => dot_product([ty, second], 2, if part == Part::High { 2 } else { 0 }),
        And => Formula::new(ty, &[ty; 2], |[a, b, ..]| a & b),
        Or => Formula::new(ty, &[ty; 2], |[a, b, ..]| a | b),
        Xor => Formula::new(ty, &[ty; 2], |[a, b, ..]| a ^ b),
        Not => Formula::new(ty, &[ty], |[a, ..]| !a),
        Cnot => Formula::new(ty, &[ty], |[a, ..]| (a == 0).into()),
        Lop3 => Formula::new(ty, &[ty; 4], |[a, b, c, table]| {
            let pick = |word: u64, wanted: u64| if wanted == 0 { !word } else { word };
            let terms = (0..8).filter(|row| table >> row & 1 == 1);
            terms.fold(0, |word, row| word | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
        }),
        Shl => Formula::new(ty, &[ty, U32], |[a, b, ..]| a.unbounded_shl(b as u32)),
        Shr => Formula::new(ty, &[ty, U32], move |[a, b, ..]| (value(a) >> b.min(64)) as u64),
        Shf { is_left: true, clamps } => {
            Formula::new(ty, &[U32; 3], move |[a, b, c, _]| (b << 32 | a) << amount(c, clamps) >> 32)
        }
        Shf { clamps, .. } => Formula::new(ty, &[U32; 3], move |[a, b, c, _]| (b << 32 | a) >> amount(c, clamps)),
        Popc => Formula::new(U32, &[ty], |[a, ..]| a.count_ones().into()),
        Clz => Formula::new(U32, &[ty], move |[a, ..]| (a.leading_zeros() + bits - 64).into()),
        Brev => Formula::new(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        Bfind { gives_shift } => Formula::new(U32, &[ty], move |[a, ..]| {
            let highest = if value(a) < 0 { !a } else { a }.checked_ilog2();
            highest.map_or(u32::MAX, |bit| if gives_shift { bits - 1 - bit } else { bit }).into()
        }),
        Fns => Formula::new(U32, &[U32, U32, Type::S32], |[a, b, c, _]| nth_set_bit(a, b, c as i64)),
        Bfe => Formula::new(ty, &[ty, U32, U32], move |[a, b, c, _]| field_extract(ty, a, b, c)),
        Bfi => Formula::new(ty, &[ty, ty, U32, U32], move |[a, b, c, d]| {
            let limit = if bits == 64 { u64::MAX } else { 0xff };
            let mask = field_mask(c & limit, d & limit);
            a.unbounded_shl((c & limit) as u32) & mask | b & !mask
        }),
        Bmsk { clamps } => {
            Formula::new(ty, &[U32; 2], move |[a, b, ..]| field_mask(amount(a, clamps), amount(b, clamps)))
        }
        Szext { clamps } => Formula::new(ty, &[ty, U32], move |[a, b, ..]| field_extract(ty, a, 0, amount(b, clamps))),
        Prmt(mode) => permute(mode),
    })
}
