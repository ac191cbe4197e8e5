//! What a step of a trace moved, in the source's names, and where that came from.

pub mod naming;
pub mod slice;
pub mod witness;
