//! Which known pointer a value derives from, through the arithmetic that addresses are made of.

use lanewise_ptx::op::{AddressOp, IntegerOp, Op, Part};
use lanewise_ptx::{Instruction, Operand, Register, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// No write to it has been seen yet.
    Unset,
    /// Derives from no known pointer: an index, or a pointer read from memory.
    Plain,
    /// An index into the candidates.
    Known(usize),
    /// Derives from several, or from the distance between two.
    Mixed,
}

impl Origin {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unset, either) | (either, Self::Unset) => either,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unset, _) | (_, Self::Unset) => Self::Unset,
            (Self::Plain, either) | (either, Self::Plain) => either,
            _ => Self::Mixed,
        }
    }

    fn minus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Known(_), Self::Known(_)) if self == other => Self::Plain,
            (Self::Plain, Self::Known(_)) => Self::Mixed,
            _ => self.plus(other),
        }
    }

    /// Takes in one more write, and says whether that changed it.
    pub fn raise(&mut self, written: Self) -> bool {
        let joined = self.join(written);
        std::mem::replace(self, joined) != joined
    }

    pub fn of_result(instruction: &Instruction, of: impl Fn(&Operand) -> Self) -> Self {
        let is_mixed = |register: Register| of(&register.into()) == Self::Mixed;
        let scrambled = if instruction.reads().into_iter().any(is_mixed) { Self::Mixed } else { Self::Plain };
        let holds_address = |ty: Type| ty.bits() >= 32 && !ty.is_float();
        let can_be_address = instruction.op().source_type().is_some_and(holds_address)
            && matches!(instruction.operands.first(), Some(Operand::Register(_)));
        match (instruction.op(), instruction.sources()) {
            _ if !can_be_address => scrambled,
            (Op::Move(_) | Op::Address(AddressOp::ToGeneric(..) | AddressOp::FromGeneric(..)), [source]) => of(source),
            (Op::Convert { to, .. }, [source]) if holds_address(to) => of(source),
            (Op::Integer(IntegerOp::Add, _), [left, right]) => of(left).plus(of(right)),
            (Op::Integer(IntegerOp::Sub, _), [left, right]) => of(left).minus(of(right)),
            (Op::Integer(IntegerOp::Mad(Part::Low | Part::Wide), _), [_, _, base]) => of(base).plus(scrambled),
            (Op::Select(_), [either, or, _]) => of(either).join(of(or)),
            _ => scrambled,
        }
    }
}
