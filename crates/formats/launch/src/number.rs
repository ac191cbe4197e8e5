//! Numbers as launches spell them, and as a kernel's scalars hold them. One that does not fit is refused, never cut.

use std::ops::RangeInclusive;

use half::{bf16, f16};
use lanewise_symbols::Scalar;
use serde_json::Value;

use crate::Error;
use crate::error::{fail, shown};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Strings carry what JSON cannot: `"nan"`, `"-inf"`, `"18446744073709551615"`, `"0xff"`.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(truth) => Some(Self::Integer((*truth).into())),
            Value::Number(number) => number.as_i128().map(Self::Integer).or(number.as_f64().map(Self::Float)),
            Value::String(text) => {
                let text = text.trim().to_lowercase();
                let integer = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i128::from_str_radix(hex, 16));
                integer.ok().map(Self::Integer).or_else(|| text.parse().ok().map(Self::Float))
            }
            _ => None,
        }
    }

    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        let unused = 64 - 8 * scalar.bytes();
        match scalar {
            _ if scalar.is_float() => Self::Float(float_of(scalar, bits)),
            _ if scalar.is_signed() => Self::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Self::Integer(bits.into()),
        }
    }

    /// The inverse of [`Self::of`].
    pub fn value(self) -> Value {
        match self {
            Self::Float(float) => float_value(float),
            Self::Integer(integer) if integer.unsigned_abs() > 1 << 53 => integer.to_string().into(),
            Self::Integer(integer) => (integer as i64).into(),
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Float(float) => (float.fract() == 0.0).then_some(float as i128),
        }
    }
}

pub(crate) fn count(name: &str, value: &Value, max: u64) -> Result<u64, Error> {
    match Number::of(value).and_then(Number::integer).filter(|_| !value.is_boolean()) {
        Some(count) if count > max.into() => fail!("`{name}` is {count}, and the limit is {max}"),
        Some(count) if count >= 0 => Ok(count as u64),
        _ => fail!("`{name}` must be a whole number that is not negative, not {}", shown(value)),
    }
}

pub(crate) fn range_of(scalar: Scalar, width: Option<u8>) -> RangeInclusive<i128> {
    let bits = width.map_or(scalar.bytes() as u32 * 8, u32::from).clamp(1, 64);
    match scalar {
        Scalar::Bool => 0..=1,
        _ if scalar.is_signed() => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        _ => 0..=(1 << bits) - 1,
    }
}

/// Rounds to the nearest value of a float type.
pub(crate) fn float_bits(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::F16 => f16::from_f64(value).to_bits().into(),
        Scalar::Bf16 => bf16::from_f64(value).to_bits().into(),
        Scalar::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub(crate) fn float_of(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

pub(crate) fn float_value(float: f64) -> Value {
    if float.is_finite() { float.into() } else { float.to_string().to_lowercase().into() }
}

/// The names that `type` takes for a scalar: C's, OpenCL's, stdint's and NumPy's.
pub(crate) fn scalar_named(name: &str) -> Option<Scalar> {
    Some(match name.trim_end_matches("_t") {
        "bool" => Scalar::Bool,
        "char" | "signed char" | "int8" => Scalar::I8,
        "unsigned char" | "uchar" | "uint8" => Scalar::U8,
        "short" | "int16" => Scalar::I16,
        "unsigned short" | "ushort" | "uint16" => Scalar::U16,
        "int" | "int32" => Scalar::I32,
        "unsigned" | "unsigned int" | "uint" | "uint32" => Scalar::U32,
        "long" | "long long" | "int64" => Scalar::I64,
        "unsigned long" | "unsigned long long" | "ulong" | "uint64" | "size" => Scalar::U64,
        "half" | "__half" | "float16" => Scalar::F16,
        "bfloat16" | "__nv_bfloat16" => Scalar::Bf16,
        "float" | "float32" => Scalar::F32,
        "double" | "float64" => Scalar::F64,
        _ => return None,
    })
}
