//! Reads a program's DWARF and `.loc` lines into kernels, scopes, variables and types.
//! An entry that it cannot read spoils that entry alone.

#![forbid(unsafe_code)]

mod assemble;
mod bindings;
mod described;
mod lines;
mod location;
mod model;
mod names;
mod read;
mod read_types;
mod tree;
mod types;

pub use model::{
    Binding, FileId, Kernel, KernelParameter, Line, LineStart, Location, Scope, ScopeId, ScopeKind, Symbols, Variable,
};
pub use names::{INSTANTIATED_KERNEL, KERNEL_BODY_PREFIX, demangle, plain_name};
pub use read::SymbolsError;
pub use types::{Bits, Enum, Member, RecordId, Scalar, Type};
