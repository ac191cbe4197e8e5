//! Lowers `wmma.load` and `wmma.store` to quiet accesses. The plan has guarded them, and shown the checks their bytes.

use lanewise_ptx::op::{Matrix, Op};
use lanewise_ptx::{Instruction, Operand, Type};
use smallvec::smallvec;

use super::{Lowered, Lowering, ZERO, unsupported};
use crate::code::{Kind, Special, Word, Words};
use crate::semantics::{Collective, Layout, simd};

impl Lowering<'_> {
    pub(super) fn fragment(&mut self, instruction: &Instruction) -> Lowered {
        let refuse = || unsupported(instruction);
        let Op::Matrix(Matrix::Transfer { is_store, fragment, is_row_major, space }) = instruction.op() else {
            return Err(refuse());
        };
        let is_load = !is_store;
        let layout = Layout::of(fragment).ok_or_else(refuse)?;
        let operand = |index: bool| instruction.operands.get(usize::from(index));
        let (Some(Operand::Address(base, offset)), Some(data)) = (operand(is_load), operand(!is_load)) else {
            return Err(refuse());
        };
        let in_memory = |(row, column): (u32, u32)| if is_row_major { (row, column) } else { (column, row) };
        let place = |lane: u32, index: u32| in_memory(layout.position(lane, index));
        let (start, window) = self.address(space, base, *offset)?;
        let dense = Operand::Int(in_memory(fragment.size()).1.into());
        let stride = self.read(instruction.operands.get(2).unwrap_or(&dense), Type::U32)?[0];

        // A register moves whole if its elements are neighbours in memory.
        let bits = fragment.element.bits();
        let ty = if bits == 64 { Type::B64 } else { Type::B32 };
        let per_register = (32 / bits).max(1);
        let (piece, per_piece) = match bits {
            8 | 16 if place(0, 0).0 != place(0, 1).0 => (if bits == 8 { Type::B8 } else { Type::B16 }, 1),
            _ => (ty, per_register),
        };
        self.push(Kind::Exchange(Collective::meeting(instruction)), &[], &[Word::Constant(u32::MAX)]);
        for (first, register) in (0..).step_by(per_register as usize).zip(data.elements()) {
            let mut words: Words =
                if is_load { smallvec![ZERO; ty.bytes() as usize / 4] } else { self.read(register, ty)? };
            for at in 0..per_register / per_piece {
                let places = std::array::from_fn(|lane| place(lane as u32, first + at * per_piece));
                let ins = [start[0], start[1], stride, Word::Special(Special::Lane)];
                let address = self.produce(Kind::Compute(simd::element_address(places, bits)), 2, &ins);
                if is_load {
                    let value = self.quiet_access(&address, window, piece.bytes(), &[]);
                    self.deposit(&mut words, at * piece.bytes(), piece, &value[..value.len() - 1])?;
                } else {
                    let value = self.withdraw(&words, at * piece.bytes(), piece)?;
                    self.quiet_access(&address, window, piece.bytes(), &value);
                }
            }
            if is_load {
                self.write(register, ty, &words)?;
            }
        }
        Ok(())
    }
}
