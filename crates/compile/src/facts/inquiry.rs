//! One question about a constant, a type or a call, in steps, so that a daemon can own the cache while a worker compiles.

use std::collections::BTreeMap;

use lanewise_program::{Answer, Fact, Language, Program, Question, TypeName, Wanted};
use lanewise_symbols::{FileId, Line, Symbols, Type};
use serde::{Deserialize, Serialize};

use super::probe::{Asked, Probe, Prober};
use super::routines::{self, Lambda};
use crate::cache::Entry;
use crate::languages::{compiler_version, find_tool};
use crate::{Error, Tool};

const MAX_TEXT_BYTES: usize = 1024;
/// Raise it when the same question would get another answer.
const REVISION: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inquiry {
    prober: Prober,
    question: Question,
}

fn name_of(ty: &Type) -> TypeName {
    match ty.plain() {
        Type::Pointer { to, .. } => {
            let inner = name_of(to);
            TypeName { n_pointers: inner.n_pointers.saturating_add(1), ..inner }
        }
        Type::Enum(definition) => TypeName {
            name: definition.qualified_name.clone().unwrap_or_default(),
            n_pointers: 0,
            base: Some(definition.base.name().to_owned()),
        },
        plain => TypeName { name: plain.to_string(), n_pointers: 0, base: None },
    }
}

impl Inquiry {
    pub fn new(program: &Program, question: Question) -> Result<Self, Error> {
        // The text goes into the source, where it must stay one expression.
        let is_allowed = |letter: char| letter.is_alphanumeric() || " _:<>()[].,+-*/%&|^~!=?".contains(letter);
        if question.text.len() > MAX_TEXT_BYTES || !question.text.chars().all(is_allowed) {
            return Err(Error::Invalid("the compiler is asked only about short expressions".into()));
        }
        let prober = Prober::of(program).filter(|_| program.facts.is_some()).ok_or_else(|| {
            Error::Unavailable(match program.target {
                Some(_) => "this session is from an earlier release, and its compiler is not installed here".into(),
                None => "lanewise cannot repeat the build that made this program".into(),
            })
        })?;
        Ok(Self { prober, question })
    }

    fn entry(&self) -> Entry {
        Entry::new("answers", &(REVISION, compiler_version(self.prober.language()), self))
    }

    pub fn cached(&self) -> Option<Answer> {
        postcard::from_bytes(&self.entry().read()?).ok()
    }

    pub fn keep(&self, answer: &Answer) {
        self.entry().write(&postcard::to_stdvec(answer).expect("every sequence has a length"));
    }

    /// Never installs one: nobody expects that of hovering over a name.
    pub fn tool(&self) -> Result<Tool, Error> {
        let name = if self.prober.language() == Language::Cuda { "nvcc" } else { "clang" };
        let absent = || Error::Unavailable(format!("{name} is not installed here; `lanewise setup` installs it"));
        find_tool(self.prober.language())?.ok_or_else(absent)
    }

    /// Runs the compiler. Neither reads nor writes the cache.
    pub fn run(&self, tool: &Tool) -> Result<Answer, Error> {
        let Question { text, wanted, file, lines } = &self.question;
        let asked = match wanted {
            Wanted::Value => Asked::Value(text.clone()),
            Wanted::Type => Asked::Type(text.clone()),
            Wanted::Code(parameters) => Asked::Code(text.clone(), parameters.clone()),
        };
        let probe = |&number: &u32| Probe { line: Line { file: FileId(*file), number }, asked: asked.clone() };
        let probes: Vec<Probe> = lines.iter().map(probe).collect();
        if let Wanted::Code(_) = wanted {
            return self.compile_lambdas(&probes, tool);
        }
        let mut answer = Answer::default();
        for reply in self.prober.run(&probes, tool)? {
            let fact = match wanted {
                Wanted::Value if reply.ty.scalar().is_none() => continue,
                Wanted::Value => Fact::Constant(name_of(&reply.ty), reply.bits),
                Wanted::Type | Wanted::Code(_) => Fact::Type(name_of(&reply.ty)),
            };
            if let Some(&line) = lines.get(reply.probe) {
                answer.add(&reply.function, line, fact);
            }
        }
        Ok(answer)
    }

    fn compile_lambdas(&self, probes: &[Probe], tool: &Tool) -> Result<Answer, Error> {
        let mut refusals = BTreeMap::new();
        let program = self.prober.compile(probes, tool, &mut refusals)?;
        let refusals = refusals.into_iter().map(|(probe, words)| (probes[probe].line.number, words)).collect();
        let mut answer = Answer { refusals, ..Answer::default() };
        let read = |program: Program| {
            let module = lanewise_ptx::parse(&program.ptx).ok()?;
            Some((routines::lambdas(&module, &Symbols::read(&program, &module).ok()?), module))
        };
        let Some((lambdas, module)) = program.and_then(read) else { return Ok(answer) };
        answer.code = routines::code_of(&module, lambdas.iter().map(|lambda| &*lambda.symbol));
        for Lambda { probe, function, symbol, captures, result } in lambdas {
            // A line of several statements has a lambda before each. The first has the names of its arrival.
            if let Some(probe) = probes.get(probe).filter(|probe| answer.at(&function, probe.line.number).is_none()) {
                answer.add(&function, probe.line.number, Fact::Code { symbol, captures, result: name_of(&result) });
            }
        }
        Ok(answer)
    }
}

/// Gives the cached answer, or else runs the compiler in this process. The error says why there is none.
pub fn answer(program: &Program, question: &Question) -> Result<Answer, String> {
    let inquire = |inquiry: Inquiry| match inquiry.cached() {
        Some(answer) => Ok(answer),
        None => inquiry.run(&inquiry.tool()?).inspect(|answer| inquiry.keep(answer)),
    };
    Inquiry::new(program, question.clone()).and_then(inquire).map_err(|error| error.to_string())
}
