//! What a branch asks of its words. Taking in the comparison before it spares a row being written and read back.

use lanewise_checks::Lanes;
use lanewise_ptx::Type;
use lanewise_ptx::op::Relation;

use super::Shape;
use crate::rows::{Registers, Row, RowId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    IsNonzero,
    ShareABit,
    Differ,
    /// Each value's low word, and then its high one.
    Differ64,
    /// Both are compared as unsigned, once `flip` has been flipped in them.
    IsLess {
        flip: u32,
    },
}

impl Question {
    /// The shape of a comparison of integers.
    pub fn shape_of(Relation { less, equal, greater, .. }: Relation, ty: Type) -> Shape {
        let is_wide = ty.bits() > 32;
        let question = match less == greater {
            true if less == equal => return Shape::Opaque,
            true if is_wide => Self::Differ64,
            true => Self::Differ,
            false if is_wide => return Shape::Opaque,
            false => Self::IsLess { flip: u32::from(ty.is_signed()) << (ty.bits() - 1) },
        };
        Shape::Compare { question, is_negated: equal, swaps: less != greater && greater != equal }
    }

    /// The lanes where the answer is yes. `nonzero` is the quickest way that the processor has to find those of a row.
    #[inline(always)]
    pub fn ask(self, rows: &[RowId; 4], registers: &Registers, nonzero: impl Fn(&Row) -> Lanes) -> Lanes {
        // Copies, since the compiler works on rows that may overlap one word at a time.
        let row = |index: usize| *registers.get(rows[index]);
        match self {
            Self::IsNonzero => nonzero(&row(0)),
            Self::ShareABit => nonzero(&row(0).zip(row(1), |a, b| a & b)),
            Self::Differ => nonzero(&row(0).zip(row(1), |a, b| a ^ b)),
            Self::Differ64 => {
                let high = row(1).zip(row(3), |a, b| a ^ b);
                nonzero(&row(0).zip(row(2), |a, b| a ^ b).zip(high, |low, high| low | high))
            }
            Self::IsLess { flip } => nonzero(&row(0).zip(row(1), |a, b| (a ^ flip < b ^ flip).into())),
        }
    }

    pub fn holds_of(self, constants: &[u32]) -> bool {
        let rows = constants.iter().map(|&word| Row::splat(word)).collect();
        let ids = std::array::from_fn(|index| RowId::fixed(index as u32));
        self.ask(&ids, &Registers { rows, ..Registers::default() }, Row::nonzero) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::semantics::simd;

    #[test]
    fn a_question_agrees_with_the_comparison_that_it_stands_for() {
        let edges = [0, 1, 0x7fff, 0x8000, 0xffff, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 1 << 32, u64::MAX];
        let mut n_shaped = 0;
        for ty in [Type::U16, Type::S16, Type::U32, Type::S32, Type::U64, Type::S64] {
            let words = |value: u64| crate::rows::split(value & crate::semantics::ones(ty.bits()));
            let n_words = ty.bits().div_ceil(32) as usize;
            for bits in 0..8 {
                let relation =
                    Relation { less: bits & 1 != 0, equal: bits & 2 != 0, greater: bits & 4 != 0, unordered: false };
                let kernel = simd::comparison(relation, ty).unwrap();
                let Shape::Compare { question, is_negated, swaps } = kernel.shape else { continue };
                n_shaped += 1;
                for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
                    let operands = |a, b| [&words(a)[..n_words], &words(b)[..n_words]].concat();
                    let asked = if swaps { operands(b, a) } else { operands(a, b) };
                    let expected = kernel.evaluate(&operands(a, b), 1) == [1];
                    assert_eq!(question.holds_of(&asked) != is_negated, expected, "{relation:?} {ty} {a} {b}");
                }
            }
        }
        assert_eq!(n_shaped, 4 * 6 + 2 * 2);
    }
}
