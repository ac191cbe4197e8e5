//! OpenCL C's scalar and vector types, and the numbers that their bits stand for.

use std::fmt::{self, Display, Formatter};

use half::f16;

use crate::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub const ALL: [Self; 11] = {
        use Scalar::*;
        [Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double]
    };

    pub fn name(self) -> &'static str {
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"][self as usize]
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Char | Self::UChar => 1,
            Self::Short | Self::UShort | Self::Half => 2,
            Self::Int | Self::UInt | Self::Float => 4,
            Self::Long | Self::ULong | Self::Double => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    pub(crate) fn integer(bytes: usize, is_signed: bool) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|scalar| !scalar.is_float() && scalar.bytes() == bytes && scalar.is_signed() == is_signed)
    }

    pub(crate) fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    pub(crate) fn top_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Ignores the bits above the type's own.
    pub fn to_integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() { ((bits << spare) as i64 >> spare).into() } else { (bits << spare >> spare).into() }
    }

    pub fn to_float(self, bits: u64) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).to_f64(),
            Self::Float => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
            Self::ULong => bits as f64,
            _ => self.to_integer(bits) as i64 as f64,
        }
    }

    /// The bits of the nearest float, or of the integer that is left with the fraction dropped.
    pub fn nearest(self, value: f64) -> u64 {
        match self {
            // Rounded beforehand, since `from_f64` may round twice on its way through `f32`.
            Self::Half => f16::from_f64(Rounding::NearestEven.narrow(value, self)).to_bits().into(),
            Self::Float => (value as f32).to_bits().into(),
            Self::Double => value.to_bits(),
            _ => self.saturate(value as i128) as u64,
        }
    }

    pub(crate) fn saturate(self, value: i128) -> i128 {
        let top = i128::from(self.top_bit());
        if self.is_signed() { value.clamp(-top, top - 1) } else { value.clamp(0, 2 * top - 1) }
    }

    /// A float type's significant bits, and the exponent of its least normal number.
    pub(crate) fn format(self) -> (i32, i32) {
        match self {
            Self::Half => (11, -14),
            Self::Float => (24, -126),
            _ => (53, -1022),
        }
    }
}

/// A scalar, whose width is 1, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub scalar: Scalar,
    pub width: u8,
}

impl Value {
    /// Reads `float` or `uchar16`.
    pub fn from_name(name: &str) -> Option<Self> {
        let (scalar, width) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let scalar = Scalar::ALL.into_iter().find(|known| known.name() == scalar)?;
        let width = if width.is_empty() { 1 } else { width.parse().ok().filter(|n| [2, 3, 4, 8, 16].contains(n))? };
        Some(Self { scalar, width })
    }

    /// A vector of three takes the room of four.
    pub fn bytes(self) -> usize {
        self.scalar.bytes() * self.len().next_power_of_two()
    }

    pub(crate) fn len(self) -> usize {
        self.width.into()
    }

    pub(crate) fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    /// A scalar stands for every element, as in `fmax(float4, float)`.
    pub(crate) fn element(self, bytes: &[u8], at: usize) -> u64 {
        let size = self.scalar.bytes();
        let start = if self.width == 1 { 0 } else { at * size };
        let element_bytes = bytes.get(start..start + size).unwrap_or_default();
        element_bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        Self { scalar, width: 1 }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        if self.width > 1 { write!(f, "{}", self.width) } else { Ok(()) }
    }
}
