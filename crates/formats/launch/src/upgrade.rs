//! The shapes that released launches have.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Allocation, Argument, Dim3, Launch, Places};

#[derive(Deserialize)]
pub struct Launch2 {
    kernel: String,
    grid: Dim3,
    block: Dim3,
    dimensions: u32,
    global_offset: [u64; 3],
    dynamic_shared_bytes: u32,
    arguments: Vec<Argument>,
    allocations: Vec<Allocation>,
    variables: BTreeMap<String, Vec<u8>>,
    places: Places,
    fuel: u32,
}

impl From<Launch2> for Launch {
    fn from(old: Launch2) -> Self {
        Self {
            dimensions: old.dimensions,
            global_offset: old.global_offset,
            dynamic_shared_bytes: old.dynamic_shared_bytes,
            arguments: old.arguments,
            allocations: old.allocations,
            variables: old.variables,
            places: old.places,
            // Its later runs must stop where its kept ones did.
            fuel: Some(old.fuel),
            ..Self::new(&old.kernel, old.grid, old.block)
        }
    }
}
