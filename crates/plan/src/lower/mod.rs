//! Rewrites the instructions that touch memory in unusual ways as plain loads, stores and atomics,
//! so that guards, traces and checks need to know only those.

mod copy;
mod matrix;

use lanewise_ptx::op::{AsyncCopy, BulkCopy, Matrix, Memory, MemoryOp, Op};
use lanewise_ptx::{Base, Guard, Instruction, Operand, Register, Space, Type};

use crate::Code;

/// Whether it wrote a replacement, or `None` if the instruction is malformed.
pub fn lower(instruction: &Instruction, code: &mut Code) -> Option<bool> {
    match instruction.op() {
        Op::Memory(Memory { operation: MemoryOp::Reduce(_), ty, .. }) => reduction(instruction, ty, code)?,
        Op::Copy(AsyncCopy::Start { has_policy }) => copy::start(instruction, has_policy, code)?,
        Op::Copy(AsyncCopy::Arrive { space, counts }) => copy::arrive(instruction, space, counts, code)?,
        Op::Copy(AsyncCopy::Bulk(copy @ BulkCopy { tensor_rank: None, reduction: None, multicasts: false, .. })) => {
            copy::bulk(instruction, copy, code)?
        }
        Op::Copy(AsyncCopy::Commit | AsyncCopy::Wait | AsyncCopy::WaitAll) | Op::Hint => {}
        Op::Matrix(Matrix::Rows { is_store, is_transposed, space }) => {
            matrix::rows(instruction, (is_store, is_transposed), space, code)?
        }
        Op::Matrix(Matrix::Transfer { is_store, fragment, is_row_major, space }) => {
            matrix::fragment(instruction, is_store, matrix::footprint(fragment, is_row_major), space, code)?
        }
        _ => return Some(false),
    }
    Some(true)
}

fn reduction(instruction: &Instruction, ty: Type, code: &mut Code) -> Option<()> {
    let unused = match instruction.operands.get(1)? {
        Operand::Vector(values) => Operand::Vector(values.iter().map(|_| code.register(ty.untyped()).into()).collect()),
        _ => code.register(ty.untyped()).into(),
    };
    let mut atomic = instruction.clone();
    atomic.give_result();
    atomic.operands.insert(0, unused);
    code.push(atomic);
    Some(())
}

/// The modifier that names a space, with its dot.
fn suffix(space: Space) -> String {
    if space == Space::Generic { String::new() } else { format!(".{}", space.name()) }
}

/// An address operand's value, in 64 bits and in the instruction's own space.
fn address_value(address: &Operand, code: &mut Code) -> Option<Register> {
    let Operand::Address(base, offset) = address else { return None };
    let base = match base {
        Base::Register(register) if code.type_of(*register).bits() == 64 => *register,
        Base::Register(register) => code.compute(Type::B64, "cvt.u64.u32", [(*register).into()]),
        Base::Symbol(name) => code.compute(Type::B64, "mov.u64", [Operand::Symbol(name.clone(), 0)]),
        Base::Absolute => code.compute(Type::B64, "mov.u64", [0.into()]),
    };
    Some(code.compute(Type::B64, "add.s64", [base.into(), (*offset).into()]))
}

fn at(base: Register, offset: i64) -> Operand {
    Operand::Address(Base::Register(base), offset)
}

/// The vector modifier and the operand for moving these 32-bit registers at once.
fn words(registers: &[Register]) -> (String, Operand) {
    match registers {
        [single] => (String::new(), (*single).into()),
        _ => (format!(".v{}", registers.len()), Operand::Vector(registers.iter().map(|&word| word.into()).collect())),
    }
}

fn only_if(predicate: Register, instruction: Instruction) -> Instruction {
    instruction.guarded_by(Some(Guard { predicate, negated: false }))
}
