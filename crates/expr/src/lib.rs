//! C expressions over a kernel's variables. One is parsed and typed once, then either evaluated against a recorded
//! thread or lowered to PTX as a breakpoint's condition. Neither can change anything, but a
//! what-if assigns one to another.

#![forbid(unsafe_code)]

mod arithmetic;
mod call;
mod check;
mod eval;
mod expand;
mod library;
mod lower;
mod notation;
mod parse;
mod python;
mod show;
mod spell;
mod token;
mod typed;
mod value;

pub use arithmetic::{Number, decode};
pub use call::{Library, Routine};
pub use check::{Dialect, Environment, Meaning, Shape, builtin_type, compile, find_member};
pub use eval::{Location, Machine, Missing, Reading, holds, locate};
pub use expand::Definition;
pub use library::fragment::fragment_of;
pub use lower::{Storage, Target, lower_assignment, lower_condition};
pub use notation::Notation;
pub use python::{ElementReads, Flavour};
pub use show::{Format, Shown, show, show_at, show_bits, show_element, show_or_cut};
pub use typed::{Expression, Special, VariableId};
pub use value::Value;

/// Why an expression means nothing where it was asked.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// It names a variable that exists, though not here or not yet.
    #[error("`{0}`: {1}")]
    Unavailable(String, Missing),
    /// Only the program's own code can give it a meaning. [`compile`] asks for that code, and so never gives this.
    #[error("{0}")]
    NeedsCode(String),
}

pub(crate) fn invalid<T>(message: impl Into<String>) -> Result<T, Error> {
    Err(Error::Invalid(message.into()))
}
