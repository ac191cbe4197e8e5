//! Proves, from a launch's shape and arguments, which guards of an entry cannot fail and which loops end soon.
//! An engine that leaves those probes out lets the driver unroll the loops around them.

mod loops;
mod registers;
mod span;
mod walk;

use lanewise_launch::Launch;
use lanewise_ptx::{Base, Space, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use self::loops::{Increase, short_loops};
use self::registers::Registers;
use self::span::{Anchor, Span};
use crate::{Access, Action, Bounds, FRAME, FunctionId, Plan, Probe, Runnable};

/// Every number is an index of the entry's tasks.
#[derive(Debug, Default)]
pub struct Proofs {
    /// Accesses that are aligned and inside their bounds, or their likely ones, and demands that are met.
    pub guards: FxHashSet<usize>,
    /// The fuel probes of loops that end soon, each with its loop's one jump back.
    pub short_loops: FxHashMap<usize, usize>,
}

impl Proofs {
    pub fn of(plan: &Plan, code: &Runnable, launch: &Launch) -> Self {
        let entry = code.routine(FunctionId(0));
        let is_action = |&task: &usize| entry.tasks[task].action().is_some();
        let tasks: Vec<usize> = (0..entry.tasks.len()).filter(is_action).collect();
        let actions: Vec<&Action> = entry.actions().collect();
        let mut guards = FxHashSet::default();
        let mut increases = FxHashMap::default();
        walk::settle(&actions, &mut Registers::new(plan, &entry.function, launch), |index, registers| {
            let cannot_fail = match actions[index] {
                Action::Access(access) => {
                    let bounds = entry.tasks[tasks[index]].likely.as_ref().unwrap_or(&access.bounds);
                    is_inside(access, bounds, registers, plan.frame_alignment()) == Some(true)
                }
                Action::Probe(Probe::Require { holds, .. }) => {
                    registers.spans[holds.index()].read_as(Type::Pred).constant() == Some(1)
                }
                _ => false,
            };
            guards.extend(cannot_fail.then_some(tasks[index]));
            increases.extend(Increase::of(&actions[index..], registers).map(|increase| (index, increase)));
        });
        let loops = short_loops(&actions, &increases).into_iter();
        Self { guards, short_loops: loops.map(|(fuel, back)| (tasks[fuel], tasks[back])).collect() }
    }
}

fn address_of(access: &Access, registers: &Registers) -> Option<Span> {
    let Base::Register(base) = access.base else { return None };
    let address = registers.spans[base.index()].plus(Span::exactly(access.offset.into()))?;
    (registers.bits(base) == 64 || access.space == Space::Shared).then_some(address)
}

fn is_inside(access: &Access, bounds: &Bounds, registers: &Registers, frame_alignment: u32) -> Option<bool> {
    let launch = registers.launch;
    let address = address_of(access, registers)?;
    let (anchor, allowed) = match bounds {
        &Bounds::Argument { index, offset } if matches!(access.space, Space::Generic | Space::Global) => {
            let allocation = launch.allocation_at(launch.pointer_in(index as usize, offset as usize)?)?;
            (None, launch.allocations[allocation].addresses())
        }
        Bounds::Variable { name, start, bytes } => {
            let anchor = Anchor { is_generic: access.space == Space::Generic, ..registers.anchor(name)? };
            let variable = registers.variables[anchor.variable as usize];
            let alignment = if name == FRAME { frame_alignment.min(16) } else { variable.align };
            let size = if variable.is_dynamic_shared() { launch.dynamic_shared_bytes.into() } else { variable.bytes() };
            let is_usable = access.bytes <= alignment && (anchor.is_generic || access.space == variable.space);
            (Some(is_usable.then_some(anchor)?), *start..bytes.map_or(size, |bytes| size.min(start + bytes)))
        }
        _ => return None,
    };
    let is_aligned = access.bytes.is_power_of_two() && address.zeros >= access.bytes.ilog2();
    let fits = address.low >= allowed.start.into() && address.high + i128::from(access.bytes) <= allowed.end.into();
    Some(address.anchor == anchor && is_aligned && fits)
}
