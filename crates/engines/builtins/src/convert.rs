//! `convert_T[_sat][_rounding]`. Every conversion rounds exactly once.

use crate::{Operation, Scalar, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

impl Rounding {
    /// Takes `_rte`, `_rtz`, `_rtp` or `_rtn` off the end of a builtin's name.
    pub fn split(name: &str) -> (&str, Option<Self>) {
        let all = [("_rte", Self::NearestEven), ("_rtz", Self::TowardZero), ("_rtp", Self::Up), ("_rtn", Self::Down)];
        let found = all.into_iter().find_map(|(suffix, rounding)| Some((name.strip_suffix(suffix)?, Some(rounding))));
        found.unwrap_or((name, None))
    }

    fn whole(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
        }
    }

    /// Rounds to a number that the float type holds exactly.
    pub(crate) fn narrow(self, value: f64, to: Scalar) -> f64 {
        if to == Scalar::Double || !value.is_finite() || value == 0.0 {
            return value;
        }
        let (precision, least_exponent) = to.format();
        let unit = libm::ilogb(value).max(least_exponent) - (precision - 1);
        let rounded = libm::scalbn(self.whole(libm::scalbn(value, -unit)), unit);
        let largest = libm::scalbn(2.0 - libm::scalbn(1.0, 1 - precision), 1 - least_exponent);
        let may_overflow = self == Self::NearestEven || self == if value > 0.0 { Self::Up } else { Self::Down };
        match rounded.abs() > largest {
            true if may_overflow => f64::INFINITY.copysign(value),
            true => largest.copysign(value),
            false => rounded,
        }
    }

    /// Rounds an integer to as many bits as the float type has, which `f64` then holds exactly.
    fn shorten(self, value: i128, to: Scalar) -> f64 {
        let spare = (128 - value.unsigned_abs().leading_zeros() as i32 - to.format().0).max(0);
        let below = value >> spare;
        let twice_rest = (value - (below << spare)) * 2;
        let goes_up = match self {
            Self::NearestEven => twice_rest + (below & 1) > 1 << spare,
            Self::TowardZero => twice_rest > 0 && value < 0,
            Self::Up => twice_rest > 0,
            Self::Down => false,
        };
        ((below + i128::from(goes_up)) << spare) as f64
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    rounding: Rounding,
    saturates: bool,
}

impl Conversion {
    /// A float that is out of an integer's range saturates even without `_sat`, where the spec allows any result.
    pub fn apply(self, bits: u64, from: Scalar, to: Scalar) -> u64 {
        let Self { rounding, saturates } = self;
        match (from.is_float(), to.is_float()) {
            (true, true) => to.nearest(rounding.narrow(from.to_float(bits), to)),
            (true, false) => to.nearest(rounding.whole(from.to_float(bits))),
            (false, true) => to.nearest(rounding.narrow(rounding.shorten(from.to_integer(bits), to), to)),
            (false, false) if saturates => to.saturate(from.to_integer(bits)) as u64,
            (false, false) => from.to_integer(bits) as u64,
        }
    }
}

pub fn find(name: &str, parameters: &[Value]) -> Option<(Operation, Value)> {
    let (name, rounding) = Rounding::split(name.strip_prefix("convert_")?);
    let saturated = name.strip_suffix("_sat");
    let to = Value::from_name(saturated.unwrap_or(name)).filter(|to| to.width == parameters[0].width)?;
    let rounding = rounding.unwrap_or(if to.scalar.is_float() { Rounding::NearestEven } else { Rounding::TowardZero });
    Some((Operation::Convert(Conversion { rounding, saturates: saturated.is_some() }), to))
}
