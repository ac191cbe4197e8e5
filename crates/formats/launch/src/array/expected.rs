//! An array as the values that a buffer should hold, each in the form that the debugger gives the element.

use lanewise_symbols::{Scalar, Symbols, Type};
use serde_json::Value;

use super::fit::{bits_at, in_order_of, is_bfloat16_bits, shape_in_elements};
use super::{Array, Contents};
use crate::Error;
use crate::error::fail;
use crate::layout::{Leaf, MAX_TYPE_DEPTH, flat_members, leaves, positional};
use crate::number::{Number, float_bits, float_of};

/// Takes the numbers in the order of the element's leaves.
fn value_of(symbols: &Symbols, ty: &Type, numbers: &mut dyn Iterator<Item = Number>, depth: usize) -> Option<Value> {
    let mut list = |of: &Type, length: u64| (0..length).map(|_| value_of(symbols, of, numbers, depth + 1)).collect();
    match ty.plain() {
        _ if depth > MAX_TYPE_DEPTH => None,
        Type::Pointer { .. } => None,
        Type::Array { of, length } => list(of, length.unwrap_or(0)),
        Type::Vector { of, lanes } => list(&Type::Scalar(*of), (*lanes).into()),
        // It shows as a float, and not as its one member.
        Type::Record { name, .. } if name.starts_with("__nv_fp8_") => Some(numbers.next()?.value()),
        Type::Record { id, .. } => {
            let members = positional(flat_members(symbols, *id)).into_iter();
            Some(
                members
                    .filter_map(|member| Some((member.name, value_of(symbols, &member.ty, numbers, depth + 1)?)))
                    .collect(),
            )
        }
        // No kernel could store more than the nearest value of so narrow a type.
        Type::Scalar(narrow @ (Scalar::F16 | Scalar::Bf16)) => {
            Some(Number::Float(float_of(*narrow, float_bits(*narrow, numbers.next()?.float()))).value())
        }
        other => other.scalar().and_then(|_| numbers.next()).map(Number::value),
    }
}

fn numbers_in_elements(bytes: &[u8], stride: usize, leaves: &[Leaf]) -> Vec<Number> {
    let number = |element: &[u8], leaf: &Leaf| {
        let Some(field) = leaf.bits else {
            return Number::from_bits(leaf.scalar, bits_at(element, leaf.offset, leaf.scalar));
        };
        let at_top = bits_at(element, leaf.offset, Scalar::U64) >> field.shift << (64 - field.width);
        let unused = 64 - field.width;
        Number::Integer(if leaf.scalar.is_signed() {
            (at_top as i64 >> unused).into()
        } else {
            (at_top >> unused).into()
        })
    };
    bytes.chunks_exact(stride).flat_map(|element| leaves.iter().map(move |leaf| number(element, leaf))).collect()
}

/// Whether one shape only splits some extents of the other, so that both number the elements alike.
fn agree(one: &[u64], other: &[u64]) -> bool {
    let strides = |shape: &[u64]| (1..shape.len()).map(|at| shape[at..].iter().product()).collect::<Vec<u64>>();
    let splits = |fine: &[u64], coarse: &[u64]| {
        let whole: u64 = fine.iter().product();
        strides(coarse).iter().all(|stride| [1, whole].contains(stride) || strides(fine).contains(stride))
    };
    splits(one, other) || splits(other, one)
}

impl Array {
    fn numbers_for(&self, symbols: &Symbols, element: &Type, leaves: &[Leaf], length: u64) -> Vec<Number> {
        let stride = element.bytes().max(1) as usize;
        match &self.contents {
            Contents::Written(numbers) => numbers.clone(),
            Contents::Raw(bytes) => numbers_in_elements(bytes, stride, leaves),
            Contents::Items { bytes, .. }
                if self.has_layout_of(leaves, stride) && bytes.len() as u64 == length * stride as u64 =>
            {
                numbers_in_elements(bytes, stride, leaves)
            }
            Contents::Items { columns, item_bytes, bytes } => {
                let columns = in_order_of(columns, symbols, element);
                let saved =
                    bytes.chunks_exact(*item_bytes).flat_map(|item| columns.iter().map(move |column| (item, column)));
                let numbers = saved.zip(leaves.iter().cycle()).map(|((item, column), leaf)| {
                    let scalar = if is_bfloat16_bits(column.scalar, leaf.scalar) { leaf.scalar } else { column.scalar };
                    Number::from_bits(scalar, bits_at(item, column.offset, scalar))
                });
                numbers.collect()
            }
        }
    }

    /// For a whole buffer of this `shape`. The array's numbers may be of any type.
    pub fn expected(&self, symbols: &Symbols, element: &Type, shape: &[u64]) -> Result<Vec<Value>, Error> {
        let leaves = leaves(symbols, element);
        let length: u64 = shape.iter().product();
        let numbers = self.numbers_for(symbols, element, &leaves, length);
        if leaves.is_empty() || numbers.len() as u64 != length * leaves.len() as u64 {
            let each = if leaves.len() == 1 { String::new() } else { format!(" of {} numbers each", leaves.len()) };
            fail!("the expected array's shape is {:?}, and the buffer has {length} elements{each}", self.shape);
        }
        let own_shape = shape_in_elements(self.shape.clone(), length);
        if own_shape.iter().product::<u64>() == length && !agree(&own_shape, shape) {
            let help = if own_shape.iter().rev().eq(shape) { "; it may be transposed" } else { "" };
            fail!("the expected array's shape is {own_shape:?}, and the buffer's is {shape:?}{help}");
        }
        let elements = numbers.chunks(leaves.len());
        Ok(elements
            .map(|numbers| value_of(symbols, element, &mut numbers.iter().copied(), 0).unwrap_or_default())
            .collect())
    }
}
