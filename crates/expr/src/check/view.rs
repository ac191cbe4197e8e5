//! C++ AMP's arrays, views and extents, whose operators an expression cannot call and so works out itself.

use lanewise_symbols::Scalar;

use super::operator::integer;
use super::{Checker, find_member};
use crate::show::COORDINATES;
use crate::typed::Operator;
use crate::{Error, Expression, invalid};

/// A C++ AMP `array` or `array_view` has these: its first element's address, and each axis's stride in elements.
const VIEW_DATA: &str = "__data";
const VIEW_STRIDES: &str = "__strides";

impl Checker<'_> {
    pub(super) fn is_view(&self, expression: &Expression) -> bool {
        find_member(self.environment.symbols(), &expression.ty, VIEW_STRIDES).is_some()
    }

    /// `view[index]` and `view(row, column)`.
    pub(super) fn view_element(&self, view: Expression, mut indices: Vec<Expression>) -> Result<Expression, Error> {
        if !self.is_view(&view) {
            return Err(Error::NeedsCode(format!("a value of type `{}` cannot be called", view.ty)));
        }
        let strides = self.member(view.clone(), VIEW_STRIDES)?;
        if let [index] = &indices[..] {
            let index = self.member(index.clone(), "global").unwrap_or_else(|_| index.clone());
            if let Ok(coordinates) = self.member(index, COORDINATES) {
                indices = self.axes(&coordinates)?;
            }
        }
        let strides = self.axes(&strides)?;
        if strides.len() != indices.len() {
            return invalid(format!("`{}` takes {} indices", view.ty, strides.len()));
        }
        let mut linear = Expression::constant(Scalar::I64, 0);
        for (index, stride) in indices.into_iter().zip(strides) {
            let term = Expression::binary(
                Operator::Mul,
                integer(index)?.converted(Scalar::I64),
                stride.converted(Scalar::I64),
            );
            linear = Expression::binary(Operator::Add, linear, term);
        }
        self.index(self.member(view, VIEW_DATA)?, linear)
    }

    /// Applies `[first][second]…`, of which a view takes as many as it has axes.
    pub(super) fn index_in_turn(
        &self,
        mut base: Expression,
        mut indices: Vec<Expression>,
    ) -> Result<Expression, Error> {
        while let Some(first) = indices.first() {
            let strides = self.member(base.clone(), VIEW_STRIDES).ok().filter(|_| first.ty.scalar().is_some());
            base = match strides.map_or(Ok(0), |strides| self.axes(&strides).map(|axes| axes.len()))? {
                rank @ 2.. => self.view_element(base, indices.drain(..rank.min(indices.len())).collect())?,
                _ => self.index(base, indices.remove(0))?,
            };
        }
        Ok(base)
    }

    /// `extent.size()`
    pub(super) fn extent_size(&self, extent: Expression) -> Option<Expression> {
        let lengths = self.axes(&self.member(extent, COORDINATES).ok()?).ok()?.into_iter();
        lengths
            .map(|length| length.converted(Scalar::U32))
            .reduce(|all, next| Expression::binary(Operator::Mul, all, next))
    }

    fn axes(&self, array: &Expression) -> Result<Vec<Expression>, Error> {
        let rank = array.ty.dimensions().1.first().copied().flatten().unwrap_or(0).min(128);
        (0..rank).map(|axis| self.index(array.clone(), Expression::constant(Scalar::I64, axis))).collect()
    }
}
