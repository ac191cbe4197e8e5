//! Lays an array's numbers out as a buffer's elements, member by member. No number changes its type.

use lanewise_symbols::{Scalar, Symbols, Type};

use super::{Array, Column, Contents};
use crate::Error;
use crate::encode::scalar_bits;
use crate::error::fail;
use crate::layout::{Leaf, flat_members, leaves, positional, put};

/// A buffer's bytes, and their shape in elements.
pub(crate) struct Fitted {
    pub bytes: Vec<u8>,
    pub shape: Vec<u64>,
}

/// NumPy has no bfloat16, so people save its bits.
pub(super) fn is_bfloat16_bits(saved: Scalar, wanted: Scalar) -> bool {
    wanted == Scalar::Bf16 && matches!(saved, Scalar::U16 | Scalar::I16)
}

fn dtype_name(scalar: Scalar) -> String {
    let kind = match scalar {
        Scalar::Bool => return "bool".into(),
        Scalar::Bf16 => "bfloat",
        _ if scalar.is_float() => "float",
        _ if scalar.is_signed() => "int",
        _ => "uint",
    };
    format!("{kind}{}", scalar.bytes() * 8)
}

/// A record's fields go by name where the struct has the same names, and otherwise by position.
pub(super) fn in_order_of(columns: &[Column], symbols: &Symbols, element: &Type) -> Vec<Column> {
    let mut columns = columns.to_vec();
    if let Type::Record { id, .. } = element.plain() {
        let members = positional(flat_members(symbols, *id));
        let place = |column: &Column| members.iter().position(|member| member.name == column.field);
        if columns.iter().all(|column| place(column).is_some()) {
            columns.sort_by_key(place);
        }
    }
    columns
}

pub(super) fn bits_at(bytes: &[u8], offset: usize, scalar: Scalar) -> u64 {
    bytes.iter().skip(offset).take(scalar.bytes() as usize).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Without the innermost extents, which lie inside an element.
pub(super) fn shape_in_elements(mut shape: Vec<u64>, length: u64) -> Vec<u64> {
    while length > 0 && shape.iter().product::<u64>() > length {
        shape.pop();
    }
    shape
}

impl Array {
    /// Whether the items already lie as the elements do, with their padding: (N, 4) for a `float3`, or a record that
    /// leaves out a struct's pointers.
    pub(super) fn has_layout_of(&self, leaves: &[Leaf], stride: usize) -> bool {
        let Contents::Items { columns, item_bytes, .. } = &self.contents else { return false };
        let inner_sizes = self.shape.iter().skip(1).rev().scan(columns.len() as u64, |size, extent| {
            *size = size.saturating_mul(*extent);
            Some(*size)
        });
        let counts_leaves = inner_sizes.chain([columns.len() as u64]).any(|size| size == leaves.len() as u64);
        let is_at_a_leaf = |column: &Column| {
            let mut here = leaves.iter().filter(|leaf| leaf.offset == column.offset);
            here.any(|leaf| leaf.scalar == column.scalar || leaf.bits.is_some())
        };
        match self.scalar() {
            Some(scalar) => !counts_leaves && leaves.iter().all(|leaf| leaf.scalar == scalar),
            None => !counts_leaves && *item_bytes == stride && columns.iter().all(is_at_a_leaf),
        }
    }

    pub(crate) fn fit(self, name: &str, symbols: &Symbols, element: &Type) -> Result<Fitted, Error> {
        let leaves = leaves(symbols, element);
        let stride = element.bytes() as usize;
        let is_laid_out = leaves.is_empty() || self.has_layout_of(&leaves, stride);
        let is_dense = leaves.len() == 1 && leaves[0].bits.is_none() && leaves[0].scalar.bytes() == stride as u64;
        let room_for = |n_numbers: usize| {
            if leaves.is_empty() || !n_numbers.is_multiple_of(leaves.len()) {
                fail!("each {element} of `{name}` holds {} numbers, and its file has {n_numbers}", leaves.len());
            }
            Ok(vec![0; n_numbers / leaves.len() * stride])
        };
        let places = (0..).flat_map(|index| leaves.iter().map(move |leaf| (index, leaf)));
        let bytes = match self.contents {
            Contents::Raw(bytes) => bytes,
            Contents::Items { bytes, .. } if is_laid_out => bytes,
            Contents::Items { columns, item_bytes, bytes } => {
                let columns = in_order_of(&columns, symbols, element);
                check_types(name, element, &columns, &leaves)?;
                if is_dense && item_bytes == stride * columns.len() {
                    bytes
                } else {
                    let mut out = room_for(bytes.len() / item_bytes * columns.len())?;
                    let items = bytes.chunks_exact(item_bytes);
                    let numbers =
                        items.flat_map(|item| columns.iter().map(|column| bits_at(item, column.offset, column.scalar)));
                    for (bits, (index, leaf)) in numbers.zip(places) {
                        put(&mut out[index * stride + leaf.offset..], leaf.scalar.bytes(), leaf.bits, bits);
                    }
                    out
                }
            }
            Contents::Written(numbers) => {
                let mut out = room_for(numbers.len())?;
                for (number, (index, leaf)) in numbers.into_iter().zip(places) {
                    let ty = leaf.scalar.into();
                    let bits = scalar_bits(&format!("{name}[{index}]"), &ty, leaf.scalar, leaf.bits, &number.value())?;
                    put(&mut out[index * stride + leaf.offset..], leaf.scalar.bytes(), leaf.bits, bits);
                }
                out
            }
        };
        if !bytes.len().is_multiple_of(stride) {
            fail!("the file for `{name}` has {} bytes, and each {element} takes {stride}", bytes.len());
        }
        Ok(Fitted { shape: shape_in_elements(self.shape, (bytes.len() / stride) as u64), bytes })
    }
}

fn check_types(name: &str, element: &Type, columns: &[Column], leaves: &[Leaf]) -> Result<(), Error> {
    if !columns[0].field.is_empty() && columns.len() != leaves.len() {
        fail!(
            "each {element} of `{name}` holds {} numbers, and each record of its file {}",
            leaves.len(),
            columns.len()
        );
    }
    let mut pairs = columns.iter().cycle().zip(leaves);
    match pairs.find(|(column, leaf)| column.scalar != leaf.scalar && !is_bfloat16_bits(column.scalar, leaf.scalar)) {
        None => Ok(()),
        Some((column, leaf)) => {
            let [saved, wanted] = [column.scalar, leaf.scalar].map(dtype_name);
            match column.field.as_str() {
                "" => {
                    fail!("`{name}` holds {element}, but its file holds {saved}; save it with `.astype(\"{wanted}\")`")
                }
                field => {
                    fail!("`{name}` holds {element}, but its file has {saved} for `{field}`; save that as {wanted}")
                }
            }
        }
    }
}
