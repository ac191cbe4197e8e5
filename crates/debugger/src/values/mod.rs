//! Reads expressions and memory from a trace, as one thread can know them at one point.

pub mod evaluator;
pub mod machine;
mod plain_g;
pub mod tensor;
pub mod view;
