//! Rewrites the instructions that touch memory in unusual ways as plain loads, stores and atomics,
//! so that guards, traces and checks need to know only those.

mod bulk;
mod cluster;
mod copy;
mod group_matrix;
mod matrix;
mod tensor;

pub use group_matrix::GroupProduct;
use lanewise_ptx::op::{
    AddressOp, AsyncCopy, GroupMatrix, Matrix, Mbarrier, MbarrierOp, Memory, MemoryOp, Op, WorkGroupOp,
};
use lanewise_ptx::{Base, Guard, Instruction, Operand, Register, Space, Type};

use crate::{Code, Event, Queue, value};

/// Whether it wrote a replacement, or `None` if the instruction is malformed.
pub fn lower(instruction: &Instruction, code: &mut Code) -> Option<bool> {
    match instruction.op() {
        Op::Memory(Memory { operation: MemoryOp::Reduce(_), ty, .. }) => reduction(instruction, ty, code)?,
        Op::Copy(copy) => asynchronous(instruction, copy, code)?,
        Op::Mbarrier(Mbarrier { operation: MbarrierOp::Wait { .. }, space, .. }) => {
            copy::wait_on_mbarrier(instruction, space, code)?
        }
        Op::WorkGroup(WorkGroupOp::SubGroupBarrier) => return Some(false),
        Op::WorkGroup(op) => copy::of_work_group(instruction, op, code)?,
        Op::Hint | Op::GroupMatrix(GroupMatrix::Fence) => {}
        Op::GroupMatrix(GroupMatrix::Product(product)) => group_matrix::product(instruction, product, code)?,
        Op::GroupMatrix(GroupMatrix::Commit) => code.note(Event::Commit(Queue::Products), None),
        Op::GroupMatrix(GroupMatrix::Wait) => group_matrix::wait(instruction, code)?,
        Op::Address(AddressOp::InBlock(space, ty)) => cluster::map(instruction, space, ty, code)?,
        Op::Address(AddressOp::BlockOf(space, ty)) => cluster::rank_of(instruction, space, ty, code)?,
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

fn asynchronous(instruction: &Instruction, copy: AsyncCopy, code: &mut Code) -> Option<()> {
    match copy {
        AsyncCopy::Start { has_policy } => {
            code.in_flight(Queue::Copies, |code| copy::start(instruction, has_policy, code))?
        }
        AsyncCopy::Arrive { space, counts } => copy::arrive(instruction, space, counts, code)?,
        AsyncCopy::Commit => code.note(Event::Commit(Queue::Copies), None),
        AsyncCopy::Wait => wait(instruction, Queue::Copies, false, code)?,
        AsyncCopy::WaitAll => {
            code.note(Event::Commit(Queue::Copies), None);
            code.note(Event::Wait { queue: Queue::Copies, pending: 0, for_reads: false }, None);
        }
        AsyncCopy::Bulk(copy) => bulk::copy(instruction, copy, code)?,
        AsyncCopy::Remote { ty, reduction } => bulk::remote(instruction, ty, reduction, code)?,
        AsyncCopy::BulkCommit => code.note(Event::Commit(Queue::BulkCopies), None),
        AsyncCopy::BulkWait { for_reads } => wait(instruction, Queue::BulkCopies, for_reads, code)?,
    }
    Some(())
}

fn wait(instruction: &Instruction, queue: Queue, for_reads: bool, code: &mut Code) -> Option<()> {
    let &[Operand::Int(pending)] = &instruction.operands[..] else { return None };
    code.note(Event::Wait { queue, pending: pending.try_into().ok()?, for_reads }, None);
    Some(())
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

fn generic(address: Register, space: Space, code: &mut Code) -> Register {
    match space {
        Space::Generic => address,
        _ => code.compute(Type::B64, &format!("cvta.{}.u64", space.name()), [address.into()]),
    }
}

/// An address of 64 bits, and a distance of 32.
fn offset_by(code: &mut Code, address: Register, bytes: Register) -> Register {
    let wide = code.compute(Type::B64, "cvt.u64.u32", [bytes.into()]);
    code.compute(Type::B64, "add.s64", [address.into(), wide.into()])
}

/// Moves the 16-byte chunk that a shared address is in, as the copy engine and the tensor cores do. Lines of 128 bytes
/// count from `first_line`, and `mask` has a bit for each doubling of the swizzle's width past 16 bytes.
fn swizzled(code: &mut Code, address: Register, mask: Register, first_line: Operand) -> Register {
    let line = value!(code, B32, "shr.u32", address, 7);
    let counted = value!(code, B32, "sub.u32", line, first_line);
    let chunks = value!(code, B32, "and.b32", counted, mask);
    let bytes = value!(code, B32, "shl.b32", chunks, 4);
    value!(code, B32, "xor.b32", address, bytes)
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
