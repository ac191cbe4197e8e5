//! Keeps an object in registers once nothing holds its address.
//! Structs are copied in other pieces than they are read in, so a value may span several cells.

use std::collections::{BTreeMap, BTreeSet};

use lanewise_ptx::{Instruction, Operand, Register, Type};

use super::Position;
use super::body::{Body, Guarded, Item, Kind};
use crate::frame::transfer;
use crate::{AccessKind, Function, instruction};

/// Bytes that are read or written at once: a power of two.
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: i64,
    pub bytes: u32,
}

impl Piece {
    fn end(self) -> i64 {
        self.offset + i64::from(self.bytes)
    }

    fn halves(self) -> [Self; 2] {
        let bytes = self.bytes / 2;
        [self.offset, self.offset + i64::from(bytes)].map(|offset| Self { offset, bytes })
    }

    /// PTX has no arithmetic on single bytes, so one lies in the low half of a register whose high half is zero.
    fn ty(self) -> Type {
        match self.bytes {
            ..=2 => Type::B16,
            4 => Type::B32,
            8 => Type::B64,
            _ => Type::B128,
        }
    }
}

/// The size and the register of each cell, by its offset.
pub struct Cells(BTreeMap<i64, (u32, Register)>);

/// Halves a piece until no edge lies inside any part, and gives the parts.
fn split(piece: Piece, edges: &BTreeSet<i64>, parts: &mut Vec<Piece>) {
    if piece.bytes > 8 || edges.range(piece.offset + 1..piece.end()).next().is_some() {
        piece.halves().into_iter().for_each(|half| split(half, edges, parts));
    } else {
        parts.push(piece);
    }
}

impl Cells {
    pub fn new(function: &mut Function, pieces: &[Piece]) -> Self {
        let mut parts = pieces.to_vec();
        let mut edges = BTreeSet::new();
        loop {
            edges.extend(parts.iter().flat_map(|part| [part.offset, part.end()]));
            let whole = std::mem::take(&mut parts);
            whole.iter().for_each(|&piece| split(piece, &edges, &mut parts));
            if parts.len() == whole.len() {
                break;
            }
        }
        let mut cells = BTreeMap::new();
        for part in parts {
            cells.entry(part.offset).or_insert_with(|| (part.bytes, function.new_register(part.ty())));
        }
        Self(cells)
    }

    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.0.values().map(|&(_, register)| register)
    }

    fn whole(&self, piece: Piece) -> Option<Register> {
        self.0.get(&piece.offset).filter(|(bytes, _)| *bytes == piece.bytes).map(|&(_, register)| register)
    }

    pub fn load(&self, body: &mut Body, at: Position, offset: i64, ty: Type, to: &Operand) {
        let value = self.joined(body, at, Piece { offset, bytes: ty.bytes() });
        push(body, at, transfer(&body.function.registers, AccessKind::Load, ty, value, to));
    }

    pub fn store(&self, body: &mut Body, at: Position, offset: i64, ty: Type, from: &Operand) {
        let piece = Piece { offset, bytes: ty.bytes() };
        let value = self.register_for(body, piece);
        push(body, at, transfer(&body.function.registers, AccessKind::Store, ty, value, from));
        self.spread(body, at, piece, value);
    }

    fn register_for(&self, body: &mut Body, piece: Piece) -> Register {
        self.whole(piece).unwrap_or_else(|| body.function.new_register(piece.ty()))
    }

    fn joined(&self, body: &mut Body, at: Position, piece: Piece) -> Register {
        if let Some(cell) = self.whole(piece) {
            return cell;
        }
        let [low, high] = piece.halves().map(|half| self.joined(body, at, half));
        let value = body.function.new_register(piece.ty());
        if piece.bytes == 2 {
            let raised = body.function.new_register(Type::B16);
            push(body, at, instruction!("shl.b16", raised, high, 8));
            push(body, at, instruction!("or.b16", value, raised, low));
        } else {
            let ty = piece.ty();
            push(body, at, instruction!("mov.{ty}", value, Operand::Vector(vec![low.into(), high.into()])));
        }
        value
    }

    /// `value` is the piece's own cell, if it has one.
    fn spread(&self, body: &mut Body, at: Position, piece: Piece, value: Register) {
        if self.whole(piece).is_some() {
            return;
        }
        let [low, high] = piece.halves().map(|half| self.register_for(body, half));
        if piece.bytes == 2 {
            push(body, at, instruction!("and.b16", low, value, 0xff));
            push(body, at, instruction!("shr.u16", high, value, 8));
        } else {
            let ty = piece.ty();
            push(body, at, instruction!("mov.{ty}", Operand::Vector(vec![low.into(), high.into()]), value));
        }
        piece.halves().into_iter().zip([low, high]).for_each(|(half, value)| self.spread(body, at, half, value));
    }
}

fn push(body: &mut Body, position: Position, instruction: Instruction) {
    body.items.push(Item { kind: instruction.into(), position });
}

/// The offset and the operand of each element that a fixed access moves.
fn elements(guarded: &Guarded) -> impl Iterator<Item = (i64, &Operand)> {
    let first = guarded.fixed.map_or(0, |spot| spot.offset);
    let operands = guarded.access.instruction.data().into_iter().flat_map(Operand::elements);
    let offsets = (first..).step_by(guarded.access.element_bytes() as usize);
    offsets.zip(operands).filter(|(_, operand)| **operand != Operand::Sink)
}

/// Says whether it promoted any.
pub fn objects(body: &mut Body) -> bool {
    // The pieces of each object, for as long as it may be promoted.
    let mut uses: Vec<Option<Vec<Piece>>> = vec![Some(Vec::new()); body.objects.len()];
    for item in &body.items {
        match &item.kind {
            Kind::Address { spot, .. } => uses[spot.object.0] = None,
            Kind::Access(guarded) if let Some(spot) = guarded.fixed => {
                let bytes = guarded.access.element_bytes();
                match &mut uses[spot.object.0] {
                    Some(pieces) if body.is_sure(guarded, spot, item.position) => {
                        pieces.extend(elements(guarded).map(|(offset, _)| Piece { offset, bytes }))
                    }
                    unpromotable => *unpromotable = None,
                }
            }
            _ => {}
        }
    }
    let has_work = uses.iter().flatten().any(|pieces| !pieces.is_empty());
    let cells: Vec<Option<Cells>> =
        uses.iter().map(|pieces| Some(Cells::new(&mut body.function, pieces.as_ref()?))).collect();
    for Item { kind, position } in std::mem::take(&mut body.items) {
        match &kind {
            Kind::Begin(object) if let Some(cells) = &cells[object.0] => {
                body.items.extend(cells.registers().map(|register| Item { kind: Kind::Undefine(register), position }));
            }
            Kind::Access(guarded) if let Some(cells) = guarded.fixed.and_then(|spot| cells[spot.object.0].as_ref()) => {
                let ty = guarded.access.element_type();
                for (offset, operand) in elements(guarded) {
                    match guarded.access.kind {
                        AccessKind::Load => cells.load(body, position, offset, ty, operand),
                        _ => cells.store(body, position, offset, ty, operand),
                    }
                }
            }
            _ => body.items.push(Item { kind, position }),
        }
    }
    has_work
}
