//! Follows a step's operands back through temporaries, calls and shuffles, as far as things that have names.

use std::collections::VecDeque;

use lanewise_expr::{Missing, Shown};
use lanewise_plan::{Access, AccessKind, Action, Call, Callee, Passed, REFUSED, Sync, SyncKind};
use lanewise_ptx::{Base, Instruction, Operand, Register, Space};
use lanewise_symbols::Scalar;
use rustc_hash::FxHashSet;

use crate::arrays::part_at;
use crate::block::{Block, Point, Source};

/// A library call can hide any amount of work, so the walk is bounded.
const MAX_STEPS: usize = 1 << 14;
const MAX_INPUTS: usize = 64;

/// Where an input got its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum From {
    Step(u32, Point),
    Argument,
    /// `threadIdx` and its kin.
    Position,
    Launch,
    OtherBlock(u64),
    Nowhere,
    Unknown,
}

pub struct Input {
    pub name: String,
    pub shown: Shown,
    /// The thread that read it, and when.
    pub thread: u32,
    pub point: Point,
    /// It only chose an address.
    pub is_index: bool,
    pub from: From,
}

/// A register as one step of one thread reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Use {
    thread: u32,
    point: Point,
    register: Register,
    is_index: bool,
}

struct Walk<'a> {
    block: &'a Block,
    pending: VecDeque<Use>,
    inputs: Vec<Input>,
}

impl Block {
    pub fn source_of(&self, thread: u32, point: Point, address: u64) -> From {
        match self.find(thread, point, address, 0).map(|found| found.source) {
            Ok(Source::Write(touch)) => From::Step(touch.thread, touch.point),
            Ok(Source::Launch) => From::Launch,
            Ok(Source::Load(_)) | Err(Missing::OtherBlock)
                if self.recording.run.layout.region_at(address).is_some_and(|region| region.space == Space::Global) =>
            {
                From::OtherBlock(address)
            }
            Err(Missing::NotAssigned | Missing::NotWritten) => From::Nowhere,
            _ => From::Unknown,
        }
    }

    /// Which write a load saw. Where writes race, the value that it got tells.
    fn source_of_load(&self, thread: u32, point: Point, address: u64) -> From {
        let ordered = self.source_of(thread, point, address);
        let loads = if self.is_local(address) { &[] } else { self.loads_of(thread, address) };
        let Some(seen) =
            loads.iter().find(|load| load.point == point && load.covers_word()).and_then(|load| self.word_read(load))
        else {
            return ordered;
        };
        let found = self.find(thread, point, address, 0);
        if found.as_ref().is_ok_and(|found| found.word == seen && !matches!(found.source, Source::Load(_))) {
            return ordered;
        }
        let could_be_seen = |write: &&crate::block::Touch| {
            let until = if write.thread == thread {
                point
            } else {
                Point::start_of(self.order(thread, point.position, write.thread).unordered.end)
            };
            write.point < until && write.covers_word() && self.word_written(write) == Some(seen)
        };
        match self
            .writes_to(thread, address)
            .iter()
            .filter(could_be_seen)
            .max_by_key(|write| self.time(write.thread, write.point.position))
        {
            Some(write) => From::Step(write.thread, write.point),
            None if matches!(ordered, From::Step(..)) => From::Unknown,
            None => ordered,
        }
    }

    /// The named things that went into what a step wrote or used.
    pub fn inputs(&self, thread: u32, point: Point) -> Vec<Input> {
        let mut walk = Walk { block: self, pending: VecDeque::new(), inputs: Vec::new() };
        let action = &self.subject.plan.step(point.site).action;
        let at = |register| Use { thread, point, register, is_index: false };
        match (action, action.writes().first()) {
            (Action::Access(access), _) if access.kind != AccessKind::Load => walk.stored(thread, point, access, true),
            (_, Some(&result)) => _ = walk.written(at(result)),
            (_, None) => walk.pending.extend(action.reads().into_iter().map(at)),
        }
        let mut seen = FxHashSet::default();
        while let Some(used) =
            walk.pending.pop_front().filter(|_| seen.len() < MAX_STEPS && walk.inputs.len() < MAX_INPUTS)
        {
            if seen.insert(used) {
                walk.follow(used);
            }
        }
        walk.inputs.sort_by_key(|input| (input.is_index, input.thread != thread, input.thread, input.point));
        let mut listed = FxHashSet::default();
        walk.inputs.retain(|input| listed.insert((input.name.clone(), input.thread, input.shown.text.clone())));
        walk.inputs
    }
}

/// The lane that a `shfl` reads, as the PTX manual defines it.
fn shuffle_source(instruction: &Instruction, lane: u32, b: u32, c: u32) -> u32 {
    let (b, clamp, segment) = (b & 31, c & 31, c >> 8 & 31);
    let (first, last) = (lane & segment, lane & segment | clamp & !segment);
    let source = match ["up", "down", "bfly"].into_iter().find(|mode| instruction.has(mode)) {
        Some("up") => return lane.checked_sub(b).filter(|&source| source >= last).unwrap_or(lane),
        Some("down") => lane + b,
        Some(_) => lane ^ b,
        None => first | b & !segment,
    };
    if source <= last { source } else { lane }
}

fn special_name(register: &str) -> Option<(String, usize)> {
    let (name, axis) = register.split_once('.')?;
    let names = [("%tid", "threadIdx"), ("%ctaid", "blockIdx"), ("%ntid", "blockDim"), ("%nctaid", "gridDim")];
    Some((format!("{}.{axis}", names.into_iter().find(|(own, _)| *own == name)?.1), "xyz".find(axis)?))
}

/// An offset in a parameter, a size, and the operand that those bytes move through.
type Part<'a> = (u32, u32, &'a Operand);

/// The parameter of an `ld.param` or an `st.param`, and its parts.
fn parameter_parts(instruction: &Instruction) -> Option<(&str, Vec<Part<'_>>)> {
    let is_store = instruction.opcode == "st";
    let (address, data) =
        (instruction.operands.get(usize::from(!is_store))?, instruction.operands.get(usize::from(is_store))?);
    let (Operand::Address(Base::Symbol(name), offset), Space::Param) = (address, instruction.space()) else {
        return None;
    };
    let size = instruction.ty()?.bytes();
    Some((
        name,
        (0..)
            .zip(data.elements())
            .map(|(index, operand)| ((*offset as u32).wrapping_add(index * size), size, operand))
            .collect(),
    ))
}

fn overlap((first, first_size): (u32, u32), (second, second_size): (u32, u32)) -> bool {
    first < second.saturating_add(second_size) && second < first.saturating_add(first_size)
}

impl Walk<'_> {
    fn also(&mut self, at: Use, registers: impl IntoIterator<Item = Register>) {
        self.pending.extend(registers.into_iter().map(|register| Use { register, ..at }));
    }

    fn found(&mut self, at: Use, name: String, shown: Shown, from: From) {
        self.inputs.push(Input { name, shown, thread: at.thread, point: at.point, is_index: at.is_index, from });
    }

    fn follow(&mut self, used: Use) {
        let Use { thread, point, register, .. } = used;
        let (block, subject) = (self.block, &*self.block.subject);
        let activation = block.activation(thread, point.position);
        let write = block.last_write(thread, activation, register, point);
        match (subject.variable_in(subject.plan[point.site].function, register), write) {
            (Some(named), _) if used.is_index && named.ty.pointee().is_some() && self.is_argument(thread, write) => {}
            (Some(named), Some(write)) => {
                let bits = block.last_logged(thread, activation, register, point).and_then(|logged| logged.1);
                self.found(used, named.name.clone(), subject.show_register(&named.ty, bits), From::Step(thread, write));
            }
            (Some(named), None) => self.found(used, named.name.clone(), Missing::NotAssigned.into(), From::Nowhere),
            (None, Some(point)) => _ = self.written(Use { point, ..used }),
            (None, None) => {}
        }
    }

    /// Whether a write is a prologue's, so that a buffer's own pointer need not be listed beside its element.
    fn is_argument(&self, thread: u32, write: Option<Point>) -> bool {
        write.is_some_and(|write| self.block.activation(thread, write.position).entry == write.position)
    }

    /// Goes on from the step at `at`, which wrote its register. `None` where the trace gives out.
    fn written(&mut self, at: Use) -> Option<()> {
        let block = self.block;
        match &block.subject.plan.step(at.point.site).action {
            Action::Access(access) => self.loaded(at, access),
            Action::Call(call @ Call { callee: Callee::Function(_) | Callee::Pointer(_), .. }) => {
                self.returned(at, call)
            }
            Action::Sync(sync) if sync.instruction.opcode == "shfl" => self.shuffled(at, sync),
            Action::Compute(instruction) if instruction.opcode == "ld" => self.passed(at, instruction),
            Action::Compute(Instruction { operands, .. }) if let [_, Operand::Special(name)] = &operands[..] => {
                self.special(at, name)
            }
            other => {
                self.also(at, other.reads());
                Some(())
            }
        }
    }

    fn special(&mut self, at: Use, register: &str) -> Option<()> {
        let ((name, axis), launch) = (special_name(register)?, &self.block.subject.launch);
        let values = match register.split('.').next()? {
            "%tid" => launch.block.coordinates(at.thread.into()),
            "%ctaid" => launch.grid.coordinates(self.block.index()),
            "%ntid" => launch.block.0,
            _ => launch.grid.0,
        };
        let opencl = ["get_local_id", "get_group_id", "get_local_size", "get_num_groups"];
        let name = match self.block.subject.program.language {
            lanewise_program::Language::OpenCl => {
                format!(
                    "{}({axis})",
                    opencl[["%tid", "%ctaid", "%ntid", "%nctaid"].iter().position(|own| register.starts_with(own))?]
                )
            }
            _ => name,
        };
        self.found(at, name, lanewise_expr::show_bits(&Scalar::U32.into(), values[axis].into()), From::Position);
        Some(())
    }

    fn stored(&mut self, thread: u32, point: Point, access: &Access, with_index: bool) {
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
        let (block, Use { thread, point, .. }) = (self.block, at);
        let element = access.instruction.writes().iter().position(|&register| register == at.register)?;
        let (start, size) = (block.logged(thread, point.position, access.address)?, u64::from(access.element_bytes()));
        let index = access.instruction.sources().first().map(Operand::registers).unwrap_or_default();
        if start & REFUSED != 0 {
            self.found(at, "a refused load".to_owned(), Missing::Unreadable(start & !REFUSED).into(), From::Nowhere);
            self.also(Use { is_index: true, ..at }, index);
            return Some(());
        }
        let address = start + element as u64 * size;
        let from = block.source_of_load(thread, point, address);
        match (block.name_memory(thread, point, address, size), from) {
            (Some(named), _) if !matches!(named.ty.plain(), lanewise_symbols::Type::Reference(_)) => {
                let bytes = block.logged_bytes(thread, point, access.read.get(element..=element).unwrap_or_default());
                let shown = match bytes {
                    _ if from == From::Nowhere => Missing::NotWritten.into(),
                    Some(bytes) => block.subject.show_bytes(&named.ty, &bytes),
                    None => Missing::NotRecorded.into(),
                };
                self.found(at, named.name, shown, from);
                self.also(Use { is_index: true, ..at }, index);
            }
            (_, From::Step(writer, write)) if !at.is_index => {
                self.stored(writer, write, block.subject.access(write.site)?, false)
            }
            _ => {}
        }
        Some(())
    }

    fn shuffled(&mut self, at: Use, sync: &Sync) -> Option<()> {
        let ([value, b, c, ..], SyncKind::Warp { mask }) = (sync.instruction.sources(), &sync.kind) else {
            return None;
        };
        let [b, c, mask] =
            [b, c, mask].map(|operand| self.block.sync_operand(at.thread, at.point.position, sync, operand));
        let source = at.thread - at.thread % 32 + shuffle_source(&sync.instruction, at.thread % 32, b?, c?);
        let position = self.block.partner(at.thread, at.point.position, mask?, source)?;
        let site = self.block.subject.last_site(self.block.path(source).at(position));
        let theirs = self
            .block
            .subject
            .plan
            .step(site)
            .action
            .instruction()
            .and_then(|own| own.sources().first())
            .unwrap_or(value);
        self.also(Use { thread: source, point: Point { position, site }, ..at }, theirs.registers());
        Some(())
    }

    fn returned(&mut self, at: Use, call: &Call) -> Option<()> {
        let (block, plan) = (self.block, &self.block.subject.plan);
        let part = call.result_parts().iter().find(|part| part.operand.register() == Some(at.register))?;
        let (end, callee) =
            (Point::start_of(block.resumes(at.thread, at.point)?), block.activation(at.thread, at.point.position + 1));
        let mut stores = Vec::new();
        for step in &plan[block.function_of(at.thread, callee)].steps {
            let parts = step.action.instruction().filter(|own| own.opcode == "st").and_then(parameter_parts);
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
        let (block, subject) = (self.block, &*self.block.subject);
        let (name, parts) = parameter_parts(instruction)?;
        let (offset, size, _) = parts.into_iter().find(|part| part.2.register() == Some(at.register))?;
        let index =
            subject.plan[subject.plan[at.point.site].function].parameters.iter().position(|own| own.name == name)?;
        let Some(point) = block.call_of(at.thread, block.activation(at.thread, at.point.position)) else {
            let parameter = subject.symbols.kernel(&subject.launch.kernel)?.parameters.get(index)?;
            let (path, ty, _) = part_at(&subject.symbols, &parameter.ty, offset.into(), size.into());
            let shown = match subject.launch.arguments.get(index)? {
                lanewise_launch::Argument::Bytes(bytes) => {
                    subject.show_bytes(&ty, bytes.get(offset as usize..(offset + size) as usize)?)
                }
                _ => Missing::NotRecorded.into(),
            };
            return (!at.is_index || ty.pointee().is_none())
                .then(|| self.found(at, format!("{}{path}", parameter.name), shown, From::Argument));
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
