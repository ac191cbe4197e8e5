//! The source's names for parts of variables, and for the registers that hold them.

use lanewise_plan::FunctionId;
use lanewise_ptx::Register;
use lanewise_symbols::{KERNEL_BODY_PREFIX, Scalar, ScopeId, Symbols, Type};
use rustc_hash::FxHashMap;

use super::Subject;
use super::arrays::part_at;
use super::storage::Content;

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
    pub fn run(self, bytes: u64) -> Self {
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
    pub fn is_split_by(&self, bytes: u64) -> bool {
        self.ty.scalar().is_some() && bytes < self.ty.bytes()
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
