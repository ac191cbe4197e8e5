//! PTX as a syntax tree: a parser and a printer. Gives no instruction a meaning,
//! so an opcode that it has never seen passes through unchanged.

mod instruction;
mod lexer;
mod module;
mod parser;
mod print;
mod types;

pub use instruction::{Base, Guard, Instruction, Operand, Register};
pub use lexer::unescape;
pub use module::{
    Datum, Function, Initializer, Linkage, Loc, Module, Pc, Prototype, RegisterDeclaration, Section, Statement,
    Variable,
};
pub use parser::{ParseError, parse};
pub use types::{Space, Type};

/// How LLVM begins the name of the one local array that holds all of a function's variables.
pub const FRAME_PREFIX: &str = "__local_depot";

/// lanewise's own modifiers for a `bar.sync` that stands for an OpenCL barrier with no flag for shared or global memory.
pub const UNFENCED: [&str; 2] = ["unfenced_shared", "unfenced_global"];
