//! Lowers the instructions that touch neither memory nor other threads.

use lanewise_ptx::{Base, Instruction, Operand, Space, Type};

use super::{Lowered, Lowering, rows_of, unsupported};
use crate::code::{Kind, Word, Words};
use crate::memory::{space_of, window_start};
use crate::semantics::{self, Formula, simd};

/// Hints, and waits for copies that the plan has already made.
fn does_nothing(instruction: &Instruction) -> bool {
    match instruction.opcode.as_str() {
        "cp" => ["commit_group", "wait_group", "wait_all"].iter().any(|modifier| instruction.has(modifier)),
        opcode => [
            "nanosleep",
            "prefetch",
            "prefetchu",
            "applypriority",
            "discard",
            "pmevent",
            "brkpt",
            "griddepcontrol",
            "setmaxnreg",
        ]
        .contains(&opcode),
    }
}

impl Lowering<'_> {
    pub(super) fn compute(&mut self, instruction: &Instruction) -> Lowered {
        if does_nothing(instruction) {
            return Ok(());
        }
        let types: Vec<Type> = instruction.types().collect();
        match (instruction.opcode.as_str(), types.as_slice(), instruction.operands.as_slice()) {
            ("mov", &[ty], [to, from]) => {
                let value = self.read(from, ty)?;
                self.write(to, ty.untyped(), &value)
            }
            ("cvt", &[ty, source], [to, from])
                if instruction.modifiers.len() == 2 && !ty.is_float() && !source.is_float() =>
            {
                let value = self.read(from, source)?;
                let value = self.resize(&value, source, ty.bits());
                self.write(to, ty, &value)
            }
            ("cvta", &[ty], [to, from]) => {
                let (value, start) = (self.read(from, ty)?, window_start(self.space(instruction)));
                let value = self.add_constant(&value, if instruction.has("to") { start.wrapping_neg() } else { start });
                self.write(to, ty, &value)
            }
            ("isspacep", [], [to, _]) => {
                let space = self.space(instruction);
                let is_in =
                    Formula::new(Type::Pred, &[Type::U64], move |[address, ..]| (space_of(address) == space).into());
                let value = self.evaluate(instruction, is_in, &[])?;
                self.write(to, Type::Pred, &value)
            }
            ("ld", &[ty], [to, Operand::Address(Base::Symbol(name), offset)]) => {
                let index = self.scope.function.parameters.iter().position(|parameter| parameter.name == *name);
                let words = self.scope.parameters[index.ok_or_else(|| unsupported(instruction))?].clone();
                for (index, element) in (0..).zip(to.elements()) {
                    let value = self.withdraw(&words, (*offset as u32).wrapping_add(index * ty.bytes()), ty)?;
                    self.write(element, ty, &value)?;
                }
                Ok(())
            }
            ("st", &[ty], [Operand::Address(Base::Symbol(_), offset), from]) => {
                let (result, mut words) = (self.scope.result.clone(), self.scope.result.clone());
                for (index, element) in (0..).zip(from.elements()) {
                    let value = self.read(element, ty)?;
                    self.deposit(&mut words, (*offset as u32).wrapping_add(index * ty.bytes()), ty, &value)?;
                }
                self.copy(&result, &words);
                Ok(())
            }
            ("activemask", _, [to]) => {
                let value = self.produce(Kind::ActiveMask, 1, &[]);
                self.write(to, Type::B32, &value)
            }
            ("alloca", _, [to, bytes, align @ ..]) => self.alloca(to, bytes, align.first()),
            ("stacksave", _, [to]) => self.write(to, Type::U32, &[self.scope.stack_top]),
            ("stackrestore", _, [from]) if self.scope.stack_top != super::ZERO => {
                let saved = self.read(from, Type::U32)?;
                self.copy(&[self.scope.stack_top], &saved);
                Ok(())
            }
            ("createpolicy", _, [to, ..]) => self.write(to, Type::B32, &[super::ZERO]),
            ("mbarrier", _, [to, _]) if instruction.has("pending_count") => {
                let value = self.evaluate(instruction, semantics::mbarrier_outcome(instruction), &[])?;
                self.write(to, Type::B32, &value)
            }
            ("addc" | "subc" | "madc", ..) => self.carry_chain(instruction),
            _ if instruction.has("cc") => self.carry_chain(instruction),
            _ => self.arithmetic(instruction),
        }
    }

    /// Every block is a cluster of its own.
    pub(super) fn space(&self, instruction: &Instruction) -> Space {
        if instruction.has("shared::cluster") { Space::Shared } else { instruction.space() }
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
        let (top, align) = (self.scope.stack_top, self.read(align.unwrap_or(&Operand::Int(8)), Type::U32)?[0]);
        let aligned = Formula::new(Type::U32, &[Type::U32; 2], |[top, align, ..]| top.next_multiple_of(align.max(1)));
        let (start, bytes) = (self.apply(aligned.into_kernel(), &[top, align]), self.read(bytes, Type::U32)?[0]);
        self.push(Kind::Compute(simd::add32()), &[top], &[start, bytes]);
        self.write(to, Type::U32, &[start])
    }

    fn carry_chain(&mut self, instruction: &Instruction) -> Lowered {
        let [sum, carry_out] = semantics::carrying(instruction).ok_or_else(|| unsupported(instruction))?;
        let (ty, carry) = (sum.result, self.scope.carry);
        let carry_in = if instruction.opcode.ends_with('c') { carry } else { super::ZERO };
        let value = self.evaluate(instruction, sum, &[carry_in])?;
        if instruction.has("cc") {
            let carry_out = self.evaluate(instruction, carry_out, &[carry_in])?;
            self.copy(&[carry], &carry_out);
        }
        self.write(&instruction.operands[0], ty, &value)
    }

    fn arithmetic(&mut self, instruction: &Instruction) -> Lowered {
        let formula = semantics::formula(instruction).ok_or_else(|| unsupported(instruction))?;
        let (ty, ins) = (formula.result, self.sources(instruction, &formula.sources)?);
        let destinations = match &instruction.operands[0] {
            Operand::Pair(first, second) if instruction.opcode == "setp" => vec![&**first, second],
            Operand::Pair(..) => return Err(unsupported(instruction)),
            only => vec![only],
        };
        if let ([to], Some(kernel)) = (destinations.as_slice(), simd::find(instruction)) {
            let value = self.produce(Kind::Compute(kernel), rows_of(ty), &ins);
            return self.write(to, if instruction.opcode == "setp" { Type::Pred } else { ty }, &value);
        }
        let value = self.produce(Kind::Compute(formula.into_kernel()), rows_of(ty), &ins);
        if instruction.opcode != "setp" {
            return self.write(destinations[0], ty, &value);
        }
        for (bit, to) in (0..).zip(destinations) {
            let truth = self.apply(simd::extract(bit, 1, false, 32), &value);
            self.write(to, Type::Pred, &[truth])?;
        }
        Ok(())
    }
}
