//! The source's name for what a step reads or writes, and its value there.

use lanewise_expr::{Format, Location, Machine, Missing, Reading, Shown, Special, VariableId, show_at};
use lanewise_plan::{AccessKind, FunctionId, Slot};
use lanewise_ptx::{Register, Space};
use lanewise_symbols::{KERNEL_BODY_PREFIX, Scalar, ScopeId, Symbols, Type};
use rustc_hash::FxHashMap;

use crate::arrays::{array_at, part_at};
use crate::block::{Block, Point};
use crate::machine::Thread;
use crate::storage::Content;
use crate::subject::Subject;

/// Where a value is put that has no address, so that nothing which it points at is taken for a part of it.
const NO_ADDRESS: u64 = 1 << 62;

/// A variable, or the member or the elements of one that hold some bytes.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub ty: Type,
    /// Where in it the bytes begin.
    pub offset: u64,
    /// The function whose local it is.
    pub frame: Option<ScopeId>,
}

impl Named {
    pub fn whole(name: String, ty: Type, frame: Option<ScopeId>) -> Self {
        Self { name, ty, offset: 0, frame }
    }

    /// The smallest part that holds some bytes. Several elements go by gdb's `first@count`.
    pub fn part(&self, symbols: &Symbols, offset: u64, bytes: u64) -> Self {
        let (path, ty, start) = part_at(symbols, &self.ty, offset, bytes);
        let part = Self { name: format!("{}{path}", self.name), ty, offset: offset - start, frame: self.frame };
        let element = match part.ty.plain() {
            Type::Array { of, .. } => Type::clone(of),
            &Type::Vector { of, .. } => of.into(),
            _ => return part,
        };
        match element.bytes() {
            size if size > 0 && bytes < part.ty.bytes() && part.offset.is_multiple_of(size) => {
                Self { name: format!("{}[{}]", part.name, part.offset / size), ty: element, offset: 0, ..part }
                    .run(bytes)
            }
            _ => part,
        }
    }

    /// An element, with those after it that the same bytes cover.
    fn run(self, bytes: u64) -> Self {
        match bytes.div_ceil(self.ty.bytes().max(1)) {
            count @ 2.. if self.offset == 0 => Self {
                name: format!("{}@{count}", self.name),
                ty: Type::Array { of: self.ty.into(), length: Some(count) },
                ..self
            },
            _ => self,
        }
    }

    /// Whether some bytes are only a piece of one number.
    fn is_split_by(&self, bytes: u64) -> bool {
        self.ty.scalar().is_some() && bytes < self.ty.bytes()
    }
}

/// The bytes that one step moved, over the memory that its thread has at a point.
struct Moved<'a> {
    named: &'a Named,
    address: u64,
    bytes: &'a [u8],
    memory: Option<(&'a Block, u32, Point)>,
}

impl Moved<'_> {
    fn show(&self, symbols: &Symbols) -> Shown {
        let start = Location::Memory(self.address - self.named.offset);
        show_at(&self.named.ty, start, self, Format::natural(symbols, 64))
    }
}

impl Machine for Moved<'_> {
    fn special(&self, _: Special) -> u32 {
        0
    }

    fn read(&self, location: Location, count: u64) -> Reading<u64> {
        let Location::Memory(first) = location else { return Err(Missing::OutOfScope) };
        let byte = |address: u64| {
            if let Some(&byte) = self.bytes.get(address.wrapping_sub(self.address) as usize) {
                return Ok(byte.into());
            }
            let is_inside = address.wrapping_sub(self.address - self.named.offset) < self.named.ty.bytes();
            match self.memory {
                _ if is_inside && self.named.ty.scalar().is_none() => Err(Missing::Untouched),
                Some((block, thread, point)) => Ok(block.read_memory(thread, point, address, 1, 0)?.0),
                None => Err(Missing::NotRecorded),
            }
        };
        (0..count).map(|index| Ok(byte(first.wrapping_add(index))? << (8 * index))).sum()
    }

    fn address_of(&self, _: VariableId) -> Reading<u64> {
        Err(Missing::OutOfScope)
    }

    fn window(&self, space: Space) -> u64 {
        self.memory.map_or(0, |(block, ..)| block.recording.run.layout.generic(space, 0))
    }
}

impl Subject {
    /// Whether this is the entry that clang puts in front of an OpenCL kernel.
    pub fn is_stub(&self, function: FunctionId) -> bool {
        function.0 == 0 && self.plan.functions.get(1).is_some_and(|body| body.name.starts_with(KERNEL_BODY_PREFIX))
    }

    /// The part of one of the user's variables that a register holds, and how many bytes it has of that.
    pub fn variable_in(&self, function: FunctionId, register: Register) -> Option<&(Named, u64)> {
        self.register_names[function.index()].get_or_init(|| self.name_registers(function)).get(&register)
    }

    fn name_registers(&self, function: FunctionId) -> FxHashMap<Register, (Named, u64)> {
        let symbols = &*self.symbols;
        let mut names = FxHashMap::default();
        let first_pc = self.plan[function].steps.first().map(|step| self.plan[step.site].pc);
        let Some(root) = first_pc.and_then(|pc| symbols.scopes_at(pc).last()).filter(|_| !self.is_stub(function))
        else {
            return names;
        };
        let is_own = |id: ScopeId| {
            let is_user = symbols.scope(symbols.frame_of(id)).kind.declared().is_some_and(|line| symbols.is_user(line));
            is_user && std::iter::successors(Some(id), |&id| symbols.scope(id).parent).last() == Some(root)
        };
        let scopes = (root.0..symbols.scopes.len() as u32).map(ScopeId).filter(|&id| is_own(id));
        for (scope, variable) in scopes
            .flat_map(|id| symbols.scope(id).variables.iter().map(move |variable| (id, variable)))
            .filter(|(_, variable)| !matches!(&*variable.name, "" | "this") && !variable.name.starts_with("__"))
        {
            let whole = Named::whole(variable.name.clone(), variable.ty.clone(), Some(symbols.frame_of(scope)));
            for cell in variable
                .locations
                .iter()
                .flat_map(|(_, at)| self.storage(function, Some(at), variable.ty.bytes()).cells)
            {
                let mut part = whole.part(symbols, cell.offset.max(0) as u64, cell.bytes);
                if part.is_split_by(cell.bytes) {
                    let name = format!("bytes {} to {} of {}", part.offset, part.offset + cell.bytes - 1, part.name);
                    part = Named::whole(
                        name,
                        Scalar::integer(cell.bytes, false).map_or(Type::Void, Type::from),
                        part.frame,
                    );
                }
                // What a reference refers to is named where it is read.
                if let Content::Register(register) = cell.content
                    && !matches!(part.ty.plain(), Type::Reference(_))
                {
                    names.insert(register, (part, cell.bytes));
                }
            }
        }
        names
    }
}

impl Block {
    /// Bytes that have no address, such as a register's or an argument's, as the part that they are of.
    pub fn show_bytes(&self, thread: u32, point: Point, named: &Named, bytes: &[u8]) -> Shown {
        let memory = Some((self, thread, point)).filter(|_| !named.is_split_by(bytes.len() as u64));
        Moved { named, address: NO_ADDRESS, bytes, memory }.show(&self.subject.symbols)
    }

    pub fn show_register(&self, thread: u32, point: Point, (named, size): &(Named, u64), bits: Option<u64>) -> Shown {
        let show = |bits: u64| self.show_bytes(thread, point, named, &bits.to_le_bytes()[..*size as usize]);
        bits.map_or(Missing::NotRecorded.into(), show)
    }

    /// What an access moved at an address. A number that it has only a piece of is completed from memory.
    pub fn show_access(&self, thread: u32, point: Point, named: &Named, address: u64, bytes: &[u8]) -> Shown {
        let is_store = self.subject.access(point.site).is_some_and(|access| access.kind == AccessKind::Store);
        let mut complete_at = point;
        if is_store && named.is_split_by(bytes.len() as u64) {
            // A copy goes upwards, so the statement may be about to write the rest.
            let end = self.user_stops(thread, point.position + 1..u32::MAX).next().map_or(u32::MAX, |(end, _)| end);
            for byte in address + bytes.len() as u64..address - named.offset + named.ty.bytes() {
                let mut writes = self.writes_to(thread, byte).iter().filter(|write| write.thread == thread);
                let next = writes.find(|write| write.point > point && write.point.position < end && write.covers(byte));
                complete_at = complete_at.max(next.map_or(point, |write| write.point.after()));
            }
        }
        Moved { named, address, bytes, memory: Some((self, thread, complete_at)) }.show(&self.subject.symbols)
    }

    /// `None` for local memory that is no variable of the user's, such as a temporary.
    pub fn name_memory(&self, thread: u32, point: Point, address: u64, bytes: u64) -> Option<Named> {
        let symbols = &self.subject.symbols;
        if self.is_local(address) {
            let (variable, offset) = self.local_at(thread, point, address)?;
            return Some(variable.part(symbols, offset, bytes));
        }
        let arrays = self.subject.arrays(&self.recording.run.layout);
        // Triton's shared memory only carries elements from one thread to another.
        let array = array_at(&arrays, address).filter(|array| array.is_user || !symbols.is_described)?;
        let index = array.index_of(address);
        let element = Named::whole(array.element_name(index), array.element.clone(), None);
        Some(match address - array.address_of(index as u64) {
            0 if bytes > element.ty.bytes() => element.run(bytes),
            within => element.part(symbols, within, bytes),
        })
    }

    /// The user's variable in any live frame that a local address is in, and how far in.
    pub fn local_at(&self, thread: u32, point: Point, address: u64) -> Option<(Named, u64)> {
        let is_user = |line| self.subject.symbols.is_user(line);
        self.frames(thread, point).filter(|frame| frame.line.is_some_and(is_user)).take(64).find_map(|frame| {
            let scope = self.scope(thread, frame);
            let searches = Default::default();
            let machine = Thread::new(self, &scope, &searches, thread, point, frame.activation);
            scope.locals.iter().find_map(|local| {
                let variable = local.variable;
                let offset = address.checked_sub(machine.base(local.storage.rest.as_ref()?).ok()?.0)?;
                let named = || Named::whole(variable.name.clone(), variable.ty.clone(), Some(frame.scope));
                (offset < variable.ty.bytes()).then(|| (named(), offset))
            })
        })
    }

    /// What an access read or wrote on the pass at a point.
    pub fn logged_bytes(&self, thread: u32, point: Point, slots: &[Slot]) -> Option<Vec<u8>> {
        let size = self.subject.access(point.site)?.element_bytes().min(8) as usize;
        let element = |&slot: &Slot| Some(self.logged(thread, point.position, slot)?.to_le_bytes()[..size].to_vec());
        Some(slots.iter().map(element).collect::<Option<Vec<_>>>()?.concat()).filter(|bytes| !bytes.is_empty())
    }

    /// For a store that echoes a whole warp's, the one element at an offset in it.
    pub fn stored_element(&self, thread: u32, point: Point, offset: u8) -> Option<(String, Shown)> {
        let (_, size) = self.stored_from(thread, point, offset.into())?;
        let access = self.subject.access(point.site)?;
        let start = u64::from(offset) / size * size;
        let address = self.logged(thread, point.position, access.address)? + start;
        let named = self.name_memory(thread, point, address, size)?;
        let chunk = self.logged_bytes(thread, point, &access.written)?;
        let shown =
            self.show_access(thread, point, &named, address, chunk.get(start as usize..(start + size) as usize)?);
        Some((named.name, shown))
    }

    /// What a step assigned, and the value.
    pub fn assignment(&self, thread: u32, point: Point) -> Option<(String, Shown)> {
        let subject = &*self.subject;
        if let Some(access) = subject.access(point.site).filter(|access| access.kind != AccessKind::Load) {
            let address = self.logged(thread, point.position, access.address)?;
            let named = self.name_memory(thread, point, address, access.bytes.into())?;
            let bytes = self.logged_bytes(thread, point, &access.written);
            let shown = bytes.map(|bytes| self.show_access(thread, point, &named, address, &bytes));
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
                self.resumes(thread, point)
            };
            let bits = position.and_then(|position| self.logged(thread, position, slot));
            Some((variable.0.name.clone(), self.show_register(thread, point, variable, bits)))
        })
    }
}
