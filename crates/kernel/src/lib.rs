//! The one way from a program to a run: read it, plan a kernel, and give a launch to an engine.
//! The daemon, the commands, capture and the tests all come through here, so none can skip a step.

#![forbid(unsafe_code)]

mod admit;
mod compiled;
mod device;

pub use compiled::{Compiled, Error, Kernel};
pub use device::Device;
pub use lanewise_cuda_engine::Residence;
use lanewise_program::Program;
use lanewise_symbols::Line;

/// A message behind its place in the source, where it has one: `blur.cu:14: …`.
fn at_line(program: &Program, line: Option<Line>, message: impl std::fmt::Display) -> String {
    let place = line.and_then(|line| Some((program.files.get(line.file.0 as usize)?, line.number)));
    match place {
        Some((file, number)) => format!("{}:{number}: {message}", file.name),
        None => message.to_string(),
    }
}
