//! The address space of a launch, and the global memory in it.

mod global;
mod heap;
mod map;
mod overlay;

pub use global::Global;
pub use heap::Heap;
pub use map::{
    AddressMap, FIRST_LOCAL, GRID_WORKSPACE, GRID_WORKSPACE_BYTES, MAX_LOCAL_BYTES, RESERVED_SHARED, Store, Target,
    local_address, space_of, window_start,
};
pub use overlay::{Extents, Footprint, Overlay};

/// Memory is tracked in lines with one bit of a `u128` for each byte.
const LINE_BYTES: usize = 128;

/// The bits of a run of 1 to 128 bytes in a line.
#[inline(always)]
fn byte_mask(start: usize, bytes: usize) -> u128 {
    u128::MAX >> (LINE_BYTES - bytes) << start
}
