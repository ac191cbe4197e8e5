//! Operators and casts: C's promotions, pointer arithmetic, and OpenCL's lane-by-lane forms.

use lanewise_symbols::{Scalar, Type};

use super::access::{decay, lanes, vector};
use crate::typed::{Kind, Operator};
use crate::{Error, Expression, invalid};

fn scalar(operand: Expression) -> Result<Expression, Error> {
    let operand = decay(operand);
    if operand.ty.scalar().is_some() {
        Ok(operand)
    } else {
        invalid(format!("a value of type `{}` is not a number", operand.ty))
    }
}

/// As an `int` at least, or as a `float` at least.
pub fn promoted(operand: Expression) -> Result<Expression, Error> {
    let operand = scalar(operand)?;
    let ty = match operand.scalar() {
        Scalar::F16 | Scalar::Bf16 => Scalar::F32,
        narrow if narrow.bytes() < 4 => Scalar::I32,
        wide => wide,
    };
    Ok(operand.converted(ty))
}

pub fn integer(operand: Expression) -> Result<Expression, Error> {
    let operand = promoted(operand)?;
    if operand.scalar().is_float() { invalid(format!("a `{}` is not an integer", operand.ty)) } else { Ok(operand) }
}

/// The usual arithmetic conversions.
pub fn balanced(left: Expression, right: Expression) -> Result<(Expression, Expression), Error> {
    let (left, right) = (promoted(left)?, promoted(right)?);
    let rank = |ty: &Scalar| (ty.is_float(), ty.bytes(), !ty.is_signed());
    let common = std::cmp::max_by_key(left.scalar(), right.scalar(), rank);
    Ok((left.converted(common), right.converted(common)))
}

/// Applies `operate` to each lane where any operand is a vector, repeating the scalar ones.
pub fn by_lane<const N: usize>(
    operands: [Expression; N],
    operate: impl Fn([Expression; N]) -> Result<Expression, Error>,
) -> Result<Expression, Error> {
    let split = operands.each_ref().map(lanes);
    let Some(n_lanes) = split.iter().flatten().map(Vec::len).next() else { return operate(operands) };
    if split.iter().flatten().any(|lanes| lanes.len() != n_lanes) {
        return invalid("the vectors have different lengths");
    }
    let lane = |lane: usize| {
        operate(std::array::from_fn(|at| split[at].as_ref().map_or(&operands[at], |lanes| &lanes[lane]).clone()))
    };
    (0..n_lanes).map(lane).collect::<Result<_, _>>().map(vector)
}

/// Applies a bitwise operator to a float's sign bit, or to the rest of it.
pub fn on_sign(float: Expression, operator: Operator, is_inverted: bool) -> Expression {
    let ty = float.scalar();
    let sign = 1 << (8 * ty.bytes() - 1);
    let bits = float.reinterpreted(if ty.bytes() == 8 { Scalar::U64 } else { Scalar::U32 });
    bits.with(operator, if is_inverted { !sign } else { sign }).reinterpreted(ty)
}

pub fn prefix(mark: &str, operand: Expression) -> Result<Expression, Error> {
    by_lane([operand], |[operand]| match mark {
        "!" => Ok(promoted(operand)?.with(Operator::Eq, 0)),
        "~" => Ok(integer(operand)?.with(Operator::Xor, u64::MAX)),
        "-" => Ok(match promoted(operand)? {
            float if float.scalar().is_float() => on_sign(float, Operator::Xor, false),
            Expression { ty, kind: Kind::Constant(bits) } => {
                Expression::constant(ty.scalar().unwrap_or(Scalar::I64), bits.wrapping_neg())
            }
            integer => integer.with(Operator::Mul, u64::MAX),
        }),
        _ => promoted(operand),
    })
}

fn pointer_arithmetic(operator: Operator, pointer: Expression, other: Expression) -> Result<Expression, Error> {
    let (ty, stride) = (pointer.ty.clone(), pointer.ty.pointee().map_or(1, Type::bytes).max(1));
    let address = pointer.converted(Scalar::I64);
    if operator == Operator::Sub && other.ty.pointee().is_some() {
        return Ok(Expression::binary(operator, address, other.converted(Scalar::I64)).with(Operator::Div, stride));
    }
    let bytes = integer(other)?.converted(Scalar::I64).with(Operator::Mul, stride);
    Ok(Expression::binary(operator, address, bytes).reinterpreted(ty))
}

fn scalar_binary(mark: &str, left: Expression, right: Expression) -> Result<Expression, Error> {
    let (left, right) = (scalar(left)?, scalar(right)?);
    let truth = |value: bool| Expression::constant(Scalar::Bool, value.into());
    let operator = match mark {
        "&&" => return Ok(Expression::select(left, right.converted(Scalar::Bool), truth(false))),
        "||" => return Ok(Expression::select(left, truth(true), right.converted(Scalar::Bool))),
        ">" => return scalar_binary("<", right, left),
        ">=" => return scalar_binary("<=", right, left),
        "+" if right.ty.pointee().is_some() => return pointer_arithmetic(Operator::Add, right, left),
        "+" => Operator::Add,
        "-" => Operator::Sub,
        "*" => Operator::Mul,
        "/" => Operator::Div,
        "%" => Operator::Rem,
        "&" => Operator::And,
        "|" => Operator::Or,
        "^" => Operator::Xor,
        "<<" => Operator::Shl,
        ">>" => Operator::Shr,
        "==" => Operator::Eq,
        "!=" => Operator::Ne,
        "<" => Operator::Lt,
        _ => Operator::Le,
    };
    let (left, right) = match operator {
        Operator::Add | Operator::Sub if left.ty.pointee().is_some() => {
            return pointer_arithmetic(operator, left, right);
        }
        Operator::Shl | Operator::Shr => {
            let left = integer(left)?;
            let right = integer(right)?.converted(left.scalar());
            (left, right)
        }
        Operator::Rem | Operator::And | Operator::Or | Operator::Xor => balanced(integer(left)?, integer(right)?)?,
        _ => balanced(left, right)?,
    };
    Ok(Expression::binary(operator, left, right))
}

pub fn binary(mark: &str, left: Expression, right: Expression) -> Result<Expression, Error> {
    let element = [&left, &right].into_iter().find_map(|operand| match operand.ty.plain() {
        Type::Vector { of, .. } => Some(*of),
        _ => None,
    });
    by_lane([left, right], |[left, right]| {
        // A vector's lanes are not promoted, and a scalar beside one takes its type.
        let narrow = |value: Expression| match element {
            Some(of) if value.ty.scalar().is_some_and(|own| own != Scalar::Bool) => value.converted(of),
            _ => value,
        };
        scalar_binary(mark, narrow(left), narrow(right)).map(narrow)
    })
}

pub fn select(condition: Expression, then: Expression, otherwise: Expression) -> Result<Expression, Error> {
    by_lane([condition, then, otherwise], |[condition, then, otherwise]| {
        let (then, otherwise) = (scalar(then)?, scalar(otherwise)?);
        let (then, otherwise) =
            if then.ty.plain() == otherwise.ty.plain() { (then, otherwise) } else { balanced(then, otherwise)? };
        Ok(Expression::select(scalar(condition)?, then, otherwise))
    })
}

pub fn cast(ty: &Type, operand: Expression) -> Result<Expression, Error> {
    let operand = scalar(operand)?;
    let Some(to) = ty.scalar() else { return invalid(format!("cannot cast to `{ty}`; cast a pointer to it instead")) };
    Ok(match (ty.plain(), operand.ty.plain()) {
        // An address keeps its space, whatever the cast says or leaves out.
        (Type::Pointer { to, .. }, &Type::Pointer { space, .. }) => {
            let ty = Type::Pointer { to: to.clone(), space };
            if matches!(operand.kind, Kind::AddressOf(_)) {
                Expression { ty, ..operand }
            } else {
                operand.reinterpreted(ty)
            }
        }
        _ => operand.converted(to).reinterpreted(ty.clone()),
    })
}
