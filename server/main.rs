//! The one program: the command line, the daemon, and the daemon's workers.

mod allocator;
mod api;
mod app;
mod cli;
mod config;
mod daemon;
mod device;
mod events;
mod examples;
mod expect;
mod jobs;
mod kernel;
mod local;
mod pages;
mod problem;
mod sessions;
mod store;
mod worker;

fn main() -> std::process::ExitCode {
    cli::main()
}
