//! Lowers loads, stores and atomics, with the bounds that their guards hold them to.

use lanewise_checks::{Flow, Manner};
use lanewise_plan::{self as plan, AccessKind, Bounds, FRAME};
use lanewise_ptx::op::{AtomicOp, MbarrierOp, Order};
use lanewise_ptx::{Base, Instruction, Operand, Space, Type};

use super::operand::constant;
use super::{Lowered, Lowering, ZERO, rows_of, unsupported};
use crate::code::{Access, Kind, Motion, Within, Word, Words};
use crate::memory::window_start;
use crate::semantics;

/// The operands that follow the address.
fn after_address(instruction: &Instruction) -> &[Operand] {
    let address = instruction.operands.iter().position(|operand| matches!(operand, Operand::Address(..)));
    address.map_or(&[], |index| &instruction.operands[index + 1..])
}

impl Lowering<'_> {
    /// Two words, and what to add to them for the generic address.
    pub(super) fn address(&mut self, space: Space, base: &Base, offset: i64) -> Lowered<(Words, u64)> {
        let window = window_start(space);
        Ok(match base {
            &Base::Register(register) if self.type_of(register).bits() <= 32 => {
                let mut sum = self.add_constant(&self.register(register), offset as u64);
                sum.push(ZERO);
                (sum, window)
            }
            &Base::Register(register) => (self.read(&register.into(), Type::U64)?, window.wrapping_add_signed(offset)),
            Base::Symbol(name) => {
                let own = if name == FRAME {
                    Space::Local
                } else {
                    self.map.variable(name).map_or(space, |variable| variable.space)
                };
                (self.address_of(name, offset)?, window_start(own))
            }
            Base::Absolute => (constant(offset as u64), window),
        })
    }

    pub(super) fn anywhere(&self) -> Within {
        Within::Anywhere { frame_end: self.scope.frame_end }
    }

    fn within(&self, bounds: &Bounds) -> Option<Within> {
        match bounds {
            Bounds::Proven | Bounds::Anywhere => None,
            Bounds::Lent { .. } => Some(Within::Lent),
            Bounds::Variable { name, start, bytes } => {
                let start = u32::try_from(*start).ok()?;
                let bytes = bytes.map_or(Some(u32::MAX), |bytes| bytes.try_into().ok())?;
                Some(match name.as_str() {
                    FRAME => Within::Frame(start..start.saturating_add(bytes).min(self.scope.frame_end)),
                    _ => Within::Target(self.map.variable(name)?.part(start, bytes)),
                })
            }
            &Bounds::Argument { index, offset } => self.map.argument(self.launch, index, offset).map(Within::Target),
        }
    }

    pub(super) fn access(&mut self, access: &plan::Access) -> Lowered {
        let instruction = &access.instruction;
        let refuse = || unsupported(instruction);
        let ty = access.element_type();
        let space = access.space;
        let (mut ins, offset) = self.address(space, &access.base, access.offset)?;
        let operands = after_address(instruction);
        let count = (access.bytes / ty.bytes()) as usize;
        let element =
            |operand: usize, index: usize| operands.get(operand).and_then(|vector| vector.elements().get(index));
        let motion = match access.kind {
            AccessKind::Load => Motion::Load,
            AccessKind::Store => {
                for index in 0..count {
                    ins.extend(self.read(element(0, index).ok_or_else(refuse)?, ty)?);
                }
                Motion::Store
            }
            AccessKind::Atomic => {
                for index in 0..count {
                    let first = self.read(element(0, index).ok_or_else(refuse)?, ty)?;
                    let second = element(1, index)
                        .filter(|_| access.atomic_op() == Some(AtomicOp::CompareAndSwap))
                        .unwrap_or(&Operand::Int(0));
                    ins.extend(first.into_iter().chain(self.read(second, ty)?));
                }
                Motion::Update(access.atomic_op().and_then(|op| semantics::atomic(op, ty)).ok_or_else(refuse)?)
            }
            AccessKind::Barrier => {
                ins.extend([self.read(element(0, 0).unwrap_or(&Operand::Int(1)), Type::B32)?[0], ZERO, ZERO, ZERO]);
                Motion::Update(semantics::mbarrier_update(access.mbarrier_op().ok_or_else(refuse)?))
            }
        };
        if !access.bytes.is_power_of_two() || !(ty.bytes()..=32).contains(&access.bytes) {
            return Err(refuse());
        }
        if let Bounds::Lent { start, bytes } = access.bounds {
            ins.extend([self.register(start)[0], self.register(bytes)[0]]);
        }
        let is_poll = match access.kind {
            AccessKind::Load => access.order().0 != Order::Weak,
            AccessKind::Store => false,
            AccessKind::Atomic => {
                matches!(access.atomic_op(), Some(AtomicOp::CompareAndSwap | AtomicOp::Exchange | AtomicOp::Or))
            }
            AccessKind::Barrier => matches!(access.mbarrier_op(), Some(MbarrierOp::Wait { .. })),
        };
        let lowered = Access {
            motion,
            space,
            offset,
            bytes: access.bytes,
            piece_bytes: ty.bytes().min(4),
            within: self.within(&access.bounds).unwrap_or_else(|| self.anywhere()),
            is_quiet: false,
            is_poll,
            manner: self.variant.is_observed.then(|| Manner::of(access)),
            flow: self
                .variant
                .follows_flow
                .then(|| Flow::before(self.scope.function, &plan::Action::Access(access.clone()), !self.origin.is_user))
                .flatten(),
        };
        let n_outs = if access.kind == AccessKind::Store { 0 } else { count * rows_of(ty) };
        let outs = self.produce(Kind::Access(Box::new(lowered)), n_outs, &ins);
        match instruction.operands.first().filter(|_| instruction.has_destination()) {
            Some(to) if let Some(op) = access.mbarrier_op() => self.mbarrier_result(instruction, op, to, outs),
            Some(to) => {
                to.elements().iter().zip(outs.chunks(rows_of(ty))).try_for_each(|(to, rows)| self.write(to, ty, rows))
            }
            None => Ok(()),
        }
    }

    fn mbarrier_result(&mut self, instruction: &Instruction, op: MbarrierOp, to: &Operand, mut ins: Words) -> Lowered {
        ins.extend(self.read(after_address(instruction).first().unwrap_or(&Operand::Int(0)), Type::B64)?);
        let formula = semantics::mbarrier_outcome(op);
        let ty = formula.result;
        let value = self.produce(Kind::Compute(formula.into_kernel()), rows_of(ty), &ins);
        self.write(to, ty, &value)
    }

    /// A load that ends in one more word, for whether it could be made; or, given a value, a store.
    pub(super) fn quiet_access(&mut self, address: &[Word], offset: u64, bytes: u32, value: &[Word]) -> Words {
        let motion = if value.is_empty() { Motion::Load } else { Motion::Store };
        let space = Space::Generic;
        let piece_bytes = bytes.min(4);
        let within = self.anywhere();
        let access = Access {
            motion,
            space,
            offset,
            bytes,
            piece_bytes,
            within,
            is_quiet: true,
            is_poll: false,
            manner: None,
            flow: None,
        };
        let n_outs = if value.is_empty() { bytes.div_ceil(4) as usize + 1 } else { 0 };
        self.produce(Kind::Access(Box::new(access)), n_outs, &[address, value].concat())
    }
}
