//! Operators and casts: C's promotions, pointer arithmetic, and OpenCL's lane-by-lane forms.

use lanewise_ptx::Space;
use lanewise_symbols::{Scalar, Type};

use super::Dialect;
use super::access::{decay, lanes, vector};
use crate::typed::{Kind, Operator, Place};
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
    let field = if let Kind::Read(Place { bits: Some(bits), .. }) = operand.kind { bits.width } else { 64 };
    let ty = match operand.scalar() {
        _ if field < 32 => Scalar::I32,
        declared if field == 32 => {
            if declared.is_signed() {
                Scalar::I32
            } else {
                Scalar::U32
            }
        }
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
    let left = promoted(left)?;
    let right = promoted(right)?;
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

/// The type of the lanes, if any of these is a vector.
pub fn element_of(operands: &[Expression]) -> Option<Scalar> {
    operands.iter().find_map(|operand| match operand.ty.plain() {
        Type::Vector { of, .. } => Some(*of),
        _ => None,
    })
}

/// A vector's lanes are not promoted, and a test of one gives all ones or none, in an integer of the same width.
pub fn as_lane(result: Expression, element: Option<Scalar>) -> Expression {
    let Some(of) = element else { return result };
    match Scalar::integer(of.bytes(), true).filter(|_| result.scalar() == Scalar::Bool) {
        Some(mask) => result.converted(Scalar::I64).with(Operator::Mul, u64::MAX).converted(mask),
        None => result.converted(of),
    }
}

/// Whether its highest bit is set, which is what OpenCL asks of a lane.
pub fn has_top_bit(lane: Expression) -> Result<Expression, Error> {
    let lane = scalar(lane)?;
    let signed = Scalar::integer(lane.scalar().bytes(), true).unwrap_or(Scalar::I64);
    Ok(integer(lane.reinterpreted(signed))?.with(Operator::Lt, 0))
}

/// Applies a bitwise operator to a float's sign bit, or to the rest of it.
pub fn on_sign(float: Expression, operator: Operator, is_inverted: bool) -> Expression {
    let ty = float.scalar();
    let sign = 1 << (8 * ty.bytes() - 1);
    let bits = float.reinterpreted(if ty.bytes() == 8 { Scalar::U64 } else { Scalar::U32 });
    bits.with(operator, if is_inverted { !sign } else { sign }).reinterpreted(ty)
}

pub fn prefix(mark: &str, operand: Expression) -> Result<Expression, Error> {
    let element = element_of(std::slice::from_ref(&operand));
    by_lane([operand], |[operand]| scalar_prefix(mark, operand).map(|result| as_lane(result, element)))
}

fn scalar_prefix(mark: &str, operand: Expression) -> Result<Expression, Error> {
    match mark {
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
    }
}

fn pointer_arithmetic(operator: Operator, pointer: Expression, other: Expression) -> Result<Expression, Error> {
    let ty = pointer.ty.clone();
    let stride = pointer.ty.pointee().map_or(1, Type::bytes).max(1);
    let address = pointer.converted(Scalar::I64);
    if operator == Operator::Sub && other.ty.pointee().is_some() {
        return Ok(Expression::binary(operator, address, other.converted(Scalar::I64)).with(Operator::Div, stride));
    }
    let bytes = integer(other)?.converted(Scalar::I64).with(Operator::Mul, stride);
    Ok(Expression::binary(operator, address, bytes).reinterpreted(ty))
}

/// An OpenCL pointer holds an address in its own space, and a variable's address is generic. Two must be of one kind.
fn in_one_space(left: Expression, right: Expression) -> Result<(Expression, Expression), Error> {
    let both = [scalar(left)?, scalar(right)?];
    let spaces = both.each_ref().map(|operand| match (operand.ty.plain(), &operand.kind) {
        (_, Kind::Constant(_)) => None,
        (Type::Pointer { space, .. }, _) => Some(*space),
        _ => None,
    });
    let differ = matches!(spaces, [Some(first), Some(second)] if first != second);
    let generic = |operand: Expression| match operand.ty.plain().clone() {
        Type::Pointer { to, space } if differ => {
            Expression::new(Type::Pointer { to, space: Space::Generic }, Kind::Generic(Box::new(operand), space))
        }
        _ => operand,
    };
    Ok(both.map(generic).into())
}

fn scalar_binary(mark: &str, left: Expression, right: Expression) -> Result<Expression, Error> {
    let left = scalar(left)?;
    let right = scalar(right)?;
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
    let (left, right) = in_one_space(left, right)?;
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

/// The type of 16 bits that arithmetic on these is rounded to. In C++, only two of a kind have one.
fn half_of(operands: &[Expression; 2], dialect: Dialect) -> Option<Scalar> {
    let types = [operands[0].ty.scalar()?, operands[1].ty.scalar()?];
    let half = types.into_iter().find(|ty| ty.is_float() && ty.bytes() == 2)?;
    types.iter().all(|&ty| ty == half || dialect == Dialect::OpenCl && !ty.is_float()).then_some(half)
}

pub fn binary(mark: &str, left: Expression, right: Expression, dialect: Dialect) -> Result<Expression, Error> {
    let operands = [left, right];
    let element = element_of(&operands);
    let half = half_of(&operands, dialect);
    by_lane(operands, |[left, right]| {
        // A scalar beside a vector takes the type of its lanes.
        let narrow = |value| scalar(value).map(|value| element.or(half).into_iter().fold(value, Expression::converted));
        let left = narrow(left)?;
        let mut right = narrow(right)?;
        if dialect == Dialect::OpenCl && matches!(mark, "<<" | ">>") {
            let bytes = element.unwrap_or(integer(left.clone())?.scalar()).bytes();
            right = integer(right)?.with(Operator::And, 8 * bytes - 1);
        }
        let result = scalar_binary(mark, left, right)?;
        let rounded = half.filter(|_| result.scalar().is_float());
        Ok(as_lane(result, element.or(rounded)))
    })
}

pub fn select(condition: Expression, then: Expression, otherwise: Expression) -> Result<Expression, Error> {
    let is_mask = lanes(&condition).is_some();
    by_lane([condition, then, otherwise], |[condition, then, otherwise]| {
        let condition = if is_mask { has_top_bit(condition)? } else { condition };
        let (then, otherwise) = in_one_space(then, otherwise)?;
        let (then, otherwise) =
            if then.ty.plain() == otherwise.ty.plain() { (then, otherwise) } else { balanced(then, otherwise)? };
        Ok(Expression::select(scalar(condition)?, then, otherwise))
    })
}

pub fn cast(ty: &Type, operand: Expression) -> Result<Expression, Error> {
    let operand = scalar(operand)?;
    if let &Type::Vector { of, lanes } = ty.plain() {
        return Ok(vector(vec![operand.converted(of); lanes.into()]));
    }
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
