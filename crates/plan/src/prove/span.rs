//! What is known of an integer register: that it lies between two numbers, and is a multiple of a power of two.

use lanewise_ptx::Type;

/// The start of a variable, whose address only an engine knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    /// An index of the variables that the routine can name.
    pub variable: u32,
    pub is_generic: bool,
}

/// The register holds the low bits of its anchor plus a number from `low` to `high`. So wrapping is no special case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub anchor: Option<Anchor>,
    pub low: i128,
    pub high: i128,
    /// How many of the number's lowest bits are zero.
    pub zeros: u32,
}

const MAX_BITS: u32 = 64;

impl Span {
    pub fn exactly(number: i128) -> Self {
        Self { anchor: None, low: number, high: number, zeros: number.trailing_zeros().min(MAX_BITS) }
    }

    pub fn between(low: i128, high: i128) -> Self {
        if low == high { Self::exactly(low) } else { Self { anchor: None, low, high, zeros: 0 } }
    }

    pub fn any(bits: u32) -> Self {
        Self::between(0, (1 << bits.min(MAX_BITS)) - 1)
    }

    pub fn constant(self) -> Option<i128> {
        (self.anchor.is_none() && self.low == self.high).then_some(self.low)
    }

    /// The part from `low` to `high`, unless that is empty.
    pub fn within(self, low: i128, high: i128) -> Option<Self> {
        let spare = (1 << self.zeros) - 1;
        let part = Self { low: (self.low.max(low) + spare) & !spare, high: self.high.min(high) & !spare, ..self };
        (part.low <= part.high).then_some(part)
    }

    /// The same bits, as numbers from `first` on. Where they straddle its end, that is the whole range.
    fn counted_from(self, first: i128, bits: u32) -> Self {
        let size = 1 << bits;
        let shift = (self.low - first).div_euclid(size) * size;
        let moved = Self { low: self.low - shift, high: self.high - shift, zeros: self.zeros.min(bits - 1), ..self };
        match self.anchor {
            None if moved.high < first + size => moved,
            None => Self { low: first, high: first + size - (1 << moved.zeros), ..moved },
            Some(_) => Self::between(first, first + size - 1),
        }
    }

    /// The numbers that an instruction of this type reads.
    pub fn read_as(self, ty: Type) -> Self {
        self.counted_from(if ty.is_signed() { -(1 << (ty.bits() - 1)) } else { 0 }, ty.bits())
    }

    /// Keeps the numbers about as small as a register, so that arithmetic on them cannot overflow.
    pub fn wrapped(self, bits: u32) -> Self {
        let size = 1 << bits;
        if self.high - self.low >= size {
            return self.counted_from(0, bits);
        }
        let shift = (self.low + size / 2).div_euclid(size) * size;
        Self { low: self.low - shift, high: self.high - shift, zeros: self.zeros.min(bits), ..self }
    }

    pub fn join(self, other: Self, bits: u32) -> Self {
        if self.anchor != other.anchor {
            return Self::any(bits);
        }
        let zeros = self.zeros.min(other.zeros);
        Self { low: self.low.min(other.low), high: self.high.max(other.high), zeros, ..self }.wrapped(bits)
    }

    /// A join that moves an end as far as a type's limit, so that a loop settles in a few rounds.
    pub fn widen(self, other: Self, bits: u32) -> Self {
        let joined = self.join(other, bits);
        let half = 1 << (bits - 1);
        let spare = (1 << joined.zeros) - 1;
        let low = match joined.low {
            low if low >= self.low => low,
            0.. => 0,
            _ => -half,
        };
        let high = match joined.high {
            high if high <= self.high => high,
            high if high < half => half - 1,
            high => high.max(2 * half - 1),
        };
        Self { low: low & !spare, high: high & !spare, ..joined }.wrapped(bits)
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        (self.anchor.is_none() || other.anchor.is_none()).then(|| Self {
            anchor: self.anchor.or(other.anchor),
            low: self.low + other.low,
            high: self.high + other.high,
            zeros: self.zeros.min(other.zeros),
        })
    }

    pub fn minus(self, other: Self) -> Option<Self> {
        self.plus(other.times(Self::exactly(-1))?)
    }

    pub fn times(self, other: Self) -> Option<Self> {
        if self.anchor.is_some() || other.anchor.is_some() {
            return None;
        }
        let corner = |a: i128, b: i128| a.checked_mul(b).filter(|product| product.unsigned_abs() < 1 << 100);
        let corners = [
            corner(self.low, other.low)?,
            corner(self.low, other.high)?,
            corner(self.high, other.low)?,
            corner(self.high, other.high)?,
        ];
        let zeros = (self.zeros + other.zeros).min(MAX_BITS);
        Some(Self { anchor: None, low: corners.into_iter().min()?, high: corners.into_iter().max()?, zeros })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BITS: u32 = 8;

    fn members(span: Span) -> impl Iterator<Item = i128> {
        (span.low..=span.high).step_by(1 << span.zeros.min(BITS))
    }

    fn has_bits(span: Span, number: i128) -> bool {
        (number - span.low).rem_euclid(1 << BITS) <= span.high - span.low
            && number.trailing_zeros() >= span.zeros.min(BITS)
    }

    fn samples() -> Vec<Span> {
        let ends = [-128, -20, -1, 0, 3, 16, 120, 127, 128, 255];
        let pairs = ends.into_iter().flat_map(|low| ends.map(|high| (low, high)));
        let strided = |(low, high)| [0, 2].map(|zeros| Span { zeros, ..Span::between(-256, 256) }.within(low, high));
        pairs.flat_map(strided).flatten().map(|span| span.wrapped(BITS)).collect()
    }

    #[test]
    fn no_operation_loses_a_value() {
        for a in samples() {
            for number in members(a) {
                for (ty, read) in [(Type::S8, i128::from(number as i8)), (Type::U8, i128::from(number as u8))] {
                    assert!(a.read_as(ty).within(read, read).is_some(), "{number} of {a:?} as {ty}");
                }
            }
            for b in samples() {
                let [sum, difference, product] =
                    [a.plus(b), a.minus(b), a.times(b)].map(|span| span.unwrap().wrapped(BITS));
                for (x, y) in members(a).step_by(7).flat_map(|x| [(x, b.low), (x, b.high), (a.high, b.high)]) {
                    assert!(
                        has_bits(sum, x + y) && has_bits(difference, x - y) && has_bits(product, x * y),
                        "{a:?} {b:?}"
                    );
                    for both in [a.join(b, BITS), a.widen(b, BITS)] {
                        assert!(has_bits(both, x) && has_bits(both, y), "{a:?} and {b:?} give {both:?}");
                    }
                }
            }
        }
    }
}
