//! Integer arithmetic, logic and bit fields.

use lanewise_ptx::{Instruction, Type};

use super::compare::{holds, relation};
use super::convert::{number, saturate};
use super::{Formula, choose, extend, ones};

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
fn product(instruction: &Instruction, ty: Type) -> impl Fn(u64, u64) -> u64 + use<> {
    let is_short = instruction.opcode.ends_with("24");
    let (bits, high_shift) = if is_short { (24, 16) } else { (ty.bits(), ty.bits()) };
    let shift = if instruction.has("hi") { high_shift } else { 0 };
    let factor = move |value| number(ty, extend(value, bits, ty.is_signed()));
    move |a, b| (factor(a).wrapping_mul(factor(b)) >> shift) as u64
}

/// The result and the carry out of an instruction in a carry chain. Both take the carry in as their last operand.
/// A subtraction adds the complement, so its flag is set where there was no borrow.
pub fn carrying(instruction: &Instruction) -> Option<[Formula; 2]> {
    let ty = instruction.ty()?;
    let (opcode, takes_carry) = (instruction.opcode.get(..3)?, instruction.opcode.ends_with('c'));
    let (multiplies, subtracts) = (opcode == "mad", opcode == "sub");
    let sources = &[ty, ty, ty, Type::Pred][usize::from(!multiplies)..];
    Some([(ty, 0), (Type::Pred, ty.bits())].map(|(result, shift)| {
        let product = product(instruction, ty);
        Formula::new(result, sources, move |[a, b, c, d]| {
            let (a, b, carry) = if multiplies { (product(a, b), c, d) } else { (a, if subtracts { !b } else { b }, c) };
            let carry = if takes_carry { carry } else { subtracts.into() };
            ([a, b, carry].map(|term| u128::from(term & ones(ty.bits()))).iter().sum::<u128>() >> shift) as u64
        })
    }))
}

fn field_extract(ty: Type, a: u64, position: u64, length: u64) -> u64 {
    let limit = if ty.bits() == 64 { u64::MAX } else { 0xff };
    let (position, length) = (position & limit, (length & limit).min(64) as u32);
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

fn permute(instruction: &Instruction) -> Formula {
    let modes = [
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ];
    let mode = choose(instruction, &modes);
    Formula::new(U32, &[U32; 3], move |[a, b, c, _]| {
        let selectors = mode.map_or(c, |selectors| selectors[c as usize & 3]);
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

fn dot_product(instruction: &Instruction) -> Option<Formula> {
    let [a_type, b_type] = instruction.types().collect::<Vec<_>>().try_into().ok()?;
    let (count, first) = (if instruction.opcode == "dp4a" { 4 } else { 2 }, if instruction.has("hi") { 2 } else { 0 });
    Some(Formula::new(U32, &[U32; 3], move |[a, b, c, _]| {
        let term = |at| element(a, at, 32 / count, a_type.is_signed()) * element(b, first + at, 8, b_type.is_signed());
        c.wrapping_add_signed((0..count).map(term).sum())
    }))
}

/// `add`, `min` and `max` on pairs of 16-bit integers.
fn paired(instruction: &Instruction, is_signed: bool) -> Option<Formula> {
    let combine: fn(i64, i64) -> i64 = match instruction.opcode.as_str() {
        "add" => i64::wrapping_add,
        "min" => i64::min,
        "max" => i64::max,
        _ => return None,
    };
    let floor = if instruction.has("relu") { 0 } else { i64::MIN };
    Some(Formula::new(U32, &[U32; 2], move |[a, b, ..]| {
        let half = |at| combine(element(a, at, 16, is_signed), element(b, at, 16, is_signed)).max(floor) as u64;
        half(0) & 0xffff | half(1) << 16
    }))
}

/// The video instructions on two or four elements, such as `vabsdiff4`, with no selectors on their operands.
fn video(instruction: &Instruction) -> Option<Formula> {
    let (name, count) = instruction.opcode.split_at_checked(instruction.opcode.len() - 1)?;
    let count: u32 = count.parse().ok().filter(|count| [2, 4].contains(count))?;
    let signs: Vec<bool> = instruction.types().map(Type::is_signed).collect();
    let (&[.., a_sign, b_sign], bits) = (signs.as_slice(), 32 / count) else { return None };
    let combine: fn(i64, i64, u8) -> i64 = match name {
        "vadd" => |a, b, _| a + b,
        "vsub" => |a, b, _| a - b,
        "vavrg" => |a, b, _| (a + b + i64::from(a + b >= 0)) >> 1,
        "vabsdiff" => |a, b, _| (a - b).abs(),
        "vmin" => |a, b, _| a.min(b),
        "vmax" => |a, b, _| a.max(b),
        "vset" => |a, b, relation| holds(relation, Some(a.cmp(&b))).into(),
        _ => return None,
    };
    let (sums, saturates, relation) =
        (instruction.has("add"), instruction.has("sat"), relation(instruction).unwrap_or(0));
    Some(Formula::new(U32, &[U32; 3], move |[a, b, c, _]| {
        let results =
            (0..count).map(|at| combine(element(a, at, bits, a_sign), element(b, at, bits, b_sign), relation));
        if sums {
            return c.wrapping_add_signed(results.sum());
        }
        let narrow =
            |value: i64| if saturates { saturate(value.into(), bits, signs[0]) } else { value as u64 & ones(bits) };
        results.rev().fold(0, |word, result| word << bits | narrow(result))
    }))
}

fn arithmetic(instruction: &Instruction, ty: Type) -> Option<Formula> {
    let saturates = instruction.has("sat");
    let value = move |operand| number(ty, operand);
    let fit = move |sum: i128| if saturates { saturate(sum, 32, true) } else { sum as u64 };
    let wide = if instruction.has("wide") { doubled(ty)? } else { ty };
    let floor = if instruction.has("relu") { 0 } else { i128::MIN };
    let product = product(instruction, ty);
    Some(match instruction.opcode.as_str() {
        "add" => Formula::new(ty, &[ty; 2], move |[a, b, ..]| fit(value(a) + value(b))),
        "sub" => Formula::new(ty, &[ty; 2], move |[a, b, ..]| fit(value(a) - value(b))),
        "mul" | "mul24" => Formula::new(wide, &[ty; 2], move |[a, b, ..]| product(a, b)),
        "mad" | "mad24" => {
            Formula::new(wide, &[ty, ty, wide], move |[a, b, c, _]| fit(value(product(a, b)) + value(c)))
        }
        "sad" => Formula::new(ty, &[ty; 3], move |[a, b, c, _]| ((value(a) - value(b)).abs() + value(c)) as u64),
        "div" => Formula::new(ty, &[ty; 2], move |[a, b, ..]| match b {
            0 => u64::MAX,
            _ if ty.is_signed() => (a as i64).wrapping_div(b as i64) as u64,
            _ => a / b,
        }),
        "rem" => Formula::new(ty, &[ty; 2], move |[a, b, ..]| match b {
            0 => u64::MAX,
            _ if ty.is_signed() => (a as i64).wrapping_rem(b as i64) as u64,
            _ => a % b,
        }),
        "abs" => Formula::new(ty, &[ty], |[a, ..]| (a as i64).unsigned_abs()),
        "neg" => Formula::new(ty, &[ty], |[a, ..]| a.wrapping_neg()),
        "min" => Formula::new(ty, &[ty; 2], move |[a, b, ..]| value(a).min(value(b)).max(floor) as u64),
        "max" => Formula::new(ty, &[ty; 2], move |[a, b, ..]| value(a).max(value(b)).max(floor) as u64),
        "dp4a" | "dp2a" => dot_product(instruction)?,
        _ => video(instruction)?,
    })
}

pub fn formula(instruction: &Instruction) -> Option<Formula> {
    if let Some(is_signed) = choose(instruction, &[("s16x2", true), ("u16x2", false)]) {
        return paired(instruction, is_signed);
    }
    let ty = instruction.ty().filter(|ty| ty.bits() <= 64)?;
    let (bits, clamps) = (ty.bits(), instruction.has("clamp"));
    let amount = move |operand: u64| if clamps { operand.min(32) } else { operand & 31 };
    Some(match instruction.opcode.as_str() {
        "and" => Formula::new(ty, &[ty; 2], |[a, b, ..]| a & b),
        "or" => Formula::new(ty, &[ty; 2], |[a, b, ..]| a | b),
        "xor" => Formula::new(ty, &[ty; 2], |[a, b, ..]| a ^ b),
        "not" => Formula::new(ty, &[ty], |[a, ..]| !a),
        "cnot" => Formula::new(ty, &[ty], |[a, ..]| (a == 0).into()),
        "lop3" => Formula::new(ty, &[ty; 4], |[a, b, c, table]| {
            let pick = |word: u64, wanted: u64| if wanted == 0 { !word } else { word };
            let terms = (0..8).filter(|row| table >> row & 1 == 1);
            terms.fold(0, |word, row| word | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
        }),
        "shl" => Formula::new(ty, &[ty, U32], |[a, b, ..]| a.unbounded_shl(b as u32)),
        "shr" => Formula::new(ty, &[ty, U32], move |[a, b, ..]| (number(ty, a) >> b.min(64)) as u64),
        "shf" if instruction.has("l") => {
            Formula::new(ty, &[U32; 3], move |[a, b, c, _]| (b << 32 | a) << amount(c) >> 32)
        }
        "shf" => Formula::new(ty, &[U32; 3], move |[a, b, c, _]| (b << 32 | a) >> amount(c)),
        "popc" => Formula::new(U32, &[ty], |[a, ..]| a.count_ones().into()),
        "clz" => Formula::new(U32, &[ty], move |[a, ..]| (a.leading_zeros() + bits - 64).into()),
        "brev" => Formula::new(ty, &[ty], move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        "bfind" => {
            let gives_shift = instruction.has("shiftamt");
            Formula::new(U32, &[ty], move |[a, ..]| {
                let highest = if number(ty, a) < 0 { !a } else { a }.checked_ilog2();
                highest.map_or(u32::MAX, |bit| if gives_shift { bits - 1 - bit } else { bit }).into()
            })
        }
        "fns" => Formula::new(U32, &[U32, U32, Type::S32], |[a, b, c, _]| nth_set_bit(a, b, c as i64)),
        "bfe" => Formula::new(ty, &[ty, U32, U32], move |[a, b, c, _]| field_extract(ty, a, b, c)),
        "bfi" => Formula::new(ty, &[ty, ty, U32, U32], move |[a, b, c, d]| {
            let limit = if bits == 64 { u64::MAX } else { 0xff };
            let mask = field_mask(c & limit, d & limit);
            a.unbounded_shl((c & limit) as u32) & mask | b & !mask
        }),
        "bmsk" => Formula::new(ty, &[U32; 2], move |[a, b, ..]| field_mask(amount(a), amount(b))),
        "szext" => Formula::new(ty, &[ty, U32], move |[a, b, ..]| field_extract(ty, a, 0, amount(b))),
        "prmt" => permute(instruction),
        _ => arithmetic(instruction, ty)?,
    })
}
