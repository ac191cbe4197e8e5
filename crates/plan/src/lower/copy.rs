//! `cp.async` and OpenCL's copies, which complete at once: one of the orders that the hardware may choose.

use lanewise_ptx::op::WorkGroupOp;
use lanewise_ptx::{Instruction, Operand, Register, Space, Type};

use super::{address_value, at, only_if, suffix, words};
use crate::{Access, Action, Code, Event, NO_SIGNAL, Queue, instruction, value};

/// The shared address of the `mbarrier` that an operand names.
fn signal(address: &Operand, space: Space, code: &mut Code) -> Option<Register> {
    let address = address_value(address, code)?;
    Some(if space == Space::Generic { value!(code, B64, "cvta.to.shared.u64", address) } else { address })
}

/// One that does not count raises the pending count and later lowers it, which comes to nothing.
pub fn arrive(instruction: &Instruction, space: Space, counts: bool, code: &mut Code) -> Option<()> {
    let address = instruction.operands.first()?;
    let signal = signal(address, space, code)?;
    code.note(Event::Attach(Queue::Copies), Some(signal));
    if counts {
        let space = suffix(space);
        let state = code.register(Type::B64);
        code.push(instruction!("mbarrier.arrive{space}.b64", state, address));
    }
    Some(())
}

pub fn wait_on_mbarrier(instruction: &Instruction, space: Space, code: &mut Code) -> Option<()> {
    let [is_over, address, ..] = &instruction.operands[..] else { return None };
    code.actions.push(Action::Access(Access::of(instruction.clone())?));
    let signal = signal(address, space, code)?;
    let seen = value!(code, B64, "selp.b64", signal, NO_SIGNAL as i64, is_over);
    code.note(Event::Land, Some(seen));
    Some(())
}

pub fn of_work_group(instruction: &Instruction, op: WorkGroupOp, code: &mut Code) -> Option<()> {
    let value = Some(value!(code, B64, "mov.b64", instruction.operands.first()?));
    match op {
        WorkGroupOp::BeginCopy => {
            code.note(Event::Agree, value);
            code.note(Event::Begin(Queue::Signalled), None);
        }
        WorkGroupOp::EndCopy => {
            code.note(Event::End, None);
            code.note(Event::Attach(Queue::Signalled), value);
        }
        WorkGroupOp::CopyDone => code.note(Event::Land, value),
        WorkGroupOp::SubGroupBarrier => return None,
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

/// Reads `count` bytes, fewer than the registers hold, and no more: what lies past them may not be there.
fn leading_bytes(source: Register, count: Register, registers: &[Register], code: &mut Code) {
    for index in 0..4 * registers.len() as i64 - 1 {
        let is_wanted = code.compute(Type::Pred, "setp.gt.u32", [count.into(), index.into()]);
        let byte = code.compute(Type::B32, "mov.b32", [0.into()]);
        let word = registers[index as usize / 4];
        code.push(only_if(is_wanted, instruction!("ld.global.u8", byte, at(source, index))));
        code.push(instruction!("shl.b32", byte, byte, index % 4 * 8));
        code.push(instruction!("or.b32", word, word, byte));
    }
}
