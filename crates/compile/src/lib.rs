//! Turns sources and options into a [`Program`]. A compiler sees only a private copy of the sources and options from
//! an allow-list, so the result depends on their content alone, and is cached by it.

mod adopt;
pub mod amp;
mod cache;
mod compilation;
mod cuda;
mod diagnostic;
mod error;
mod facts;
mod frontend;
mod includes;
mod library;
mod link;
mod opencl;
mod options;
mod outline;
mod program;
pub mod python;
mod texture;
mod tokens;
mod toolchain;
mod unit;
mod workspace;

pub use adopt::{Build, adopt, shaping_options};
pub use compilation::Compilation;
pub use cuda::{Release, install_headers, nvcc_debug_flags};
pub use diagnostic::{Diagnostic, DiagnosticLevel};
pub use error::Error;
pub use facts::{Inquiry, answer, take_facts};
use lanewise_program::Program;
pub use lanewise_program::Target;
pub use opencl::opencl_vendor_build;
pub use toolchain::{Progress, Tool, cache_folder, find_tool, require_tool};
pub use unit::{MAX_SOURCE_BYTES, MAX_SOURCE_FILES, Unit, language_of};

/// Gives the cached program, or else compiles it in this process, first installing the compiler if need be.
pub fn compile(unit: &Unit, target: &Target, progress: Progress) -> Result<Program, Error> {
    let compilation = Compilation::new(unit.clone(), target)?;
    if let Some(program) = compilation.cached() {
        return Ok(program);
    }
    let tool = require_tool(unit.language, progress)?;
    progress(&format!("compiling {}", unit.main));
    let program = compilation.run(&tool)?;
    compilation.keep(&program);
    Ok(program)
}
