//! What names mean in one frame at one instruction. The same for every thread that is there.

use std::cell::OnceCell;

use lanewise_expr::{Definition, Environment, Error, Meaning, Missing, Shape, VariableId, builtin_type, find_member};
use lanewise_plan::{FunctionId, Site};
use lanewise_ptx::Pc;
use lanewise_symbols::{Line, Member, ScopeId, Symbols, Type, Variable};

use crate::plain_g::InRegisters;
use crate::storage::Storage;
use crate::subject::Subject;

pub struct Local<'a> {
    pub variable: &'a Variable,
    pub storage: Storage,
    in_registers: OnceCell<Option<InRegisters>>,
    /// The first sites of the stops at which it does not exist yet. What it held before one is no longer its value.
    pub resets: Vec<Site>,
    /// False where its declaration is further down, so that it hides nothing.
    pub is_declared: bool,
}

pub struct Scope<'a> {
    pub subject: &'a Subject,
    pub function: FunctionId,
    pub frame: ScopeId,
    /// Innermost first. A variable's id is its index here; the program's globals follow.
    pub locals: Vec<Local<'a>>,
}

/// Where the body opens, if a line is the `} while (…);` that ends a `do`. clang leaves such a condition inside the
/// body's scope, where the body's variables would hide the ones that it really reads.
fn opening_of_do(subject: &Subject, line: Line) -> Option<Line> {
    let text = |number| subject.text_of(Line { number, ..line }).map(|text| text.split("//").next().unwrap_or(text));
    let (before, _) = text(line.number)?.split_once("while").filter(|(before, _)| matches!(before.trim(), "" | "}"))?;
    let mut depth = before.matches('}').count();
    if depth == 0 && !text(line.number - 1)?.trim_end().ends_with('}') {
        return None;
    }
    let number = (1..line.number).rev().find(|&number| {
        let mut braces = text(number).unwrap_or_default().chars().rev().filter(|mark| matches!(mark, '{' | '}'));
        braces.any(|brace| {
            depth = if brace == '}' { depth + 1 } else { depth.saturating_sub(1) };
            depth == 0
        })
    })?;
    Some(Line { number, ..line })
}

impl<'a> Scope<'a> {
    pub fn new(subject: &'a Subject, function: FunctionId, frame: ScopeId, pc: Pc, line: Option<Line>) -> Self {
        let symbols = &*subject.symbols;
        let outer_frames: Vec<_> =
            std::iter::successors(Some(frame), |&id| Some(symbols.frame_of(symbols.scope(id).parent?))).collect();
        let stops: Vec<_> = subject.plan.stops.iter().filter(|stop| outer_frames.contains(&stop.frame)).collect();
        let closed = line.and_then(|line| Some(opening_of_do(subject, line)?..line));
        let is_closed = |own: Line| closed.as_ref().is_some_and(|body| body.start < own && own < body.end);
        let mut locals = Vec::new();
        for scope in symbols.scopes_at(pc).filter(|&id| symbols.frame_of(id) == frame).map(|id| symbols.scope(id)) {
            let mut variables: Vec<_> = scope
                .variables
                .iter()
                .filter(|variable| !variable.name.is_empty() && !variable.declared.is_some_and(is_closed))
                .collect();
            variables.sort_by_key(|variable| std::cmp::Reverse((!variable.is_parameter, variable.declared)));
            for variable in variables {
                let precedes = |line: Line| {
                    !variable.is_parameter && variable.declared.is_some_and(|own| own.file == line.file && line < own)
                };
                let is_reset = |stop: &&&lanewise_plan::Stop| {
                    !variable.is_parameter
                        && (stop.frame != frame || precedes(stop.line) || !scope.code.contains(&stop.pc))
                };
                locals.push(Local {
                    variable,
                    in_registers: OnceCell::new(),
                    storage: subject.storage(function, variable.location_at(pc), variable.ty.bytes()),
                    resets: stops
                        .iter()
                        .filter(is_reset)
                        .map(|stop| subject.plan.steps_of(stop.segment)[0].site)
                        .collect(),
                    is_declared: !line.is_some_and(precedes),
                });
            }
        }
        Self { subject, function, frame, locals }
    }

    /// For a local whose storage is not to be trusted by itself.
    pub fn in_registers(&self, id: VariableId) -> Option<&InRegisters> {
        let local = self.locals.get(id.0 as usize)?;
        local
            .in_registers
            .get_or_init(|| InRegisters::of(self.subject, self.function, self.frame, local.variable))
            .as_ref()
    }

    pub fn global(&self, id: VariableId) -> Option<(&'a Variable, Storage)> {
        let variable = self.subject.symbols.globals.get((id.0 as usize).checked_sub(self.locals.len())?)?;
        Some((variable, self.subject.storage(self.function, variable.location_at(Pc(0)), variable.ty.bytes())))
    }

    fn local(&self, name: &str) -> Option<(VariableId, &'a Type)> {
        let index = self.locals.iter().position(|local| local.is_declared && local.variable.name == name)?;
        Some((VariableId(index as u32), &self.locals[index].variable.ty))
    }

    fn local_meaning(&self, name: &str) -> Option<Meaning> {
        let (id, ty) = self.local(name)?;
        let Some(binding) = &self.locals[id.0 as usize].variable.binding else {
            return Some(Meaning::Variable(id, ty.clone()));
        };
        let (holder, ty) = self.local(&binding.holder)?;
        Some(Meaning::Member { this: holder, ty: ty.clone(), path: vec![binding.member.clone()] })
    }

    /// Whether no other local hides this one.
    pub fn is_visible(&self, index: usize) -> bool {
        self.local(&self.locals[index].variable.name).is_some_and(|(id, _)| id.0 as usize == index)
    }

    /// The captures, where the frame is a lambda's.
    pub fn captures(&self) -> Option<&'a [Member]> {
        let Type::Record { id, .. } = self.local("this")?.1.pointee()?.plain() else { return None };
        self.subject.symbols.scope(self.frame).kind.is_lambda().then(|| self.subject.symbols.members(*id))
    }

    fn member(&self, name: &str) -> Option<Meaning> {
        let (this, ty) = self.local("this")?;
        let symbols = &self.subject.symbols;
        let object = self.captures().into_iter().flatten().find(|capture| matches!(&*capture.name, "this" | "__this"));
        let path = match object {
            Some(object) if name == "this" => vec![&*object.name],
            _ if find_member(symbols, ty.pointee()?, name).is_some() => vec![name],
            Some(object) => find_member(symbols, object.ty.pointee().unwrap_or(&object.ty), name)
                .map(|_| vec![&*object.name, name])?,
            None => return None,
        };
        Some(Meaning::Member { this, ty: ty.clone(), path: path.into_iter().map(str::to_owned).collect() })
    }

    /// Of the things whose qualified name is or ends in `name`, the one that C++ would find from this function,
    /// or else the only one.
    fn qualified<'b, T>(&self, name: &str, all: impl Iterator<Item = (&'b str, T)>) -> Option<T> {
        let (name, function) = (name.trim_start_matches("::"), self.subject.symbols.scope(self.frame).kind.name());
        let prefix_of =
            |own: &'b str| own.strip_suffix(name).filter(|prefix| prefix.is_empty() || prefix.ends_with("::"));
        let mut found: Vec<_> = all.filter_map(|(own, item)| Some((prefix_of(own)?, item))).collect();
        let enclosing =
            (0..found.len()).filter(|&at| function.starts_with(found[at].0)).max_by_key(|&at| found[at].0.len());
        enclosing.or((found.len() == 1).then_some(0)).map(|at| found.swap_remove(at).1)
    }

    fn enumerator(&self, name: &str) -> Option<Meaning> {
        let (owner, name) =
            name.rsplit_once("::").map_or((None, name), |(owner, name)| (owner.rsplit("::").next(), name));
        let enums = || self.subject.symbols.enums.iter();
        let is_owned = enums().any(|own| Some(&*own.name) == owner);
        let mut found = enums()
            .filter(|own| !is_owned || Some(&*own.name) == owner)
            .filter_map(|own| Some((own, own.values.iter().find(|value| value.0 == name)?.1)));
        let (definition, value) = found.next()?;
        found.all(|other| other.1 == value).then(|| Meaning::Constant(Type::Enum(definition.clone()), value as u64))
    }
}

impl Environment for Scope<'_> {
    fn symbols(&self) -> &Symbols {
        &self.subject.symbols
    }

    fn shape(&self) -> Shape {
        let launch = &self.subject.launch;
        Shape {
            grid: launch.grid.0,
            block: launch.block.0,
            global_offset: launch.global_offset,
            dimensions: launch.dimensions,
        }
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        let local = || self.local_meaning(name);
        let global = || {
            let globals = self.subject.symbols.globals.iter().zip(self.locals.len() as u32..);
            let (id, ty) = self.qualified(name, globals.map(|(own, id)| (&*own.name, (VariableId(id), &own.ty))))?;
            // clang declares these as objects with no members.
            (!matches!(name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "warpSize"))
                .then(|| Meaning::Variable(id, ty.clone()))
        };
        let first =
            if name == "this" { self.member(name).or_else(local) } else { local().or_else(|| self.member(name)) };
        first.or_else(global).or_else(|| self.enumerator(name))
    }

    fn unknown(&self, name: &str) -> Error {
        let symbols = &self.subject.symbols;
        let elsewhere = || {
            symbols
                .scopes
                .iter()
                .flat_map(|scope| &scope.variables)
                .filter(|own| own.declared.is_some_and(|line| symbols.is_user(line)))
        };
        if self.locals.iter().any(|local| local.variable.name == name) {
            return Error::Unavailable(name.to_owned(), Missing::NotAssigned);
        }
        if elsewhere().any(|variable| variable.name == name) {
            return Error::Unavailable(name.to_owned(), Missing::OutOfScope);
        }
        let likeness = |own: &str| strsim::jaro_winkler(own, name);
        let names = elsewhere().map(|variable| &*variable.name).chain(["threadIdx", "blockIdx", "blockDim", "gridDim"]);
        let nearest = names
            .filter(|own| likeness(own) > 0.85)
            .max_by(|first, second| likeness(first).total_cmp(&likeness(second)));
        let hint = nearest.map(|own| format!("; did you mean `{own}`?")).unwrap_or_default();
        Error::Invalid(format!("nothing is called `{name}` here{hint}"))
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        if self.meaning(name).is_some() {
            return None;
        }
        let named = || {
            self.qualified(name, self.subject.symbols.named_types.iter().map(|(own, ty)| (own.as_str(), ty))).cloned()
        };
        // CUDA's `float4` is a struct of the program's, and OpenCL's a vector.
        builtin_type(name).filter(|ty| !matches!(ty, Type::Vector { .. })).or_else(named).or_else(|| builtin_type(name))
    }

    fn definition(&self, name: &str) -> Option<Definition> {
        if self.locals.iter().any(|local| local.variable.name == name) || self.member(name).is_some() {
            return None;
        }
        // A template's parameter hides a global of its name.
        let function = self.subject.symbols.scope(self.frame).kind.name();
        let argument = function.contains('<').then(|| self.subject.definitions().templates.argument(function, name));
        let is_own = |name: &str| {
            self.locals.iter().any(|local| local.variable.name == name)
                || self.member(name).is_some()
                || self.subject.definitions().templates.argument(function, name).is_some()
        };
        let defined =
            || self.meaning(name).is_none().then(|| self.subject.definitions().get(name, &is_own).cloned())?;
        argument.flatten().map(|text| text.as_str().into()).or_else(defined)
    }
}
