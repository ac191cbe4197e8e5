//! Hands the compiler a call, or an operator on a class, that means nothing by C's rules alone.

use std::cell::RefCell;

use lanewise_symbols::Type;

use super::Checker;
use crate::call::Call;
use crate::parse::Syntax;
use crate::spell::spelled_with;
use crate::typed::{Kind, Place, Root};
use crate::{Error, Expression, invalid};

/// How C++ spells a plain number's type. `long long` is not `long` to an overload, though it is to an expression.
fn spelling(ty: &Type) -> Option<String> {
    match ty {
        Type::Named { name, ty } if matches!(&**name, "long long" | "unsigned long long" | "signed char") => {
            spelling(ty).map(|_| name.to_string())
        }
        Type::Named { ty, .. } | Type::Const(ty) => spelling(ty),
        Type::Scalar(scalar) if !(scalar.is_float() && scalar.bytes() == 2) => Some(scalar.name().to_owned()),
        _ => None,
    }
}

impl Checker<'_> {
    /// Operands that are plain numbers become the lambda's parameters. So one compile serves `row[1]` and `row[k + 1]`,
    /// and a loop's counter needs to exist only here, and not where the lambda is put.
    pub(super) fn compiled_call(&self, syntax: &Syntax) -> Result<Expression, Error> {
        let plain = self.without_calls();
        let arguments = RefCell::new(Vec::new());
        let as_parameter = |operand: &Syntax| {
            let number = plain.check(operand).ok()?;
            let ty = spelling(&number.ty)?;
            let mut arguments = arguments.borrow_mut();
            arguments.push((ty, number));
            Some(format!("{}{}", lanewise_program::PARAMETER_PREFIX, arguments.len() - 1))
        };
        let text = spelled_with(syntax, &as_parameter);
        let (types, arguments): (Vec<String>, Vec<Expression>) = arguments.into_inner().into_iter().unzip();
        let routine = self.environment.asked_routine(&text, &types).map_err(Error::Invalid)?;
        let mut captures = Vec::new();
        for captured in &routine.captures {
            let meaning = self.name(&captured.name)?;
            if meaning.ty.bytes() != captured.bytes {
                return invalid(format!("a call cannot use `{}` on the line that declares it", captured.name));
            }
            captures.push(meaning);
        }
        let ty = routine.result.clone();
        let call = Call { routine, captures, arguments, shape: self.environment.shape() };
        let place = Place { root: Root::Call(call.into()), offset: 0, indices: Vec::new(), bits: None };
        Ok(Expression::new(ty, Kind::Read(place)))
    }
}
