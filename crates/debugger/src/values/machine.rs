//! One thread at one point of its trace, as an expression reads it.

use std::cell::{Cell, RefCell};

use lanewise_expr::{Location, Machine, Missing, Reading, Special, VariableId};
use lanewise_ptx::{Register, Space};
use lanewise_symbols::{Type, demangle};
use lanewise_trace::{Address, Owner, Position, ThreadId};
use rustc_hash::FxHashMap;

use super::{plain_g, tensor};
use crate::block::{Activation, Block, Log, Point};
use crate::scope::Scope;
use crate::subject::storage::{Base, Content, Storage};

/// A path's index, and a point and a call on it.
type Place = (usize, Point, Activation);

/// What has been looked up in one scope of one block. Threads on one path would all find the same.
#[derive(Default)]
pub struct Searches {
    logs: RefCell<FxHashMap<(Place, Register), Option<Log>>>,
    resets: RefCell<FxHashMap<(Place, u32), Option<Position>>>,
    /// Whether any read was of memory that threads share and write.
    pub has_read_contended: Cell<bool>,
}

pub struct Thread<'a> {
    pub block: &'a Block,
    pub scope: &'a Scope<'a>,
    pub thread: ThreadId,
    pub point: Point,
    pub activation: Activation,
    /// Set once anything read has a write that is not ordered with this point.
    pub is_unordered: Cell<bool>,
    searches: &'a Searches,
}

impl<'a> Thread<'a> {
    pub fn new(
        block: &'a Block,
        scope: &'a Scope<'a>,
        searches: &'a Searches,
        thread: ThreadId,
        point: Point,
        activation: Activation,
    ) -> Self {
        Self { block, scope, thread, point, activation, is_unordered: Cell::new(false), searches }
    }

    fn place(&self) -> Place {
        (self.block.path_index(self.thread), self.point, self.activation)
    }

    pub fn last_log(&self, register: Register) -> Option<Log> {
        let &Self { block, thread, activation, point, .. } = self;
        let search = || {
            block.last_log(
                thread,
                activation,
                block.subject.logs(block.function_of(thread, activation), register),
                point,
            )
        };
        *self.searches.logs.borrow_mut().entry((self.place(), register)).or_insert_with(search)
    }

    fn register(&self, register: Register, since: Position) -> Reading<u64> {
        let logged = self.last_log(register).map(|log| self.block.value_of(self.thread, log));
        logged.filter(|(point, _)| point.position >= since).ok_or(Missing::NotAssigned)?.1.ok_or(Missing::NotRecorded)
    }

    /// The variable's generic address, and how many bytes are there from it on where its type does not say.
    pub fn base(&self, base: &Base) -> Reading<(u64, u64)> {
        match base {
            Base::Frame(register, offset) | Base::Pointer(register, offset) => {
                Ok((self.register(*register, Position::START)?.wrapping_add_signed(*offset), u64::MAX))
            }
            Base::Module(name, offset) => {
                let regions = &self.block.recording.run.layout.regions;
                let region = regions.iter().find(|region| matches!(&region.owner, Owner::Variable(own) if own == name));
                let addresses = &region.ok_or(Missing::Removed)?.addresses;
                let start = addresses.start.wrapping_add_signed(*offset);
                Ok((start, addresses.end.saturating_sub(start)))
            }
        }
    }

    /// Calls `read` with a variable's storage and size, and the position from which writes to it count.
    pub fn with_variable<T>(
        &self,
        id: VariableId,
        read: impl FnOnce(&Storage, u64, Position) -> Reading<T>,
    ) -> Reading<T> {
        if let Some(local) = self.scope.locals.get(id.0 as usize) {
            let search = || self.block.last_entered(self.thread, self.activation, &local.resets, self.point.position);
            let reset = *self.searches.resets.borrow_mut().entry((self.place(), id.0)).or_insert_with(search);
            return read(&local.storage, local.variable.ty.bytes(), reset.unwrap_or(self.activation.entry));
        }
        let (variable, storage) = self.scope.global(id).ok_or(Missing::OutOfScope)?;
        read(&storage, variable.ty.bytes(), Position::START)
    }

    fn memory(&self, address: Address, bytes: u64, since: Position) -> Reading<u64> {
        self.searches.has_read_contended.update(|so_far| so_far || self.block.is_contended(address));
        let (value, is_unordered) = self.block.read_memory(self.thread, self.point, address, bytes, since)?;
        self.is_unordered.set(self.is_unordered.get() || is_unordered);
        Ok(value)
    }

    fn stored(&self, storage: &Storage, size: u64, since: Position, offset: i64, bytes: u64) -> Reading<u64> {
        let end = u64::try_from(offset).map_err(|_| Missing::Outside)?.saturating_add(bytes);
        if size > 0 && end > size {
            return Err(Missing::Outside);
        }
        if let Some(tensor) = &storage.tensor {
            return tensor::read(tensor, self, since, offset, bytes);
        }
        let overlaps = |cell: &&crate::subject::storage::Cell| {
            cell.offset < end as i64 && offset < cell.offset + cell.bytes as i64
        };
        let Some(cell) = storage.cells.iter().find(overlaps) else {
            let absent = if storage.is_removed { Missing::Removed } else { Missing::NotAssigned };
            let base = storage.rest.as_ref().ok_or(absent)?;
            let (start, room) = self.base(base)?;
            let since = if matches!(base, Base::Frame(..)) { since } else { Position::START };
            return if end > room {
                Err(Missing::Outside)
            } else {
                self.memory(Address(start.wrapping_add_signed(offset)), bytes, since)
            };
        };
        if offset < cell.offset || end as i64 > cell.offset + cell.bytes as i64 {
            let byte = |index: u64| Ok(self.stored(storage, size, since, offset + index as i64, 1)? << (8 * index));
            return (0..bytes).map(byte).sum();
        }
        let whole = match cell.content {
            // A variable with a list of locations may share its register with something older.
            Content::Register(register) => {
                self.register(register, if storage.is_removed { Position::START } else { since })?
            }
            Content::Constant(bits) => bits,
        };
        Ok(whole >> (8 * (offset - cell.offset)) & u64::MAX >> (64 - 8 * bytes))
    }
}

impl Machine for Thread<'_> {
    fn special(&self, which: Special) -> u32 {
        let launch = &self.block.subject.launch;
        match which {
            Special::Thread(axis) => launch.block.coordinates(self.thread.0.into())[usize::from(axis)],
            Special::Block(axis) => launch.grid.coordinates(self.block.index())[usize::from(axis)],
        }
    }

    fn read(&self, location: Location, bytes: u64) -> Reading<u64> {
        if let Location::Variable(id, offset) = location
            && let Some(in_registers) = self.scope.in_registers(id)
        {
            return self.with_variable(id, |storage, size, since| match plain_g::read(in_registers, self, since)? {
                _ if storage.cells.is_empty() => Err(Missing::Removed),
                Some(bits) if (0..=size.saturating_sub(bytes) as i64).contains(&offset) => {
                    Ok(bits >> (8 * offset) & u64::MAX >> (64 - 8 * bytes))
                }
                Some(_) => Err(Missing::Outside),
                None if storage.cells.iter().all(|cell| matches!(cell.content, Content::Constant(_))) => {
                    self.stored(storage, size, since, offset, bytes)
                }
                None => Err(Missing::NotAssigned),
            });
        }
        match location {
            Location::Variable(id, offset) => {
                self.with_variable(id, |storage, size, since| self.stored(storage, size, since, offset, bytes))
            }
            Location::Memory(address) => self.memory(Address(address), bytes, Position::START),
        }
    }

    fn address_of(&self, id: VariableId) -> Reading<u64> {
        self.with_variable(id, |storage, _, _| match storage {
            Storage { cells, rest: Some(base), .. } if cells.is_empty() => Ok(self.base(base)?.0),
            _ => Err(Missing::NoAddress),
        })
    }

    fn address_of_symbol(&self, symbol: &str) -> Option<Reading<u64>> {
        let variables = || {
            self.block.recording.run.layout.regions.iter().filter_map(|region| match &region.owner {
                Owner::Variable(name) => Some((name, region.addresses.start)),
                _ => None,
            })
        };
        // Each compile makes up its own namespace for internal names.
        let namesakes = || variables().filter(|(name, _)| demangle(name) == demangle(symbol)).collect();
        let found: Vec<_> = variables().find(|(name, _)| *name == symbol).map_or_else(namesakes, |same| vec![same]);
        match found[..] {
            [] => None,
            [(_, address)] => Some(Ok(address)),
            _ => Some(Err(Missing::Uncallable(format!("several variables are called `{}`", demangle(symbol))))),
        }
    }

    fn is_masked(&self, element: Location) -> Reading<bool> {
        let Location::Variable(id, offset) = element else { return Ok(false) };
        self.with_variable(id, |storage, _, since| {
            storage.tensor.as_ref().map_or(Ok(false), |tensor| tensor::is_masked(tensor, self, since, offset))
        })
    }

    fn window(&self, space: Space) -> u64 {
        self.block.recording.run.layout.generic(space, 0)
    }

    fn describe_handle(&self, ty: &Type, bits: u64) -> Option<String> {
        let function = || {
            ty.pointee().filter(|pointee| matches!(pointee.plain(), Type::Opaque { bytes: 0, .. }))?;
            let (name, _) = self.block.recording.run.layout.functions.iter().find(|(_, address)| *address == bits)?;
            Some(format!("{bits:#x} <{}>", demangle(name)))
        };
        self.block.subject.launch.describe_handle(ty, bits).or_else(function)
    }
}
