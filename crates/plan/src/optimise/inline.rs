//! Puts a callee's body in place of its call. Its objects lie where its frame would have.

use lanewise_ptx::{Instruction, Operand, Register, Type};

use super::body::{Body, Item, Kind, ObjectId};
use super::promote::{Cells, Piece};
use super::{MAX_ITEMS, Position};
use crate::{Action, Call, FunctionId, Label, Passed, Site};

pub fn calls<'a>(body: &mut Body, inlinable: &dyn Fn(FunctionId) -> Option<&'a Body>, is_users: &dyn Fn(Site) -> bool) {
    for item in std::mem::take(&mut body.items) {
        let callee = item.action().and_then(Action::callee).and_then(inlinable);
        match (item.action(), callee) {
            (Some(Action::Call(call)), Some(callee))
                if body.items.len() < MAX_ITEMS && call.arguments.len() == callee.function.parameters.len() =>
            {
                let at = item.position;
                let outer_caller = if is_users(at.site) { Some(at.site) } else { at.caller };
                splice(body, (call, at), callee, outer_caller)
            }
            _ => body.items.push(item),
        }
    }
}

fn parameter_access(item: &Item) -> Option<&Instruction> {
    let Action::Compute(instruction) = item.action()? else { return None };
    instruction.parameter_parts().is_some().then_some(instruction)
}

/// Parameters are numbered in order, and the result comes after them.
fn slot_of(callee: &Body, name: &str) -> usize {
    let parameters = &callee.function.parameters;
    parameters.iter().position(|parameter| parameter.name == name).unwrap_or(parameters.len())
}

/// The caller may pass in one piece what the callee reads in two, so each parameter is cut into cells.
fn cells_for(body: &mut Body, call: &Call, callee: &Body) -> Vec<Cells> {
    let piece = |offset: u32, ty: Type| Piece { offset: offset.into(), bytes: ty.bytes() };
    let of_call = |passed: &Passed| passed.parts.iter().map(|part| piece(part.offset, part.ty)).collect();
    let mut pieces: Vec<Vec<Piece>> = call.arguments.iter().map(of_call).collect();
    pieces.push(call.result.as_ref().map(of_call).unwrap_or_default());
    for (name, parts) in callee.items.iter().filter_map(parameter_access).filter_map(Instruction::parameter_parts) {
        pieces[slot_of(callee, name)].extend(parts.map(|(offset, ty, _)| piece(offset, ty)));
    }
    pieces.iter().map(|pieces| Cells::new(&mut body.function, pieces)).collect()
}

fn splice(body: &mut Body, (call, at): (&Call, Position), callee: &Body, outer_caller: Option<Site>) {
    let cells = cells_for(body, call, callee);
    let first_register = body.function.registers.len() as u32;
    let first_label = body.function.n_labels;
    let first_object = body.objects.len();
    body.function.registers.extend(&callee.function.registers);
    body.function.n_labels += callee.function.n_labels;
    let shifted = |byte: u32| byte.saturating_add(at.live_bytes);
    body.objects.extend(callee.objects.iter().map(|object| shifted(object.start)..shifted(object.end)));
    body.frame_bytes = body.frame_bytes.max(shifted(callee.frame_bytes));
    let end = body.function.new_label();

    let unassigned = callee.unassigned.iter().map(|register| Register(first_register + register.0));
    let undefined = unassigned.chain(cells.iter().flat_map(Cells::registers));
    // What a callee leaves unwritten is its own doing, and not its caller's.
    let start = Position { site: callee.items[0].position.site, caller: outer_caller, ..at };
    body.items.extend(undefined.map(|register| Item { kind: Kind::Undefine(register), position: start }));
    for (argument, cells) in call.arguments.iter().zip(&cells) {
        argument.parts.iter().for_each(|part| cells.store(body, at, part.offset.into(), part.ty, &part.operand));
    }
    for Item { kind, position } in &callee.items {
        let caller = position.caller.or(outer_caller);
        let live_bytes = shifted(position.live_bytes);
        let mut item = Item { kind: kind.clone(), position: Position { site: position.site, caller, live_bytes } };
        item.kind.visit_registers(&mut |register, _| register.0 += first_register);
        item.kind.visit_labels(|label| *label = Label(first_label + label.0));
        item.kind.visit_objects(|object| *object = ObjectId(first_object + object.0));
        if let Some(instruction) = parameter_access(&item) {
            pass(body, item.position, instruction, |name| &cells[slot_of(callee, name)]);
        } else if let Some(Action::Return) = item.action() {
            body.items.push(Item { kind: Action::Jump { guard: None, target: end }.into(), ..item });
        } else {
            body.items.push(item);
        }
    }
    body.items.push(Item { kind: Action::Label(end).into(), position: at });
    for part in call.result_parts() {
        cells[call.arguments.len()].load(body, at, part.offset.into(), part.ty, &part.operand);
    }
}

/// In place of an `ld.param` or an `st.param`.
fn pass<'a>(body: &mut Body, at: Position, instruction: &Instruction, cells_of: impl Fn(&str) -> &'a Cells) {
    let Some((name, parts)) = instruction.parameter_parts() else { return };
    for (offset, ty, operand) in parts.filter(|(.., operand)| **operand != Operand::Sink) {
        match instruction.op().is_store() {
            true => cells_of(name).store(body, at, offset.into(), ty, operand),
            false => cells_of(name).load(body, at, offset.into(), ty, operand),
        }
    }
}
