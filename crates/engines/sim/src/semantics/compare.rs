//! Comparisons, classification and selection.

use std::cmp::Ordering;

use lanewise_ptx::Type;
use lanewise_ptx::op::{Class, Comparison};

use super::convert::number;
use super::softfloat::Format;
use super::{Formula, ones};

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
pub fn comparison(Comparison { relation, ty, result: to, joined, flushes }: Comparison) -> Formula {
    let sources = &[ty, ty, Type::Pred][..2 + usize::from(joined.is_some())];
    let is_pair = matches!(ty, Type::F16x2 | Type::Bf16x2);
    let both = move |[a, b, c, _]: [u64; 4]| {
        let first = relation.holds(order(ty, flushes, a, b));
        let second = if is_pair { relation.holds(order(ty, flushes, a >> 16, b >> 16)) } else { !first };
        [first, second].map(|truth| u64::from(joined.map_or(truth, |logic| logic.apply(truth, c != 0))))
    };
    if to == Type::Pred {
        return Formula::new(Type::B32, sources, move |operands| {
            let [first, second] = both(operands);
            first | second << 1
        });
    }
    let truth = if to.is_float() { Format::of(to).one() } else { ones(to.bits() >> u32::from(is_pair)) };
    Formula::new(to, sources, move |operands| {
        let [first, second] = both(operands);
        (first * truth) | if is_pair { (second * truth) << 16 } else { 0 }
    })
}

pub fn classification(class: Class, ty: Type) -> Formula {
    // From the lowest bit: zero, subnormal, normal, infinite and NaN.
    let classes = match class {
        Class::Finite => 0b00111,
        Class::Infinite => 0b01000,
        Class::Number => 0b01111,
        Class::NotANumber => 0b10000,
        Class::Normal => 0b00101,
        Class::Subnormal => 0b00010,
    };
    let format = Format::of(ty);
    let starts = [1, 1 << format.fraction_bits, format.largest() + 1, format.largest() + 2];
    Formula::new(Type::Pred, &[ty], move |[a, ..]| {
        classes >> starts.iter().filter(|&&start| a & !format.sign() >= start).count()
    })
}

pub fn selection(ty: Type) -> Formula {
    Formula::new(ty, &[ty, ty, Type::Pred], |[a, b, c, _]| if c != 0 { a } else { b })
}

pub fn selection_by_sign(ty: Type, tested: Type, flushes: bool) -> Formula {
    Formula::new(
        ty,
        &[ty, ty, tested],
        move |[a, b, c, _]| {
            if order(tested, flushes, c, 0).is_some_and(Ordering::is_ge) { a } else { b }
        },
    )
}
