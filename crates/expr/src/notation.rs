//! Other ways to write a number than the natural one, which has just the digits that tell it from its neighbours.

use lanewise_symbols::{Scalar, Type};

use crate::arithmetic::{Number, decode, mask};

const DECIMALS: usize = 4;
/// Outside this, a fixed point would take dozens of digits.
const FIXED_MAGNITUDES: std::ops::Range<f64> = 1e-15..1e15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    #[default]
    Natural,
    /// The bits, of a float too.
    Hex,
    Fixed,
    Scientific,
}

impl Notation {
    /// `None` where the natural text stays.
    pub(crate) fn write(self, ty: &Type, bits: u64) -> Option<String> {
        let scalar = ty.scalar().filter(|&scalar| scalar != Scalar::Bool && ty.pointee().is_none())?;
        match (self, decode(bits, scalar)) {
            (Self::Hex, Number::Integer(_)) => Some(format!("{:#x}", bits & mask(scalar))),
            (Self::Hex, Number::Float(_)) => {
                Some(format!("0x{:01$x}", bits & mask(scalar), 2 * scalar.bytes() as usize))
            }
            (Self::Fixed, Number::Float(value)) if value.is_finite() => Some(fixed(value)),
            (Self::Scientific, Number::Float(value)) if value.is_finite() => Some(format!("{value:.DECIMALS$e}")),
            _ => None,
        }
    }
}

/// A small number gets as many more decimals as it has leading zeros, so that it never reads as zero.
fn fixed(value: f64) -> String {
    match value.abs() {
        0.0 => format!("{value:.DECIMALS$}"),
        size if FIXED_MAGNITUDES.contains(&size) => {
            format!("{value:.*}", DECIMALS + (-size.log10()).floor().max(0.0) as usize)
        }
        _ => format!("{value:.DECIMALS$e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_written_by_its_type_and_never_as_zero() {
        let float = |value: f32| u64::from(value.to_bits());
        for (notation, scalar, bits, text) in [
            (Notation::Hex, Scalar::I16, u64::MAX, Some("0xffff")),
            (Notation::Hex, Scalar::F32, float(0.1), Some("0x3dcccccd")),
            (Notation::Hex, Scalar::F16, 1, Some("0x0001")),
            (Notation::Fixed, Scalar::F32, float(1234.5), Some("1234.5000")),
            (Notation::Fixed, Scalar::F32, float(-3e-7), Some("-0.0000003000")),
            (Notation::Fixed, Scalar::F32, float(1e-30), Some("1.0000e-30")),
            (Notation::Fixed, Scalar::I32, 12, None),
            (Notation::Scientific, Scalar::F32, float(1234.5), Some("1.2345e3")),
            (Notation::Scientific, Scalar::F32, float(f32::NAN), None),
        ] {
            assert_eq!(notation.write(&scalar.into(), bits).as_deref(), text);
        }
    }
}
