//! Modules, functions and variables. Nested `{ }` scopes are flattened: every name is unique in its function.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Instruction, Register, Space, Type};

/// An instruction's number in its module, in text order. It stands in for an address in the debug information.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pc(pub u32);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// `9.0`
    pub version: String,
    /// `sm_90`, without the `debug` that may follow it.
    pub target: String,
    pub variables: Vec<Variable>,
    /// One for each name. Those declared and never defined have no body.
    pub functions: Vec<Function>,
    pub files: BTreeMap<u32, String>,
    pub sections: Vec<Section>,
}

impl Module {
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    #[default]
    Internal,
    Visible,
    Extern,
    Weak,
    Common,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Initializer {
    /// One element's bits.
    Bits(u64),
    /// The address of a variable or function. `byte` picks one byte of it, as `0xff00(name)` does.
    Address { symbol: String, offset: i64, generic: bool, byte: Option<u8> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub linkage: Linkage,
    pub space: Space,
    pub ty: Type,
    pub align: u32,
    /// The element count of an array, all dimensions multiplied. `name[]` with no initializer has 0.
    pub length: Option<u64>,
    /// The first elements; the rest are zero.
    pub initial: Vec<Initializer>,
    /// What a kernel's `.ptr` parameter points into.
    pub pointee: Option<Space>,
}

impl Variable {
    /// An array of bytes.
    pub fn bytes_in(space: Space, name: impl Into<String>, bytes: u64, align: u32) -> Self {
        let name = name.into();
        let linkage = Linkage::Internal;
        let length = Some(bytes);
        Self { name, linkage, space, ty: Type::B8, align, length, initial: Vec::new(), pointee: None }
    }

    pub fn bytes(&self) -> u64 {
        self.length.unwrap_or(1).saturating_mul(self.ty.bytes().into())
    }

    /// Whether the launch sizes it. All such arrays start at the same address.
    pub fn is_dynamic_shared(&self) -> bool {
        self.space == Space::Shared && self.linkage == Linkage::Extern
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterDeclaration {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub is_entry: bool,
    pub result: Option<Variable>,
    pub parameters: Vec<Variable>,
    /// Tuning directives without their dots, such as `("maxntid", [256, 1, 1])`.
    pub directives: Vec<(String, Vec<u64>)>,
    pub registers: Vec<RegisterDeclaration>,
    /// Local, shared and call-parameter variables.
    pub variables: Vec<Variable>,
    pub body: Option<Vec<Statement>>,
}

impl Function {
    pub fn statements(&self) -> &[Statement] {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn instructions(&self) -> impl Iterator<Item = (Pc, &Instruction)> {
        self.statements().iter().filter_map(|statement| match statement {
            Statement::Instruction(pc, instruction) => Some((*pc, instruction)),
            _ => None,
        })
    }

    pub fn register_named(&self, name: &str) -> Option<Register> {
        self.registers.iter().position(|register| register.name == name).map(|index| Register(index as u32))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loc {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prototype {
    pub label: String,
    pub result: Option<Variable>,
    pub parameters: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// With the number of the instruction that follows it.
    Label(Pc, String),
    Loc(Loc),
    Instruction(Pc, Instruction),
    Prototype(Prototype),
    /// A label for a list of labels, which `brx.idx` indexes.
    BranchTargets(String, Vec<String>),
}

/// A debug section, as the assembler's directives spell it.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub name: String,
    pub data: Vec<Datum>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Label(String),
    Bytes(Vec<u8>),
    /// The value of `symbol + offset - minus`, in `bytes` bytes.
    Reference {
        bytes: u8,
        symbol: String,
        offset: i64,
        minus: Option<String>,
    },
}
