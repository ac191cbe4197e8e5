//! What names mean apart from a frame's own variables: globals, types, constants, template parameters and macros.

use std::cell::RefCell;
use std::rc::Rc;

use lanewise_expr::{
    Definition, Dialect, Environment, Error, Meaning, Number, Shape, VariableId, builtin_type, constant, decode,
};
use lanewise_program::Language;
use lanewise_symbols::{Line, Scalar, Symbols, Type};
use rustc_hash::FxHashMap;

use crate::definitions::{Declared, Value, parts_of, without_scopes};
use crate::subject::Subject;

/// How many constants may be defined one by another.
const MAX_DEPTH: u32 = 16;

/// By the owner, the line and the name. Without it, constants that each use two others would take for ever.
type Evaluated = FxHashMap<(String, Line, String), Option<(Type, u64)>>;

#[derive(Clone)]
pub struct Outer<'a> {
    subject: &'a Subject,
    /// The function, class or namespace that names are seen from, such as `ops::Tile<float, 16>::load`.
    owner: String,
    line: Option<Line>,
    first_global: u32,
    depth: u32,
    evaluated: Rc<RefCell<Evaluated>>,
}

/// Something that has the name being looked up.
struct Candidate<'a> {
    path: Vec<&'a str>,
    what: Named<'a>,
}

#[derive(Clone, Copy)]
enum Named<'a> {
    Global(usize),
    Declared(&'a Declared),
}

fn without_arguments(part: &str) -> &str {
    part.split(['<', '(']).next().unwrap_or(part).trim()
}

impl<'a> Outer<'a> {
    /// The program's globals take the ids from `first_global` on.
    pub fn new(subject: &'a Subject, function: &str, line: Option<Line>, first_global: u32) -> Self {
        Self { subject, owner: function.to_owned(), line, first_global, depth: 0, evaluated: Rc::default() }
    }

    fn argument(&self, name: &str) -> Option<String> {
        self.owner.contains('<').then(|| self.subject.definitions().templates.argument(&self.owner, name))?
    }

    /// The innermost declaration in the function's own text.
    fn local(&self, name: &str) -> Option<&'a Declared> {
        let (line, all) = (self.line?, self.subject.definitions().declarations.named(name).iter());
        let is_here = |own: &&Declared| {
            own.line.file == line.file
                && own.line <= line
                && own.block.as_ref().is_some_and(|block| block.contains(&line.number))
        };
        all.filter(is_here).max_by_key(|own| own.line)
    }

    /// A constant of the function itself, which the compiler may have given no storage.
    pub fn local_constant(&self, name: &str) -> Option<Meaning> {
        let declared = self.local(name)?;
        // On a line with a brace, the place may be on either side of it.
        let is_inside = declared.block.as_ref()?.end() > &self.line?.number || self.depth > 0;
        is_inside.then(|| self.value(name, declared, self.owner.clone()))?
    }

    fn candidates(&self, name: &str) -> Vec<Candidate<'a>> {
        let globals = self.subject.symbols.globals.iter().enumerate().filter(|(_, own)| own.name.ends_with(name));
        let globals = globals.filter_map(|(index, own)| {
            let mut path: Vec<_> = parts_of(&own.name).into_iter().map(without_arguments).collect();
            (path.pop()? == name).then_some(Candidate { path, what: Named::Global(index) })
        });
        // The toolchain's own constants are not read, and may hide the user's.
        let is_user = self.line.is_none_or(|line| self.subject.symbols.is_user(line));
        let declared = self.subject.definitions().declarations.named(name).iter();
        let declared = declared
            .filter(|own| is_user && own.block.is_none())
            .map(|own| Candidate { path: own.path.iter().map(String::as_str).collect(), what: Named::Declared(own) });
        let mut all: Vec<_> = globals.collect();
        let declared: Vec<_> = declared.filter(|own| all.iter().all(|global| global.path != own.path)).collect();
        all.extend(declared);
        all
    }

    /// Of those in a scope that the qualifier names, the one that C++ would find from here, or else the only one.
    /// Gives that scope too, with its template arguments.
    fn choose(&self, qualifier: &[&str], all: &[Candidate<'a>]) -> Option<(Named<'a>, String)> {
        let declarations = &self.subject.definitions().declarations;
        let is_absolute = qualifier.first() == Some(&"");
        let (qualifier, around) =
            if is_absolute { (&qualifier[1..], vec![]) } else { (qualifier, parts_of(&self.owner)) };
        let [names, around_names]: [Vec<_>; 2] =
            [qualifier, &around].map(|parts| parts.iter().copied().map(without_arguments).collect());
        let fitting = all.iter().filter_map(|own| Some((own.path.strip_suffix(&names[..])?, own)));
        let (near, far): (Vec<_>, Vec<_>) = fitting.partition(|(prefix, _)| around_names.starts_with(prefix));
        let nearest = near.iter().map(|(prefix, _)| prefix.len()).max();
        let (chosen, prefix) = match nearest {
            Some(depth) => {
                let has_base = around_names[depth..].iter().any(|&name| declarations.derived.contains(name));
                let may_be_nearer = |(prefix, own): &(&[&str], &Candidate)| match own.what {
                    Named::Declared(declared) if declared.is_member => has_base,
                    _ => {
                        prefix.len() > depth + 1 && prefix.last().is_some_and(|&last| declarations.used.contains(last))
                    }
                };
                if far.iter().any(may_be_nearer) {
                    return None;
                }
                (near.into_iter().filter(|(prefix, _)| prefix.len() == depth).collect(), &around[..depth])
            }
            None => (far.clone(), far.first()?.0),
        };
        let [(_, only)] = chosen[..] else { return None };
        let is_specialized = only.path.iter().any(|&name| declarations.specialized.contains(name));
        (!is_specialized || matches!(only.what, Named::Global(_)))
            .then(|| (only.what, [prefix, qualifier].concat().join("::")))
    }

    /// A qualifier with what its first name stands for, if that is a template's parameter or an alias.
    fn spelt_out(&self, qualifier: &str) -> Option<String> {
        let (first, rest) = qualifier.split_at(qualifier.find("::").unwrap_or(qualifier.len()));
        if let Some(argument) = self.argument(first) {
            return Some(argument + rest);
        }
        let all = self.candidates(first);
        let declared = match self.local(first) {
            Some(local) => local,
            None if all.is_empty() || first.is_empty() => return Some(qualifier.to_owned()),
            None => match self.choose(&[], &all)?.0 {
                Named::Declared(declared) => declared,
                Named::Global(_) => return None,
            },
        };
        let Value::Alias(target) = &declared.value else { return None };
        Some(self.deeper(self.owner.clone(), declared.line)?.spelt_out(target)? + rest)
    }

    fn deeper(&self, owner: String, line: Line) -> Option<Self> {
        (self.depth < MAX_DEPTH).then(|| Self { owner, line: Some(line), depth: self.depth + 1, ..self.clone() })
    }

    fn value(&self, name: &str, declared: &Declared, owner: String) -> Option<Meaning> {
        let (key, there) = ((owner.clone(), declared.line, name.to_owned()), self.deeper(owner, declared.line)?);
        let (Value::Expression(text) | Value::Enumerator { expression: text, .. }) = &declared.value else {
            let Value::Alias(target) = &declared.value else { return None };
            return there.meaning(target);
        };
        if !self.evaluated.borrow().contains_key(&key) {
            // It has no value while it is being worked out, which ends a cycle.
            self.evaluated.borrow_mut().insert(key.clone(), None);
            let value = constant(text, &there);
            self.evaluated.borrow_mut().insert(key.clone(), value);
        }
        let (ty, bits) = self.evaluated.borrow()[&key].clone()?;
        let Value::Enumerator { enumeration, .. } = &declared.value else { return Some(Meaning::Constant(ty, bits)) };
        let Number::Integer(number) = decode(bits, ty.scalar()?) else { return None };
        let mut enums = self
            .subject
            .symbols
            .enums
            .iter()
            .filter(|own| enumeration.is_empty() || without_scopes(&own.name) == enumeration);
        let described = enums.find(|own| own.values.iter().any(|own| own.0 == name && own.1 == number as i64));
        let plain = if i32::try_from(number).is_ok() { Type::Scalar(Scalar::I32) } else { ty };
        Some(Meaning::Constant(described.cloned().map_or(plain, Type::Enum), number as u64))
    }

    /// From the debug information, which does not say where an enumeration is declared.
    fn described_enumerator(&self, owner: Option<&str>, name: &str) -> Option<Meaning> {
        let enums = || self.subject.symbols.enums.iter();
        let is_owned = enums().any(|own| Some(&*own.name) == owner);
        let mut found = enums()
            .filter(|own| !is_owned || Some(&*own.name) == owner)
            .filter_map(|own| Some((own, own.values.iter().find(|value| value.0 == name)?.1)));
        let (definition, value) = found.next()?;
        found.all(|other| other.1 == value).then(|| Meaning::Constant(Type::Enum(definition.clone()), value as u64))
    }

    fn looked_up(&self, qualifier: Option<&str>, name: &str) -> Option<Meaning> {
        let qualifier = match qualifier {
            Some(qualifier) => Some(self.spelt_out(qualifier)?),
            None if self.local(name).is_some() => return self.local_constant(name),
            None => None,
        };
        match self.choose(&qualifier.as_deref().map(parts_of).unwrap_or_default(), &self.candidates(name))? {
            (Named::Declared(declared), owner) => self.value(name, declared, owner),
            (Named::Global(index), _) => {
                let id = VariableId(self.first_global + index as u32);
                Some(Meaning::Variable(id, self.subject.symbols.globals[index].ty.clone()))
            }
        }
    }

    /// The type that C++ would find from here, or else the only one of its name.
    fn named_type(&self, name: &str) -> Option<Type> {
        let name = name.trim_start_matches("::");
        let prefix_of =
            |own: &'a str| own.strip_suffix(name).filter(|prefix| prefix.is_empty() || prefix.ends_with("::"));
        let all = self.subject.symbols.named_types.iter();
        let found: Vec<_> = all.filter_map(|(own, ty)| Some((prefix_of(own)?, ty))).collect();
        let enclosing = found.iter().filter(|own| self.owner.starts_with(own.0)).max_by_key(|own| own.0.len());
        enclosing.or(found.first().filter(|_| found.len() == 1)).map(|own| own.1.clone())
    }
}

impl Environment for Outer<'_> {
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

    fn dialect(&self) -> Dialect {
        if self.subject.program.language == Language::OpenCl { Dialect::OpenCl } else { Dialect::Cpp }
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        // clang declares these as objects with no members.
        if matches!(name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "warpSize") {
            return None;
        }
        let (qualifier, name) = name.rsplit_once("::").map_or((None, name), |(all, name)| (Some(all), name));
        self.looked_up(qualifier, name).or_else(|| {
            // The debug information may tell what the source's text cannot, if nothing else has the name.
            let rivals = self.subject.definitions().declarations.named(name);
            let is_alone = rivals.iter().all(|own| own.line == rivals[0].line)
                && rivals.iter().all(|own| matches!(own.value, Value::Enumerator { .. } | Value::Unknown));
            is_alone.then(|| self.described_enumerator(qualifier.map(without_scopes), name))?
        })
    }

    fn unknown(&self, name: &str) -> Error {
        Error::Invalid(if self.subject.definitions().declarations.named(without_scopes(name)).is_empty() {
            format!("nothing is called `{name}` here")
        } else {
            format!("the debug information leaves out `{name}`, and its value cannot be told from the source")
        })
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        // CUDA's `float4` is a struct of the program's, and OpenCL's a vector.
        let scalar = builtin_type(name).filter(|ty| !matches!(ty, Type::Vector { .. }));
        let ty = scalar.or_else(|| self.named_type(name)).or_else(|| builtin_type(name))?;
        self.meaning(name).is_none().then_some(ty)
    }

    fn definition(&self, name: &str) -> Option<Definition> {
        // A template's parameter hides a global of its name.
        let defined = || self.subject.definitions().macros.get(name).filter(|_| self.meaning(name).is_none()).cloned();
        self.argument(name).map(|text| text.as_str().into()).or_else(defined)
    }
}
