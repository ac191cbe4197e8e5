//! Follows pointers that the plan lost in memory, now that inlining has put them in registers.
//! What it finds is a hint and not a bound, so that every block is held to the same bounds, traced or not.

use lanewise_launch::Launch;
use lanewise_ptx::{Base, Operand, Type};
use rustc_hash::FxHashMap;

use super::{Routine, Work};
use crate::origin::Origin;
use crate::{Action, Bounds, Plan};

pub fn mark(plan: &Plan, entry: &mut Routine, launch: &Launch) {
    let mut candidates: Vec<Bounds> = plan.variables.iter().map(Bounds::whole).collect();
    let variables: FxHashMap<&str, usize> = plan.variables.iter().map(|variable| &*variable.name).zip(0..).collect();
    let mut origins = vec![Origin::Unset; entry.function.registers.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for action in entry.actions() {
            let of = |operand: &Operand| match operand {
                Operand::Register(register) => origins[register.index()],
                Operand::Symbol(name, _) => variables.get(name.as_str()).map_or(Origin::Mixed, |&at| Origin::Known(at)),
                _ => Origin::Plain,
            };
            let written: Vec<_> = match action {
                Action::Compute(instruction) if let Some((name, parts)) = instruction.parameter_parts() => {
                    let index = entry.function.parameters.iter().take_while(|parameter| parameter.name != name).count();
                    let mut argument = |offset| {
                        let bounds = Bounds::Argument { index: index as u32, offset };
                        Origin::Known(candidates.iter().position(|known| *known == bounds).unwrap_or_else(|| {
                            candidates.push(bounds);
                            candidates.len() - 1
                        }))
                    };
                    let origin = |(offset, ty, to): (u32, Type, &Operand)| {
                        let pointer = launch.pointer_in(index, offset as usize).filter(|_| ty.bytes() == 8);
                        let is_known = pointer.is_some_and(|pointer| launch.allocation_at(pointer).is_some());
                        Some((to.register()?, if is_known { argument(offset) } else { Origin::Plain }))
                    };
                    parts.filter_map(origin).collect()
                }
                Action::Compute(instruction) => {
                    let origin = Origin::of_result(instruction, of);
                    instruction.writes().into_iter().map(|register| (register, origin)).collect()
                }
                other => other.writes().into_iter().map(|register| (register, Origin::Plain)).collect(),
            };
            for (register, origin) in written {
                has_changed |= origins[register.index()].raise(origin);
            }
        }
    }
    for task in &mut entry.tasks {
        if let Work::Action(Action::Access(access)) = &task.work
            && let (Bounds::Anywhere, Base::Register(base)) = (&access.bounds, &access.base)
            && let Origin::Known(candidate) = origins[base.index()]
        {
            task.likely = Some(candidates[candidate].clone());
        }
    }
}
