//! Fills a buffer with a count or with seeded random numbers.

use lanewise_symbols::{Scalar, Type};
use rayon::prelude::*;
use serde_json::{Map, Value};

use crate::Error;
use crate::error::{fail, shown};
use crate::layout::{Leaf, put};
use crate::number::{self, Number};

const CHUNK_ELEMENTS: usize = 1 << 14;

/// A buffer being read: its name, its element type and what the launch says of it.
#[derive(Clone, Copy)]
pub(crate) struct Buffer<'a> {
    pub name: &'a str,
    pub element: &'a Type,
    pub table: &'a Map<String, Value>,
}

/// `iota` and `random` run through the numbers of each element in turn.
pub(crate) fn generate(
    Buffer { name, element, table }: Buffer,
    leaves: &[Leaf],
    bytes: &mut [u8],
) -> Result<(), Error> {
    let has_integers = leaves.iter().any(|leaf| !leaf.scalar.is_float());
    let number = |key: &str| match table.get(key).map(|value| (Number::of(value), value)) {
        None => Ok(None),
        Some((Some(number), _)) if !has_integers || number.integer().is_some() => Ok(Some(number)),
        Some((_, value)) => fail!("`{name}.{key}` must be a number that {element} can hold, not {}", shown(value)),
    };
    let whole = |number: Number| number.integer().unwrap_or(0);
    let stride = element.bytes() as usize;
    if let Some(first) = number("iota")? {
        let step = number("step")?.unwrap_or(Number::Integer(1));
        let float_first = first.float();
        let float_step = step.float();
        let first = whole(first) as u64;
        let step = whole(step) as u64;
        write_all(bytes, stride, leaves, |index, leaf| match leaf.scalar {
            Scalar::Bool => first.wrapping_add(step.wrapping_mul(index)) & 1,
            scalar if scalar.is_float() => number::float_bits(scalar, float_first + float_step * index as f64),
            _ => first.wrapping_add(step.wrapping_mul(index)),
        });
    } else if let Some(seed) = table.get("random") {
        let seed = split_mix(number::count(&format!("{name}.random"), seed, u64::MAX)?, 0);
        let min = number("min")?.unwrap_or(Number::Integer(0));
        let max = number("max")?;
        if max.is_some_and(|max| max.float() < min.float()) {
            fail!("`{name}.max` is below `{name}.min`");
        }
        write_all(bytes, stride, leaves, |index, leaf| {
            let random = split_mix(seed, index);
            if leaf.scalar.is_float() {
                let width = max.map_or(1.0, |max| max.float() - min.float());
                return number::float_bits(
                    leaf.scalar,
                    min.float() + width * (random >> 11) as f64 / (1u64 << 53) as f64,
                );
            }
            let range = number::range_of(leaf.scalar, leaf.bits.map(|bits| bits.width));
            let ends = [whole(min), max.map_or(whole(min).saturating_add(99), whole)];
            let [low, high] = ends.map(|end| end.clamp(*range.start(), *range.end()));
            (low + i128::from(random) % (high.max(low) - low + 1)) as u64
        });
    }
    Ok(())
}

fn write_all(bytes: &mut [u8], stride: usize, leaves: &[Leaf], bits_of: impl Fn(u64, &Leaf) -> u64 + Sync) {
    bytes.par_chunks_mut(stride * CHUNK_ELEMENTS).enumerate().for_each(|(number, chunk)| {
        let mut index = (number * CHUNK_ELEMENTS * leaves.len()) as u64;
        // Most buffers hold one 32-bit number in each element, and this loop becomes vector code.
        if let ([leaf @ Leaf { bits: None, .. }], (words, [])) = (leaves, chunk.as_chunks_mut())
            && stride == 4
            && leaf.scalar.bytes() == 4
        {
            return words
                .iter_mut()
                .zip(index..)
                .for_each(|(word, index)| *word = (bits_of(index, leaf) as u32).to_le_bytes());
        }
        for place in chunk.chunks_mut(stride) {
            for leaf in leaves {
                put(&mut place[leaf.offset..], leaf.scalar.bytes(), leaf.bits, bits_of(index, leaf));
                index += 1;
            }
        }
    });
}

/// Memory is slowest when it is first touched, so the cores share that.
pub(crate) fn repeat(element: &[u8], length: usize) -> Vec<u8> {
    let pattern = element.repeat(length.min(CHUNK_ELEMENTS));
    let mut bytes = vec![0; element.len() * length];
    bytes.par_chunks_mut(pattern.len().max(1)).for_each(|chunk| chunk.copy_from_slice(&pattern[..chunk.len()]));
    bytes
}

/// SplitMix64, whose stream is fixed for ever: a saved test depends on it.
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}
