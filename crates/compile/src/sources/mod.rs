//! The files of a compile: gathering them from disk, and packing them with its PTX. Runs no compiler.

pub(crate) mod files;
pub(crate) mod host_libraries;
pub(crate) mod includes;
mod library;
pub(crate) mod preprocessor;
pub(crate) mod program;
pub(crate) mod unit;
