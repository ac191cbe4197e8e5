//! Turns a body into a routine, whose objects are all bytes of one local variable.

use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type, Variable};
use rustc_hash::FxHashMap;

use super::body::{Body, Guarded, Item, Kind, Spot};
use super::{FRAME, Routine, Task, Work};
use crate::{Access, Action, Bounds, instruction};

pub fn routine(mut body: Body, has_growing_frame: bool) -> Routine {
    let mut tasks: Vec<Task> = Vec::with_capacity(body.items.len());
    let mut never_written: FxHashMap<Type, Register> = FxHashMap::default();
    let compute = |instruction: Instruction| Work::Action(Action::Compute(instruction));
    for Item { kind, position } in std::mem::take(&mut body.items) {
        let task = |work| Task { work, position, likely: None };
        let work = match kind {
            Kind::Action(action) => Work::Action(*action),
            Kind::Access(guarded) => Work::Action(Action::Access(access(&body, *guarded))),
            Kind::Address { to, spot, is_generic } => {
                let local = if is_generic { body.function.new_register(Type::B64) } else { to };
                let address = Operand::Symbol(FRAME.into(), byte_of(&body, spot));
                tasks.push(task(compute(instruction!("mov.u64", local, address))));
                tasks.extend(is_generic.then(|| task(compute(instruction!("cvta.local.u64", to, local)))));
                continue;
            }
            Kind::Begin(object) => {
                let bytes = body.objects[object.0].clone();
                if let Some(Task { work: Work::Renew(earlier), .. }) = tasks.last_mut()
                    && earlier.end == bytes.start
                {
                    earlier.end = bytes.end;
                    continue;
                }
                Work::Renew(bytes)
            }
            Kind::Undefine(register) => {
                let ty = body.type_of(register).untyped();
                let nothing = *never_written.entry(ty).or_insert_with(|| body.function.new_register(ty));
                // PTX moves no single byte.
                let spelling = if ty == Type::B8 { "cvt.u8.u8".into() } else { format!("mov.{ty}") };
                compute(instruction!("{spelling}", register, nothing))
            }
            Kind::Count(counter) => Work::Count(counter),
        };
        tasks.push(task(work));
    }
    let Body { mut function, frame_bytes, .. } = body;
    function.locals = vec![Variable::bytes_in(Space::Local, FRAME, frame_bytes.into(), 1)];
    Routine { function, tasks, frame_bytes, has_growing_frame }
}

fn byte_of(body: &Body, spot: Spot) -> i64 {
    spot.offset.wrapping_add(body.objects[spot.object.0].start.into())
}

fn access(body: &Body, Guarded { mut access, fixed, within }: Guarded) -> Access {
    if let Some(spot) = fixed {
        access.aim(Base::Symbol(FRAME.into()), byte_of(body, spot));
    }
    if let Some((start, bytes)) = within {
        access.bounds = Bounds::Variable { name: FRAME.into(), start: byte_of(body, start) as u64, bytes: Some(bytes) };
    }
    access
}
