//! Rewrites the instructions that touch memory in unusual ways as plain loads, stores and atomics,
//! so that guards, traces and checks need to know only those.

mod copy;
mod matrix;

use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type};

use crate::Code;

/// A modifier that marks a `wmma` access as already dealt with. No engine sees it.
pub const GUARDED: &str = "lanewise_guarded";

/// Two opcodes that enclose a loop in a replacement. The second jumps back to the first while its operand is true.
pub const LOOP: &str = "lanewise_loop";
pub const WHILE: &str = "lanewise_while";

/// Whether it wrote a replacement, or `None` if the instruction is malformed.
pub fn lower(instruction: &Instruction, code: &mut Code) -> Option<bool> {
    match instruction.opcode.as_str() {
        "red" if !instruction.has("async") => reduction(instruction, code)?,
        "cp" if instruction.has("commit_group") || instruction.has("wait_group") || instruction.has("wait_all") => {}
        "cp" if ["tensor", "reduce", "prefetch", "multicast::cluster"].iter().any(|form| instruction.has(form)) => {
            return Some(false);
        }
        "cp" if instruction.has("bulk") => copy::bulk(instruction, code)?,
        "cp" => copy::asynchronous(instruction, code)?,
        "ldmatrix" | "stmatrix" if instruction.has("m8n8") => matrix::rows(instruction, code)?,
        "wmma" if !instruction.has("mma") && !instruction.has(GUARDED) => matrix::fragment(instruction, code)?,
        // Hints, whose addresses need not be valid.
        "prefetch" | "prefetchu" | "applypriority" | "discard" => {}
        _ => return Some(false),
    }
    Some(true)
}

fn reduction(instruction: &Instruction, code: &mut Code) -> Option<()> {
    let ty = instruction.ty()?.untyped();
    let unused = match instruction.operands.get(1)? {
        Operand::Vector(values) => Operand::Vector(values.iter().map(|_| code.register(ty).into()).collect()),
        _ => code.register(ty).into(),
    };
    let mut atomic = Instruction { opcode: "atom".to_owned(), ..instruction.clone() };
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
    Instruction { guard: Some(lanewise_ptx::Guard { predicate, negated: false }), ..instruction }
}
