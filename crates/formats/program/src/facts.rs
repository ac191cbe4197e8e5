//! What the compiler knows of a program and its debug information leaves out.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Macros;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub macros: Macros,
    /// For each enumeration that the user's variables hold, by its qualified name, whether its values are unsigned.
    pub unsigned_enums: BTreeMap<String, bool>,
    /// The bits of kernels' default arguments, by the entry's name in the PTX and the parameter's position.
    pub default_arguments: BTreeMap<(String, u32), u64>,
    /// The pointers that kernels declare `restrict`, named in the same way.
    pub restricted_parameters: BTreeSet<(String, u32)>,
    /// Constants cost a compile each, so they are here only once someone has asked.
    pub answers: BTreeMap<Question, Answer>,
}

/// With a number after it, the name of each parameter in a question about code.
pub const PARAMETER_PREFIX: &str = "__lanewise_";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wanted {
    Value,
    Type,
    /// A lambda that evaluates the text, with parameters of these types.
    Code(Vec<String>),
}

/// What a piece of C++ means on each of some lines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub wanted: Wanted,
    /// An index into the program's files.
    pub file: u32,
    pub lines: Vec<u32>,
}

/// A type in terms that hold from one compile of a program to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeName {
    /// Of the type at the end of any pointers, without typedefs: `float`, `Pair<int, int>`.
    pub name: String,
    pub n_pointers: u8,
    /// What an enumeration is made of, for where the program itself never uses it.
    pub base: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact {
    /// A number, with the bits that its type gives it.
    Constant(TypeName, u64),
    Type(TypeName),
    /// A lambda in the answer's `code`. Its first argument is where it stores its result's address.
    Code {
        symbol: String,
        captures: Vec<Capture>,
        result: TypeName,
    },
}

/// A variable that a lambda has captured by reference, or `this`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub name: String,
    /// Of its pointer in the closure.
    pub offset: u64,
    /// Of the variable that the compiler took the name to mean.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// With its template arguments, since each instantiation has its own answer.
    pub function: String,
    pub lines: Vec<u32>,
    pub fact: Fact,
}

/// Has nothing for the lines on which the text is no constant, or no type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub instances: Vec<Instance>,
    /// The PTX of any lambdas, and of all that they call.
    pub code: String,
    /// The compiler's words, by line, where it refused a lambda.
    pub refusals: BTreeMap<u32, String>,
}

impl Answer {
    /// `None` too where the text means two things on that line.
    pub fn at(&self, function: &str, line: u32) -> Option<&Fact> {
        let mut found =
            self.instances.iter().filter(|instance| instance.function == function && instance.lines.contains(&line));
        let first = &found.next()?.fact;
        found.all(|other| other.fact == *first).then_some(first)
    }

    pub fn add(&mut self, function: &str, line: u32, fact: Fact) {
        match self.instances.iter_mut().find(|instance| instance.function == function && instance.fact == fact) {
            Some(instance) => instance.lines.push(line),
            None => self.instances.push(Instance { function: function.to_owned(), lines: vec![line], fact }),
        }
    }
}
