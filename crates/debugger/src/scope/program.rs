//! What names mean apart from a frame's own variables: globals, types, constants and macros.
//! Whatever the debug information leaves in doubt is put to the compiler. No source text is ever read for a meaning.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use lanewise_expr::{Definition, Error, Meaning, Routine, VariableId, builtin_type};
use lanewise_program::{Fact, Language, Question, TypeName, Wanted};
use lanewise_ptx::Pc;
use lanewise_symbols::{Line, Location, ScopeId, Type};
use rustc_hash::FxHashMap;

use crate::subject::Subject;
use crate::subject::facts::words_in;

/// One compile answers for this many lines of a function, so that stepping seldom needs another.
const LINES_AT_ONCE: usize = 256;

pub struct ProgramScope<'a> {
    subject: &'a Subject,
    frame: ScopeId,
    pub line: Option<Line>,
    first_global: u32,
    /// The frame's lines with code in this file, in order.
    lines: OnceCell<Vec<u32>>,
    /// Why the compiler could not be asked about a text.
    failures: RefCell<FxHashMap<String, String>>,
}

/// Whether a qualified name ends with another, which may have fewer scopes.
fn ends_with_name(qualified: &str, name: &str) -> bool {
    match name.strip_prefix("::") {
        Some(whole) => qualified == whole,
        None => qualified.strip_suffix(name).is_some_and(|scopes| scopes.is_empty() || scopes.ends_with("::")),
    }
}

impl<'a> ProgramScope<'a> {
    /// The program's globals take the ids from `first_global` on.
    pub fn new(subject: &'a Subject, frame: ScopeId, line: Option<Line>, first_global: u32) -> Self {
        Self { subject, frame, line, first_global, lines: OnceCell::new(), failures: RefCell::default() }
    }

    fn function(&self) -> &'a str {
        self.subject.symbols.scope(self.frame).kind.name()
    }

    fn lines(&self) -> &[u32] {
        self.lines.get_or_init(|| {
            let symbols = &self.subject.symbols;
            let code = &symbols.scope(self.frame).code;
            let line_of = |pc| symbols.frames_at(Pc(pc)).find(|(frame, _)| *frame == self.frame)?.1;
            let lines = (code.start.0..code.end.0).filter_map(line_of);
            let here = lines.filter(|line| Some(line.file) == self.line.map(|asked| asked.file));
            BTreeSet::from_iter(here.map(|line| line.number)).into_iter().collect()
        })
    }

    pub fn line_spells(&self, word: &str) -> bool {
        self.line
            .and_then(|line| self.subject.text_of(line))
            .is_some_and(|text| words_in(text).any(|spelt| spelt == word))
    }

    pub fn frame_spells(&self, word: &str) -> bool {
        let (Some(line), [first, .., last] | [first @ last]) = (self.line, self.lines()) else { return false };
        let text = self.subject.program.files[line.file.0 as usize].text.as_deref().unwrap_or_default();
        let mut lines = text.lines().take(*last as usize).skip(first.saturating_sub(1) as usize);
        lines.any(|text| words_in(text).any(|other| other == word))
    }

    /// With the number of the line that it is for. `None` outside the sources that can be compiled again.
    fn question(&self, text: &str, wanted: Wanted) -> Option<(Question, u32)> {
        let line = self.line.filter(|line| self.subject.program.files[line.file.0 as usize].is_source)?;
        let lines = self.lines().chunks(LINES_AT_ONCE).find(|lines| lines.contains(&line.number))?.to_vec();
        Some((Question { text: text.to_owned(), wanted, file: line.file.0, lines }, line.number))
    }

    fn ask(&self, text: &str, wanted: Wanted) -> Option<Fact> {
        let Subject { program, facts, .. } = self.subject;
        let is_known = |word| matches!(word, "const" | "void" | "unsigned" | "sizeof") || facts.has_word(program, word);
        if self.failures.borrow().contains_key(text) || !words_in(text).all(is_known) {
            return None;
        }
        let (question, line) = self.question(text, wanted)?;
        match facts.answer(program, question) {
            Ok(answer) => answer.at(self.function(), line).cloned(),
            Err(reason) => self.failures.borrow_mut().insert(text.to_owned(), reason).and(None),
        }
    }

    fn type_of(&self, TypeName { name, n_pointers, base }: &TypeName) -> Option<Type> {
        let symbols = &self.subject.symbols;
        let scalar = |name: &str| builtin_type(&name.replace("unsigned ", "u"));
        let ty = match base {
            Some(base) => {
                let described =
                    symbols.enums.iter().find(|definition| definition.qualified_name.as_ref() == Some(name));
                described.cloned().map(Type::Enum).or_else(|| scalar(base))?
            }
            None => {
                let mut records = symbols.named_types.values().map(Type::plain);
                records.find(|ty| ty.to_string() == *name).cloned().or_else(|| scalar(name))?
            }
        };
        Some((0..*n_pointers).fold(ty, |to, _| to.pointer_to()))
    }

    pub fn constant(&self, text: &str) -> Option<Meaning> {
        let Fact::Constant(name, bits) = self.ask(text, Wanted::Value)? else { return None };
        Some(Meaning::Constant(self.type_of(&name)?, bits))
    }

    pub fn asked_type(&self, name: &str) -> Option<Type> {
        let Fact::Type(name) = self.ask(name, Wanted::Type)? else { return None };
        self.type_of(&name)
    }

    pub fn routine(&self, text: &str, parameters: &[String]) -> Result<Routine, String> {
        let Subject { program, facts, .. } = self.subject;
        let asked = self.question(text, Wanted::Code(parameters.to_vec()));
        let (question, line) = asked.ok_or("a call can be evaluated only on a line of your own sources")?;
        let answer = facts.answer(program, question.clone());
        let answer = answer.map_err(|reason| format!("only the compiler can tell what this calls, and {reason}"))?;
        let Some(Fact::Code { symbol, captures, result }) = answer.at(self.function(), line) else {
            let words = answer.refusals.get(&line).map_or("it has no code for it on this line", String::as_str);
            return Err(format!("the compiler refuses this: {words}"));
        };
        let unknown = || format!("it gives a `{}`, which the program never holds; ask for a part of it", result.name);
        let result = self.type_of(result).ok_or_else(unknown)?;
        Ok(Routine {
            library: facts.library(question, &answer)?,
            symbol: symbol.clone(),
            captures: captures.clone(),
            result,
        })
    }

    /// `Color::Red` needs no compiler, where the program has one `Color`.
    fn qualified_enumerator(&self, name: &str) -> Option<Meaning> {
        let (owner, name) = name.rsplit_once("::").filter(|_| !self.function().contains('<'))?;
        let enums = self.subject.symbols.enums.iter();
        let mut fitting = enums.filter(|definition| {
            definition.qualified_name.as_ref().is_some_and(|qualified| ends_with_name(qualified, owner))
        });
        let definition = fitting.next().filter(|first| fitting.all(|other| other == *first))?;
        let (_, value) = definition.values.iter().find(|(enumerator, _)| enumerator == name)?;
        Some(Meaning::Constant(Type::Enum(definition.clone()), *value as u64))
    }

    fn global(&self, name: &str) -> Option<Meaning> {
        let globals = &self.subject.symbols.globals;
        let fitting: Vec<usize> = (0..globals.len()).filter(|&at| ends_with_name(&globals[at].name, name)).collect();
        let first = *fitting.first()?;
        // A template's parameter or a class's constant may hide a global, and the debug information has neither.
        // OpenCL C has no such names, and its compiler takes for a constant what a launch may set.
        if self.subject.program.language != Language::OpenCl
            && let Some(constant) = self.constant(name)
        {
            return Some(constant);
        }
        let is_meant = |&at: &usize| {
            let test = format!("(const void *)&{name} == (const void *)&::{}", globals[at].name);
            matches!(self.constant(&test), Some(Meaning::Constant(_, 1)))
        };
        let is_in_memory = |&at: &usize| !matches!(globals[at].location_at(Pc(0)), Some(Location::Constant(_)));
        let index = if fitting.len() == 1 { first } else { fitting.into_iter().filter(is_in_memory).find(is_meant)? };
        Some(Meaning::Variable(VariableId(self.first_global + index as u32), globals[index].ty.clone()))
    }

    /// Of the names that the debug information has. The rest are for [`Self::constant`].
    pub fn meaning(&self, name: &str) -> Option<Meaning> {
        // clang declares these as objects with no members.
        if matches!(name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "warpSize") {
            return None;
        }
        self.global(name).or_else(|| self.qualified_enumerator(name))
    }

    /// Of the names that the debug information has, or that need none.
    pub fn type_named(&self, name: &str) -> Option<Type> {
        // CUDA's `float4` is a struct of the program's, and OpenCL's a vector.
        if let Some(scalar) = builtin_type(name).filter(|ty| !matches!(ty, Type::Vector { .. })) {
            return Some(scalar);
        }
        let types = self.subject.symbols.named_types.iter();
        let fitting: Vec<&Type> =
            types.filter(|(qualified, _)| ends_with_name(qualified, name)).map(|(_, ty)| ty).collect();
        match fitting[..] {
            [] => builtin_type(name),
            // In a template the name may be a parameter's.
            [only] if only.bytes() > 0 && !self.function().contains('<') => Some(only.clone()),
            _ if self.constant(name).is_some() => None,
            [only] => self.asked_type(name).or_else(|| Some(only.clone())),
            _ => self.asked_type(name),
        }
    }

    pub fn definition(&self, name: &str) -> Option<Definition> {
        let line = self.line?;
        let found = self.subject.program.facts.as_ref()?.macros.at(line.file.0, line.number, name)?;
        Some(Definition { parameters: found.parameters.clone(), body: found.body.clone() })
    }

    pub fn unknown(&self, name: &str) -> Error {
        Error::Invalid(match self.failures.borrow().get(name) {
            Some(reason) => format!("only the compiler can tell what `{name}` is, and {reason}"),
            None => format!("nothing is called `{name}` here"),
        })
    }
}
