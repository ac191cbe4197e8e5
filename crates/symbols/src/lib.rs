//! Reads a program's DWARF and `.loc` lines into kernels, scopes, variables and types.
//! An entry that it cannot read spoils that entry alone.

mod model;
mod types;

pub use model::{FileId, Kernel, KernelParameter, Line, Location, Scope, ScopeId, ScopeKind, Symbols, Variable};
pub use types::{Bits, Enum, Member, RecordId, Scalar, Type};
