//! Follows a step's operands back through temporaries, calls and shuffles, as far as things that have names.

use std::collections::VecDeque;

use lanewise_expr::{Missing, Shown};
use lanewise_plan::{Access, AccessKind, Action, Call, Callee, Passed, REFUSED, Sync};
use lanewise_ptx::op::Special;
use lanewise_ptx::{Instruction, Operand, Register, Space};
use lanewise_symbols::Scalar;
use lanewise_trace::{Address, Position, ThreadId};
use rustc_hash::FxHashSet;

use crate::block::matrix::{Echo, Holder};
use crate::block::{Block, Found, Point, Source, Touch};
use crate::provenance::naming::{name_memory, show_access, show_bytes, show_register};
use crate::subject::named::Named;

/// A library call can hide any amount of work, so the walk is bounded.
const MAX_STEPS: usize = 1 << 14;
const MAX_INPUTS: usize = 256;

/// Where an input got its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum From {
    /// A thread's step. For a store, also how many bytes into it the value is, and for a product which of the lane's
    /// elements.
    Step(ThreadId, Point, u8),
    Argument,
    /// `threadIdx` and its kin.
    Position,
    /// With the address.
    Launch(Address),
    WhatIf,
    OtherBlock(Address),
    Nowhere,
    Unknown,
}

impl From {
    pub fn register(block: &Block, thread: ThreadId, write: Point, register: Register) -> Self {
        let elements = block.subject.product_at(write.site).and_then(|product| product.d.elements_in(register));
        Self::Step(thread, write, elements.map_or(0, |elements| elements.start as u8))
    }

    pub fn write(write: &Touch, address: Address) -> Self {
        Self::Step(write.thread, write.point, address.0.saturating_sub(write.address().0) as u8)
    }
}

pub struct Input {
    pub name: String,
    pub shown: Shown,
    /// The thread that read it, and when.
    pub thread: ThreadId,
    pub point: Point,
    /// It only chose an address.
    pub is_index: bool,
    /// It is a load that its guard refused.
    pub is_refused: bool,
    pub from: From,
}

/// A register as one step of one thread reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Use {
    thread: ThreadId,
    point: Point,
    register: Register,
    is_index: bool,
}

impl Use {
    fn holder(self) -> Holder {
        Holder { thread: self.thread, point: self.point, register: self.register }
    }
}

struct Walk<'a> {
    block: &'a Block,
    pending: VecDeque<Use>,
    inputs: Vec<Input>,
    /// It has come to something that a window lacks.
    has_gap: bool,
}

/// An offset in a parameter, a size, and the operand that those bytes move through.
type Part<'a> = (u32, u32, &'a Operand);

/// The parameter of an `ld.param` or an `st.param`, and its parts.
fn parameter_parts(instruction: &Instruction) -> Option<(&str, Vec<Part<'_>>)> {
    let (name, parts) = instruction.parameter_parts()?;
    Some((name, parts.map(|(offset, ty, operand)| (offset, ty.bytes(), operand)).collect()))
}

fn overlap((first, first_size): (u32, u32), (second, second_size): (u32, u32)) -> bool {
    first < second.saturating_add(second_size) && second < first.saturating_add(first_size)
}

impl Walk<'_> {
    fn also(&mut self, at: Use, registers: impl IntoIterator<Item = Register>) {
        self.pending.extend(registers.into_iter().map(|register| Use { register, ..at }));
    }

    fn held(&mut self, Holder { thread, point, register }: Holder, is_index: bool) {
        self.pending.push_back(Use { thread, point, register, is_index });
    }

    /// An element that a warp's load gave one lane, which another lane's echo has the record of.
    fn echoed(&mut self, at: Use, Echo { thread, point, offset, bytes }: Echo) -> Option<()> {
        let block = self.block;
        let access = self.block.subject.access(point.site)?;
        let address = block.accessed(thread, point.position, access)? + offset;
        let named = name_memory(block, thread, point, address, bytes)?;
        let chunk = block.logged_bytes(thread, point, &access.read)?;
        let from = source_of_load(block, thread, point, address);
        let shown = match from {
            From::Nowhere => Missing::NotWritten.into(),
            _ => show_access(
                block,
                thread,
                point,
                &named,
                address,
                chunk.get(offset as usize..(offset + bytes) as usize)?,
            ),
        };
        self.found(at, named.name, shown, from);
        Some(())
    }

    fn found(&mut self, at: Use, name: String, shown: Shown, from: From) {
        let Use { thread, point, is_index, .. } = at;
        self.inputs.push(Input { name, shown, thread, point, is_index, is_refused: false, from });
    }

    fn follow(&mut self, used: Use) {
        let Use { thread, point, register, .. } = used;
        let block = self.block;
        let subject = &*self.block.subject;
        let activation = block.activation(thread, point.position);
        let write = block.last_write(thread, activation, register, point);
        if !block.is_sure_of_write(thread, point, register, write) {
            self.has_gap = true;
            return;
        }
        match (&subject.held_in(thread, subject.plan[point.site].function, register), write) {
            (Some((named, _)), _)
                if used.is_index && named.ty.pointee().is_some() && self.is_argument(thread, write) => {}
            (Some(variable), Some(write)) => {
                let bits = block.last_logged(thread, activation, register, point).and_then(|logged| logged.1);
                let shown = show_register(block, thread, point, variable, bits);
                self.found(used, variable.0.name.clone(), shown, From::register(block, thread, write, register));
            }
            (Some((named, _)), None) => {
                self.found(used, named.name.clone(), Missing::NotAssigned.into(), From::Nowhere)
            }
            (None, Some(point)) => _ = self.written(Use { point, ..used }),
            (None, None) => {}
        }
    }

    /// Whether a write is a prologue's, so that a buffer's own pointer need not be listed beside its element.
    fn is_argument(&self, thread: ThreadId, write: Option<Point>) -> bool {
        write.is_some_and(|write| self.block.activation(thread, write.position).entry == write.position)
    }

    /// Goes on from the step at `at`, which wrote its register. `None` where the trace gives out.
    fn written(&mut self, at: Use) -> Option<()> {
        let block = self.block;
        let action = &block.subject.plan.step(at.point.site).action;
        let is_out_of_reach = match action {
            Action::Compute(_) => false,
            Action::Sync(_) => block.is_window(),
            _ => at.point.position < block.start(at.thread),
        };
        self.has_gap |= is_out_of_reach;
        match action {
            _ if is_out_of_reach => None,
            Action::Access(access) => self.loaded(at, access),
            Action::Call(call @ Call { callee: Callee::Function(_) | Callee::Pointer(_), .. }) => {
                self.returned(at, call)
            }
            Action::Sync(sync) if sync.shuffle().is_some() => self.shuffled(at, sync),
            Action::Sync(_) if let Some(product) = block.subject.product_at(at.point.site) => {
                let factors = block.factors_of(at.thread, at.point, product.d.elements_in(at.register)?)?;
                factors.into_iter().for_each(|factor| self.held(factor, at.is_index));
                Some(())
            }
            Action::Sync(_) if let Some(echoes) = block.loaded_into(at.holder()) => {
                echoes.into_iter().try_for_each(|echo| self.echoed(at, echo))
            }
            Action::Compute(instruction) if instruction.op().is_load() => self.passed(at, instruction),
            Action::Compute(Instruction { operands, .. }) if let [_, source @ Operand::Special(_)] = &operands[..] => {
                self.special(at, source.special()?)
            }
            other => {
                self.also(at, other.reads());
                Some(())
            }
        }
    }

    fn special(&mut self, at: Use, register: Special) -> Option<()> {
        let launch = &self.block.subject.launch;
        let (axis, values, cuda, opencl) = match register {
            Special::Thread(axis) => (axis, launch.block.coordinates(at.thread.0.into()), "threadIdx", "get_local_id"),
            Special::Block(axis) => (axis, launch.grid.coordinates(self.block.index()), "blockIdx", "get_group_id"),
            Special::LocalSize(axis) => (axis, launch.local_size(self.block.index()).0, "blockDim", "get_local_size"),
            Special::BlockSize(axis) if launch.is_uneven() => {
                (axis, launch.block.0, "blockDim", "get_enqueued_local_size")
            }
            Special::BlockSize(axis) => (axis, launch.block.0, "blockDim", "get_local_size"),
            Special::GridSize(axis) => (axis, launch.grid.0, "gridDim", "get_num_groups"),
            _ => return None,
        };
        let name = match self.block.subject.program.language {
            lanewise_program::Language::OpenCl => format!("{opencl}({axis})"),
            // A thread's number only says which elements it has.
            lanewise_program::Language::Triton => match register {
                Special::Block(_) => format!("tl.program_id({axis})"),
                Special::GridSize(_) => format!("tl.num_programs({axis})"),
                _ => return None,
            },
            _ => format!("{cuda}.{}", ["x", "y", "z"][axis]),
        };
        self.found(at, name, lanewise_expr::show_bits(&Scalar::U32.into(), values[axis].into()), From::Position);
        Some(())
    }

    fn stored(&mut self, thread: ThreadId, point: Point, offset: u8, access: &Access, with_index: bool) {
        if point.position < self.block.start(thread) {
            self.has_gap = true;
            return;
        }
        if let Some((holder, _)) = self.block.stored_from(thread, point, offset.into()) {
            return self.held(holder, false);
        }
        let at = |register, is_index| Use { thread, point, register, is_index };
        for operand in
            access.instruction.sources().iter().filter(|operand| with_index || !matches!(operand, Operand::Address(..)))
        {
            self.pending.extend(
                operand.registers().into_iter().map(|register| at(register, matches!(operand, Operand::Address(..)))),
            );
        }
        if let (AccessKind::Atomic, Some(&old)) = (access.kind, access.instruction.writes().first()) {
            self.loaded(at(old, false), access);
        }
    }

    fn loaded(&mut self, at: Use, access: &Access) -> Option<()> {
        let block = self.block;
        let Use { thread, point, .. } = at;
        let element = access.instruction.writes().iter().position(|&register| register == at.register)?;
        let start = block.accessed(thread, point.position, access)?;
        let size = u64::from(access.element_bytes());
        let index = access.instruction.sources().first().map(Operand::registers).unwrap_or_default();
        if start.is_refused() {
            self.found(at, "a refused load".to_owned(), Missing::Unreadable(start.0 & !REFUSED).into(), From::Nowhere);
            self.inputs.last_mut()?.is_refused = true;
            self.also(Use { is_index: true, ..at }, index);
            return Some(());
        }
        let address = start + element as u64 * size;
        let from = source_of_load(block, thread, point, address);
        match (name_memory(block, thread, point, address, size), from) {
            (Some(named), _) if !matches!(named.ty.plain(), lanewise_symbols::Type::Reference(_)) => {
                let bytes = block.logged_bytes(thread, point, access.read.get(element..=element).unwrap_or_default());
                let shown = match bytes {
                    _ if from == From::Nowhere => Missing::NotWritten.into(),
                    Some(bytes) => show_access(block, thread, point, &named, address, &bytes),
                    None => Missing::NotRecorded.into(),
                };
                self.found(at, named.name, shown, from);
                self.also(Use { is_index: true, ..at }, index);
            }
            (_, From::Step(writer, write, offset)) if !at.is_index => {
                self.stored(writer, write, offset, block.subject.access(write.site)?, false)
            }
            (_, From::Unknown) => self.has_gap |= block.is_window(),
            _ => {}
        }
        Some(())
    }

    fn shuffled(&mut self, at: Use, sync: &Sync) -> Option<()> {
        let [value, b, c, ..] = sync.instruction.sources() else { return None };
        let block = self.block;
        let logged = |operand: &Operand| match operand {
            Operand::Int(value) => Some(*value as u32),
            _ => {
                let (_, slot) = sync.logged.iter().find(|(register, _)| Some(*register) == operand.register())?;
                block.logged(at.thread, at.point.position, *slot).map(|value| value as u32)
            }
        };
        let lane = sync.shuffle()?.source(at.thread.lane() as usize, logged(b)?, logged(c)?);
        let source = lane.map_or(at.thread, |lane| at.thread.at_lane(lane as u32));
        let Point { position, site } = block.partner(at.thread, at.point, source)?;
        let theirs = self
            .block
            .subject
            .plan
            .step(site)
            .action
            .instruction()
            .and_then(|shuffle| shuffle.sources().first())
            .unwrap_or(value);
        self.also(Use { thread: source, point: Point { position, site }, ..at }, theirs.registers());
        Some(())
    }

    fn returned(&mut self, at: Use, call: &Call) -> Option<()> {
        let block = self.block;
        let plan = &self.block.subject.plan;
        let part = call.result_parts().iter().find(|part| part.operand.register() == Some(at.register))?;
        let end = Point::start_of(block.resumes(at.thread, at.point)?);
        let callee = block.activation(at.thread, at.point.position.next());
        let mut stores = Vec::new();
        for step in &plan[block.function_of(at.thread, callee)].steps {
            let parts = step.action.instruction().filter(|store| store.op().is_store()).and_then(parameter_parts);
            for (offset, size, operand) in parts.into_iter().flat_map(|found| found.1) {
                if overlap((offset, size), (part.offset, part.ty.bytes())) {
                    stores
                        .extend(block.last_pass(at.thread, callee, step.site, end).map(|(point, _)| (point, operand)));
                }
            }
        }
        stores.into_iter().for_each(|(point, operand)| self.also(Use { point, ..at }, operand.registers()));
        Some(())
    }

    fn passed(&mut self, at: Use, instruction: &Instruction) -> Option<()> {
        let block = self.block;
        let subject = &*self.block.subject;
        let (name, parts) = parameter_parts(instruction)?;
        let (offset, size, _) = parts.into_iter().find(|part| part.2.register() == Some(at.register))?;
        let index = subject.plan[subject.plan[at.point.site].function]
            .parameters
            .iter()
            .position(|parameter| parameter.name == name)?;
        let Some(point) = block.call_of(at.thread, block.activation(at.thread, at.point.position)) else {
            let parameter = subject.symbols.kernel(&subject.launch.kernel)?.parameters.get(index)?;
            let whole = Named::whole(parameter.name.clone(), parameter.ty.clone(), None);
            let named = whole.part(&subject.symbols, offset.into(), size.into());
            let shown = match subject.launch.arguments.get(index)? {
                lanewise_launch::Argument::Bytes(bytes) => show_bytes(
                    block,
                    at.thread,
                    at.point,
                    &named,
                    bytes.get(offset as usize..(offset + size) as usize)?,
                ),
                _ => Missing::NotRecorded.into(),
            };
            return (!at.is_index || named.ty.pointee().is_none())
                .then(|| self.found(at, named.name, shown, From::Argument));
        };
        let Action::Call(call) = &subject.plan.step(point.site).action else { return None };
        let Passed { parts, .. } = call.arguments.get(index)?;
        let registers = parts
            .iter()
            .filter(|part| overlap((part.offset, part.ty.bytes()), (offset, size)))
            .filter_map(|part| part.operand.register());
        self.also(Use { point, ..at }, registers);
        Some(())
    }
}

pub fn source_of(block: &Block, thread: ThreadId, point: Point, address: Address) -> From {
    match block.find(thread, point, address, Position::START).map(|found| found.source) {
        Ok(Source::Write(touch)) => From::write(&touch, address),
        Ok(Source::Launch) => From::Launch(address),
        Ok(Source::Load(_)) if block.is_window() => From::Unknown,
        Ok(Source::Load(load)) if let Some(write) = write_seen_by(block, &load, address) => {
            From::write(&write, address)
        }
        Ok(Source::Load(_)) | Err(Missing::OtherBlock) => foreign_source(block, address),
        Err(Missing::NotAssigned | Missing::NotWritten) => From::Nowhere,
        _ => From::Unknown,
    }
}

/// The write in this block that can have left what a load got. Where writes race, the value tells.
fn write_seen_by(block: &Block, load: &Touch, address: Address) -> Option<Touch> {
    let seen = block.word_read(load)?;
    let could_be_seen = |write: &&Touch| {
        write.covers(address)
            && block.word_written(write).is_some_and(|word| (word ^ seen) & write.bits() & load.bits() == 0)
            && !block.follows(write, load.thread, load.point)
    };
    let candidates = block.writes_to(load.thread, address).iter().filter(could_be_seen);
    candidates.max_by_key(|write| block.time(write.thread, write.point)).copied()
}

/// Which write the load at a point saw.
fn source_of_load(block: &Block, thread: ThreadId, point: Point, address: Address) -> From {
    let ordered = source_of(block, thread, point, address);
    let loads = if block.is_local(address) || block.is_window() { &[] } else { block.loads_of(thread, address) };
    let Some(load) = loads.iter().find(|load| load.point == point && load.covers(address)) else { return ordered };
    let explains = |found: Found| {
        let agrees = |seen: u32| (found.word ^ seen) >> (8 * address.byte_in_word()) & 0xff == 0;
        let is_whole = block.is_written_whole(thread, address);
        !matches!(found.source, Source::Load(_))
            && block
                .word_read(load)
                .is_none_or(|seen| if is_whole { (found.word ^ seen) & load.bits() == 0 } else { agrees(seen) })
    };
    if block.find(thread, point, address, Position::START).is_ok_and(explains) {
        return ordered;
    }
    match write_seen_by(block, load, address) {
        Some(write) => From::write(&write, address),
        None if matches!(ordered, From::Step(..) | From::Launch(_)) => foreign_source(block, address),
        None => ordered,
    }
}

/// For a value that nothing in this block explains.
fn foreign_source(block: &Block, address: Address) -> From {
    let is_global = block.region_at(address).is_some_and(|region| region.space == Space::Global);
    if is_global && block.subject.launch.grid.count() > 1 { From::OtherBlock(address) } else { From::Unknown }
}

/// The named things that went into what a step wrote or used, and whether those are all.
pub fn inputs(block: &Block, thread: ThreadId, point: Point, offset: u8) -> (Vec<Input>, bool) {
    let mut walk = Walk { block, pending: VecDeque::new(), inputs: Vec::new(), has_gap: false };
    let action = &block.subject.plan.step(point.site).action;
    let at = |register| Use { thread, point, register, is_index: false };
    match (action, action.writes().first()) {
        (Action::Access(access), _) if access.kind != AccessKind::Load => {
            walk.stored(thread, point, offset, access, true)
        }
        _ if !block.is_window()
            && let Some(factors) = block.factors_of(thread, point, u32::from(offset)..u32::from(offset) + 1) =>
        {
            factors.into_iter().for_each(|factor| walk.held(factor, false))
        }
        (_, Some(&result)) => _ = walk.written(at(result)),
        (_, None) => walk.pending.extend(action.reads().into_iter().map(at)),
    }
    let mut seen = FxHashSet::default();
    while seen.len() < MAX_STEPS
        && walk.inputs.len() < MAX_INPUTS
        && let Some(used) = walk.pending.pop_front()
    {
        if seen.insert(used) {
            walk.follow(used);
        }
    }
    walk.inputs.sort_by_key(|input| (input.is_index, input.thread != thread, input.thread, input.point));
    let mut listed = FxHashSet::default();
    walk.inputs.retain(|input| listed.insert((input.name.clone(), input.thread, input.shown.text.clone())));
    (walk.inputs, walk.pending.is_empty() && !walk.has_gap)
}
