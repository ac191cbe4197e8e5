//! The source's name for what a step reads or writes, and its value there.

use lanewise_expr::{Format, Location, Machine, Missing, Shown, VariableId, show_at, show_bits};
use lanewise_plan::{FunctionId, Slot};
use lanewise_ptx::Register;
use lanewise_symbols::{KERNEL_BODY_PREFIX, Scalar, ScopeId, Type, Variable};
use rustc_hash::FxHashMap;

use crate::arrays::{array_at, part_at};
use crate::block::{Block, Point};
use crate::machine::Thread;
use crate::questions::memory::View;
use crate::storage::Content;
use crate::subject::Subject;

/// A variable, or the member or element of one.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub ty: Type,
}

impl Subject {
    /// Whether this is the entry that clang puts in front of an OpenCL kernel.
    pub fn is_stub(&self, function: FunctionId) -> bool {
        function.0 == 0 && self.plan.functions.get(1).is_some_and(|body| body.name.starts_with(KERNEL_BODY_PREFIX))
    }

    /// The part of one of the user's variables that a register holds.
    pub fn variable_in(&self, function: FunctionId, register: Register) -> Option<&Named> {
        self.register_names[function.index()].get_or_init(|| self.name_registers(function)).get(&register)
    }

    fn name_registers(&self, function: FunctionId) -> FxHashMap<Register, Named> {
        let (symbols, mut names) = (&*self.symbols, FxHashMap::default());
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
        for variable in scopes
            .flat_map(|id| &symbols.scope(id).variables)
            .filter(|own| !own.name.is_empty() && !own.name.starts_with("__"))
        {
            for cell in variable
                .locations
                .iter()
                .flat_map(|(_, at)| self.storage(function, Some(at), variable.ty.bytes()).cells)
            {
                let (path, ty, _) = part_at(symbols, &variable.ty, cell.offset.max(0) as u64, cell.bytes);
                // What a reference refers to is named where it is read.
                if let Content::Register(register) = cell.content
                    && !matches!(ty.plain(), Type::Reference(_))
                    && variable.name != "this"
                {
                    names.insert(register, Named { name: format!("{}{path}", variable.name), ty });
                }
            }
        }
        names
    }

    /// Some bytes as a value of a type, or as plain numbers where they are only part of one.
    pub fn show_bytes(&self, ty: &Type, bytes: &[u8]) -> Shown {
        let raw = |of: Scalar| Type::Array { of: Type::from(of).into(), length: Some(bytes.len() as u64 / of.bytes()) };
        let whole = Scalar::integer(bytes.len() as u64, false).map_or_else(|| raw(Scalar::U32), Type::from);
        let ty = match ty.scalar() {
            _ if ty.bytes() == bytes.len() as u64 => ty.clone(),
            Some(of) if of.bytes() < bytes.len() as u64 => raw(of),
            _ => whole,
        };
        show_at(
            &ty,
            Location::Memory(0),
            &View::Bytes { start: 0, bytes },
            Format { symbols: &self.symbols, max_scalars: 64 },
        )
    }

    pub fn show_register(&self, ty: &Type, bits: Option<u64>) -> Shown {
        match bits {
            Some(bits) if ty.scalar().is_some() => show_bits(ty, bits),
            Some(bits) => self.show_bytes(ty, &bits.to_le_bytes()[..ty.bytes().min(8) as usize]),
            None => Missing::NotRecorded.into(),
        }
    }
}

impl Block {
    /// `None` for local memory that is no variable of the user's, such as a temporary.
    pub fn name_memory(&self, thread: u32, point: Point, address: u64, bytes: u64) -> Option<Named> {
        let symbols = &self.subject.symbols;
        if !self.is_local(address) {
            let arrays = self.subject.arrays(&self.recording.run.layout);
            let array = array_at(&arrays, address)?;
            let within = address - array.address_of(array.index_of(address) as u64);
            return Some(Named {
                name: array.name_at(symbols, address, bytes),
                ty: part_at(symbols, &array.element, within, bytes).1,
            });
        }
        let (variable, offset) = self.local_at(thread, point, address)?;
        let (path, ty, _) = part_at(symbols, &variable.ty, offset, bytes);
        Some(Named { name: format!("{}{path}", variable.name), ty })
    }

    /// The user's variable in any live frame that a local address is in, and how far in.
    pub fn local_at(&self, thread: u32, point: Point, address: u64) -> Option<(Named, u64)> {
        let is_user = |line| self.subject.symbols.is_user(line);
        self.frames(thread, point).filter(|frame| frame.line.is_some_and(is_user)).take(64).find_map(|frame| {
            let (scope, searches) = (self.scope(thread, frame), Default::default());
            let machine = Thread::new(self, &scope, &searches, thread, point, frame.activation);
            (0..).map(VariableId).zip(&scope.locals).find_map(|(id, local)| {
                let Variable { name, ty, .. } = local.variable;
                let offset = address.checked_sub(machine.address_of(id).ok()?).filter(|&offset| offset < ty.bytes())?;
                Some((Named { name: name.clone(), ty: ty.clone() }, offset))
            })
        })
    }

    /// What an access read or wrote on the pass at a point.
    pub fn logged_bytes(&self, thread: u32, point: Point, slots: &[Slot]) -> Option<Vec<u8>> {
        let size = self.subject.access(point.site)?.element_bytes().min(8) as usize;
        let element = |&slot: &Slot| Some(self.logged(thread, point.position, slot)?.to_le_bytes()[..size].to_vec());
        Some(slots.iter().map(element).collect::<Option<Vec<_>>>()?.concat()).filter(|bytes| !bytes.is_empty())
    }

    /// What a step assigned, and the value.
    pub fn assignment(&self, thread: u32, point: Point) -> Option<(String, Shown)> {
        let subject = &*self.subject;
        if let Some(access) = subject.access(point.site).filter(|access| access.kind != lanewise_plan::AccessKind::Load)
        {
            let named = self.name_memory(
                thread,
                point,
                self.logged(thread, point.position, access.address)?,
                access.bytes.into(),
            )?;
            let bytes = self.logged_bytes(thread, point, &access.written);
            return Some((
                named.name,
                bytes.map_or(Missing::NotRecorded.into(), |bytes| subject.show_bytes(&named.ty, &bytes)),
            ));
        }
        let function = subject.plan[point.site].function;
        subject.plan.step(point.site).action.writes().into_iter().find_map(|register| {
            let named = subject.variable_in(function, register)?;
            let &(_, slot) =
                subject.logs(function, register).iter().find(|(_, slot)| subject.plan[*slot].site == point.site)?;
            // A call's result is logged once it has returned.
            let position = if subject.plan[slot].segment == subject.plan[point.site].segment {
                Some(point.position)
            } else {
                self.resumes(thread, point)
            };
            Some((
                named.name.clone(),
                subject.show_register(&named.ty, position.and_then(|position| self.logged(thread, position, slot))),
            ))
        })
    }
}
