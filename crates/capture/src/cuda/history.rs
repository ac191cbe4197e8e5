//! What explains a pointer that is into no allocation.

use std::collections::HashMap;
use std::ops::Range;

use lanewise_launch::Launch;

use crate::copy::frees::Frees;

#[derive(Default)]
pub struct History {
    pub frees: Frees,
    /// Whether some kernel so far could call `malloc`.
    pub has_heap: bool,
    /// By context. One is empty where it was not found.
    pub heaps: HashMap<u64, Range<u64>>,
}

impl History {
    pub fn add_to(&self, launch: &mut Launch, context: u64) {
        self.frees.add_to(launch);
        let Some(heap) = self.heaps.get(&context) else { return };
        if let Some(allocation) = launch.allocations.iter_mut().find(|allocation| allocation.addresses() == *heap) {
            allocation.name = "device heap".into();
            launch.places.heap = Some(heap.clone());
        }
    }
}
