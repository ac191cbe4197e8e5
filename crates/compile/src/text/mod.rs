//! Finds places in C and C++ text. Never says what they mean.

pub(crate) mod outline;
pub(crate) mod tokens;
