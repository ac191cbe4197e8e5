//! `cp.async`, as a copy that completes at once: one of the orders that the hardware may choose.

use lanewise_ptx::op::{BulkCopy, Completion};
use lanewise_ptx::{Instruction, Operand, Register, Space, Type};

use super::{address_value, at, only_if, suffix, words};
use crate::{Code, instruction};

/// One that does not count raises the pending count and later lowers it, which comes to nothing.
pub fn arrive(instruction: &Instruction, space: Space, counts: bool, code: &mut Code) -> Option<()> {
    if counts {
        let (space, state) = (suffix(space), code.register(Type::B64));
        code.push(instruction!("mbarrier.arrive{space}.b64", state, instruction.operands.first()?));
    }
    Some(())
}

pub fn start(instruction: &Instruction, has_policy: bool, code: &mut Code) -> Option<()> {
    let [destination, source, Operand::Int(bytes @ (4 | 8 | 16)), rest @ ..] = &instruction.operands[..] else {
        return None;
    };
    let registers: Vec<Register> = (0..bytes / 4).map(|_| code.compute(Type::B32, "mov.b32", [0.into()])).collect();
    let (vector, data) = words(&registers);
    let load = instruction!("ld.global{vector}.b32", data, source);
    match rest[..rest.len().checked_sub(has_policy.into())?].first() {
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

/// `cp.async.bulk`, sixteen bytes at a time. A launch has no clusters, so a cluster's memory is the block's own.
pub fn bulk(instruction: &Instruction, copy: BulkCopy, code: &mut Code) -> Option<()> {
    let (to_space, from_space) = (suffix(copy.to), suffix(copy.from));
    let [destination, source, size, rest @ ..] = &instruction.operands[..] else { return None };
    let (to, from) = (address_value(destination, code)?, address_value(source, code)?);
    let left = code.compute(Type::B32, "mov.b32", [size.clone()]);
    let goes_on = code.compute(Type::Pred, "setp.gt.s32", [left.into(), 0.into()]);
    let (_, data) = words(&[Type::B32; 4].map(|ty| code.register(ty)));
    code.only_if(goes_on, |code| {
        code.repeat(|code| {
            code.push(instruction!("ld{from_space}.v4.b32", data, at(from, 0)));
            code.push(instruction!("st{to_space}.v4.b32", at(to, 0), data));
            [to, from].into_iter().for_each(|address| code.push(instruction!("add.s64", address, address, 16)));
            code.push(instruction!("sub.s32", left, left, 16));
            code.compute(Type::Pred, "setp.gt.s32", [left.into(), 0.into()])
        })
    });
    if copy.completion == Completion::Mbarrier {
        code.push(instruction!("fence.acq_rel.cta"));
        code.push(instruction!("mbarrier.complete_tx.relaxed.cta.shared::cta.b64", rest.first()?, size));
    }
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
