//! Lowers the instructions that touch neither memory nor other threads.

use lanewise_launch::Argument;
use lanewise_plan::PEER_SHIFT;
use lanewise_ptx::op::{AddressOp, AsyncCopy, Carry, Comparison, Finish, Op, StackOp};
use lanewise_ptx::{Instruction, Operand, Space, Type};

use super::{Lowered, Lowering, rows_of, unsupported};
use crate::code::{Kind, Word, Words};
use crate::memory::{space_of, window_start};
use crate::semantics::{self, Formula, simd};

impl Lowering<'_> {
    pub(super) fn compute(&mut self, instruction: &Instruction) -> Lowered {
        match (instruction.op(), instruction.operands.as_slice()) {
            // A plan of format 1 has made every copy already, and keeps their waits.
            (Op::Hint | Op::Timing | Op::Copy(AsyncCopy::BulkCommit | AsyncCopy::BulkWait { .. }), _) => Ok(()),
            (Op::Move(ty), [to, from]) => {
                let value = self.read(from, ty)?;
                self.write(to, ty.untyped(), &value)
            }
            (Op::Convert { to: ty, from: source, finish: Finish::PLAIN, .. }, [to, from])
                if !ty.is_float() && !source.is_float() =>
            {
                let value = self.read(from, source)?;
                let value = self.resize(&value, source, ty.bits());
                self.write(to, ty, &value)
            }
            (Op::Address(op), [to, from, ..]) => self.address_op(instruction, op, to, from),
            _ if let Some((word, name, offset)) = instruction.parameter_word() => {
                self.parameter_word(word, name, offset)
            }
            (Op::Memory(_), _) => self.parameter(instruction),
            (Op::ActiveMask, [to]) => {
                let value = self.produce(Kind::ActiveMask, 1, &[]);
                self.write(to, Type::B32, &value)
            }
            (Op::Stack(StackOp::Allocate), [to, bytes, align @ ..]) => self.alloca(to, bytes, align.first()),
            (Op::Stack(StackOp::Save), [to]) => self.write(to, Type::U32, &[self.scope.stack_top]),
            (Op::Stack(StackOp::Restore), [from]) if self.scope.stack_top != super::ZERO => {
                let saved = self.read(from, Type::U32)?;
                self.copy(&[self.scope.stack_top], &saved);
                Ok(())
            }
            (Op::CreatePolicy, [to, ..]) => self.write(to, Type::B32, &[super::ZERO]),
            (Op::PendingCount, [to, _]) => {
                let value = self.evaluate(instruction, semantics::pending_count(), &[])?;
                self.write(to, Type::B32, &value)
            }
            (Op::Carry(carry), _) => self.carry_chain(instruction, carry),
            _ => self.arithmetic(instruction),
        }
    }

    fn address_op(&mut self, instruction: &Instruction, op: AddressOp, to: &Operand, from: &Operand) -> Lowered {
        let (ty, shift) = match op {
            AddressOp::ToGeneric(space, ty) => (ty, window_start(space)),
            AddressOp::FromGeneric(space, ty) => (ty, window_start(space).wrapping_neg()),
            // Only a plan of format 1 has these two, and there every block is a cluster of its own.
            AddressOp::InBlock(_, ty) => (ty, 0),
            AddressOp::BlockOf(..) => return self.write(to, Type::U32, &[super::ZERO]),
            AddressOp::IsIn(Space::Shared) => {
                return self.test_address(instruction, to, |address| {
                    (address ^ window_start(Space::Shared)) >> PEER_SHIFT == 0
                });
            }
            AddressOp::IsIn(space) => {
                return self.test_address(instruction, to, move |address| space_of(address) == space);
            }
            AddressOp::IsInCluster => {
                return self.test_address(instruction, to, |address| space_of(address) == Space::Shared);
            }
        };
        let value = self.read(from, ty)?;
        let value = self.add_constant(&value, shift);
        self.write(to, ty, &value)
    }

    fn test_address(
        &mut self,
        instruction: &Instruction,
        to: &Operand,
        holds: impl Fn(u64) -> bool + Send + Sync + 'static,
    ) -> Lowered {
        let is_in = Formula::new(Type::Pred, &[Type::U64], move |[address, ..]| holds(address).into());
        let value = self.evaluate(instruction, is_in, &[])?;
        self.write(to, Type::Pred, &value)
    }

    fn parameter_word(&mut self, word: &Operand, name: &str, offset: &Operand) -> Lowered {
        let index = self.scope.function.parameters.iter().position(|parameter| parameter.name == name);
        let Some(Argument::Bytes(bytes)) = index.and_then(|index| self.launch.arguments.get(index)).cloned() else {
            return Err(format!("reading `{name}` by the word"));
        };
        let read = move |[offset, ..]: [u64; 4]| {
            bytes
                .get(offset as usize..)
                .and_then(<[u8]>::first_chunk)
                .map_or(0, |&word| u32::from_le_bytes(word).into())
        };
        let offset = self.read(offset, Type::U64)?;
        let value = self.apply(Formula::new(Type::U32, &[Type::U64], read).into_kernel(), &offset);
        self.write(word, Type::B32, &[value])
    }

    /// Reads one of the function's parameters, or writes its result.
    fn parameter(&mut self, instruction: &Instruction) -> Lowered {
        let (name, parts) = instruction.parameter_parts().ok_or_else(|| unsupported(instruction))?;
        if instruction.op().is_store() {
            let result = self.scope.result.clone();
            let mut words = self.scope.result.clone();
            for (offset, ty, element) in parts {
                let value = self.read(element, ty)?;
                self.deposit(&mut words, offset, ty, &value)?;
            }
            self.copy(&result, &words);
            return Ok(());
        }
        let index = self.scope.function.parameters.iter().position(|parameter| parameter.name == name);
        let words = self.scope.parameters[index.ok_or_else(|| unsupported(instruction))?].clone();
        for (offset, ty, element) in parts {
            let value = self.withdraw(&words, offset, ty)?;
            self.write(element, ty, &value)?;
        }
        Ok(())
    }

    /// The instruction's sources, which must be one for each type.
    fn sources(&mut self, instruction: &Instruction, types: &[Type]) -> Lowered<Words> {
        if !instruction.has_destination() || instruction.sources().len() != types.len() {
            return Err(unsupported(instruction));
        }
        let mut words = Words::new();
        for (operand, &ty) in instruction.sources().iter().zip(types) {
            words.extend(self.read(operand, ty)?);
        }
        Ok(words)
    }

    /// `hidden` are the formula's last operands, which the instruction does not spell.
    fn evaluate(&mut self, instruction: &Instruction, formula: Formula, hidden: &[Word]) -> Lowered<Words> {
        let mut ins = self.sources(instruction, &formula.sources[..formula.sources.len() - hidden.len()])?;
        ins.extend_from_slice(hidden);
        let n_outs = rows_of(formula.result);
        Ok(self.produce(Kind::Compute(formula.into_kernel()), n_outs, &ins))
    }

    fn alloca(&mut self, to: &Operand, bytes: &Operand, align: Option<&Operand>) -> Lowered {
        let top = self.scope.stack_top;
        let align = self.read(align.unwrap_or(&Operand::Int(8)), Type::U32)?[0];
        let aligned = Formula::new(Type::U32, &[Type::U32; 2], |[top, align, ..]| top.next_multiple_of(align.max(1)));
        let start = self.apply(aligned.into_kernel(), &[top, align]);
        let bytes = self.read(bytes, Type::U32)?[0];
        self.push(Kind::Compute(simd::add32()), &[top], &[start, bytes]);
        self.write(to, Type::U32, &[start])
    }

    fn carry_chain(&mut self, instruction: &Instruction, link: Carry) -> Lowered {
        let [sum, carry_out] = semantics::carrying(link);
        let ty = sum.result;
        let carry = self.scope.carry;
        let carry_in = if link.takes { carry } else { super::ZERO };
        let value = self.evaluate(instruction, sum, &[carry_in])?;
        if link.gives {
            let carry_out = self.evaluate(instruction, carry_out, &[carry_in])?;
            self.copy(&[carry], &carry_out);
        }
        self.write(&instruction.operands[0], ty, &value)
    }

    fn arithmetic(&mut self, instruction: &Instruction) -> Lowered {
        let sets_predicates = matches!(instruction.op(), Op::Compare(Comparison { result: Type::Pred, .. }));
        let formula = semantics::formula(instruction.op()).ok_or_else(|| unsupported(instruction))?;
        let ty = formula.result;
        let ins = self.sources(instruction, &formula.sources)?;
        let destinations = match &instruction.operands[0] {
            Operand::Pair(first, second) if sets_predicates => vec![&**first, second],
            Operand::Pair(..) => return Err(unsupported(instruction)),
            only => vec![only],
        };
        if let ([to], Some(kernel)) = (destinations.as_slice(), simd::find(instruction.op())) {
            let value = self.produce(Kind::Compute(kernel), rows_of(ty), &ins);
            return self.write(to, if sets_predicates { Type::Pred } else { ty }, &value);
        }
        let value = self.produce(Kind::Compute(formula.into_kernel()), rows_of(ty), &ins);
        if !sets_predicates {
            return self.write(destinations[0], ty, &value);
        }
        for (bit, to) in (0..).zip(destinations) {
            let truth = self.apply(simd::extract(bit, 1, false, 32), &value);
            self.write(to, Type::Pred, &[truth])?;
        }
        Ok(())
    }
}
