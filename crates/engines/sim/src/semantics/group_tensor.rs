//! One warp's quarter of a `wgmma`, from the chunks of shared memory that the plan has loaded for it.

use lanewise_plan::GroupProduct;
use lanewise_ptx::{Instruction, op};

use super::Collective;
use super::tensor::{Places, Product};

/// Its first operand row says whether to accumulate. A, B and C follow.
pub fn product(instruction: &Instruction, product: op::Product, operands: &GroupProduct) -> Option<Collective> {
    let op::Product { a, b, .. } = product;
    let places = operands.layouts(product)?.map(Places::new);
    let counts = [operands.a, operands.b, operands.c].map(|operand| operand.elements().len());
    if places.iter().zip(counts).any(|(places, count)| count != places.rows()) {
        return None;
    }
    let is_negated = operands.is_negated;
    let product = Product::new(product, places, [counts[0], counts[1]]);
    Some(Collective::new(instruction, &[], counts[2], move |ins, _, outs| {
        let mut matrices = product.gather(&ins[1..]);
        for (factor, element) in
            matrices.iter_mut().zip([a, b]).zip(is_negated).filter_map(|(factor, is)| is.then_some(factor))
        {
            factor.iter_mut().for_each(|bits| *bits ^= 1 << (element.bits() - 1));
        }
        if ins[0][0] == 0 {
            matrices[2].fill(0);
        }
        product.multiply(matrices, outs)
    }))
}
