//! Lowers barriers, fences and warp exchanges.

use lanewise_checks::Gathering;
use lanewise_plan::{GroupProduct, Sync, SyncKind};
use lanewise_ptx::op::{Barrier, GroupMatrix, Matrix, Op, Product};
use lanewise_ptx::{Instruction, Operand, Type};
use smallvec::smallvec;

use super::{Lowered, Lowering, ZERO, rows_of, unsupported};
use crate::code::{Kind, Word, Words};
use crate::semantics;

impl Lowering<'_> {
    pub(super) fn sync(&mut self, Sync { instruction, kind, .. }: &Sync) -> Lowered {
        match kind {
            SyncKind::Barrier { id, threads, waits } => self.barrier(instruction, id, threads.as_ref(), *waits),
            SyncKind::Warp { .. } if matches!(instruction.op(), Op::Matrix(Matrix::Transfer { .. })) => {
                self.fragment(instruction)
            }
            SyncKind::Warp { .. } if let Op::GroupMatrix(GroupMatrix::Product(product)) = instruction.op() => {
                self.group_product(instruction, product)
            }
            SyncKind::Warp { mask } => self.exchange(instruction, mask),
            SyncKind::Team(_) | SyncKind::Cluster { .. } => {
                let gathering = Gathering::of(kind, self.launch).ok_or_else(|| unsupported(instruction))?;
                self.push(Kind::Gather(gathering), &[], &[]);
                Ok(())
            }
            SyncKind::Fence => {
                if let (Op::Fence(fence), true) = (instruction.op(), self.variant.is_observed) {
                    self.push(Kind::Fence(fence), &[], &[]);
                }
                Ok(())
            }
        }
    }

    fn group_product(&mut self, instruction: &Instruction, product: Product) -> Lowered {
        let operands = GroupProduct::of(instruction).ok_or_else(|| unsupported(instruction))?;
        let collective =
            semantics::group_product(instruction, product, &operands).ok_or_else(|| unsupported(instruction))?;
        let mut ins: Words = smallvec![Word::Constant(u32::MAX)];
        ins.extend(self.read(operands.accumulates, Type::Pred)?);
        for word in [operands.a, operands.b, operands.c].into_iter().flat_map(Operand::elements) {
            ins.extend(self.read(word, Type::B32)?);
        }
        let n_outs = collective.result_rows;
        let outs = self.produce(Kind::Exchange(collective), n_outs, &ins);
        operands.own[0].elements().iter().zip(outs).try_for_each(|(to, word)| self.write(to, Type::B32, &[word]))
    }

    fn barrier(&mut self, instruction: &Instruction, id: &Operand, threads: Option<&Operand>, waits: bool) -> Lowered {
        let Op::Barrier(Barrier { reduction, is_aligned, .. }) = instruction.op() else {
            return Err(unsupported(instruction));
        };
        let vote = match instruction.operands.last().filter(|_| reduction.is_some()) {
            Some(predicate) => self.read(predicate, Type::Pred)?[0],
            None => ZERO,
        };
        let ins = [self.read(id, Type::U32)?[0], self.read(threads.unwrap_or(&Operand::Int(0)), Type::U32)?[0], vote];
        let kind = Kind::Barrier { waits, is_aligned, reduction };
        let result = self.produce(kind, reduction.is_some().into(), &ins);
        if reduction.is_some() { self.write(&instruction.operands[0], Type::U32, &result) } else { Ok(()) }
    }

    fn exchange(&mut self, instruction: &Instruction, mask: &Operand) -> Lowered {
        let collective = semantics::collective(instruction).ok_or_else(|| unsupported(instruction))?;
        if instruction.sources().len() < collective.sources.len() {
            return Err(unsupported(instruction));
        }
        let mut ins: Words = self.read(mask, Type::B32)?;
        for (operand, &ty) in instruction.sources().iter().zip(&collective.sources) {
            for element in operand.elements() {
                ins.extend(self.read(element, ty)?);
            }
        }
        let ty = collective.result;
        let n_outs = collective.result_rows;
        let outs = self.produce(Kind::Exchange(collective), n_outs, &ins);
        let mut destinations = Vec::new();
        instruction
            .operands
            .iter()
            .take(instruction.has_destination().into())
            .for_each(|to| to.visit(&mut |leaf| destinations.push(leaf)));
        destinations.into_iter().zip(outs.chunks(rows_of(ty))).try_for_each(|(to, rows)| self.write(to, ty, rows))
    }
}
