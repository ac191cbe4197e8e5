//! The functions and methods that an expression may call. A GPU and the host give each the same bits, but for a sum
//! of floats, which is taken in doubles.

use lanewise_symbols::Scalar;

use super::Checker;
use super::operators::{number, rounded, truth};
use super::parse::Syntax;
use super::tensor::{Fold, TensorKind};
use super::value::{Value, index, known, within};
use crate::check::{access, builtin};
use crate::typed::{Function, Kind, Operator};
use crate::{Dialect, Error, Expression, invalid};

const KNOWN: &str = "isnan, isinf, isfinite, abs, sqrt, floor, ceil, min, max, sum, any, all, where, len, masked, the \
    conversions, tl.load, tl.arange, tl.program_id, tl.num_programs, tl.cdiv, cuda.grid and cuda.gridsize";

impl<'a> Checker<'a> {
    fn scalar_named(&self, name: &str) -> Option<Scalar> {
        match name {
            "int" => Some(Scalar::I64),
            "float" => Some(Scalar::F64),
            "int1" | "boolean" | "bool_" => Some(Scalar::Bool),
            _ => Scalar::from_numpy_name(name),
        }
    }

    fn converted(&self, value: Value<'a>, to: Scalar) -> Result<Value<'a>, Error> {
        Value::zip([value], move |[operand]| number(&operand).map(|_| operand.converted(to)))
    }

    fn axis(&self, given: &Syntax) -> Result<i64, Error> {
        let given = if let Syntax::Keyword(_, value) = given { value } else { given };
        known(&self.check(given)?.single()?).map_or_else(|| invalid("an axis must be written as a number"), Ok)
    }

    fn fold(&self, fold: Fold, operand: &Syntax, axis: Option<&Syntax>) -> Result<Value<'a>, Error> {
        let mut value = self.check(operand)?;
        let ty = number(&value.first()?)?;
        value = match fold {
            Fold::Any | Fold::All => Value::zip([value], |[operand]| truth(operand))?,
            Fold::Sum if !ty.is_float() => self.converted(value, Scalar::I64)?,
            _ => value,
        };
        let rank = index(value.shape.len() as i64);
        let axis = axis.map(|axis| within(index(self.axis(axis)?), &rank)).transpose()?;
        Ok(value.folded(fold, axis.as_ref().and_then(known).map(|axis| axis as usize), self.n_counters))
    }

    /// `cuda.grid(n)` or `cuda.gridsize(n)`.
    fn position(&self, is_size: bool, n_axes: i64) -> Result<Value<'a>, Error> {
        let along = |axis: usize| {
            let of = |triple| Ok(self.coordinate(triple, axis)?.converted(Scalar::I64));
            let start =
                Expression::binary(Operator::Mul, of(if is_size { "gridDim" } else { "blockIdx" })?, of("blockDim")?);
            Ok(if is_size { start } else { Expression::binary(Operator::Add, start, of("threadIdx")?) })
        };
        match n_axes {
            1 => along(0).map(Value::scalar),
            2 | 3 => (0..n_axes as usize).map(along).collect::<Result<_, Error>>().map(Value::tuple),
            _ => invalid("a grid has 1 to 3 axes"),
        }
    }

    fn load(&self, pointer: &Syntax, rest: &[Syntax]) -> Result<Value<'a>, Error> {
        let loaded = Value::zip([self.check(pointer)?], |[pointer]| access::dereference(pointer))?;
        let named = |wanted: &str, position: usize| {
            let by_name = rest.iter().find_map(|argument| match argument {
                Syntax::Keyword(name, value) if name == wanted => Some(&**value),
                _ => None,
            });
            by_name.or(rest.get(position).filter(|argument| !matches!(argument, Syntax::Keyword(..))))
        };
        let Some(mask) = named("mask", 0) else { return Ok(loaded) };
        let ty = number(&loaded.first()?)?;
        let other = match named("other", 1) {
            Some(other) => self.converted(self.check(other)?, ty)?,
            None => Value::scalar(TensorKind::Absent(crate::Missing::Untouched).of(ty)),
        };
        self.select(self.check(mask)?, loaded, other)
    }

    pub(super) fn call(&self, callee: &Syntax, given: &[Syntax]) -> Result<Value<'a>, Error> {
        let mut arguments = given.to_vec();
        let name = match callee {
            Syntax::Name(name) => name.as_str(),
            Syntax::Member(object, name) => {
                arguments.splice(..0, (!self.is_module(object)).then(|| Syntax::clone(object)));
                name
            }
            _ => return invalid("an expression cannot call the program's functions"),
        };
        let is_builtin = matches!(callee, Syntax::Name(_));
        let folds =
            [("sum", Fold::Sum), ("min", Fold::Min), ("max", Fold::Max), ("any", Fold::Any), ("all", Fold::All)];
        let fold = folds.into_iter().find(|(known, _)| *known == name).map(|(_, fold)| fold);
        let roundings = [("sqrt", Function::Sqrt), ("floor", Function::Floor), ("ceil", Function::Ceil)];
        let shape = self.environment.shape();
        let check = |syntax| self.check(syntax);
        match (name, &arguments[..]) {
            ("float", [Syntax::Text(text)]) => match text.parse::<f64>() {
                Ok(value) => Ok(Value::literal(Scalar::F64, value.to_bits())),
                Err(_) => invalid(format!("{text:?} is not a number")),
            },
            (_, [value]) if let Some(to) = self.scalar_named(name) => self.converted(check(value)?, to),
            ("to" | "cast" | "astype", [value, Syntax::Name(to) | Syntax::Member(_, to)])
                if let Some(to) = self.scalar_named(to) =>
            {
                self.converted(check(value)?, to)
            }
            ("min" | "max", [left, right]) if is_builtin && !matches!(right, Syntax::Keyword(..)) => {
                self.binary(if name == "min" { "min" } else { "max" }, check(left)?, check(right)?)
            }
            ("minimum", [left, right]) => self.binary("min", check(left)?, check(right)?),
            ("maximum", [left, right]) => self.binary("max", check(left)?, check(right)?),
            (_, [value, axis @ ..]) if let Some(fold) = fold.filter(|_| axis.len() < 2) => {
                self.fold(fold, value, axis.first())
            }
            ("where", [test, then, otherwise]) => self.select(check(test)?, check(then)?, check(otherwise)?),
            ("isnan" | "isinf" | "isfinite" | "abs" | "fabs", [value]) => {
                let name = name.to_owned();
                Value::zip([check(value)?], move |[operand]| {
                    let ty = number(&operand)?;
                    let result = builtin::call(&name, vec![operand], shape, Dialect::Cpp)?;
                    Ok(if name == "abs" { result.converted(ty) } else { result })
                })
            }
            (_, [value]) if let Some(&(_, function)) = roundings.iter().find(|(known, _)| *known == name) => {
                Value::zip([check(value)?], move |[operand]| rounded(function, operand))
            }
            ("len", [value]) => match check(value)?.shape.first() {
                Some(length) => Ok(Value::scalar(length.clone())),
                None => invalid("a scalar has no length"),
            },
            ("masked", [value]) => Value::zip([check(value)?], |[element]| match element.kind {
                Kind::Read(_) => Ok(TensorKind::Masked(element).of(Scalar::Bool)),
                _ => invalid("`masked` takes a variable, or some of its elements"),
            }),
            ("load", [pointer, rest @ ..]) => self.load(pointer, rest),
            ("arange", [start, end]) => self.range(Some(start), end),
            ("cdiv", [count, size]) => {
                let padded = self.binary("+", check(count)?, check(size)?)?;
                self.binary("//", self.binary("-", padded, Value::literal(Scalar::I64, 1))?, check(size)?)
            }
            ("program_id", [axis]) => self.coordinate("blockIdx", self.axis(axis)? as usize).map(Value::scalar),
            ("num_programs", [axis]) => self.coordinate("gridDim", self.axis(axis)? as usize).map(Value::scalar),
            ("grid" | "gridsize", [n_axes]) => self.position(name == "gridsize", self.axis(n_axes)?),
            _ => invalid(format!("an expression cannot call `{name}` like this; it has {KNOWN}")),
        }
    }
}
