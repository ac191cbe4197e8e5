//! Finds the registers that only ever point into shared memory, so that each can have its offset kept beside it.
//! A guard then tests that offset, where it would else take the window back off a generic address in every access.

use lanewise_plan::{Action, Routine};
use lanewise_ptx::op::{AddressOp, IntegerOp, Op};
use lanewise_ptx::{Instruction, Operand, Register, Space, Type};
use rustc_hash::FxHashMap;

use super::function::Printer;
use crate::placement::Placement;

/// Whether each such register holds a shared or a generic address.
#[derive(Default)]
pub struct Offsets(FxHashMap<Register, Space>);

/// The register that holds another's offset in the shared array.
pub fn offset_of(register: Register) -> String {
    format!("%offset{}", register.0)
}

impl Offsets {
    pub fn find(routine: &Routine, placement: &Placement) -> Self {
        let mut found = Self::default();
        let space = |found: &Self, action: &Action| match action {
            Action::Compute(instruction) => found.derive(instruction, placement).map(|(space, _)| space),
            _ => None,
        };
        let steps = || routine.actions();
        for action in steps() {
            if let Some(space) = space(&found, action) {
                found.0.extend(action.writes().into_iter().map(|register| (register, space)));
            }
        }
        // One write of anything else rules a register out, and then whatever derives from it.
        loop {
            let before = found.0.len();
            for action in steps() {
                for register in action.writes() {
                    if found.space(register).is_some_and(|assumed| Some(assumed) != space(&found, action)) {
                        found.0.remove(&register);
                    }
                }
            }
            if found.0.len() == before {
                return found;
            }
        }
    }

    pub fn space(&self, register: Register) -> Option<Space> {
        self.0.get(&register).copied()
    }

    /// The space of an instruction's result, and the two terms of its offset.
    fn derive(&self, instruction: &Instruction, placement: &Placement) -> Option<(Space, String)> {
        let pointer = |operand: &Operand| match operand {
            Operand::Register(register) => Some((self.space(*register)?, offset_of(*register))),
            Operand::Symbol(name, offset) => {
                let placed = placement.variables.get(name).filter(|placed| placed.space == Space::Shared)?;
                Some((Space::Shared, (placed.offset as i64).wrapping_add(*offset).to_string()))
            }
            _ => None,
        };
        let sum = |first, second: &Operand| {
            let (space, offset) = pointer(first).filter(|_| second.symbol().is_none())?;
            Some((space, format!("{offset}, {second}")))
        };
        // Only a sum of 64 bits wraps as its offset does.
        match (instruction.op(), &instruction.operands[..]) {
            (Op::Move(_), [Operand::Register(_), source]) => sum(source, &0.into()),
            (Op::Convert { to: Type::U64, from: Type::U32, .. }, [_, source]) => {
                sum(source, &0.into()).filter(|(space, _)| *space == Space::Shared)
            }
            (Op::Integer(IntegerOp::Add, Type::U64 | Type::S64), [_, left, right]) => {
                sum(left, right).or_else(|| sum(right, left))
            }
            (Op::Address(AddressOp::ToGeneric(Space::Shared, Type::U64)), [_, source]) => sum(source, &0.into())
                .filter(|(space, _)| *space == Space::Shared)
                .map(|(_, terms)| (Space::Generic, terms)),
            _ => None,
        }
    }
}

impl Printer<'_> {
    /// Due before the instruction, which may overwrite what it adds.
    pub fn keep_offset(&mut self, instruction: &Instruction) {
        if let [result] = instruction.writes()[..]
            && self.offsets.space(result).is_some()
            && let Some((_, terms)) = self.offsets.derive(instruction, self.build.placement)
        {
            emit!(self, "add.s64 {}, {terms};", offset_of(result));
        }
    }
}
