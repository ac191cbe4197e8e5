//! One warp's quarter of a `wgmma`, from the chunks of shared memory that the plan has loaded for it.

use lanewise_plan::GroupProduct;
use lanewise_ptx::Instruction;
use lanewise_ptx::op::{self, Element, Fragment, Role, Shape};

use super::tensor::{Places, Product};
use super::{Collective, Layout};

const WARP_ROWS: u32 = 16;
const CHUNK_BITS: u32 = 128;

/// Where the elements of a factor's chunks go, in a matrix of so many lines along `k`.
fn in_chunks(element: Element, n_lines: u32, k: u32, is_transposed: bool) -> Places {
    let per_chunk = CHUNK_BITS / element.bits();
    let n_chunks = n_lines * k / per_chunk;
    let index = |at: u32, lane: usize| {
        // Lanes past the last chunk repeat it.
        let chunk = (at / per_chunk * 32 + lane as u32).min(n_chunks - 1);
        let within = at % per_chunk;
        (if is_transposed { (chunk / k * per_chunk + within) * k + chunk % k } else { chunk * per_chunk + within })
            as u16
    };
    let indices = (0..n_chunks.div_ceil(32) * per_chunk).map(|at| std::array::from_fn(|lane| index(at, lane)));
    Places { element, indices: indices.collect() }
}

/// Tiles of eight columns, side by side, each as `mma` has it.
fn accumulator(element: Element, n: u32) -> Places {
    let index = |at: u32, lane: u32| ((lane / 4 + at / 2 % 2 * 8) * n + at / 4 * 8 + lane % 4 * 2 + at % 2) as u16;
    Places { element, indices: (0..n / 2).map(|at| std::array::from_fn(|lane| index(at, lane as u32))).collect() }
}

/// Its first operand row says whether to accumulate. A, B and C follow.
pub fn product(instruction: &Instruction, product: op::Product, operands: &GroupProduct) -> Option<Collective> {
    let op::Product { shape: Shape { n, k, .. }, a, b, c, d, .. } = product;
    if k * a.bits() != 2 * CHUNK_BITS
        || !n.is_multiple_of(8)
        || operands.is_transposed.contains(&true) && a.bits() != 16
    {
        return None;
    }
    let places_of_a = match operands.is_a_in_chunks {
        true => in_chunks(a, WARP_ROWS, k, operands.is_transposed[0]),
        false => {
            Places::new(Layout::of(Fragment { role: Role::A, shape: Shape { m: WARP_ROWS, n: 8, k }, element: a })?)
        }
    };
    let places = [places_of_a, in_chunks(b, n, k, operands.is_transposed[1]), accumulator(c, n), accumulator(d, n)];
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
