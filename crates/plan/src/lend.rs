//! Sends the extent of a local variable down with a pointer to it, so that a callee's guards know that one object.

use std::collections::BTreeMap;

use lanewise_ptx::{Base, Operand, Pc, Register, Space, Type, Variable};

use crate::draft::{Draft, Item};
use crate::{Action, Bounds, Home, Part, Passed, instruction};

/// A parameter and the byte of it at which a pointer is.
pub type Pointer = (usize, i64);

/// For each pointer that only ever comes with a caller's local, the registers of its start and its size.
pub type Loans = BTreeMap<Pointer, (Register, Register)>;

const SIZE_OFFSET: u32 = 8;

fn parameter(number: usize) -> Variable {
    Variable::bytes_in(Space::Param, format!("lent${number}"), 16, 8)
}

/// Gives a function one more parameter for each loan, in order, and reads them as it begins.
pub fn receive(draft: &mut Draft, loans: &Loans) {
    let mut code = Vec::new();
    for (number, &(start, bytes)) in loans.values().enumerate() {
        let parameter = parameter(number);
        let at = |offset: u32| Operand::Address(Base::Symbol(parameter.name.clone()), offset.into());
        code.extend([instruction!("ld.param.b64", start, at(0)), instruction!("ld.param.b32", bytes, at(SIZE_OFFSET))]);
        // The trace then tells which variable a refused access was meant for.
        draft.function.homes.push(Home::Register { name: parameter.name.clone(), register: start });
        draft.function.parameters.push(parameter);
    }
    draft.prepend(code);
}

/// The argument for a callee's loan, from the bounds of the pointer here. Adds the code that works it out.
pub fn give(draft: &mut Draft, pc: Pc, number: usize, bounds: &Bounds) -> Passed {
    let (start, bytes) = match bounds {
        &Bounds::Lent { start, bytes } => (start.into(), bytes.into()),
        Bounds::Variable { name, start, bytes } => {
            let whole = draft.function.locals.iter().find(|local| local.name == *name).map_or(0, Variable::bytes);
            let bytes = whole.saturating_sub(*start).min(bytes.unwrap_or(u64::MAX));
            let [local, generic] = [Type::B64; 2].map(|ty| draft.register(ty));
            let code = [
                instruction!("mov.u64", local, Operand::Symbol(name.clone(), *start as i64)),
                instruction!("cvta.local.u64", generic, local),
            ];
            draft.items.extend(code.map(|instruction| Item::new(pc, Action::Compute(instruction))));
            (generic.into(), Operand::Int(bytes as i64))
        }
        _ => (Operand::Int(0), Operand::Int(0)),
    };
    let parts = vec![
        Part { offset: 0, ty: Type::B64, operand: start },
        Part { offset: SIZE_OFFSET, ty: Type::B32, operand: bytes },
    ];
    Passed { declaration: parameter(number), parts }
}
