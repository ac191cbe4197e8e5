//! One launch of one kernel: its shape, its arguments and the memory before it. Never changes once made.

mod model;

pub use model::{Allocation, Argument, DEFAULT_FUEL, Dim3, Launch};
