//! Makes a launch whole, from its kernel, its arguments and the memory that it can reach.

pub mod configuration;
pub mod frees;
pub mod gather;
pub mod kernel;
pub mod places;
