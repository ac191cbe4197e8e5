//! PTX as a syntax tree: a parser, a decoder that gives each instruction its meaning once, and a printer.
//! An instruction that the decoder has never seen passes through unchanged.

#![forbid(unsafe_code)]

mod instruction;
mod lexer;
mod module;
pub mod op;
mod operand;
mod parser;
mod print;
mod respell;
pub mod tensor_map;
mod types;

pub use instruction::Instruction;
pub use lexer::unescape;
pub use module::{
    Datum, Function, Initializer, Linkage, Loc, Module, Pc, Prototype, RegisterDeclaration, Section, Statement,
    Variable,
};
pub use op::Op;
pub use operand::{Base, Guard, Operand, Register};
pub use parser::{ParseError, parse};
pub use types::{Space, Type};

/// How LLVM begins the name of the one local array that holds all of a function's variables.
pub const FRAME_PREFIX: &str = "__local_depot";

/// lanewise's own modifiers for a `bar.sync` that stands for an OpenCL barrier with no flag for shared or global memory.
pub const UNFENCED: [&str; 2] = ["unfenced_shared", "unfenced_global"];
