//! Turns sources and options into a [`lanewise_program::Program`]. A compiler sees only a private copy of the sources
//! and options from an allow-list, so the result depends on their content alone, and is cached by it.
//!
//! Each module uses only those in the groups above its own, and its neighbours never use each other in a circle.

#![forbid(unsafe_code)]

// What every compile needs.
mod cache;
mod diagnostic;
mod error;
mod sources;
mod text;
mod toolchain;

// Running a compiler, and adding to its PTX.
mod frontend;
mod link;
mod texture;
mod workspace;

// The languages.
mod amp;
mod cuda;
mod languages;
mod opencl;
pub mod python;

// Whole programs.
mod adopt;
mod amp_program;
mod compilation;
mod facts;

pub use adopt::{Build, adopt, compile_in_place};
pub use amp_program::{AmpProgram, build_amp};
pub use cache::{cache_folder, unpack};
pub use compilation::{Compilation, compile};
pub use cuda::{Architecture, NvccOptions, Release, install_headers, nvcc_debug_flags};
pub use diagnostic::{Diagnostic, DiagnosticLevel};
pub use error::Error;
pub use facts::{Inquiry, answer, take_facts};
pub use lanewise_program::Target;
pub use languages::{find_tool, require_tool};
pub use opencl::opencl_vendor_build;
pub use sources::unit::{MAX_SOURCE_BYTES, MAX_SOURCE_FILES, Unit, language_of};
pub use toolchain::{Progress, Tool};
