//! Reads a planned function into a body: it drops the probes that are not wanted, and cuts the locals into objects.

use std::ops::Range;

use lanewise_ptx::op::{AddressOp, IntegerOp, Op};
use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type};
use rustc_hash::FxHashMap;

use super::body::{Body, Guarded, Item, Kind, ObjectId, Spot};
use super::{Counter, Position, Probes};
use crate::{Access, Action, Bounds, Function, Probe};

struct Importer<'a> {
    body: Body,
    /// The bytes of the frame that each local has.
    locals: FxHashMap<&'a str, Range<u32>>,
    /// The registers that hold the start of a local, from which the compiler reaches each object in it.
    frame_pointers: FxHashMap<Register, (&'a str, Space)>,
    n_writes: Vec<u32>,
    position: Position,
}

pub fn body(function: &Function, probes: Probes, alignment: u32) -> Body {
    let (locals, objects) = lay_out(function);
    let frame_bytes = function.frame_bytes(alignment);
    let mut n_writes = vec![0; function.registers.len()];
    function.steps.iter().flat_map(|step| step.action.writes()).for_each(|register| n_writes[register.index()] += 1);
    let site = function.steps.first().map(|step| step.site).unwrap_or_default();
    let mut importer = Importer {
        body: Body { function: function.signature(), items: Vec::new(), objects, frame_bytes, unassigned: Vec::new() },
        locals,
        frame_pointers: FxHashMap::default(),
        n_writes,
        position: Position { site, caller: None, live_bytes: frame_bytes },
    };
    (0..importer.body.objects.len()).for_each(|object| importer.push(Kind::Begin(ObjectId(object))));
    for step in &function.steps {
        importer.position.site = step.site;
        match &step.action {
            Action::Probe(Probe::Enter(_) | Probe::Log { .. }) if !probes.traces => {}
            Action::Probe(Probe::Nan { .. }) if !probes.checks_nan => {}
            Action::Probe(Probe::Arrive(_)) if !probes.counts_hits => {}
            Action::Probe(Probe::Arrive(stop)) => importer.push(Kind::Count(Counter(stop.0))),
            Action::Access(access) => importer.access(access),
            Action::Compute(instruction) if let Some(address) = importer.frame_address(instruction) => {
                importer.push(address)
            }
            action => importer.action(action.clone()),
        }
    }
    importer.push(Action::Return.into());
    importer.body
}

/// Each local's bytes of the frame, and each object's. The gaps between the objects are objects too.
fn lay_out(function: &Function) -> (FxHashMap<&str, Range<u32>>, Vec<Range<u32>>) {
    let mut locals = FxHashMap::default();
    let mut objects = Vec::new();
    for (local, Range { start, end }) in function.locals.iter().zip(function.local_bytes()) {
        let own = function.objects.iter().filter(|object| object.local == local.name);
        let mut edges: Vec<u32> = own.flat_map(|object| [object.bytes.start, object.bytes.end]).collect();
        edges.iter_mut().for_each(|edge| *edge = start.saturating_add(*edge).min(end));
        edges.extend([start, end]);
        edges.sort_unstable();
        edges.dedup();
        objects.extend(edges.windows(2).map(|pair| pair[0]..pair[1]));
        objects.extend((start == end).then_some(start..end));
        locals.insert(local.name.as_str(), start..end);
    }
    (locals, objects)
}

impl<'a> Importer<'a> {
    fn push(&mut self, kind: Kind) {
        self.body.items.push(Item { kind, position: self.position });
    }

    /// An address outside the local derives from the object nearest to it.
    fn spot(&self, local: &str, offset: i64) -> Option<Spot> {
        let bytes = self.locals.get(local)?;
        let address = i64::from(bytes.start).wrapping_add(offset);
        let inside = address.min(i64::from(bytes.end) - 1).max(bytes.start.into());
        let index = self.body.objects.partition_point(|object| i64::from(object.start) <= inside) - 1;
        Some(Spot { object: ObjectId(index), offset: address.wrapping_sub(self.body.objects[index].start.into()) })
    }

    fn frame_address(&mut self, instruction: &'a Instruction) -> Option<Kind> {
        let (&Operand::Register(to), sources) = instruction.operands.split_first()? else { return None };
        let pointer = |operand: &'a Operand| match operand {
            Operand::Symbol(name, offset) => Some((name.as_str(), Space::Local, *offset)),
            other => self.frame_pointers.get(&other.register()?).map(|&(name, space)| (name, space, 0)),
        };
        let (local, space, offset) = pointer(sources.first()?).filter(|_| self.body.type_of(to).bits() == 64)?;
        let (space, more) = match (instruction.op(), space, sources) {
            (Op::Move(_), ..) => (space, None),
            (Op::Address(AddressOp::ToGeneric(Space::Local, _)), Space::Local, _) => (Space::Generic, None),
            (Op::Integer(IntegerOp::Add, _), _, [_, Operand::Int(more)]) => (space, Some(*more)),
            _ => return None,
        };
        let spot = self.spot(local, offset.wrapping_add(more.unwrap_or(0)))?;
        if offset == 0 && more.is_none() && self.n_writes[to.index()] == 1 {
            self.frame_pointers.insert(to, (local, space));
        }
        Some(Kind::Address { to, spot, is_generic: space == Space::Generic })
    }

    /// Gives a register the address of a local that an operand names.
    fn name_by_register(&mut self, operand: &mut Operand) {
        let (Operand::Symbol(name, offset) | Operand::Address(Base::Symbol(name), offset)) = &*operand else { return };
        let Some(spot) = self.spot(name, *offset) else { return };
        let to = self.body.function.new_register(Type::B64);
        self.push(Kind::Address { to, spot, is_generic: false });
        *operand = if let Operand::Symbol(..) = operand { to.into() } else { Operand::Address(Base::Register(to), 0) };
    }

    fn action(&mut self, mut action: Action) {
        match &mut action {
            Action::Compute(instruction) => {
                instruction.operands.iter_mut().for_each(|operand| self.name_by_register(operand));
            }
            Action::Call(call) => {
                let parts = call.arguments.iter_mut().flat_map(|argument| &mut argument.parts);
                parts.for_each(|part| self.name_by_register(&mut part.operand));
            }
            _ => {}
        }
        self.push(action.into());
    }

    fn access(&mut self, access: &Access) {
        let mut guarded = Guarded { access: access.clone(), fixed: None, within: None };
        let local = match &access.base {
            Base::Symbol(name) => Some(name.as_str()),
            Base::Register(base) => {
                self.frame_pointers.get(base).filter(|(_, space)| *space == access.space).map(|(name, _)| *name)
            }
            Base::Absolute => None,
        };
        if let Some(spot) = local.and_then(|local| self.spot(local, access.offset)) {
            guarded.fix(spot);
        }
        if let Bounds::Variable { name, start, bytes } = &access.bounds
            && let Some(spot) = self.spot(name, *start as i64)
        {
            let rest = (self.locals[name.as_str()].len() as u64).saturating_sub(*start);
            guarded.within = Some((spot, bytes.unwrap_or(rest).min(rest)));
        }
        let stored = guarded.access.instruction.operands.iter_mut();
        stored
            .filter(|operand| matches!(operand, Operand::Symbol(..)))
            .for_each(|operand| self.name_by_register(operand));
        self.push(Kind::Access(Box::new(guarded)));
    }
}
