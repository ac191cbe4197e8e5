//! What names mean in one frame at one instruction. The same for every thread that is there.

pub mod plain_g;
mod program;
pub mod viewpoint;

use std::cell::OnceCell;

use lanewise_expr::{
    Definition, Dialect, Environment, Error, Flavour, Meaning, Missing, Routine, Shape, VariableId, find_member,
};
use lanewise_plan::{FunctionId, Site};
use lanewise_program::Language;
use lanewise_ptx::Pc;
use lanewise_symbols::{Line, Member, ScopeId, Symbols, Type, Variable};
use lanewise_trace::ThreadId;

use crate::block::{Block, StackFrame};
use crate::scope::plain_g::InRegisters;
use crate::scope::program::ProgramScope;
use crate::scope::viewpoint::{Meant, Viewpoint};
use crate::subject::Subject;
use crate::subject::facts::words_in;
use crate::subject::storage::Storage;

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
    outer: ProgramScope<'a>,
    /// Where the names were written, if that is not here.
    viewpoint: Option<Viewpoint<'a>>,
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
        let is_closed =
            |declared: Line| closed.as_ref().is_some_and(|body| body.start < declared && declared < body.end);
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
                    !variable.is_parameter
                        && variable.declared.is_some_and(|declared| declared.file == line.file && line < declared)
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
                    is_declared: match symbols.is_described {
                        true => variable.location_at(pc).is_some(),
                        false => !line.is_some_and(precedes),
                    },
                });
            }
        }
        let outer = ProgramScope::new(subject, frame, line, locals.len() as u32);
        Self { subject, function, frame, locals, outer, viewpoint: None }
    }

    pub fn of_frame(block: &'a Block, thread: ThreadId, frame: StackFrame) -> Self {
        Self::new(&block.subject, block.function_of(thread, frame.activation), frame.scope, frame.pc, frame.line)
    }

    /// Names then mean what they do on another line, and have the values that they have here.
    pub fn seen_from(self, line: Option<Line>) -> Self {
        let Some(line) = line else { return self };
        let outer = ProgramScope::new(self.subject, self.frame, Some(line), self.locals.len() as u32);
        Self { viewpoint: Some(Viewpoint::new(&self.subject.symbols, self.frame, line)), outer, ..self }
    }

    fn meant(&self, name: &str) -> Option<Meant<'a>> {
        self.viewpoint.as_ref().map(|viewpoint| viewpoint.meant(name))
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
        let meant = self.meant(name);
        let is_meant = |variable: &Variable| match meant {
            None => variable.name == name,
            Some(Meant::Local(_)) if self.subject.symbols.is_described => variable.name == name,
            Some(Meant::Local(meant)) => std::ptr::eq(variable, meant),
            Some(Meant::NoLocal | Meant::Unknown) => false,
        };
        let index = self.locals.iter().position(|local| local.is_declared && is_meant(local.variable))?;
        Some((VariableId(index as u32), &self.locals[index].variable.ty))
    }

    fn local_meaning(&self, name: &str) -> Option<Meaning> {
        let (id, ty) = self.local(name)?;
        let variable = self.locals[id.0 as usize].variable;
        let Some(binding) = &variable.binding else {
            let is_folded = variable.locations.is_empty() && matches!(ty, Type::Const(_)) && ty.scalar().is_some();
            let folded = is_folded.then(|| self.outer.constant(name)).flatten();
            return folded.or_else(|| Some(Meaning::Variable(id, ty.clone())));
        };
        let (holder, ty) = self.local(&binding.holder)?;
        Some(Meaning::Member { this: holder, ty: ty.clone(), path: vec![binding.member.clone()] })
    }

    /// Whether the compiler knows a variable's value, and so need not read it.
    pub fn is_folded(&self, text: &str, ty: &Type) -> bool {
        matches!(ty, Type::Const(_)) && self.outer.constant(text).is_some()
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

    /// Whether a text surely is no constant, which spares a watch that is out of scope a compile in each function.
    /// A variable elsewhere leaves a doubt only where the code here has the word too.
    fn names_a_variable(&self, text: &str) -> bool {
        let symbols = &self.subject.symbols;
        let is_variable = |word: &str| {
            let is_named = |variable: &Variable| {
                variable.name == word && variable.declared.is_some_and(|line| symbols.is_user(line))
            };
            let scopes = (0..).map(ScopeId).zip(&symbols.scopes);
            let holders = scopes.filter(|(_, scope)| scope.variables.iter().any(is_named));
            let frames: Vec<ScopeId> = holders.map(|(id, _)| symbols.frame_of(id)).collect();
            let is_declared_here =
                |local: &Local| is_named(local.variable) && local.variable.declared == self.outer.line;
            match frames.contains(&self.frame) {
                true => {
                    self.local(word).is_some()
                        || self.locals.iter().any(is_declared_here)
                        || !self.outer.line_spells(word)
                }
                false => !frames.is_empty() && !self.outer.frame_spells(word),
            }
        };
        // What follows `.` or `::` is no variable's name, whatever it is called.
        let operands = text.split(|letter: char| !letter.is_alphanumeric() && !"_.:".contains(letter));
        let mut first_words =
            operands.filter(|operand| !operand.contains("::")).filter_map(|operand| words_in(operand).next());
        first_words.any(|word| matches!(word, "threadIdx" | "blockIdx" | "blockDim" | "gridDim") || is_variable(word))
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
            shortfall: launch.shortfall,
            dimensions: launch.dimensions,
        }
    }

    fn dialect(&self) -> Dialect {
        match self.subject.program.language {
            Language::Cuda | Language::Amp => Dialect::Cpp,
            Language::OpenCl => Dialect::OpenCl,
            Language::Triton => Dialect::Python(Flavour::Triton),
            Language::Numba => Dialect::Python(Flavour::Numba),
        }
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        let local = || self.local_meaning(name);
        match self.meant(name) {
            Some(Meant::Local(_)) if name != "this" => return local(),
            Some(Meant::Unknown) => return None,
            _ => {}
        }
        let first =
            if name == "this" { self.member(name).or_else(local) } else { local().or_else(|| self.member(name)) };
        first.or_else(|| self.outer.meaning(name))
    }

    fn unknown(&self, name: &str) -> Error {
        let symbols = &self.subject.symbols;
        let elsewhere = || {
            symbols
                .scopes
                .iter()
                .flat_map(|scope| &scope.variables)
                .filter(|variable| variable.declared.is_some_and(|line| symbols.is_user(line)))
        };
        let is_here = |variable| self.locals.iter().any(|local| std::ptr::eq(local.variable, variable));
        match self.meant(name) {
            Some(Meant::Local(variable)) if is_here(variable) => {}
            Some(Meant::Local(_) | Meant::Unknown) => return Error::Unavailable(name.to_owned(), Missing::OutOfScope),
            Some(Meant::NoLocal) | None => {}
        }
        if self.locals.iter().any(|local| local.variable.name == name) {
            return Error::Unavailable(name.to_owned(), Missing::NotAssigned);
        }
        if elsewhere().any(|variable| variable.name == name) {
            return Error::Unavailable(name.to_owned(), Missing::OutOfScope);
        }
        let likeness = |known: &str| strsim::jaro_winkler(known, name);
        let names = elsewhere().map(|variable| &*variable.name).chain(["threadIdx", "blockIdx", "blockDim", "gridDim"]);
        let nearest = names
            .filter(|known| likeness(known) > 0.85)
            .max_by(|first, second| likeness(first).total_cmp(&likeness(second)));
        match (self.outer.unknown(name), nearest) {
            (Error::Invalid(text), Some(nearest)) => Error::Invalid(format!("{text}; did you mean `{nearest}`?")),
            (error, _) => error,
        }
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        self.meaning(name).is_none().then(|| self.outer.type_named(name))?
    }

    fn definition(&self, name: &str) -> Option<Definition> {
        let is_hidden = self.locals.iter().any(|local| local.variable.name == name) || self.member(name).is_some();
        if is_hidden { None } else { self.outer.definition(name) }
    }

    fn asked_constant(&self, text: &str) -> Option<Meaning> {
        (!self.names_a_variable(text)).then(|| self.outer.constant(text))?
    }

    fn asked_routine(&self, text: &str, parameters: &[String]) -> Result<Routine, String> {
        self.outer.routine(text, parameters)
    }

    fn asked_type(&self, name: &str) -> Option<Type> {
        let may_be_type = !self.names_a_variable(name) && self.meaning(name).is_none();
        (may_be_type && self.outer.constant(name).is_none()).then(|| self.outer.asked_type(name))?
    }
}
