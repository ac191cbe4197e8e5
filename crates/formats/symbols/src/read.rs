//! Walks the DWARF tree for functions, scopes, variables and kernels.

use std::ops::Range;

use gimli::constants as dw;
use lanewise_program::{Language, Program};
use lanewise_ptx::op::{Control, Op};
use lanewise_ptx::{Function, Initializer, Module, Operand, Pc};
use rustc_hash::FxHashMap;

use crate::assemble::Assembled;
use crate::names::{INSTANTIATED_KERNEL, KERNEL_BODY_PREFIX, demangle, parameter_types, type_name};
use crate::read_types::{TypeReader, is_record};
use crate::tree::{EntryId, Tree, Value};
use crate::{
    FileId, Kernel, KernelParameter, Line, Location, Scope, ScopeId, ScopeKind, Symbols, Type, Variable, bindings,
    lines, location,
};

const EVERYWHERE: Range<Pc> = Pc(0)..Pc(u32::MAX);

#[derive(Debug, thiserror::Error)]
pub enum SymbolsError {
    #[error("the program's debug information is damaged: {0}")]
    Dwarf(#[from] gimli::Error),
    #[error("the program's description does not fit its code")]
    Description,
}

struct Reader<'a> {
    tree: &'a Tree<'a>,
    assembled: &'a Assembled,
    files: &'a FxHashMap<u32, FileId>,
    types: TypeReader<'a>,
    symbols: Symbols,
    /// The scope that each entry with code became.
    scopes: FxHashMap<EntryId, ScopeId>,
}

impl Symbols {
    pub fn read(program: &Program, module: &Module) -> Result<Self, SymbolsError> {
        if let Some(description) = &program.description {
            return Self::described(program, description, module).ok_or(SymbolsError::Description);
        }
        let assembled = &Assembled::new(module);
        let tree = &Tree::read(assembled)?;
        let file_id =
            |path: &String| program.files.iter().position(|file| file.path == *path).map(|at| FileId(at as u32));
        let files = &module.files.iter().filter_map(|(&index, path)| Some((index, file_id(path)?))).collect();
        let types = TypeReader::new(tree, program);
        let mut reader =
            Reader { tree, assembled, files, types, symbols: Self::default(), scopes: FxHashMap::default() };
        (0..tree.entries.len()).for_each(|id| reader.visit(id));

        let mut symbols = reader.symbols;
        symbols.records = reader.types.members_of_records();
        symbols.bases = reader.types.first_bases().map(|base| Some((base?.to_owned(), Default::default()))).collect();
        symbols.user_files = program.files.iter().map(|file| file.is_user).collect();
        bindings::add(&mut symbols, program);
        lines::attach(&mut symbols, program, module, files);
        module.functions.iter().for_each(|function| place_grid_constants(&mut symbols, function));
        let entries = module.functions.iter().filter(|function| function.is_entry && function.body.is_some());
        symbols.kernels = entries.map(|entry| kernel(&symbols, program, module, entry)).collect();
        symbols.instantiated = instantiated(module);
        if program.language == Language::Amp {
            symbols.kernels =
                symbols.kernels.iter().map(|kernel| by_its_body(&symbols, program, module, kernel)).collect();
        }
        Ok(symbols)
    }
}

/// nvcc gives a parameter that it does not copy as a register that points into the parameter space.
fn place_grid_constants(symbols: &mut Symbols, function: &Function) {
    let first = function.instructions().next().filter(|_| function.is_entry);
    let Some(scope) = first.and_then(|(pc, _)| symbols.scopes_at(pc).last()) else { return };
    let parameter_in = |name: &str| {
        let register = Operand::Register(function.register_named(name)?);
        let (_, writer) =
            function.instructions().find(|(_, instruction)| instruction.operands.first() == Some(&register))?;
        let Some(Operand::Symbol(symbol, 0)) = writer.operands.get(1) else { return None };
        function.parameters.iter().any(|parameter| parameter.name == *symbol).then(|| symbol.clone())
    };
    let parameters = symbols.scopes[scope.0 as usize].variables.iter_mut().filter(|variable| variable.is_parameter);
    for (_, location) in parameters.flat_map(|parameter| &mut parameter.locations) {
        if let Location::Indirect(register, offset) = location
            && let Some(symbol) = parameter_in(register)
        {
            *location = Location::Symbol(symbol, *offset);
        }
    }
}

fn instantiated(module: &Module) -> Option<String> {
    let pointer = module.variables.iter().find(|variable| variable.name == INSTANTIATED_KERNEL)?;
    match pointer.initial.first()? {
        Initializer::Address { symbol, .. } => Some(symbol.clone()),
        Initializer::Bits(_) => None,
    }
}

fn kernel(symbols: &Symbols, program: &Program, module: &Module, entry: &Function) -> Kernel {
    let body = module.function(&format!("{KERNEL_BODY_PREFIX}{}", entry.name)).unwrap_or(entry);
    let scope = body.instructions().next().and_then(|(pc, _)| symbols.scopes_at(pc).last()).map(|id| symbols.scope(id));
    let mut described: Vec<_> =
        scope.iter().flat_map(|scope| &scope.variables).filter(|variable| variable.is_parameter).collect();
    // Position is all that ties the two lists together, so a list with a gap in it is of no use.
    if described.len() != entry.parameters.len() {
        described.clear();
    }
    let defaults = program.facts.as_ref().map(|facts| &facts.default_arguments);
    let restricted = program.facts.as_ref().map(|facts| &facts.restricted_parameters);
    let parameter = |(index, passed): (usize, &lanewise_ptx::Variable)| {
        let described = described.get(index);
        let name = described.map(|variable| variable.name.clone()).filter(|name| !name.is_empty());
        let unknown = || Type::Opaque { name: "an unknown type".into(), bytes: passed.bytes() };
        KernelParameter {
            name: name.unwrap_or_else(|| format!("arg{index}")),
            ty: described.map_or_else(unknown, |variable| variable.ty.clone()),
            bytes: passed.bytes(),
            pointee: passed.pointee,
            default: defaults.and_then(|all| all.get(&(entry.name.clone(), index as u32))).copied(),
            is_restricted: restricted.is_some_and(|all| all.contains(&(entry.name.clone(), index as u32))),
        }
    };
    Kernel {
        symbol: entry.name.clone(),
        name: demangle(&entry.name),
        declared: scope.and_then(|scope| scope.kind.declared()),
        parameters: entry.parameters.iter().enumerate().map(parameter).collect(),
    }
}

/// A C++ AMP kernel's entry is in lanewise's header, so it goes by the user's lambda or functor, which it calls.
fn by_its_body(symbols: &Symbols, program: &Program, module: &Module, kernel: &Kernel) -> Kernel {
    let instructions = module.function(&kernel.symbol).into_iter().flat_map(Function::instructions);
    let callees = instructions
        .filter(|(_, instruction)| instruction.op() == Op::Control(Control::Call))
        .filter_map(|(_, call)| module.function(call.sources().first()?.symbol()?));
    let declared = callees
        .filter_map(|callee| symbols.scope(symbols.scopes_at(callee.instructions().next()?.0).last()?).kind.declared());
    let Some(body) = declared.filter(|&line| symbols.is_user(line)).last() else { return kernel.clone() };
    let name = format!("parallel_for_each at {}:{}", program.files[body.file.0 as usize].name, body.number);
    Kernel { name, declared: Some(body), ..kernel.clone() }
}

impl Reader<'_> {
    fn line(&self, id: EntryId, file: gimli::DwAt, number: gimli::DwAt) -> Option<Line> {
        let file = *self.files.get(&(self.tree.number(id, file)? as u32))?;
        Some(Line { file, number: self.tree.number(id, number).filter(|&number| number > 0)? as u32 })
    }

    fn declared(&self, id: EntryId) -> Option<Line> {
        self.line(id, dw::DW_AT_decl_file, dw::DW_AT_decl_line)
    }

    fn ancestors(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        std::iter::successors(self.tree.entries[id].parent, |&outer| self.tree.entries[outer].parent)
    }

    /// Entries come in document order, so a scope is known before what it holds.
    fn visit(&mut self, id: EntryId) {
        let tree = self.tree;
        match tree.entries[id].tag {
            dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine | dw::DW_TAG_lexical_block => self.scope(id),
            dw::DW_TAG_variable | dw::DW_TAG_formal_parameter => self.place_variable(id),
            dw::DW_TAG_member if tree.own(id, dw::DW_AT_const_value).is_some() => self.global(id),
            tag if is_record(tag) || matches!(tag, dw::DW_TAG_typedef | dw::DW_TAG_enumeration_type) => {
                let ty = self.types.read(id);
                if let Type::Enum(definition) = &ty {
                    self.symbols.enums.push(definition.clone());
                }
                if let Some(name) = tree.qualified_name(id) {
                    // One name for two types, such as a template's `T`, would cast to the wrong one.
                    let known = self.symbols.named_types.entry(type_name(&name)).or_insert_with(|| ty.clone());
                    if known.plain() != ty.plain() && known.plain().to_string() != ty.plain().to_string() {
                        *known = Type::Opaque { name: format!("{name}, which names several types").into(), bytes: 0 };
                    }
                }
            }
            _ => {}
        }
    }

    fn linkage_name(&self, id: EntryId) -> Option<&str> {
        [dw::DW_AT_MIPS_linkage_name, dw::DW_AT_linkage_name].into_iter().find_map(|name| self.tree.text(id, name))
    }

    /// nvcc describes a class that is passed by value as a pointer, where it has a copy constructor or a destructor.
    fn is_hidden_pointer(&self, parameter: EntryId) -> Option<bool> {
        let tree = self.tree;
        let parameter = tree.origins(parameter).last()?;
        let function = tree.entries[parameter].parent?;
        let written = parameter_types(self.linkage_name(function)?)?;
        let all = tree.children(function, dw::DW_TAG_formal_parameter);
        let described: Vec<_> = all.filter(|&entry| tree.name(entry) != Some("this")).collect();
        let index =
            described.iter().position(|&entry| entry == parameter).filter(|_| described.len() == written.len())?;
        // A dependent type, such as `typename T::pointer`, does not say what it is.
        let name = self.tree.name(tree.reference(tree.reference(parameter, dw::DW_AT_type)?, dw::DW_AT_type)?)?;
        let class = type_name(name);
        Some(written[index].trim().rsplit("::").next() == class.split('<').next()?.rsplit("::").next())
    }

    fn function_name(&self, id: EntryId) -> String {
        let name = self.linkage_name(id).map(demangle).filter(|name| !name.starts_with("_Z"));
        name.unwrap_or_else(|| demangle(self.tree.name(id).unwrap_or("?")))
    }

    fn scope(&mut self, id: EntryId) {
        let Some(code) = self.tree.code(id) else { return };
        let parent = self.ancestors(id).find_map(|outer| self.scopes.get(&outer).copied());
        let declared = self.declared(id);
        let (kind, parent) = match self.tree.entries[id].tag {
            dw::DW_TAG_subprogram => (ScopeKind::Function { name: self.function_name(id), declared }, None),
            _ if parent.is_none() => return,
            dw::DW_TAG_lexical_block => (ScopeKind::Block, parent),
            _ => {
                let called_from = self.line(id, dw::DW_AT_call_file, dw::DW_AT_call_line);
                (ScopeKind::Inlined { name: self.function_name(id), declared, called_from }, parent)
            }
        };
        let variables = self.left_in_origin(id).into_iter().map(|variable| self.variable(variable)).collect();
        self.scopes.insert(id, ScopeId(self.symbols.scopes.len() as u32));
        self.symbols.scopes.push(Scope { kind, parent, code, variables });
    }

    /// The variables of an inlined function that this copy of it does not repeat: its static and shared ones,
    /// and those that were removed, which must still hide an outer variable of the same name.
    fn left_in_origin(&self, id: EntryId) -> Vec<EntryId> {
        let tree = self.tree;
        let Some(origin) = tree.reference(id, dw::DW_AT_abstract_origin) else { return Vec::new() };
        let repeated: Vec<_> = tree.entries[id].children.iter().flat_map(|&child| tree.origins(child)).collect();
        let mut found = Vec::new();
        let mut pending = vec![origin];
        while let Some(outer) = pending.pop() {
            pending.extend(
                tree.children(outer, dw::DW_TAG_lexical_block)
                    .filter(|_| tree.entries[id].tag != dw::DW_TAG_lexical_block),
            );
            let variables =
                tree.children(outer, dw::DW_TAG_formal_parameter).chain(tree.children(outer, dw::DW_TAG_variable));
            let is_static = |variable| tree.own(variable, dw::DW_AT_location).is_some();
            found
                .extend(variables.filter(|&entry| !repeated.contains(&entry) && (outer == origin || is_static(entry))));
        }
        found
    }

    fn place_variable(&mut self, id: EntryId) {
        let tree = self.tree;
        let is_frame = |&outer: &EntryId| {
            matches!(
                tree.entries[outer].tag,
                dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine | dw::DW_TAG_subroutine_type
            )
        };
        let Some(frame) = self.ancestors(id).find(is_frame) else { return self.global(id) };
        if self.scopes.contains_key(&frame) {
            let scope =
                self.ancestors(id).find_map(|outer| self.scopes.get(&outer).copied()).expect("the frame is one");
            let variable = self.variable(id);
            self.symbols.scopes[scope.0 as usize].variables.push(variable);
        }
    }

    fn global(&mut self, id: EntryId) {
        let variable = self.variable(id);
        if let Some(name) = self.tree.qualified_name(id).filter(|_| !variable.locations.is_empty()) {
            self.symbols.globals.push(Variable { name: type_name(&name), ..variable });
        }
    }

    fn variable(&mut self, id: EntryId) -> Variable {
        let tree = self.tree;
        let read = |expression| location::read(expression, self.assembled);
        let locations = match (tree.get(id, dw::DW_AT_location), tree.get(id, dw::DW_AT_const_value)) {
            (Some(Value::List(list)), _) => {
                list.iter().filter_map(|(code, expression)| Some((code.clone(), read(expression)?))).collect()
            }
            (Some(Value::Bytes(expression)), _) => read(expression).map(|at| (EVERYWHERE, at)).into_iter().collect(),
            (_, Some(Value::Number(value))) => vec![(EVERYWHERE, Location::Constant(value.to_le_bytes().into()))],
            (_, Some(Value::Bytes(bytes))) => vec![(EVERYWHERE, Location::Constant(bytes.to_vec()))],
            _ => Vec::new(),
        };
        let mut ty = self.types.type_of(id);
        let is_parameter = tree.entries[id].tag == dw::DW_TAG_formal_parameter;
        if let Type::Pointer { to, .. } = &ty
            && is_parameter
            && matches!(to.plain(), Type::Record { .. })
            && self.is_hidden_pointer(id) == Some(true)
        {
            ty = Type::Reference(to.clone());
        }
        Variable {
            name: tree.name(id).unwrap_or_default().to_owned(),
            ty,
            declared: self.declared(id),
            is_parameter,
            locations,
            binding: None,
        }
    }
}
