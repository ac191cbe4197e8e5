//! `cp.async`, as a copy that completes at once: one of the orders that the hardware may choose.

use lanewise_ptx::{Instruction, Operand, Register, Type};

use super::{address_value, at, only_if, suffix, words};
use crate::{Code, instruction};

pub fn asynchronous(instruction: &Instruction, code: &mut Code) -> Option<()> {
    if instruction.has("mbarrier") {
        // Without `noinc` it raises the pending count and later lowers it, which comes to nothing.
        if instruction.has("noinc") {
            let (space, state) = (suffix(instruction.space()), code.register(Type::B64));
            code.push(instruction!("mbarrier.arrive{space}.b64", state, instruction.operands.first()?));
        }
        return Some(());
    }
    if ["commit_group", "wait_group", "wait_all"].iter().any(|form| instruction.has(form)) {
        return Some(());
    }
    let [destination, source, Operand::Int(bytes @ (4 | 8 | 16)), rest @ ..] = &instruction.operands[..] else {
        return None;
    };
    let registers: Vec<Register> = (0..bytes / 4).map(|_| code.compute(Type::B32, "mov.b32", [0.into()])).collect();
    let (vector, data) = words(&registers);
    let load = instruction!("ld.global{vector}.b32", data, source);
    match rest[..rest.len().checked_sub(instruction.has("L2::cache_hint").into())?].first() {
        None => code.push(load),
        Some(Operand::Int(wanted)) if wanted == bytes => code.push(load),
        Some(&Operand::Register(ignore)) if code.type_of(ignore) == Type::Pred => {
            let wanted = code.compute(Type::Pred, "not.pred", [ignore.into()]);
            code.push(only_if(wanted, load));
        }
        Some(wanted) => {
            let is_whole = code.compute(Type::Pred, "setp.ge.u32", [wanted.clone(), (*bytes).into()]);
            code.push(only_if(is_whole, load));
            let partial = code.compute(Type::B32, "selp.b32", [0.into(), wanted.clone(), is_whole.into()]);
            leading_bytes(address_value(source, code)?, partial, &registers, code);
        }
    }
    code.push(instruction!("st.shared{vector}.b32", destination, data));
    Some(())
}

/// Reads `count` bytes, fewer than the registers hold, and no more: what lies past them may not be there.
fn leading_bytes(source: Register, count: Register, registers: &[Register], code: &mut Code) {
    for index in 0..4 * registers.len() as i64 - 1 {
        let is_wanted = code.compute(Type::Pred, "setp.gt.u32", [count.into(), index.into()]);
        let (byte, word) = (code.compute(Type::B32, "mov.b32", [0.into()]), registers[index as usize / 4]);
        code.push(only_if(is_wanted, instruction!("ld.global.u8", byte, at(source, index))));
        code.push(instruction!("shl.b32", byte, byte, index % 4 * 8));
        code.push(instruction!("or.b32", word, word, byte));
    }
}
