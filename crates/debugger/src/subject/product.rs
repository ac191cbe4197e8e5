//! The matrices of an instruction that multiplies them, and how each lies in a warp's lanes.

use std::ops::Range;

use lanewise_plan::{Action, GroupProduct, Site};
use lanewise_ptx::op::{self, Fragment, GroupMatrix, Layout, Matrix, Op, Role};
use lanewise_ptx::{Operand, Register};

use super::Subject;

/// One matrix, of which each lane holds some elements in an operand's registers.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub operand: &'a Operand,
    pub layout: Layout,
}

/// `d = a * b + c`
pub struct Product<'a> {
    pub a: Held<'a>,
    pub b: Held<'a>,
    pub c: Held<'a>,
    pub d: Held<'a>,
    /// For a `wgmma`, the predicate or the literal that says whether `c` is added.
    pub accumulates: Option<&'a Operand>,
}

impl<'a> Held<'a> {
    fn per_register(&self) -> u32 {
        (32 / self.layout.element().bits()).max(1)
    }

    /// The register or the literal that has one of a lane's elements, and how many bits up it is.
    pub fn part_with(&self, index: u32) -> Option<(&'a Operand, u32)> {
        let part = self.operand.elements().get((index / self.per_register()) as usize)?;
        Some((part, index % self.per_register() * self.layout.element().bits()))
    }

    pub fn elements_in(&self, register: Register) -> Option<Range<u32>> {
        let at = self.operand.elements().iter().position(|part| part.register() == Some(register))? as u32;
        Some(at * self.per_register()..(at + 1) * self.per_register())
    }
}

impl Subject {
    pub fn product_at(&self, site: Site) -> Option<Product<'_>> {
        let Action::Sync(sync) = &self.plan.step(site).action else { return None };
        if let Op::GroupMatrix(GroupMatrix::Product(product)) = sync.instruction.op() {
            let planned = GroupProduct::of(&sync.instruction)?;
            let layouts = planned.layouts(product)?;
            let operands = [planned.a, planned.b, planned.c, planned.own.first()?];
            let [a, b, c, d] = [0, 1, 2, 3].map(|index| Held { operand: operands[index], layout: layouts[index] });
            return Some(Product { a, b, c, d, accumulates: Some(planned.accumulates) });
        }
        let Op::Matrix(Matrix::Product(op::Product { shape, a, b, c, d, .. })) = sync.instruction.op() else {
            return None;
        };
        let held = |index: usize, role, element| {
            let layout = Layout::of(Fragment { role, shape, element })?;
            Some(Held { operand: sync.instruction.operands.get(index)?, layout })
        };
        Some(Product {
            a: held(1, Role::A, a)?,
            b: held(2, Role::B, b)?,
            c: held(3, Role::Accumulator, c)?,
            d: held(0, Role::Accumulator, d)?,
            accumulates: None,
        })
    }
}
