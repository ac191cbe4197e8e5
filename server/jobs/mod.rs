//! Work that needs a worker. A job is one request, from its first wait for a device to its reply.

mod desk;
mod job;
mod process;
mod queue;
mod runner;
mod slurm;
mod warm;

pub use job::{Job, JobState, JobStatus, Jobs};
pub use queue::{Queue, Room, Turn};
pub use runner::Runner;
