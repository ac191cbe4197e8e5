//! Moves what it can of a function's local frames into registers.
//!
//! The compilers are told to keep every variable in memory, since only then is each assignment kept and each
//! location true. Memory is slow to guard and to trace, so a cell whose address never escapes becomes a register
//! here, where the debugger can be told of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use lanewise_ptx::op::{AddressOp, IntegerOp, Op};
use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type};
use rustc_hash::FxHashMap;

use crate::draft::{Draft, Item, Kind};
use crate::translate::copy_name;
use crate::{Access, AccessKind, Action, Bounds, Home, Object, instruction};

/// A fixed address in one of the function's local variables.
#[derive(Clone, Copy)]
struct Fixed {
    local: usize,
    /// Where the object that it was derived from starts. Absent for the frame pointer itself.
    object: Option<i64>,
    offset: i64,
}

struct Frame {
    /// What the debug information calls it: for a parameter's copy, the parameter.
    symbol: String,
    bytes: i64,
    variables: Vec<Range<i64>>,
    object_starts: BTreeSet<i64>,
    escaped: Vec<Range<i64>>,
    /// The offset and size of each direct access.
    cells: BTreeSet<(i64, i64)>,
    promoted: BTreeMap<i64, Register>,
    stays: bool,
}

fn overlap(first: &Range<i64>, second: &Range<i64>) -> bool {
    first.start < second.end && second.start < first.end
}

impl Frame {
    /// A temporary has no stated size, so it is taken to reach the next object.
    fn object_at(&self, start: i64) -> Range<i64> {
        let described = self
            .variables
            .iter()
            .filter(|variable| variable.contains(&start))
            .max_by_key(|variable| variable.end - variable.start);
        described.cloned().unwrap_or_else(|| {
            start..self.object_starts.range(start.saturating_add(1)..).next().copied().unwrap_or(self.bytes)
        })
    }

    /// What has escaped, with ranges that overlap made one.
    fn objects(&self) -> Vec<Range<u32>> {
        let inside = |byte: i64| byte.clamp(0, self.bytes.min(u32::MAX.into())) as u32;
        let mut objects: Vec<_> = self.escaped.iter().map(|bytes| inside(bytes.start)..inside(bytes.end)).collect();
        objects.sort_by_key(|bytes| bytes.start);
        objects.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        objects
    }

    fn promotable(&self) -> Vec<(i64, i64)> {
        let cells: Vec<_> = self.cells.iter().copied().collect();
        let mut reached = i64::MIN;
        let is_alone = |&(index, &(offset, bytes)): &(usize, &(i64, i64))| {
            let is_clear = reached <= offset && cells.get(index + 1).is_none_or(|next| offset + bytes <= next.0);
            reached = reached.max(offset + bytes);
            is_clear && bytes <= 8 && !self.escaped.iter().any(|object| overlap(object, &(offset..offset + bytes)))
        };
        cells.iter().enumerate().filter(is_alone).map(|(_, cell)| *cell).collect()
    }
}

struct Frames {
    names: Vec<String>,
    frames: Vec<Frame>,
    fixed: FxHashMap<Register, Fixed>,
}

impl Frames {
    fn new(draft: &Draft) -> Self {
        let function = &draft.function;
        let frame = |local: &lanewise_ptx::Variable| {
            let parameter = function.parameters.iter().find(|parameter| copy_name(&parameter.name) == local.name);
            let symbol = parameter.unwrap_or(local).name.clone();
            let variables = draft.described.objects.get(&symbol).cloned().unwrap_or_default();
            Frame {
                symbol,
                bytes: local.bytes() as i64,
                object_starts: variables.iter().map(|variable| variable.start).collect(),
                variables,
                escaped: Vec::new(),
                cells: BTreeSet::new(),
                promoted: BTreeMap::new(),
                stays: false,
            }
        };
        let names = function.locals.iter().map(|local| local.name.clone()).collect();
        Self { names, frames: function.locals.iter().map(frame).collect(), fixed: FxHashMap::default() }
    }

    fn symbol(&self, name: &str, offset: i64) -> Option<Fixed> {
        let local = self.names.iter().position(|known| known == name)?;
        // Only the compiler's depot holds several objects.
        Some(Fixed { local, object: (!name.starts_with(lanewise_ptx::FRAME_PREFIX)).then_some(0), offset })
    }

    fn operand(&self, operand: &Operand) -> Option<Fixed> {
        match operand {
            Operand::Register(register) => self.fixed.get(register).copied(),
            Operand::Symbol(name, offset) => self.symbol(name, *offset),
            _ => None,
        }
    }

    fn derived(&self, instruction: &Instruction) -> Option<Fixed> {
        match (instruction.op(), instruction.sources()) {
            (Op::Move(_) | Op::Address(AddressOp::ToGeneric(..) | AddressOp::FromGeneric(..)), [source]) => {
                self.operand(source)
            }
            (Op::Integer(IntegerOp::Add, _), [source, Operand::Int(more)]) => {
                let from = self.operand(source)?;
                let offset = from.offset.checked_add(*more)?;
                Some(Fixed { offset, object: from.object.or(Some(offset)), ..from })
            }
            _ => None,
        }
    }

    fn find_fixed(&mut self, draft: &Draft) {
        let n_writes = draft.count_writes();
        for action in draft.actions() {
            if let Action::Compute(instruction) = action
                && let Some(&Operand::Register(result)) = instruction.operands.first()
                && n_writes[result.index()] == 1
                && let Some(fixed) = self.derived(instruction)
            {
                self.frames[fixed.local].object_starts.extend(fixed.object);
                self.fixed.insert(result, fixed);
            }
        }
    }

    fn defines_fixed(&self, action: &Action) -> Option<Fixed> {
        let Action::Compute(instruction) = action else { return None };
        self.operand(instruction.operands.first()?)
    }

    /// Where a plain load or store goes, if that is fixed, aligned and inside its object.
    fn direct(&self, access: &Access) -> Option<Fixed> {
        let base = match &access.base {
            Base::Register(register) => *self.fixed.get(register)?,
            Base::Symbol(name) => self.symbol(name, 0)?,
            Base::Absolute => return None,
        };
        let frame = &self.frames[base.local];
        let offset = base.offset.checked_add(access.offset)?;
        let within = base.object.map_or(0..frame.bytes, |start| frame.object_at(start));
        let is_plain = matches!(access.kind, AccessKind::Load | AccessKind::Store)
            && matches!(access.space, Space::Generic | Space::Local);
        let fits = within.start.max(0) <= offset && offset <= within.end.min(frame.bytes) - i64::from(access.bytes);
        (is_plain && fits && offset % i64::from(access.bytes) == 0).then_some(Fixed { offset, ..base })
    }

    fn escape(&mut self, fixed: Fixed) {
        let frame = &mut self.frames[fixed.local];
        frame.escaped.push(fixed.object.map_or(0..frame.bytes, |start| frame.object_at(start)));
        frame.stays = true;
    }

    fn find_uses(&mut self, draft: &Draft) {
        let mut escaping = Vec::new();
        for action in draft.actions().filter(|action| self.defines_fixed(action).is_none()).collect::<Vec<_>>() {
            if let Action::Access(access) = action
                && let Some(Fixed { local, offset, .. }) = self.direct(access)
            {
                let bytes = access.element_bytes();
                let offsets = (offset..offset + i64::from(access.bytes)).step_by(bytes as usize);
                self.frames[local].cells.extend(offsets.map(|offset| (offset, bytes.into())));
                let stored = access.instruction.data().into_iter().flat_map(Operand::elements);
                escaping.extend(stored.filter_map(|operand| self.operand(operand)));
                continue;
            }
            escaping.extend(action.reads().iter().filter_map(|register| self.fixed.get(register)));
            let operands = action.instruction().into_iter().flat_map(|instruction| &instruction.operands);
            escaping.extend(operands.filter_map(|operand| self.symbol(operand.symbol()?, 0)));
        }
        // The debugger may follow a register that the debug information names.
        for home in &draft.function.homes {
            if let Home::Register { register, .. } = home {
                escaping.extend(self.fixed.get(register));
            }
        }
        escaping.into_iter().for_each(|fixed| self.escape(fixed));
    }
}

/// The move between a cell's register and the operand of the load or store that it replaces.
pub fn transfer(registers: &[Type], kind: AccessKind, ty: Type, cell: Register, data: &Operand) -> Instruction {
    let bits = ty.bits();
    let cell_bits = ty.bits().max(16);
    let data_bits = data.register().map(|register| registers[register.index()].bits());
    let sign = if ty.is_signed() { 's' } else { 'u' };
    match (kind, data_bits, data) {
        (AccessKind::Load, Some(wide), _) if wide > bits => instruction!("cvt.{sign}{wide}.{sign}{bits}", data, cell),
        (AccessKind::Load, ..) => instruction!("mov.b{cell_bits}", data, cell),
        (_, Some(_), _) if bits == 8 => instruction!("cvt.u16.u8", cell, data),
        (_, Some(wide), _) if wide > bits => instruction!("cvt.u{bits}.u{wide}", cell, data),
        (_, None, Operand::Int(value)) if bits == 8 => instruction!("mov.b16", cell, value & 0xff),
        (_, None, Operand::F32(_) | Operand::F64(_)) => instruction!("mov.f{bits}", cell, data),
        _ => instruction!("mov.b{cell_bits}", cell, data),
    }
}

fn rewrite(frame: &mut Frame, local: &str, registers: &[Type], original: &Access, offset: i64) -> Option<Vec<Action>> {
    let ty = original.element_type();
    let offsets = (offset..).step_by(ty.bytes() as usize);
    let elements = offsets.zip(original.instruction.data()?.elements()).filter(|(_, data)| **data != Operand::Sink);
    let element = |(offset, data): (i64, &Operand)| {
        if let Some(&cell) = frame.promoted.get(&offset) {
            return Some(Action::Compute(transfer(registers, original.kind, ty, cell, data)));
        }
        frame.stays = true;
        let address = Operand::Address(Base::Symbol(local.to_owned()), offset);
        let scalar = match original.kind {
            AccessKind::Load => instruction!("ld.local.{ty}", data, address),
            _ => instruction!("st.local.{ty}", address, data),
        };
        Some(Action::Access(Access { bounds: Bounds::Proven, ..Access::of(scalar)? }))
    };
    elements.map(element).collect()
}

pub fn promote(draft: &mut Draft) {
    let mut frames = Frames::new(draft);
    frames.find_fixed(draft);
    frames.find_uses(draft);
    for frame in &mut frames.frames {
        for (offset, bytes) in frame.promotable() {
            let register = draft.register([Type::B16, Type::B32, Type::B64][bytes as usize / 4]);
            frame.promoted.insert(offset, register);
            if frame.variables.iter().any(|variable| overlap(variable, &(offset..offset + bytes))) {
                draft.function.homes.push(Home::Promoted {
                    symbol: frame.symbol.clone(),
                    offset,
                    bytes: bytes as u8,
                    register,
                });
            }
        }
    }

    let mut items = Vec::with_capacity(draft.items.len());
    for item in std::mem::take(&mut draft.items) {
        if let Kind::Action(Action::Access(access)) = &item.kind
            && let Some(Fixed { local, offset, .. }) = frames.direct(access)
            && let Some(actions) =
                rewrite(&mut frames.frames[local], &frames.names[local], &draft.function.registers, access, offset)
        {
            items.extend(actions.into_iter().map(|action| Item::new(item.pc, action)));
        } else {
            items.push(item);
        }
    }
    // With no address escaping, nothing reads the registers that held one.
    items.retain(|item| {
        item.action()
            .and_then(|action| frames.defines_fixed(action))
            .is_none_or(|fixed| !frames.frames[fixed.local].escaped.is_empty())
    });

    let first_pc = items.first().map(|item| item.pc).unwrap_or_default();
    for (frame, name) in
        frames.frames.iter().zip(&frames.names).filter(|(frame, _)| frame.stays && !frame.variables.is_empty())
    {
        let [local, address] = [Type::B64; 2].map(|ty| draft.register(ty));
        let code = [
            instruction!("mov.u64", local, Operand::Symbol(name.clone(), 0)),
            instruction!("cvta.local.u64", address, local),
        ];
        draft.items.extend(code.map(|instruction| Item::new(first_pc, Action::Compute(instruction))));
        draft.function.homes.push(Home::Memory { symbol: frame.symbol.clone(), address });
    }
    draft.items.extend(items);
    for (frame, local) in frames.frames.iter().zip(&frames.names) {
        draft.function.objects.extend(frame.objects().into_iter().map(|bytes| Object { local: local.clone(), bytes }));
    }
    let mut stays = frames.frames.iter().map(|frame| frame.stays);
    draft.function.locals.retain(|_| stays.next() == Some(true));
    for (&register, fixed) in &frames.fixed {
        let frame = &frames.frames[fixed.local];
        let object = fixed.object.map_or(0..frame.bytes, |start| frame.object_at(start));
        draft.frame_objects.insert(register, (frames.names[fixed.local].clone(), object));
    }
}
