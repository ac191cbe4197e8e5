//! Operators, with the types and the rounding that the kernel's own compiler gives them.

use lanewise_symbols::Scalar;

use super::value::{Typed, Value, index, known};
use super::{Checker, Flavour};
use crate::check::operator;
use crate::typed::{Function, Kind, Operator};
use crate::{Dialect, Error, Expression, invalid};

const MAX_POWER: i64 = 8;

pub fn number(operand: &Expression) -> Result<Scalar, Error> {
    operand.ty.scalar().map_or_else(|| invalid(format!("a value of type `{}` is not a number", operand.ty)), Ok)
}

pub fn truth(operand: Expression) -> Typed {
    number(&operand).map(|_| operand.converted(Scalar::Bool))
}

/// Triton gives a literal the type of what it is beside, unless that would change it.
fn beside(literal: &Expression, other: Scalar) -> Scalar {
    let holds = |ty: Scalar| known(&literal.clone().converted(ty)) == known(literal);
    match literal.scalar() {
        _ if other.is_float() => other,
        Scalar::F64 => Scalar::F32,
        given => [other, Scalar::I32].into_iter().find(|&ty| ty != Scalar::Bool && holds(ty)).unwrap_or(given),
    }
}

/// The type in which two numbers meet.
fn common(flavour: Flavour, [left, right]: &[Expression; 2], are_literals: [bool; 2]) -> Result<Scalar, Error> {
    let types = [number(left)?, number(right)?];
    let rank = |ty: &Scalar| (ty.is_float(), ty.bytes(), *ty != Scalar::Bool, !ty.is_signed());
    let [narrower, wider] = if rank(&types[0]) <= rank(&types[1]) { types } else { [types[1], types[0]] };
    Ok(match (flavour, are_literals) {
        _ if wider == Scalar::Bool => wider,
        (Flavour::Triton, [true, false]) => beside(left, types[1]),
        (Flavour::Triton, [false, true]) => beside(right, types[0]),
        _ if narrower.is_float() && narrower != wider && wider.bytes() == 2 => Scalar::F32,
        (Flavour::Triton, _) => wider,
        (Flavour::Numba, _) if wider.is_float() && (narrower.is_float() || narrower.bytes() < wider.bytes()) => wider,
        (Flavour::Numba, _) if wider.is_float() => Scalar::F64,
        (Flavour::Numba, _) if types.iter().any(|ty| ty.is_signed()) => Scalar::I64,
        (Flavour::Numba, _) => Scalar::U64,
    })
}

/// In the operands' type, where C would go on in a wider one.
fn in_type(mark: &str, ty: Scalar, left: Expression, right: Expression) -> Typed {
    let result = operator::binary(mark, left.converted(ty), right.converted(ty), Dialect::Cpp)?;
    let keeps_type = result.scalar() != Scalar::Bool && (ty != Scalar::Bool || "&|^".contains(mark));
    Ok(if keeps_type { result.converted(ty) } else { result })
}

/// Python rounds a quotient down, where C and Triton round it towards zero.
fn floored(mark: &str, ty: Scalar, left: Expression, right: Expression) -> Typed {
    let remainder = in_type("%", ty, left.clone(), right.clone())?;
    let signs = in_type("^", ty, remainder.clone(), right.clone())?;
    let is_off = Expression::select(remainder.clone(), signs.with(Operator::Lt, 0), truth(index(0))?);
    match mark {
        "%" => Ok(Expression::select(is_off, in_type("+", ty, remainder.clone(), right)?, remainder)),
        _ => in_type("-", ty, in_type("/", ty, left, right)?, is_off),
    }
}

fn arithmetic(mark: &str, flavour: Flavour, operands: [Expression; 2], are_literals: [bool; 2]) -> Typed {
    let ty = common(flavour, &operands, are_literals)?;
    let [left, right] = operands;
    let is_python = flavour == Flavour::Numba || are_literals == [true; 2];
    match mark {
        _ if left.ty.pointee().or(right.ty.pointee()).is_some() => operator::binary(mark, left, right, Dialect::Cpp),
        "/" if is_python && !ty.is_float() => in_type(mark, Scalar::F64, left, right),
        "/" if !is_python && ty != Scalar::F64 => in_type(mark, Scalar::F32, left, right),
        "//" | "%" if ty.is_float() => invalid(format!("an expression has `{mark}` only for integers")),
        "//" | "%" if is_python && ty.is_signed() => floored(mark, ty, left, right),
        "//" => in_type("/", ty, left, right),
        "min" | "max" => {
            let [left, right] = [left, right].map(|operand| operator::promoted(operand.converted(ty)));
            let extreme = if mark == "min" { Operator::Min } else { Operator::Max };
            Ok(Expression::binary(extreme, left?, right?).converted(ty))
        }
        _ => in_type(mark, ty, left, right),
    }
}

/// Literals stay literals, so that `-1` and `2 * 8` are indices that are known.
fn folded(value: Value<'_>, is_literal: bool) -> Result<Value<'_>, Error> {
    struct Nothing;
    impl crate::Machine for Nothing {
        fn special(&self, _: crate::Special) -> u32 {
            0
        }

        fn read(&self, _: crate::Location, _: u64) -> crate::Reading<u64> {
            Err(crate::Missing::OutOfScope)
        }

        fn address_of(&self, _: crate::VariableId) -> crate::Reading<u64> {
            Err(crate::Missing::OutOfScope)
        }

        fn window(&self, _: lanewise_ptx::Space) -> u64 {
            0
        }
    }
    if !is_literal {
        return Ok(value);
    }
    let expression = value.single()?;
    let bits = crate::eval::scalar(&expression, &Nothing).map_err(|missing| Error::Invalid(missing.to_string()))?;
    Ok(Value::literal(expression.scalar(), bits))
}

impl<'a> Checker<'a> {
    pub(super) fn prefix(&self, mark: &'static str, operand: Value<'a>) -> Result<Value<'a>, Error> {
        let is_literal = operand.is_literal;
        let apply = move |[operand]: [Expression; 1]| match (mark, number(&operand)?) {
            ("not", _) | ("~", Scalar::Bool) => operator::prefix("!", operand),
            (_, Scalar::Bool) => operator::prefix(mark, operand),
            (_, ty) => Ok(operator::prefix(mark, operand)?.converted(ty)),
        };
        folded(Value::zip([operand], apply)?, is_literal)
    }

    /// `min` and `max` are operators here.
    pub(super) fn binary(&self, mark: &'static str, left: Value<'a>, right: Value<'a>) -> Result<Value<'a>, Error> {
        let flavour = self.flavour;
        let are_literals = [left.is_literal, right.is_literal];
        let result = match mark {
            "**" => return self.power(left, &right),
            "and" => Value::zip([left, right], |[left, right]| operator::binary("&&", left, right, Dialect::Cpp)),
            "or" => Value::zip([left, right], |[left, right]| operator::binary("||", left, right, Dialect::Cpp)),
            _ => Value::zip([left, right], move |operands| arithmetic(mark, flavour, operands, are_literals)),
        };
        folded(result?, are_literals == [true; 2])
    }

    fn power(&self, base: Value<'a>, exponent: &Value<'a>) -> Result<Value<'a>, Error> {
        let most = if base.is_literal { 62 } else { MAX_POWER };
        match known(&exponent.single()?).filter(|power| (1..=most).contains(power)) {
            Some(power) => (1..power).try_fold(base.clone(), |so_far, _| self.binary("*", so_far, base.clone())),
            None => invalid(format!("an expression has `**` only for a whole power from 1 to {most}")),
        }
    }

    pub(super) fn select(&self, test: Value<'a>, then: Value<'a>, otherwise: Value<'a>) -> Result<Value<'a>, Error> {
        let flavour = self.flavour;
        let are_literals = [then.is_literal, otherwise.is_literal];
        Value::zip([test, then, otherwise], move |[test, then, otherwise]| {
            let sides = [then, otherwise];
            let ty = common(flavour, &sides, are_literals)?;
            let is_pointer = sides.iter().all(|side| side.ty.pointee().is_some());
            let [then, otherwise] = sides.map(|side| if is_pointer { side } else { side.converted(ty) });
            Ok(Expression::select(truth(test)?, then, otherwise))
        })
    }
}

/// In the operand's own type, or as a double for an integer.
pub fn rounded(function: Function, operand: Expression) -> Typed {
    let ty = Some(number(&operand)?).filter(|ty| ty.is_float()).unwrap_or(Scalar::F64);
    let wide = operator::promoted(operand.converted(ty))?;
    Ok(Expression::new(wide.scalar(), Kind::Apply(function, wide.into())).converted(ty))
}
