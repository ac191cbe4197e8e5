//! Runs piglit's OpenCL execution tests on lanewise's engines, with every probe and check switched on.
//! The tests are unpacked from Debian's package when first needed, and are no part of this repository.

mod argument;
mod case;
mod run;
mod suite;

pub use run::{Outcome, Runner, Verdict};
pub use suite::{files, unpacked};
