//! A routine while it is optimised. Each object of a frame stands apart, even where two calls reuse the same bytes.

use std::ops::Range;

use lanewise_ptx::{Base, Instruction, Operand, Register, Type};

use super::{Counter, Position};
use crate::graph::Node;
use crate::{Access, AccessKind, Action, Bounds, Callee, Function, Label, Probe, SyncKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectId(pub usize);

/// A byte of an object, or an address that derives from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub object: ObjectId,
    pub offset: i64,
}

#[derive(Clone)]
pub struct Guarded {
    pub access: Access,
    /// Its address, where that is known to be in the frame. The access's own base then means nothing.
    pub fixed: Option<Spot>,
    /// The start and the size of what it must stay inside, where that is in the frame. Its own bounds then mean nothing.
    pub within: Option<(Spot, u64)>,
}

#[derive(Clone)]
pub enum Kind {
    /// Never an access, an arrival, or anything that names a local.
    Action(Box<Action>),
    Access(Box<Guarded>),
    Address {
        to: Register,
        spot: Spot,
        is_generic: bool,
    },
    /// A call begins, and nothing has written its object.
    Begin(ObjectId),
    /// The same, for a register.
    Undefine(Register),
    Count(Counter),
}

#[derive(Clone)]
pub struct Item {
    pub kind: Kind,
    pub position: Position,
}

pub struct Body {
    /// It has no steps and no locals.
    pub function: Function,
    pub items: Vec<Item>,
    /// The bytes of the frame that each object has.
    pub objects: Vec<Range<u32>>,
    pub frame_bytes: u32,
    /// The registers that some path reads before it writes them.
    pub unassigned: Vec<Register>,
}

impl Body {
    /// Counting takes little time, and an engine that does not count must inline just the same.
    pub fn size(&self) -> usize {
        self.items.iter().filter(|item| !matches!(item.kind, Kind::Count(_))).count()
    }

    pub fn type_of(&self, register: Register) -> Type {
        self.function.registers[register.index()]
    }

    /// Whether so many bytes at a spot are aligned, and inside an object whose call has not returned.
    pub fn holds(&self, spot: Spot, bytes: u32, at: Position) -> bool {
        let object = &self.objects[spot.object.0];
        let is_inside = (0..=object.len() as i64 - i64::from(bytes)).contains(&spot.offset);
        // Frames are known to be aligned to 16 bytes only.
        let is_aligned = || bytes <= 16 && (object.start + spot.offset as u32).is_multiple_of(bytes);
        is_inside && is_aligned() && object.end <= at.live_bytes
    }

    /// Whether writing its registers is all that an item does.
    pub fn is_pure(&self, item: &Item) -> bool {
        match &item.kind {
            Kind::Action(action) => {
                matches!(&**action, Action::Compute(instruction) if instruction.op().is_pure() || instruction.op().is_load())
            }
            Kind::Address { .. } | Kind::Undefine(_) => true,
            Kind::Access(guarded) => {
                let is_sure = |spot| self.is_sure(guarded, spot, item.position);
                guarded.access.kind == AccessKind::Load && guarded.fixed.is_some_and(is_sure)
            }
            Kind::Begin(_) | Kind::Count(_) => false,
        }
    }

    /// Whether an access at a spot is a load or a store that its guard is sure to admit.
    pub fn is_sure(&self, guarded: &Guarded, spot: Spot, at: Position) -> bool {
        let Access { kind, bytes, ref bounds, .. } = guarded.access;
        let is_within = match guarded.within {
            Some((start, size)) => {
                let past_start = u64::try_from(spot.offset.wrapping_sub(start.offset));
                start.object == spot.object && past_start.is_ok_and(|past| past + u64::from(bytes) <= size)
            }
            None => matches!(bounds, Bounds::Proven | Bounds::Anywhere),
        };
        matches!(kind, AccessKind::Load | AccessKind::Store) && is_within && self.holds(spot, bytes, at)
    }
}

impl From<Action> for Kind {
    fn from(action: Action) -> Self {
        Self::Action(Box::new(action))
    }
}

impl From<Instruction> for Kind {
    fn from(instruction: Instruction) -> Self {
        Action::Compute(instruction).into()
    }
}

impl Item {
    pub fn action(&self) -> Option<&Action> {
        if let Kind::Action(action) = &self.kind { Some(action) } else { None }
    }
}

/// What an item does with a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Read,
    Written,
    /// Both, so no other register can stand in for it.
    Updated,
}

fn visit_operand(operand: &mut Operand, role: Role, visit: &mut impl FnMut(&mut Register, Role)) {
    operand.visit_mut(&mut |leaf| {
        if let Operand::Register(register) | Operand::Not(register) | Operand::Address(Base::Register(register), _) =
            leaf
        {
            visit(register, role);
        }
    });
}

fn visit_instruction(instruction: &mut Instruction, visit: &mut impl FnMut(&mut Register, Role)) {
    let first = if instruction.updates_destination() { Role::Updated } else { Role::Written };
    let n_destinations = usize::from(instruction.has_destination());
    for (index, operand) in instruction.operands.iter_mut().enumerate() {
        visit_operand(operand, if index < n_destinations { first } else { Role::Read }, visit);
    }
}

fn visit_action(action: &mut Action, visit: &mut impl FnMut(&mut Register, Role)) {
    match action {
        Action::Jump { guard: Some(guard), .. } => visit(&mut guard.predicate, Role::Read),
        Action::Switch { index, .. } => visit_operand(index, Role::Read, visit),
        Action::Call(call) => {
            if let Callee::Pointer(pointer) = &mut call.callee {
                visit(pointer, Role::Read);
            }
            for (passed, role) in [(&mut call.arguments[..], Role::Read), (call.result.as_mut_slice(), Role::Written)] {
                let parts = passed.iter_mut().flat_map(|passed| &mut passed.parts);
                parts.for_each(|part| visit_operand(&mut part.operand, role, visit));
            }
        }
        Action::Compute(instruction) | Action::Access(Access { instruction, .. }) => {
            visit_instruction(instruction, visit)
        }
        Action::Sync(sync) => {
            visit_instruction(&mut sync.instruction, visit);
            match &mut sync.kind {
                SyncKind::Barrier { id, threads, .. } => {
                    threads.iter_mut().chain([id]).for_each(|operand| visit_operand(operand, Role::Read, visit));
                }
                SyncKind::Warp { mask } => visit_operand(mask, Role::Read, visit),
                SyncKind::Fence | SyncKind::Team(_) | SyncKind::Cluster { .. } => {}
            }
        }
        Action::Probe(probe) => visit_probe(probe, visit),
        Action::Label(_) | Action::Jump { guard: None, .. } | Action::Return | Action::Exit | Action::Trap => {}
    }
}

fn visit_probe(probe: &mut Probe, visit: &mut impl FnMut(&mut Register, Role)) {
    match probe {
        Probe::Log { value: read, .. } | Probe::Test { holds: read } => visit(read, Role::Read),
        Probe::Nan { result, operands } => {
            operands.iter_mut().chain([result]).for_each(|float| visit_operand(&mut float.operand, Role::Read, visit));
        }
        Probe::Peek { value, readable, address, .. } => {
            visit(address, Role::Read);
            visit(value, Role::Written);
            visit(readable, Role::Written);
        }
        Probe::Require { holds, value, .. } => [holds, value].into_iter().for_each(|read| visit(read, Role::Read)),
        Probe::Note(note) => note.value.iter_mut().for_each(|read| visit(read, Role::Read)),
        Probe::Enter(_) | Probe::Arrive(_) | Probe::Fuel => {}
    }
}

impl Kind {
    pub fn visit_registers(&mut self, visit: &mut impl FnMut(&mut Register, Role)) {
        match self {
            Self::Action(action) => visit_action(action, visit),
            Self::Access(guarded) => {
                visit_instruction(&mut guarded.access.instruction, visit);
                if let Base::Register(base) = &mut guarded.access.base {
                    visit(base, Role::Read);
                }
                if let Bounds::Lent { start, bytes } = &mut guarded.access.bounds {
                    visit(start, Role::Read);
                    visit(bytes, Role::Read);
                }
            }
            Self::Address { to, .. } | Self::Undefine(to) => visit(to, Role::Written),
            Self::Begin(_) | Self::Count(_) => {}
        }
    }

    pub fn visit_objects(&mut self, mut visit: impl FnMut(&mut ObjectId)) {
        match self {
            Self::Access(guarded) => {
                let within = guarded.within.iter_mut().map(|(start, _)| start);
                guarded.fixed.iter_mut().chain(within).for_each(|spot| visit(&mut spot.object));
            }
            Self::Address { spot: Spot { object, .. }, .. } | Self::Begin(object) => visit(object),
            Self::Action(_) | Self::Undefine(_) | Self::Count(_) => {}
        }
    }

    pub fn visit_labels(&mut self, mut visit: impl FnMut(&mut Label)) {
        let Self::Action(action) = self else { return };
        match &mut **action {
            Action::Label(label) | Action::Jump { target: label, .. } => visit(label),
            Action::Switch { targets, .. } => targets.iter_mut().for_each(visit),
            _ => {}
        }
    }
}

impl Guarded {
    /// From now on the access goes to this spot, and reads no register for its address.
    pub fn fix(&mut self, spot: Spot) {
        self.fixed = Some(spot);
        self.access.aim(Base::Absolute, 0);
    }
}

impl Node for Item {
    fn label(&self) -> Option<u32> {
        if let Some(Action::Label(label)) = self.action() { Some(label.0) } else { None }
    }

    fn targets(&self) -> impl Iterator<Item = u32> {
        self.action().into_iter().flat_map(Action::targets).map(|label| label.0)
    }

    fn falls_through(&self) -> bool {
        self.action().is_none_or(Action::falls_through)
    }

    fn list_names(&mut self, read: &mut Vec<u32>, written: &mut Vec<u32>) {
        self.kind.visit_registers(&mut |register, role| {
            read.extend((role != Role::Written).then_some(register.0));
            written.extend((role != Role::Read).then_some(register.0));
        });
    }
}
