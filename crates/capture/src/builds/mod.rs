//! How a program was built, and its sources compiled again with debug information. Never talks to the program.

pub mod binary;
pub mod confirm;
pub mod fatbin;
pub mod nvrtc;
pub mod recorder;
pub mod records;
mod search;
pub mod sources;
pub mod tools;
pub mod vendor;
