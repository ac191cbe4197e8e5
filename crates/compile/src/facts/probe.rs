//! Compiles a program once more with a few declarations among its statements, and reads their types from the debug
//! information. So it is the compiler that looks each name up, in its own scope and instantiation.

use std::collections::{BTreeMap, HashMap};

use lanewise_program::{Language, Program, Target};
use lanewise_symbols::{Line, Symbols, Type};
use serde::{Deserialize, Serialize};

use super::routines;
use crate::languages::frontend;
use crate::text::outline::Outline;
use crate::workspace::Workspace;
use crate::{Error, Tool, Unit, diagnostic};

const TYPE_PREFIX: &str = "__lanewise_type_";
const BITS_PREFIX: &str = "__lanewise_bits_";
/// One error can hide or cause another, so dropping the refused probes once is not always enough.
const MAX_ROUNDS: usize = 4;

/// C++ makes a plain enumeration an `int` wherever that holds its values, whatever its underlying type is.
const PRELUDE: &str = "template <class E, bool = (sizeof(E) >= 4), class = void> \
    struct __lanewise_number { using type = __underlying_type(E); }; \
    template <class E> struct __lanewise_number<E, true, decltype(void(true ? E() : short()))> \
    { using type = decltype(true ? E() : short()); };\n";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Asked {
    /// An expression's type and value.
    Value(String),
    Type(String),
    /// An enumeration, and whether it is unsigned.
    Sign(String),
    /// An expression as a lambda, and the types of its parameters.
    Code(String, Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Probe {
    pub line: Line,
    pub asked: Asked,
}

/// One probe in one instantiation of its function.
pub(super) struct Reply {
    /// An index into the probes.
    pub probe: usize,
    pub function: String,
    pub ty: Type,
    pub bits: u64,
}

/// All that compiling a program again takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Prober {
    unit: Unit,
    target: Target,
    /// Of the program's files, in order.
    names: Vec<String>,
}

/// A probe at one place in one file's text.
struct Insertion {
    file: String,
    offset: usize,
    probe: usize,
}

pub(super) fn symbols_of(program: &Program) -> Option<Symbols> {
    Symbols::read(program, &lanewise_ptx::parse(&program.ptx).ok()?).ok()
}

impl Prober {
    /// `None` where nobody knows how the program was compiled.
    pub fn of(program: &Program) -> Option<Self> {
        let names = program.files.iter().map(|file| file.name.clone()).collect();
        Some(Self { unit: Unit::as_compiled(program), target: program.target.clone()?, names })
    }

    pub fn language(&self) -> Language {
        self.unit.language
    }

    fn has_doubles(&self) -> bool {
        self.target.opencl_extensions.as_ref().is_none_or(|names| names.iter().any(|name| name == "cl_khr_fp64"))
    }

    /// A probe that the compiler refuses has no reply.
    pub fn run(&self, probes: &[Probe], tool: &Tool) -> Result<Vec<Reply>, Error> {
        let program = self.compile(probes, tool, &mut BTreeMap::new())?;
        Ok(program.as_ref().and_then(symbols_of).map(|symbols| self.replies(&symbols)).unwrap_or_default())
    }

    /// With the probes that the compiler accepts. `refusals` gets its words about the others, by their indices.
    pub fn compile(
        &self,
        probes: &[Probe],
        tool: &Tool,
        refusals: &mut BTreeMap<usize, String>,
    ) -> Result<Option<Program>, Error> {
        let frontend = frontend(self.language());
        let mut insertions = self.place(probes);
        for _ in 0..MAX_ROUNDS {
            if insertions.is_empty() {
                break;
            }
            let (unit, lines) = self.with(&insertions, probes);
            unit.validate()?;
            let recipe = frontend.recipe(&unit, &self.target)?;
            let log = match Workspace::new(frontend, &unit, &recipe, tool)?.bare_program()? {
                Ok(program) => return Ok(Some(program)),
                Err(log) => log,
            };
            let errors: Vec<_> = diagnostic::errors(&log).collect();
            let mut kept = Vec::new();
            for (insertion, &line) in insertions.into_iter().zip(&lines) {
                match errors.iter().find(|error| error.file == insertion.file && error.line == line) {
                    Some(error) => drop(refusals.entry(insertion.probe).or_insert_with(|| error.message.clone())),
                    None => kept.push(insertion),
                }
            }
            if kept.len() == lines.len() {
                // The error is inside a template that some probe instantiates.
                refusals.extend(
                    kept.iter().filter_map(|insertion| Some((insertion.probe, errors.first()?.message.clone()))),
                );
                break;
            }
            insertions = kept;
        }
        Ok(None)
    }

    /// In order of file and offset.
    fn place(&self, probes: &[Probe]) -> Vec<Insertion> {
        let mut by_file: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
        for (index, probe) in probes.iter().enumerate() {
            if let Some(name) = self.names.get(probe.line.file.0 as usize) {
                by_file.entry(name).or_default().push(index);
            }
        }
        let mut insertions = Vec::new();
        for (file, indices) in by_file {
            let Some(bytes) = self.unit.files.get(file) else { continue };
            let text = String::from_utf8_lossy(bytes);
            let outline = Outline::of(&text);
            let gaps = outline.gaps();
            for probe in indices {
                let found = outline.gaps_for(&gaps, probes[probe].line.number);
                let offsets = found.into_iter().flat_map(|gap| &gap.offsets);
                insertions.extend(offsets.map(|&offset| Insertion { file: file.clone(), offset, probe }));
            }
        }
        insertions.sort_by(|one, other| (&one.file, one.offset).cmp(&(&other.file, other.offset)));
        insertions
    }

    /// Each insertion gets a line to itself, so that an error names it. Gives those lines too.
    fn with(&self, insertions: &[Insertion], probes: &[Probe]) -> (Unit, Vec<u32>) {
        let mut unit = self.unit.clone();
        let mut lines = Vec::new();
        for (name, bytes) in &mut unit.files {
            let has_prelude = *name == unit.main && unit.language != Language::OpenCl;
            let mut text: Vec<u8> = if has_prelude { PRELUDE.into() } else { Vec::new() };
            let mut line = 1 + u32::from(has_prelude);
            let mut copied_to = 0;
            for insertion in insertions.iter().filter(|insertion| insertion.file == *name) {
                let before = &bytes[copied_to..insertion.offset];
                line += before.iter().filter(|&&byte| byte == b'\n').count() as u32;
                lines.push(line + 1);
                line += 2;
                text.extend(before);
                text.extend(format!("\n{}\n", self.spelled(insertion.probe, &probes[insertion.probe].asked)).bytes());
                copied_to = insertion.offset;
            }
            text.extend(&bytes[copied_to..]);
            *bytes = text;
        }
        (unit, lines)
    }

    /// An enumerator is the one constant whose value both compilers describe, and it may stand in any function.
    fn spelled(&self, index: usize, asked: &Asked) -> String {
        let (ty, bits) = match asked {
            Asked::Value(text) => {
                let (whole, real) = if self.has_doubles() { ("long", "double") } else { ("int", "float") };
                let float_bits = format!("__builtin_bit_cast(unsigned {whole}, ({real})({text}))");
                // The builtin calls floats 8.
                let bits = format!("__builtin_classify_type({text}) == 8 ? {float_bits} : (unsigned long)({text})");
                (format!("__typeof__({text})"), bits)
            }
            Asked::Code(text, parameters) => return routines::spelled(index, text, parameters),
            Asked::Type(text) => (text.clone(), "0".to_owned()),
            Asked::Sign(text) => (text.clone(), format!("(typename __lanewise_number<{text}>::type)-1 > 0")),
        };
        format!(
            "{{ {ty} *{TYPE_PREFIX}{index} = 0; enum __lanewise_{index} : unsigned long {{ __lanewise = {bits} }} \
             {BITS_PREFIX}{index} = __lanewise; }}"
        )
    }

    fn replies(&self, symbols: &Symbols) -> Vec<Reply> {
        let mut replies = Vec::new();
        for (id, scope) in (0..).map(lanewise_symbols::ScopeId).zip(&symbols.scopes) {
            let with_prefix = |prefix: &'static str| {
                let variables = scope.variables.iter();
                variables.filter_map(move |variable| {
                    Some((variable.name.strip_prefix(prefix)?.parse().ok()?, variable.ty.plain()))
                })
            };
            let enumerations: HashMap<usize, &Type> = with_prefix(BITS_PREFIX).collect();
            for (probe, pointer) in with_prefix(TYPE_PREFIX) {
                let (Some(ty), Some(Type::Enum(holder))) = (pointer.pointee(), enumerations.get(&probe)) else {
                    continue;
                };
                let Some(&(_, bits)) = holder.values.first() else { continue };
                let function = symbols.scope(symbols.frame_of(id)).kind.name().to_owned();
                replies.push(Reply { probe, function, bits: self.in_own_type(ty, bits as u64), ty: ty.clone() });
            }
        }
        replies
    }

    /// A float comes back as the widest that the target has.
    fn in_own_type(&self, ty: &Type, bits: u64) -> u64 {
        use lanewise_symbols::Scalar::{Bf16, F16, F32};
        let float = if self.has_doubles() { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
        match ty.scalar() {
            Some(F32) => (float as f32).to_bits().into(),
            Some(F16) => half::f16::from_f64(float).to_bits().into(),
            Some(Bf16) => half::bf16::from_f64(float).to_bits().into(),
            Some(scalar) => bits & (u64::MAX >> (64 - 8 * scalar.bytes())),
            None => bits,
        }
    }
}
