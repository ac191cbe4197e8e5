//! Work that needs a worker. A job is one request, from its first wait for a device to its reply.

mod job;
mod process;
mod queue;
mod runner;
mod slurm;

pub use job::{Job, JobState, JobStatus, Jobs};
pub use runner::{Inputs, Runner};
