//! Pointers to functions, to variables and into the heap outlive a launch, so a captured one says where those were.

use std::collections::BTreeMap;
use std::ops::Range;

use lanewise_launch::{Launch, Places};
use lanewise_ptx::{Initializer, Variable};

use super::gather::holds;
use super::kernel::Kernel;

pub fn has_addresses(variable: &Variable) -> bool {
    variable.initial.iter().any(|element| matches!(element, Initializer::Address { .. }))
}

/// A variable's bytes when its module is loaded.
pub fn first_bytes(variable: &Variable, addresses: &BTreeMap<String, u64>) -> Vec<u8> {
    let mut bytes = vec![0; variable.bytes() as usize];
    for (element, initial) in bytes.chunks_mut(variable.ty.bytes() as usize).zip(&variable.initial) {
        let bits = match initial {
            Initializer::Bits(bits) => *bits,
            Initializer::Address { symbol, offset, byte, .. } => {
                addresses.get(symbol).map_or(0, |start| start.wrapping_add_signed(*offset)) >> (8 * byte.unwrap_or(0))
            }
        };
        element.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, value)| *byte = value);
    }
    bytes
}

/// Leaves the choice to the engine where nothing points to these places, which lets a GPU run the kernel unprobed too.
pub fn drop_if_unused(kernel: &Kernel, launch: &mut Launch) {
    let bytes =
        |name: &str| kernel.compiled.variables().find(|variable| variable.name == name).map_or(0, Variable::bytes);
    let symbols = launch.places.symbols.iter().map(|(name, &address)| address..address + bytes(name) + 1);
    let ranges: Vec<Range<u64>> = symbols.chain(launch.places.heap.clone()).collect();
    let all = ranges.iter().map(|range| range.start).min().unwrap_or(0)
        ..ranges.iter().map(|range| range.end).max().unwrap_or(0);
    if all.is_empty() || !holds(launch, |word| all.contains(&word) && ranges.iter().any(|range| range.contains(&word)))
    {
        launch.places = Places::default();
    }
}
