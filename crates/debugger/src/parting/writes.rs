//! Compares what two threads write. Variables are matched by their functions and names, and arrays by their names.

use std::hash::BuildHasher;

use lanewise_plan::{Access, AccessKind, Action, Probe, Site, Slot};
use lanewise_ptx::Register;
use lanewise_trace::{Address, Position, ThreadId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Pair, Valued};
use crate::block::{Block, Point};
use crate::provenance::naming::{assignment, name_memory};
use crate::subject::arrays::{Array, array_at};
use crate::subject::named::Named;

/// Whose writes count.
#[derive(Clone, Copy)]
pub enum Subjects<'a> {
    /// Every variable and array, for one thread in two runs.
    All,
    /// The values stored in these arrays, at whichever elements, for two threads of one run.
    Arrays(&'a [String]),
}

/// A variable's part or an array, as a number that both sides share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Variable(usize),
    Array(usize),
}

#[derive(Clone, Copy)]
struct Write {
    point: Point,
    /// Equal when what was written is.
    digest: u64,
}

/// A step that writes to the user's variables or to memory.
enum Writer<'a> {
    Register { slot: Slot, register: Register },
    Memory(Site, &'a Access),
}

struct Side<'a> {
    block: &'a Block,
    arrays: Vec<Array<'a>>,
    /// For each segment.
    writers: Vec<Vec<Writer<'a>>>,
    /// What a store to a local address writes, by the calls that lead to it.
    locals: FxHashMap<(Vec<Site>, Address), Option<Target>>,
    registers: FxHashMap<Slot, Option<Target>>,
}

pub struct Writes<'a> {
    sides: [Side<'a>; 2],
    subjects: Subjects<'a>,
    /// The arrays that count.
    arrays: Vec<String>,
    variables: FxHashMap<(String, String, u64), usize>,
}

impl<'a> Side<'a> {
    fn new(block: &'a Block) -> Self {
        let subject = &*block.subject;
        let plan = &*block.subject.plan;
        let mut writers: Vec<Vec<Writer>> = plan.segments.iter().map(|_| Vec::new()).collect();
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            let info = plan[step.site];
            writers[info.segment.index()].extend(match &step.action {
                Action::Access(access) if matches!(access.kind, AccessKind::Store | AccessKind::Atomic) => {
                    Some(Writer::Memory(step.site, access))
                }
                &Action::Probe(Probe::Log { slot, value }) => subject
                    .logs(info.function, value)
                    .contains(&(step.site, slot))
                    .then_some(Writer::Register { slot, register: value }),
                _ => None,
            });
        }
        let arrays = subject.arrays(&block.recording.run.layout);
        Self { block, arrays, writers, locals: FxHashMap::default(), registers: FxHashMap::default() }
    }
}

impl<'a> Writes<'a> {
    pub fn new(blocks: [&'a Block; 2], subjects: Subjects<'a>) -> Self {
        let sides = blocks.map(Side::new);
        // Addresses differ from engine to engine, and mean nothing.
        let counts = |array: &&Array| match subjects {
            Subjects::All => {
                array.is_user
                    && blocks[0].subject.symbols.pointers_in(&array.element).is_empty()
                    && sides[1].arrays.iter().any(|other| other.name == array.name)
            }
            Subjects::Arrays(names) => names.contains(&array.name),
        };
        let arrays = sides[0].arrays.iter().filter(counts).map(|array| array.name.clone()).collect();
        Self { sides, subjects, arrays, variables: FxHashMap::default() }
    }

    /// One thread's writes up to a position, by target. Those that leave a variable as it was are left out.
    fn of(&mut self, side: usize, thread: ThreadId, end: Position) -> FxHashMap<Target, Vec<Write>> {
        let Self { sides, subjects, arrays: counted, variables } = self;
        let Side { block, arrays, writers, locals, registers } = &mut sides[side];
        let subject = &*block.subject;
        let plan = &*block.subject.plan;
        let is_all = matches!(subjects, Subjects::All);
        let mut variable = |named: &Named| {
            let function = subject.symbols.scope(named.frame?).kind.name().to_owned();
            let next = variables.len();
            let number = *variables.entry((function, named.name.clone(), named.offset)).or_insert(next);
            subject.symbols.pointers_in(&named.ty).is_empty().then_some(Target::Variable(number))
        };
        let mut write = |position: Position, writer: &Writer| match *writer {
            Writer::Register { slot, register } => {
                let held = subject.variable_in(plan[plan[slot].site].function, register).filter(|_| is_all)?;
                let target = (*registers.entry(slot).or_insert_with(|| variable(&held.0)))?;
                // A call's result is logged once it has returned.
                let activation = block.activation(thread, position);
                let (point, _) = block.last_pass(thread, activation, plan[slot].site, Point::end_of(position))?;
                let bytes = block.logged(thread, position, slot)?.to_le_bytes();
                Some((target, Write { point, digest: FxBuildHasher.hash_one(&bytes[..held.1 as usize]) }))
            }
            Writer::Memory(site, access) => {
                let point = Point { position, site };
                let address = block.accessed(thread, position, access).filter(|address| !address.is_refused())?;
                let bytes = block.logged_bytes(thread, point, &access.written).unwrap_or_default();
                if block.is_local(address) {
                    is_all.then_some(())?;
                    let calls = block.callers(thread, point).take(8).map(|call| call.site).collect();
                    let name = || variable(&name_memory(block, thread, point, address, access.bytes.into())?);
                    let target = (*locals.entry((calls, address)).or_insert_with(name))?;
                    return Some((target, Write { point, digest: FxBuildHasher.hash_one(&bytes[..]) }));
                }
                let array = array_at(arrays, address)?;
                let target = Target::Array(counted.iter().position(|name| *name == array.name)?);
                // What an atomic leaves depends on who came first.
                let value = (access.kind == AccessKind::Store).then_some(bytes);
                let offset = is_all.then(|| address.past(array.start));
                Some((target, Write { point, digest: FxBuildHasher.hash_one((offset, value)) }))
            }
        };
        let mut all = FxHashMap::<Target, Vec<Write>>::default();
        for (position, segment) in block.path(thread).passes().take(end.index()) {
            for (target, write) in writers[segment.index()].iter().filter_map(|writer| write(position, writer)) {
                let earlier = all.entry(target).or_default();
                if matches!(target, Target::Array(_)) || earlier.last().is_none_or(|last| last.digest != write.digest) {
                    earlier.push(write);
                }
            }
        }
        all
    }

    /// The first write that the other side does not match.
    pub fn first_unequal(&mut self, pair: &Pair) -> Option<[Valued; 2]> {
        let mut all = [0, 1].map(|side| self.of(side, pair.threads[side], pair.end(side)));
        for (side, target) in (0..2).flat_map(|side| (0..self.arrays.len()).map(move |at| (side, Target::Array(at)))) {
            all[side].entry(target).or_default();
        }
        let unequal = all[0].iter().filter_map(|(&target, ours)| unequal(pair, target, [ours, all[1].get(&target)?]));
        unequal.min_by_key(|sides| (sides[0].point, !sides[0].is_new, sides[1].point))
    }
}

fn unequal(pair: &Pair, target: Target, writes: [&[Write]; 2]) -> Option<[Valued; 2]> {
    let assigned = |side: usize, write: &Write| assignment(pair.blocks[side], pair.threads[side], write.point);
    let differs = |&index: &usize| match writes.map(|writes| writes.get(index)) {
        // Two NaNs are the same to a reader, whatever their payloads.
        [Some(ours), Some(theirs)] => ours.digest != theirs.digest && assigned(0, ours) != assigned(1, theirs),
        _ => true,
    };
    let index = (0..writes[0].len().max(writes[1].len())).find(differs)?;
    let legs = [0, 1].map(|side| writes[side].get(index).map(|write| pair.leg_of(side, write.point.position)));
    let leg = legs.into_iter().flatten().min()?;
    Some([0, 1].map(|side| match writes[side].get(index).filter(|_| legs[side] == Some(leg)) {
        Some(write) => Valued { point: write.point, assigned: assigned(side, write), is_new: true },
        None => {
            let kept = writes[side][..index].last().filter(|_| matches!(target, Target::Variable(_)));
            let point = Point::end_of(pair.legs[leg + 1][side].back(1));
            Valued { point, assigned: kept.and_then(|write| assigned(side, write)), is_new: false }
        }
    }))
}
