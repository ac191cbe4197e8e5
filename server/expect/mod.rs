//! A launch file's `[[expect]]` tables. What could not be observed never counts as met.

mod judge;
mod read;

pub use judge::judge;
pub use read::{Expectation, Line};
