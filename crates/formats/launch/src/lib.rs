//! One launch of one kernel: its shape, its arguments and the memory before it. Never changes once made.
//! A launch file becomes a launch by being bound to the kernel's own types, so nothing in it is guessed.

#![forbid(unsafe_code)]

mod array;
mod bind;
mod check;
mod draft;
mod encode;
mod error;
mod history;
mod image;
mod kernel;
mod layout;
mod model;
mod number;
mod oclgrind;
mod results;
mod shape;
mod signature;
mod spec;
mod tensor_map;
pub mod upgrade;

pub use array::Array;
pub use bind::DEFAULT_MAX_BYTES;
pub use draft::launch_file_for;
pub use encode::{Binding, ReadFile};
pub use error::{Error, check_keys, nearest};
pub use history::{BufferUse, History, ProgramStep, RacePlace, RaceSide, StepWork, StreamRace};
pub use image::Image;
pub use kernel::find_kernel;
pub use model::{Allocation, Argument, Dim3, Freed, Launch, Permission, Places};
pub use results::Results;
pub use signature::{Field, Form, Signature};
pub use spec::Spec;
pub use tensor_map::TensorMap;
