//! Comparisons, classification and selection.

use std::cmp::Ordering;

use lanewise_ptx::{Instruction, Type};

use super::convert::number;
use super::softfloat::Format;
use super::{Formula, choose, ones};

pub const LESS: u8 = 1;
pub const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;
pub const UNORDERED: u8 = 8;

/// The outcomes for which an instruction's comparison holds.
pub fn relation(instruction: &Instruction) -> Option<u8> {
    let ordered = |name: &str| match name {
        "eq" => Some(EQUAL),
        "ne" => Some(LESS | GREATER),
        "lt" | "lo" => Some(LESS),
        "le" | "ls" => Some(LESS | EQUAL),
        "gt" | "hi" => Some(GREATER),
        "ge" | "hs" => Some(GREATER | EQUAL),
        "num" => Some(LESS | EQUAL | GREATER),
        "nan" => Some(UNORDERED),
        _ => None,
    };
    instruction
        .modifiers
        .iter()
        .find_map(|name| ordered(name).or_else(|| Some(ordered(name.strip_suffix('u')?)? | UNORDERED)))
}

pub fn holds(relation: u8, ordering: Option<Ordering>) -> bool {
    let outcome = match ordering {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    };
    relation & outcome != 0
}

/// Compares integers, floats, or the low halves of packed pairs.
fn order(ty: Type, flushes: bool, a: u64, b: u64) -> Option<Ordering> {
    if !ty.is_float() {
        return Some(number(ty, a).cmp(&number(ty, b)));
    }
    let format = Format::of(ty);
    let [a, b] = [a, b].map(|bits| format.to_f64(if flushes { format.flush(bits) } else { bits }));
    a.partial_cmp(&b)
}

/// A `setp` gives a bit for each of its two destinations.
fn comparison(instruction: &Instruction) -> Option<Formula> {
    let (to, ty) = (instruction.ty()?, instruction.types().last()?);
    let (relation, flushes) = (relation(instruction)?, instruction.has("ftz"));
    // Truth tables, indexed by the comparison and the third operand.
    let table = choose(instruction, &[("and", 0b1000), ("or", 0b1110), ("xor", 0b0110)]);
    let sources = &[ty, ty, Type::Pred][..2 + usize::from(table.is_some())];
    let is_pair = matches!(ty, Type::F16x2 | Type::Bf16x2);
    let both = move |[a, b, c, _]: [u64; 4]| {
        let first = holds(relation, order(ty, flushes, a, b));
        let second = if is_pair { holds(relation, order(ty, flushes, a >> 16, b >> 16)) } else { !first };
        [first, second].map(|truth| table.unwrap_or(0b1010u64) >> (c << 1 | u64::from(truth)) & 1)
    };
    if instruction.opcode == "setp" {
        return Some(Formula::new(Type::B32, sources, move |operands| {
            let [first, second] = both(operands);
            first | second << 1
        }));
    }
    let truth = if to.is_float() { Format::of(to).one() } else { ones(to.bits() >> u32::from(is_pair)) };
    Some(Formula::new(to, sources, move |operands| {
        let [first, second] = both(operands);
        (first * truth) | if is_pair { (second * truth) << 16 } else { 0 }
    }))
}

fn classification(instruction: &Instruction, ty: Type) -> Option<Formula> {
    // One bit each for zero, subnormal, normal, infinite and NaN. PTX counts zero as normal.
    let names = [("finite", 7), ("infinite", 8), ("number", 15), ("notanumber", 16), ("normal", 5), ("subnormal", 2)];
    let (classes, format) = (choose(instruction, &names)?, Format::of(ty));
    let starts = [1, 1 << format.fraction_bits, format.largest() + 1, format.largest() + 2];
    Some(Formula::new(Type::Pred, &[ty], move |[a, ..]| {
        classes >> starts.iter().filter(|&&start| a & !format.sign() >= start).count()
    }))
}

pub fn formula(instruction: &Instruction) -> Option<Formula> {
    let (ty, last, flushes) = (instruction.ty()?, instruction.types().last()?, instruction.has("ftz"));
    match instruction.opcode.as_str() {
        "selp" => Some(Formula::new(ty, &[ty, ty, Type::Pred], |[a, b, c, _]| if c != 0 { a } else { b })),
        "slct" => Some(Formula::new(ty, &[ty, ty, last], move |[a, b, c, _]| {
            if holds(GREATER | EQUAL, order(last, flushes, c, 0)) { a } else { b }
        })),
        "testp" => classification(instruction, ty),
        _ => comparison(instruction),
    }
}
