//! Expressions in Python's spelling, for Triton and Numba kernels. They are typed into the same form as C's.
//!
//! While it is being typed, a tensor is a shape and a way to make the expression of any one element. So broadcasting,
//! indexing and reducing only pass indices along, and nothing ever holds a whole tensor.

mod functions;
mod names;
mod operators;
mod parse;
mod tensor;
mod value;

use std::cell::Cell;

pub use tensor::{ElementReads, TensorKind};

use self::parse::Syntax;
use self::value::Value;
use crate::{Environment, Error, Expression, invalid};

/// Whose rules the arithmetic follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Triton,
    Numba,
}

struct Checker<'a> {
    environment: &'a dyn Environment,
    flavour: Flavour,
    n_counters: &'a Cell<u32>,
}

pub fn compile(text: &str, environment: &dyn Environment, flavour: Flavour) -> Result<Expression, Error> {
    let checker = Checker { environment, flavour, n_counters: &Cell::new(0) };
    checker.check(&parse::parse(text)?)?.finished(checker.n_counters)
}

impl<'a> Checker<'a> {
    fn check(&self, syntax: &Syntax) -> Result<Value<'a>, Error> {
        match syntax {
            Syntax::Name(name) => self.name(name),
            Syntax::Literal(ty, bits) => Ok(Value::literal(*ty, *bits)),
            Syntax::Prefix(mark, operand) => self.prefix(mark, self.check(operand)?),
            Syntax::Binary(mark, left, right) => self.binary(mark, self.check(left)?, self.check(right)?),
            Syntax::Select(parts) => {
                self.select(self.check(&parts[0])?, self.check(&parts[1])?, self.check(&parts[2])?)
            }
            Syntax::Member(base, name) => self.attribute(base, name),
            Syntax::Index(base, indices) => self.subscript(base, indices),
            Syntax::Call(callee, arguments) => self.call(callee, arguments),
            Syntax::Text(_) => invalid("a string has a meaning only in `float(\"inf\")` and `float(\"nan\")`"),
            Syntax::Slice(..) | Syntax::Keyword(..) => invalid("expected a value"),
        }
    }
}
