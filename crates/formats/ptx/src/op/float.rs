//! Float arithmetic, and the comparisons and conversions that floats share with integers.

use std::cmp::Ordering;

use super::{Op, Words};
use crate::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    /// Ties go away from zero.
    NearestAway,
    Zero,
    Down,
    Up,
}

/// What an instruction's modifiers do to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Finish {
    pub rounding: Rounding,
    /// Subnormal operands and results become zero.
    pub flushes: bool,
    /// To between 0 and 1, or to an integer's range.
    pub saturates: bool,
    /// A negative result becomes zero.
    pub rectifies: bool,
    pub stays_finite: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    DivApprox,
    DivFull,
    Rcp,
    RcpApprox,
    Sqrt,
    SqrtApprox,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
    Abs,
    Neg,
    Copysign,
    Min(Extreme),
    Max(Extreme),
}

/// How a `min` or a `max` treats NaNs and signs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extreme {
    pub keeps_nan: bool,
    /// It compares magnitudes, and gives the exclusive or of the signs.
    pub xors_signs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float8 {
    E4m3,
    E5m2,
}

/// The outcomes for which a comparison holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub relation: Relation,
    /// Of the operands.
    pub ty: Type,
    /// A predicate for `setp`.
    pub result: Type,
    /// How the outcome combines with a third operand.
    pub joined: Option<Logic>,
    pub flushes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Finite,
    Infinite,
    Number,
    NotANumber,
    /// PTX counts zero as normal.
    Normal,
    Subnormal,
}

pub(super) const ROUNDINGS: [(&str, Rounding); 5] = [
    ("rn", Rounding::Nearest),
    ("rna", Rounding::NearestAway),
    ("rz", Rounding::Zero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];
const WHOLE_ROUNDINGS: [(&str, Rounding); 4] =
    [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];

impl Finish {
    /// To the nearest, and nothing else.
    pub const PLAIN: Self =
        Self { rounding: Rounding::Nearest, flushes: false, saturates: false, rectifies: false, stays_finite: false };

    fn take(words: &mut Words) -> Self {
        Self {
            rounding: words.choose(&ROUNDINGS).unwrap_or(Rounding::Nearest),
            flushes: words.take("ftz"),
            saturates: words.take("sat"),
            rectifies: words.take("relu"),
            stays_finite: words.take("satfinite"),
        }
    }
}

impl Relation {
    pub const EQUAL: Self = Self { less: false, equal: true, greater: false, unordered: false };

    pub(super) fn from_name(name: &str) -> Option<Self> {
        let (ordered, unordered) = name.strip_suffix('u').map_or((name, name == "nan"), |ordered| (ordered, true));
        let [less, equal, greater] = match ordered {
            "eq" => [false, true, false],
            "ne" => [true, false, true],
            "lt" | "lo" => [true, false, false],
            "le" | "ls" => [true, true, false],
            "gt" | "hi" => [false, false, true],
            "ge" | "hs" => [false, true, true],
            "num" => [true; 3],
            "nan" => [false; 3],
            _ => return None,
        };
        Some(Self { less, equal, greater, unordered })
    }

    pub fn holds(self, ordering: Option<Ordering>) -> bool {
        match ordering {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }
}

impl Logic {
    pub fn apply(self, first: bool, second: bool) -> bool {
        match self {
            Self::And => first & second,
            Self::Or => first | second,
            Self::Xor => first ^ second,
        }
    }
}

pub(super) fn arithmetic(opcode: &str, words: &mut Words) -> Option<Op> {
    use FloatOp::*;
    let extreme = |words: &mut Words| Extreme {
        keeps_nan: words.take("NaN"),
        xors_signs: words.take("xorsign") && words.take("abs"),
    };
    let op = match (opcode, words.take("approx")) {
        ("add", false) => Add,
        ("sub", false) => Sub,
        ("mul", false) => Mul,
        ("fma" | "mad", false) => Fma,
        ("div", false) if words.take("full") => DivFull,
        ("div", false) => Div,
        ("div", true) => DivApprox,
        ("rcp", false) => Rcp,
        ("rcp", true) => RcpApprox,
        ("sqrt", false) => Sqrt,
        ("sqrt", true) => SqrtApprox,
        ("rsqrt", true) => Rsqrt,
        ("sin", true) => Sin,
        ("cos", true) => Cos,
        ("lg2", true) => Lg2,
        ("ex2", true) => Ex2,
        ("tanh", true) => Tanh,
        ("abs", false) => Abs,
        ("neg", false) => Neg,
        ("copysign", false) => Copysign,
        ("min", false) => Min(extreme(words)),
        ("max", false) => Max(extreme(words)),
        _ => return None,
    };
    Some(Op::Float(op, words.ty()?, Finish::take(words)))
}

pub(super) fn comparison(gives_predicate: bool, words: &mut Words) -> Option<Comparison> {
    Some(Comparison {
        relation: words.find(Relation::from_name)?,
        result: if gives_predicate { Type::Pred } else { words.ty()? },
        ty: words.ty()?,
        joined: words.choose(&[("and", Logic::And), ("or", Logic::Or), ("xor", Logic::Xor)]),
        flushes: words.take("ftz"),
    })
}

pub(super) fn classification(words: &mut Words) -> Option<Op> {
    let class = words.choose(&[
        ("finite", Class::Finite),
        ("infinite", Class::Infinite),
        ("number", Class::Number),
        ("notanumber", Class::NotANumber),
        ("normal", Class::Normal),
        ("subnormal", Class::Subnormal),
    ])?;
    Some(Op::Classify(class, words.ty()?))
}

/// The two sides of a `cvt`.
#[derive(Clone, Copy)]
enum Side {
    Plain(Type),
    Float8(Float8),
}

pub(super) fn conversion(words: &mut Words) -> Option<Op> {
    if words.take("pack") {
        return packing(words);
    }
    let side = |word: &str| match word {
        "e4m3x2" => Some(Side::Float8(Float8::E4m3)),
        "e5m2x2" => Some(Side::Float8(Float8::E5m2)),
        _ => Type::from_name(word).map(Side::Plain),
    };
    let whole_rounding = words.choose(&WHOLE_ROUNDINGS);
    let mut finish = Finish::take(words);
    finish.rounding = whole_rounding.unwrap_or(finish.rounding);
    match (words.find(side)?, words.find(side)?) {
        (Side::Plain(to), Side::Plain(from)) => {
            Some(Op::Convert { to, from, finish, is_integral: whole_rounding.is_some() })
        }
        (Side::Float8(to), Side::Plain(from)) => Some(Op::ToFloat8(to, from, finish)),
        (Side::Plain(to), Side::Float8(from)) => Some(Op::FromFloat8(from, to, finish)),
        (Side::Float8(_), Side::Float8(_)) => None,
    }
}

fn packing(words: &mut Words) -> Option<Op> {
    words.require("sat")?;
    let (bits, is_signed) = words.find(|word| {
        let bits = word.strip_prefix(['u', 's'])?.parse().ok().filter(|bits| [2, 4, 8, 16].contains(bits))?;
        Some((bits, word.starts_with('s')))
    })?;
    words.require("s32")?;
    words.take("b32");
    Some(Op::Pack { bits, is_signed })
}
