//! Integer arithmetic, logic and bit fields, by their names in the PTX manual.

use super::{Op, Relation, Words};
use crate::Type;

/// Which part of a product is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Low,
    High,
    Wide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntegerOp {
    Add,
    AddSaturating,
    Sub,
    SubSaturating,
    Mul(Part),
    Mad(Part),
    /// Of the high part.
    MadSaturating,
    Mul24(Part),
    Mad24(Part),
    Mad24Saturating,
    Sad,
    Div,
    Rem,
    Abs,
    Neg,
    Min,
    Max,
    MinRelu,
    MaxRelu,
    /// The instruction's own type is that of its first factor.
    Dp4a {
        second: Type,
    },
    Dp2a {
        second: Type,
        part: Part,
    },
    And,
    Or,
    Xor,
    Not,
    Cnot,
    Lop3,
    Shl,
    Shr,
    Shf {
        is_left: bool,
        clamps: bool,
    },
    Popc,
    Clz,
    Brev,
    Bfind {
        gives_shift: bool,
    },
    Fns,
    Bfe,
    Bfi,
    Bmsk {
        clamps: bool,
    },
    Szext {
        clamps: bool,
    },
    Prmt(Option<Permutation>),
}

/// The byte selectors that a mode of `prmt` stands for, by the lowest two bits of its third operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permutation(pub [u16; 4]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CarryOp {
    Add,
    Sub,
    Mad(Part),
}

/// One link of a chain that passes a hidden carry flag along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carry {
    pub op: CarryOp,
    pub ty: Type,
    pub takes: bool,
    pub gives: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VideoOp {
    Add,
    Sub,
    Average,
    AbsoluteDifference,
    Min,
    Max,
    Set(Relation),
}

/// An instruction such as `vabsdiff4`, on two or four elements of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Video {
    pub op: VideoOp,
    pub count: u32,
    /// Of the result and of each operand.
    pub is_signed: [bool; 3],
    /// It adds its results to the third operand.
    pub sums: bool,
    pub saturates: bool,
}

const PERMUTATIONS: [(&str, Permutation); 6] = [
    ("f4e", Permutation([0x3210, 0x4321, 0x5432, 0x6543])),
    ("b4e", Permutation([0x5670, 0x6701, 0x7012, 0x0123])),
    ("rc8", Permutation([0x0000, 0x1111, 0x2222, 0x3333])),
    ("ecl", Permutation([0x3210, 0x3211, 0x3222, 0x3333])),
    ("ecr", Permutation([0x0000, 0x1110, 0x2210, 0x3210])),
    ("rc16", Permutation([0x1010, 0x3232, 0x1010, 0x3232])),
];

fn part(words: &mut Words) -> Option<Part> {
    words.choose(&[("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)])
}

fn clamps(words: &mut Words) -> Option<bool> {
    words.choose(&[("clamp", true), ("wrap", false)])
}

pub(super) fn arithmetic(opcode: &str, words: &mut Words) -> Option<Op> {
    if let Some(half) = words.choose(&[("s16x2", Type::S16), ("u16x2", Type::U16)]) {
        return Some(Op::IntegerPairs(operation(opcode, words)?, half));
    }
    if opcode.starts_with('v') {
        return video(opcode, words).map(Op::Video);
    }
    let ty = words.ty()?;
    let gives = words.take("cc");
    let takes = matches!(opcode, "addc" | "subc" | "madc");
    if !gives && !takes {
        return Some(Op::Integer(operation(opcode, words)?, ty));
    }
    let op = match opcode {
        "add" | "addc" => CarryOp::Add,
        "sub" | "subc" => CarryOp::Sub,
        "mad" | "madc" => CarryOp::Mad(part(words)?),
        _ => return None,
    };
    Some(Op::Carry(Carry { op, ty, takes, gives }))
}

fn operation(opcode: &str, words: &mut Words) -> Option<IntegerOp> {
    use IntegerOp::*;
    Some(match opcode {
        "add" if words.take("sat") => AddSaturating,
        "add" => Add,
        "sub" if words.take("sat") => SubSaturating,
        "sub" => Sub,
        "mul" => Mul(part(words)?),
        "mad" if words.take("sat") => words.require("hi").map(|()| MadSaturating)?,
        "mad" => Mad(part(words)?),
        "mul24" => Mul24(part(words)?),
        "mad24" if words.take("sat") => words.require("hi").map(|()| Mad24Saturating)?,
        "mad24" => Mad24(part(words)?),
        "sad" => Sad,
        "div" => Div,
        "rem" => Rem,
        "abs" => Abs,
        "neg" => Neg,
        "min" if words.take("relu") => MinRelu,
        "min" => Min,
        "max" if words.take("relu") => MaxRelu,
        "max" => Max,
        "dp4a" => Dp4a { second: words.ty()? },
        "dp2a" => Dp2a { second: words.ty()?, part: part(words)? },
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        "not" => Not,
        "cnot" => Cnot,
        "lop3" => Lop3,
        "shl" => Shl,
        "shr" => Shr,
        "shf" => Shf { is_left: words.choose(&[("l", true), ("r", false)])?, clamps: clamps(words)? },
        "popc" => Popc,
        "clz" => Clz,
        "brev" => Brev,
        "bfind" => Bfind { gives_shift: words.take("shiftamt") },
        "fns" => Fns,
        "bfe" => Bfe,
        "bfi" => Bfi,
        "bmsk" => Bmsk { clamps: clamps(words)? },
        "szext" => Szext { clamps: clamps(words)? },
        "prmt" => Prmt(words.choose(&PERMUTATIONS)),
        _ => return None,
    })
}

fn video(opcode: &str, words: &mut Words) -> Option<Video> {
    let (name, count) = opcode.strip_suffix('2').zip(Some(2)).or(opcode.strip_suffix('4').zip(Some(4)))?;
    let op = match name {
        "vadd" => VideoOp::Add,
        "vsub" => VideoOp::Sub,
        "vavrg" => VideoOp::Average,
        "vabsdiff" => VideoOp::AbsoluteDifference,
        "vmin" => VideoOp::Min,
        "vmax" => VideoOp::Max,
        "vset" => VideoOp::Set(words.find(Relation::from_name)?),
        _ => return None,
    };
    let result = if let VideoOp::Set(_) = op { Type::U32 } else { words.ty()? };
    let is_signed = [result, words.ty()?, words.ty()?].map(Type::is_signed);
    Some(Video { op, count, is_signed, sums: words.take("add"), saturates: words.take("sat") })
}
