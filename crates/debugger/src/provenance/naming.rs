//! The source's name for what a step reads or writes, and its value there.

use lanewise_expr::{Format, Location, Machine, Missing, Reading, Shown, Special, VariableId, show_at, show_element};
use lanewise_plan::AccessKind;
use lanewise_ptx::Space;
use lanewise_symbols::Symbols;
use lanewise_trace::{Address, Position, ThreadId};

use crate::block::{Block, Point};
use crate::scope::Scope;
use crate::subject::arrays::array_at;
use crate::subject::named::Named;
use crate::values::machine::Thread;

/// Where a value is put that has no address, so that nothing which it points at is taken for a part of it.
const NO_ADDRESS: Address = Address(1 << 62);

/// The bytes that one step moved, over the memory that its thread has at a point.
struct Moved<'a> {
    named: &'a Named,
    address: Address,
    bytes: &'a [u8],
    memory: Option<(&'a Block, ThreadId, Point)>,
}

impl Moved<'_> {
    fn show(&self, symbols: &Symbols) -> Shown {
        let start = Location::Memory((self.address - self.named.offset).0);
        show_at(&self.named.ty, start, self, Format::natural(symbols, 64))
    }
}

impl Machine for Moved<'_> {
    fn special(&self, _: Special) -> u32 {
        0
    }

    fn read(&self, location: Location, count: u64) -> Reading<u64> {
        let Location::Memory(first) = location else { return Err(Missing::OutOfScope) };
        let byte = |address: Address| {
            if let Some(&byte) = self.bytes.get(address.past(self.address) as usize) {
                return Ok(byte.into());
            }
            let is_inside = address.past(self.address - self.named.offset) < self.named.ty.bytes();
            match self.memory {
                _ if is_inside && self.named.ty.scalar().is_none() => Err(Missing::Untouched),
                Some((block, thread, point)) => Ok(block.read_memory(thread, point, address, 1, Position::START)?.0),
                None => Err(Missing::NotRecorded),
            }
        };
        (0..count).map(|index| Ok(byte(Address(first) + index)? << (8 * index))).sum()
    }

    fn address_of(&self, _: VariableId) -> Reading<u64> {
        Err(Missing::OutOfScope)
    }

    fn window(&self, space: Space) -> u64 {
        self.memory.map_or(0, |(block, ..)| block.recording.run.layout.generic(space, 0))
    }
}

/// Bytes that have no address, such as a register's or an argument's, as the part that they are of.
pub fn show_bytes(block: &Block, thread: ThreadId, point: Point, named: &Named, bytes: &[u8]) -> Shown {
    let memory = Some((block, thread, point)).filter(|_| !named.is_split_by(bytes.len() as u64));
    Moved { named, address: NO_ADDRESS, bytes, memory }.show(&block.subject.symbols)
}

pub fn show_register(
    block: &Block,
    thread: ThreadId,
    point: Point,
    (named, size): &(Named, u64),
    bits: Option<u64>,
) -> Shown {
    let show = |bits: u64| show_bytes(block, thread, point, named, &bits.to_le_bytes()[..*size as usize]);
    bits.map_or(Missing::NotRecorded.into(), show)
}

/// What an access moved at an address. A number that it has only a piece of is completed from memory.
pub fn show_access(
    block: &Block,
    thread: ThreadId,
    point: Point,
    named: &Named,
    address: Address,
    bytes: &[u8],
) -> Shown {
    let is_store = block.subject.access(point.site).is_some_and(|access| access.kind == AccessKind::Store);
    let mut complete_at = point;
    if is_store && named.is_split_by(bytes.len() as u64) {
        // A copy goes upwards, so the statement may be about to write the rest.
        let end =
            block.user_stops(thread, point.position.next()..Position::END).next().map_or(Position::END, |(end, _)| end);
        for byte in address.bytes(named.ty.bytes().saturating_sub(named.offset)).skip(bytes.len()) {
            let mut writes = block.writes_to(thread, byte).iter().filter(|write| write.thread == thread);
            let next = writes.find(|write| write.point > point && write.point.position < end && write.covers(byte));
            complete_at = complete_at.max(next.map_or(point, |write| write.point.after()));
        }
    }
    Moved { named, address, bytes, memory: Some((block, thread, complete_at)) }.show(&block.subject.symbols)
}

/// `None` for local memory that is no variable of the user's, such as a temporary.
pub fn name_memory(block: &Block, thread: ThreadId, point: Point, address: Address, bytes: u64) -> Option<Named> {
    let symbols = &block.subject.symbols;
    if block.is_local(address) {
        let (variable, offset) = local_at(block, thread, point, address)?;
        return Some(variable.part(symbols, offset, bytes));
    }
    let arrays = block.subject.arrays(&block.recording.run.layout);
    // Triton's shared memory only carries elements from one thread to another.
    let array = array_at(&arrays, address).filter(|array| array.is_user || !symbols.is_described)?;
    let index = array.index_of(address);
    let element = Named::whole(array.element_name(index), array.element.clone(), None);
    Some(match address.past(array.address_of(index as u64)) {
        0 if bytes > element.ty.bytes() => element.run(bytes),
        within => element.part(symbols, within, bytes),
    })
}

/// The user's variable in any live frame that a local address is in, and how far in.
pub fn local_at(block: &Block, thread: ThreadId, point: Point, address: Address) -> Option<(Named, u64)> {
    let is_user = |line| block.subject.symbols.is_user(line);
    block.frames(thread, point).filter(|frame| frame.line.is_some_and(is_user)).take(64).find_map(|frame| {
        let scope = Scope::of_frame(block, thread, frame);
        let searches = Default::default();
        let machine = Thread::new(block, &scope, &searches, thread, point, frame.activation);
        scope.locals.iter().find_map(|local| {
            let variable = local.variable;
            let offset = address.0.checked_sub(machine.base(local.storage.rest.as_ref()?).ok()?.0)?;
            let named = || Named::whole(variable.name.clone(), variable.ty.clone(), Some(frame.scope));
            (offset < variable.ty.bytes()).then(|| (named(), offset))
        })
    })
}

/// For a store that echoes a whole warp's, the one element at an offset in it.
pub fn stored_element(block: &Block, thread: ThreadId, point: Point, offset: u8) -> Option<(String, Shown)> {
    let (_, size) = block.stored_from(thread, point, offset.into())?;
    let access = block.subject.access(point.site)?;
    let start = u64::from(offset) / size * size;
    let address = block.accessed(thread, point.position, access)? + start;
    let named = name_memory(block, thread, point, address, size)?;
    let chunk = block.logged_bytes(thread, point, &access.written)?;
    let shown = show_access(block, thread, point, &named, address, chunk.get(start as usize..(start + size) as usize)?);
    Some((named.name, shown))
}

/// What a step assigned, and the value.
pub fn assignment(block: &Block, thread: ThreadId, point: Point) -> Option<(String, Shown)> {
    let subject = &*block.subject;
    if let Some(access) = subject.access(point.site).filter(|access| access.kind != AccessKind::Load) {
        let address = block.accessed(thread, point.position, access)?;
        let named = name_memory(block, thread, point, address, access.bytes.into())?;
        let bytes = block.logged_bytes(thread, point, &access.written);
        let shown = bytes.map(|bytes| show_access(block, thread, point, &named, address, &bytes));
        return Some((named.name, shown.unwrap_or(Missing::NotRecorded.into())));
    }
    let function = subject.plan[point.site].function;
    subject.plan.step(point.site).action.writes().into_iter().find_map(|register| {
        let variable = &subject.held_in(thread, function, register)?;
        let &(_, slot) =
            subject.logs(function, register).iter().find(|(_, slot)| subject.plan[*slot].site == point.site)?;
        // A call's result is logged once it has returned.
        let position = if subject.plan[slot].segment == subject.plan[point.site].segment {
            Some(point.position)
        } else {
            block.resumes(thread, point)
        };
        let bits = position.and_then(|position| block.logged(thread, position, slot));
        Some((variable.0.name.clone(), show_register(block, thread, point, variable, bits)))
    })
}

/// For a product, one of the lane's elements of its result.
pub fn product_element(block: &Block, thread: ThreadId, point: Point, index: u8) -> Option<(String, Shown)> {
    let result = block.subject.product_at(point.site)?.d;
    let (row, column) = result.layout.position(thread.lane(), index.into());
    let bits = block.element_made(thread, point, result, index.into())?;
    Some((format!("D[{row}][{column}]"), show_element(result.layout.element(), bits)))
}
