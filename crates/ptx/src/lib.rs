//! PTX as a syntax tree: a parser and a printer. Gives no instruction a meaning,
//! so an opcode that it has never seen passes through unchanged.

mod instruction;
mod lexer;
mod module;
mod parser;
mod print;
mod types;

pub use instruction::{Base, Guard, Instruction, Operand, Register};
pub use module::{
    Datum, Function, Initializer, Linkage, Loc, Module, Pc, Prototype, RegisterDeclaration, Section, Statement,
    Variable,
};
pub use parser::{ParseError, parse};
pub use types::{Space, Type};
