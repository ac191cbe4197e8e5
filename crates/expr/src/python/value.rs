//! A scalar or a tensor while it is being typed.

use std::cell::Cell;
use std::rc::Rc;

use lanewise_symbols::{Scalar, Type};

use super::tensor::{Fold, TensorKind};
use crate::typed::{Kind, Operator};
use crate::{Error, Expression, Missing, invalid};

/// How many nodes one value may take to work out, its loops counted in.
const MAX_WORK: u64 = 1 << 25;
const MAX_NODES: usize = 1 << 14;

pub type Typed = Result<Expression, Error>;
type Element<'a> = Rc<dyn Fn(&[Expression]) -> Typed + 'a>;

#[derive(Clone)]
pub struct Value<'a> {
    /// Each is an `int64`. Only a Numba array's are not constants.
    pub shape: Vec<Expression>,
    element: Element<'a>,
    /// A number as Python has it, which takes the type of the tensor beside it.
    pub is_literal: bool,
}

pub fn index(value: i64) -> Expression {
    Expression::constant(Scalar::I64, value as u64)
}

pub fn known(expression: &Expression) -> Option<i64> {
    match expression.clone().converted(Scalar::I64).kind {
        Kind::Constant(bits) if !expression.scalar().is_float() => Some(bits as i64),
        _ => None,
    }
}

/// Of two `int64`s, and a constant if both are.
pub fn combined(operator: Operator, left: Expression, right: Expression) -> Expression {
    let folded = known(&left).zip(known(&right));
    match folded.and_then(|(left, right)| crate::arithmetic::binary(operator, Scalar::I64, left as u64, right as u64)) {
        Some(bits) if !operator.compares() => index(bits as i64),
        _ => Expression::binary(operator, left, right),
    }
}

pub fn named(scalar: Scalar) -> Type {
    Type::Named { name: scalar.numpy_name().into(), ty: Type::from(scalar).into() }
}

fn shape_text(shape: &[Expression]) -> String {
    let lengths: Vec<_> = shape.iter().map(|length| known(length).map_or(":".to_owned(), |n| n.to_string())).collect();
    format!("[{}]", lengths.join(", "))
}

/// A negative index counts from the end. One that is outside is an error if that is known now.
pub fn within(given: Expression, length: &Expression) -> Typed {
    if given.ty.scalar().is_none_or(Scalar::is_float) {
        return invalid(format!("an index must be an integer, not a `{}`", given.ty));
    }
    let given = given.converted(Scalar::I64);
    if let Some((at, length)) = known(&given).zip(known(length)) {
        return match (-length..length).contains(&at) {
            true => Ok(index(at.rem_euclid(length))),
            false => invalid(format!("index {at} is outside an axis of {length}")),
        };
    }
    let from_end = Expression::binary(Operator::Add, given.clone(), length.clone());
    let at = Expression::select(given.clone().with(Operator::Lt, 0), from_end, given);
    let [unsigned, limit] = [at.clone(), length.clone()].map(|number| number.converted(Scalar::U64));
    let outside = TensorKind::Absent(Missing::Outside).of(Scalar::I64);
    Ok(Expression::select(Expression::binary(Operator::Lt, unsigned, limit), at, outside))
}

impl<'a> Value<'a> {
    pub fn new(shape: Vec<Expression>, element: impl Fn(&[Expression]) -> Typed + 'a) -> Self {
        Self { shape, element: Rc::new(element), is_literal: false }
    }

    pub fn scalar(expression: Expression) -> Self {
        Self::new(Vec::new(), move |_| Ok(expression.clone()))
    }

    pub fn literal(ty: Scalar, bits: u64) -> Self {
        Self { is_literal: true, ..Self::scalar(Expression::constant(ty, bits)) }
    }

    /// A tuple of numbers of one type.
    pub fn tuple(items: Vec<Expression>) -> Self {
        Self::new(vec![index(items.len() as i64)], move |at| {
            let chosen = |otherwise: Expression, (number, item): (usize, &Expression)| match known(&at[0]) {
                Some(wanted) if wanted == number as i64 => item.clone(),
                Some(_) => otherwise,
                None => Expression::select(at[0].clone().with(Operator::Eq, number as u64), item.clone(), otherwise),
            };
            Ok(items.iter().enumerate().fold(TensorKind::Absent(Missing::Outside).of(Scalar::I64), chosen))
        })
    }

    /// Each index must be inside its axis.
    pub fn at(&self, indices: &[Expression]) -> Typed {
        let element = (self.element)(indices)?;
        if element.size() > MAX_NODES { invalid("the expression is too large") } else { Ok(element) }
    }

    pub fn first(&self) -> Typed {
        self.at(&vec![index(0); self.shape.len()])
    }

    pub fn single(&self) -> Typed {
        match self.shape.is_empty() {
            true => self.at(&[]),
            false => invalid(format!("one number is needed here, not a tensor of {}", shape_text(&self.shape))),
        }
    }

    /// Applies a function to each element, broadcasting as NumPy does.
    pub fn zip<const N: usize>(
        operands: [Self; N],
        apply: impl Fn([Expression; N]) -> Typed + 'a,
    ) -> Result<Self, Error> {
        let rank = operands.iter().map(|operand| operand.shape.len()).max().unwrap_or(0);
        let mut shape = vec![index(1); rank];
        for operand in &operands {
            for (joint, length) in shape.iter_mut().rev().zip(operand.shape.iter().rev()) {
                match (known(joint), known(length)) {
                    (Some(1), _) => *joint = length.clone(),
                    (_, Some(1)) => {}
                    (Some(one), Some(other)) if one == other => {}
                    _ => {
                        let shapes = operands.each_ref().map(|operand| shape_text(&operand.shape));
                        return invalid(format!("the shapes {} are not known to fit together", shapes.join(" and ")));
                    }
                }
            }
        }
        let element = move |indices: &[Expression]| {
            let of = |operand: &Self| {
                let axes = operand.shape.iter().zip(&indices[rank - operand.shape.len()..]);
                let repeated =
                    |(length, at): (_, &Expression)| if known(length) == Some(1) { index(0) } else { at.clone() };
                operand.at(&axes.map(repeated).collect::<Vec<_>>())
            };
            let elements: Vec<Expression> = operands.iter().map(of).collect::<Result<_, _>>()?;
            apply(elements.try_into().expect("there is one for each operand"))
        };
        let value = Self::new(shape, element);
        // A scalar is made once, however often it is broadcast.
        if rank == 0 { value.single().map(Self::scalar) } else { value.first().map(|_| value) }
    }

    /// `axis` is inside the shape. With none, the result is a scalar.
    pub fn folded(self, fold: Fold, axis: Option<usize>, n_counters: &'a Cell<u32>) -> Self {
        let Some(axis) = axis else {
            return (0..self.shape.len()).rev().fold(self, |value, axis| value.folded(fold, Some(axis), n_counters));
        };
        let mut shape = self.shape.clone();
        let length = shape.remove(axis);
        Self::new(shape, move |outer| {
            let counter = n_counters.replace(n_counters.get() + 1);
            let mut indices = outer.to_vec();
            indices.insert(axis, TensorKind::Counter(counter).of(Scalar::I64));
            let element = self.at(&indices)?;
            let ty = element.ty.clone();
            Ok(TensorKind::Over { counter, length: length.clone(), element, fold: Some(fold) }.of(ty))
        })
    }

    pub fn finished(self, n_counters: &Cell<u32>) -> Typed {
        let first = n_counters.replace(n_counters.get() + self.shape.len() as u32);
        let counters = first..n_counters.get();
        let indices: Vec<_> = counters.clone().map(|counter| TensorKind::Counter(counter).of(Scalar::I64)).collect();
        let mut expression = self.at(&indices)?;
        if let Type::Scalar(scalar) = expression.ty {
            expression.ty = named(scalar);
        }
        let name = format!("{}{}", expression.ty, shape_text(&self.shape));
        for (counter, length) in counters.zip(self.shape.iter().cloned()).rev() {
            let row = Type::Array { of: expression.ty.clone().into(), length: known(&length).map(|n| n as u64) };
            let ty = Type::Named { name: name.as_str().into(), ty: row.into() };
            expression = TensorKind::Over { counter, length, element: expression, fold: None }.of(ty);
        }
        match expression.work() <= MAX_WORK {
            true => Ok(expression),
            false => invalid("the expression goes over its tensors too many times: index it, or watch its parts"),
        }
    }
}
