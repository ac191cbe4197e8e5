//! Exact arithmetic on binary floats of any width, rounded once in any direction. Uses no state of the processor.

use lanewise_ptx::Type;
use lanewise_ptx::op::{Float8, Rounding};

use super::narrow::widen;

/// Drops the lowest `bits` of a magnitude below 2^127.
fn shift(rounding: Rounding, magnitude: u128, bits: i32, is_negative: bool) -> u128 {
    if bits <= 0 {
        return magnitude << -bits;
    }
    let (kept, dropped) = if bits < 128 { (magnitude >> bits, magnitude << (128 - bits)) } else { (0, magnitude) };
    let goes_up = match rounding {
        Rounding::Nearest => dropped > 1 << 127 || dropped == 1 << 127 && kept & 1 == 1,
        Rounding::NearestAway => dropped >= 1 << 127,
        Rounding::Zero => false,
        Rounding::Down | Rounding::Up => dropped != 0 && is_negative == (rounding == Rounding::Down),
    };
    kept + u128::from(goes_up)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

/// A finite number is `magnitude * 2^exponent`.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Nan,
    Infinite { is_negative: bool },
    Finite { is_negative: bool, exponent: i32, magnitude: u128 },
}

use Number::{Finite, Infinite, Nan};

impl Format {
    pub const F64: Self = Self { exponent_bits: 11, fraction_bits: 52 };
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const TF32: Self = Self { exponent_bits: 8, fraction_bits: 10 };
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const E5M2: Self = Self { exponent_bits: 5, fraction_bits: 2 };
    /// Has no infinity, and only one NaN of each sign.
    pub const E4M3: Self = Self { exponent_bits: 4, fraction_bits: 3 };

    /// The format of each element.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::F16 | Type::F16x2 => Self::F16,
            Type::Bf16 | Type::Bf16x2 => Self::BF16,
            Type::F64 => Self::F64,
            _ => Self::F32,
        }
    }

    pub fn of_float8(kind: Float8) -> Self {
        match kind {
            Float8::E4m3 => Self::E4M3,
            Float8::E5m2 => Self::E5M2,
        }
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    pub fn largest(self) -> u64 {
        if self == Self::E4M3 { 0x7e } else { self.sign() - (1 << self.fraction_bits) - 1 }
    }

    /// The NaN that the GPU makes.
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign() - 1) > self.largest() + u64::from(self != Self::E4M3)
    }

    /// Turns a subnormal into a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if (bits & (self.sign() - 1)) >> self.fraction_bits == 0 { bits & self.sign() } else { bits }
    }

    pub fn unpack(self, bits: u64) -> Number {
        let is_negative = bits & self.sign() != 0;
        let rest = bits & (self.sign() - 1);
        if rest > self.largest() {
            return if self.is_nan(bits) { Nan } else { Infinite { is_negative } };
        }
        let field = (rest >> self.fraction_bits).max(1);
        let magnitude = (rest - ((field - 1) << self.fraction_bits)).into();
        Finite { is_negative, exponent: field as i32 - self.bias() - self.fraction_bits as i32, magnitude }
    }

    pub fn pack(self, number: Number, rounding: Rounding) -> u64 {
        let (is_negative, rest) = match number {
            Nan => return self.nan(),
            Infinite { is_negative } => (is_negative, self.largest() + 1),
            Finite { is_negative, magnitude: 0, .. } => (is_negative, 0),
            Finite { is_negative, exponent, magnitude } => {
                let field = (exponent + magnitude.ilog2() as i32 + self.bias()).max(1);
                let dropped = field - self.bias() - self.fraction_bits as i32 - exponent;
                let rest =
                    ((field as u128 - 1) << self.fraction_bits) + shift(rounding, magnitude, dropped, is_negative);
                // An overflow is infinite in just the modes that would round three quarters up.
                let limit = u128::from(self.largest()) + shift(rounding, 3, 2, is_negative);
                (is_negative, rest.min(limit) as u64)
            }
        };
        rest | if is_negative { self.sign() } else { 0 }
    }

    /// Exact, since no format is wider than `f64`.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => widen::<true>(bits as u32).into(),
            Self::BF16 => widen::<false>(bits as u32).into(),
            _ => f64::from_bits(Self::F64.pack(self.unpack(bits), Rounding::Nearest)),
        }
    }
}

/// Moves a magnitude's highest bit to `top`.
fn normalize(exponent: i32, magnitude: u128, top: u32) -> (i32, u128) {
    let shift = top - magnitude.ilog2();
    (exponent - shift as i32, magnitude << shift)
}

/// An inexact result has its lowest bit set, far enough down to decide only the rounding.
impl Number {
    pub fn zero(is_negative: bool) -> Self {
        Finite { is_negative, exponent: 0, magnitude: 0 }
    }

    pub fn integer(value: i128) -> Self {
        Finite { is_negative: value < 0, exponent: 0, magnitude: value.unsigned_abs() }
    }

    fn is_negative(self) -> bool {
        matches!(self, Infinite { is_negative: true } | Finite { is_negative: true, .. })
    }

    /// `rounding` decides only the sign of an exact zero.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let signs_differ = self.is_negative() != other.is_negative();
        let cancelled = Self::zero(rounding == Rounding::Down);
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { .. }, Infinite { .. }) if signs_differ => Nan,
            (Finite { magnitude: 0, .. }, Finite { magnitude: 0, .. }) if signs_differ => cancelled,
            (Infinite { .. }, _) | (_, Finite { magnitude: 0, .. }) => self,
            (_, Infinite { .. }) | (Finite { magnitude: 0, .. }, _) => other,
            (Finite { exponent: e, magnitude: m, .. }, Finite { exponent: f, magnitude: n, .. }) => {
                let a = normalize(e, m, 125);
                let b = normalize(f, n, 125);
                let is_negative = if a > b { self.is_negative() } else { other.is_negative() };
                let ((exponent, large), (lower, small)) = (a.max(b), a.min(b));
                let gap = (exponent - lower).min(127) as u32;
                let small = small >> gap | u128::from(small.trailing_zeros() < gap);
                let magnitude = if signs_differ { large - small } else { large + small };
                if magnitude == 0 { cancelled } else { Finite { is_negative, exponent, magnitude } }
            }
        }
    }

    pub fn times(self, other: Self) -> Self {
        let is_negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Finite { exponent: e, magnitude: m, .. }, Finite { exponent: f, magnitude: n, .. }) => {
                Finite { is_negative, exponent: e + f, magnitude: m * n }
            }
            (Nan | Finite { magnitude: 0, .. }, _) | (_, Nan | Finite { magnitude: 0, .. }) => Nan,
            _ => Infinite { is_negative },
        }
    }

    pub fn over(self, other: Self) -> Self {
        let is_negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) | (Infinite { .. }, Infinite { .. }) => Nan,
            (Finite { magnitude: 0, .. }, Finite { magnitude: 0, .. }) => Nan,
            (Infinite { .. }, _) | (_, Finite { magnitude: 0, .. }) => Infinite { is_negative },
            (_, Infinite { .. }) | (Finite { magnitude: 0, .. }, _) => Self::zero(is_negative),
            (Finite { exponent: e, magnitude: m, .. }, Finite { exponent: f, magnitude: n, .. }) => {
                let (e, m) = normalize(e, m, 125);
                Finite { is_negative, exponent: e - f, magnitude: (m / n) | u128::from(m % n != 0) }
            }
        }
    }

    pub fn square_root(self) -> Self {
        match self {
            Finite { magnitude: 0, .. } | Infinite { is_negative: false } => self,
            Finite { is_negative: false, exponent, magnitude } => {
                let (exponent, magnitude) = normalize(exponent, magnitude, 124);
                let square = magnitude << (exponent & 1);
                let root = square.isqrt();
                Finite {
                    is_negative: false,
                    exponent: exponent >> 1,
                    magnitude: root | u128::from(root * root != square),
                }
            }
            _ => Nan,
        }
    }

    pub fn integral(self, rounding: Rounding) -> Self {
        match self {
            Finite { is_negative, exponent: exponent @ ..0, magnitude } => {
                Finite { is_negative, exponent: 0, magnitude: shift(rounding, magnitude, -exponent, is_negative) }
            }
            _ => self,
        }
    }
}
