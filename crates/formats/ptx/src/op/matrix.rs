//! Matrices that a warp holds between its lanes, or that a group of four warps does.

use super::float::ROUNDINGS;
use super::{Float8, Rounding, Words};
use crate::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// `mma` and `wmma.mma`. Sparse products are opaque.
    Product(Product),
    /// `wmma.load` and `wmma.store`
    Transfer { is_store: bool, fragment: Fragment, is_row_major: bool, space: Space },
    /// `ldmatrix` and `stmatrix`, of 8 by 8 elements of 16 bits.
    Rows { is_store: bool, is_transposed: bool, space: Space },
    /// `movmatrix`
    Transpose,
}

/// `wgmma`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GroupMatrix {
    /// It adds to its first operand, which it therefore reads too.
    Product(Product),
    Fence,
    Commit,
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F64,
    F32,
    /// A single whose lowest 13 bits are ignored.
    Tf32,
    F16,
    Bf16,
    Float8(Float8),
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

/// A is `m` by `k`, and B is `k` by `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub role: Role,
    pub shape: Shape,
    pub element: Element,
}

/// `d = a * b + c`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub shape: Shape,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    pub is_wmma: bool,
    pub saturates: bool,
    /// Bits are combined by exclusive or, and not multiplied.
    pub is_xor: bool,
    /// Of doubles.
    pub rounding: Rounding,
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Tf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Float8(_) => 8,
            Self::Integer { bits, .. } => bits,
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "tf32" => Self::Tf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "e4m3" => Self::Float8(Float8::E4m3),
            "e5m2" => Self::Float8(Float8::E5m2),
            "b1" | "s4" | "u4" | "s8" | "u8" | "s32" => {
                Self::Integer { bits: name[1..].parse().ok()?, is_signed: name.starts_with('s') }
            }
            _ => return None,
        })
    }
}

impl Shape {
    fn from_name(name: &str) -> Option<Self> {
        let size =
            |text: &str| text.parse().ok().filter(|size: &u32| (4..=256).contains(size) && size.is_multiple_of(4));
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(Self { m: size(m)?, n: size(n)?, k: size(k)? })
    }
}

impl Fragment {
    /// Rows and columns.
    pub fn size(self) -> (u32, u32) {
        let Shape { m, n, k } = self.shape;
        match self.role {
            Role::A => (m, k),
            Role::B => (k, n),
            Role::Accumulator => (m, n),
        }
    }
}

fn is_row_major(words: &mut Words) -> Option<bool> {
    words.choose(&[("row", true), ("col", false)])
}

pub(super) fn decode(opcode: &str, words: &mut Words) -> Option<Matrix> {
    words.require("sync")?;
    words.take("aligned");
    match opcode {
        "wmma" if words.take("mma") => product(true, words).map(Matrix::Product),
        "wmma" => {
            let is_store = words.choose(&[("load", false), ("store", true)])?;
            let roles = [("a", Role::A), ("b", Role::B), ("c", Role::Accumulator), ("d", Role::Accumulator)];
            let fragment = Fragment {
                role: words.choose(&roles)?,
                shape: words.find(Shape::from_name)?,
                element: words.find(Element::from_name)?,
            };
            Some(Matrix::Transfer { is_store, fragment, is_row_major: is_row_major(words)?, space: words.space().0 })
        }
        "mma" => product(false, words).map(Matrix::Product),
        _ => {
            words.require("m8n8").and(words.require("b16"))?;
            let is_transposed = words.take("trans");
            if opcode == "movmatrix" {
                return Some(Matrix::Transpose);
            }
            words.take_all(|word| matches!(word, "x1" | "x2" | "x4"));
            Some(Matrix::Rows { is_store: opcode == "stmatrix", is_transposed, space: words.space().0 })
        }
    }
}

pub(super) fn of_group(words: &mut Words) -> Option<GroupMatrix> {
    words.require("sync").and(words.require("aligned"))?;
    if words.take("mma_async") {
        return product(false, words).map(GroupMatrix::Product);
    }
    words.choose(&[
        ("fence", GroupMatrix::Fence),
        ("commit_group", GroupMatrix::Commit),
        ("wait_group", GroupMatrix::Wait),
    ])
}

fn product(is_wmma: bool, words: &mut Words) -> Option<Product> {
    let elements: Vec<Element> = std::iter::from_fn(|| words.find(Element::from_name)).collect();
    let [d, a, b, c] = match elements[..] {
        [d, c] => [d, Element::F16, Element::F16, c],
        [d, a, b] => [d, a, b, d],
        [d, a, b, c] => [d, a, b, c],
        _ => return None,
    };
    // Layouts matter to `wmma` when it loads. Only `mma.m8n8k4` on halves takes any but these.
    let layouts = [is_row_major(words), is_row_major(words)];
    if !is_wmma && !matches!(layouts, [Some(true), Some(false)] | [None, None]) {
        return None;
    }
    let is_xor = words.take("xor");
    words.take_all(|word| matches!(word, "and" | "popc"));
    Some(Product {
        shape: words.find(Shape::from_name)?,
        a,
        b,
        c,
        d,
        is_wmma,
        saturates: words.take("satfinite"),
        is_xor,
        rounding: words.choose(&ROUNDINGS).unwrap_or(Rounding::Nearest),
    })
}
