//! The command line. Results go to standard output, and everything else to standard error.

mod admin;
mod build;
mod check;
pub mod client;
mod dap;
mod doctor;
mod init;
mod print;
mod report;
mod run;
mod serve;
mod session;
pub mod spinner;
mod suppressions;
mod test;
mod why;

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// Errors were found, or an expectation failed.
const FOUND_ERRORS: u8 = 1;
/// The command could not do its job.
const COULD_NOT: u8 = 2;

/// A debugger for GPU kernels that steps both ways, with every lane in one table.
#[derive(Parser)]
#[command(
    name = "lanewise",
    version,
    after_help = "Examples:
  lanewise demo                  Open a buggy kernel in the browser
  lanewise run app.cu            Run a program, and record its kernels
  lanewise check launch.toml     Look for races, bad accesses and the first NaN
  lanewise debug launch.toml     Record a launch and print its link

LANEWISE_URL and LANEWISE_TOKEN point a command at a daemon."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Set up what is missing, serve, and print a link to a buggy example
    Demo(session::Demo),
    /// Write a launch file from a kernel's signature
    Init(init::Init),
    /// Record a launch as a session, and print its link
    Debug(session::Debug),
    /// Run a whole program, and make a session of the launches that it keeps
    Run(run::Run),
    /// Run any build, and record its nvcc commands for `lanewise run`
    Build(build::Build),
    /// Run every check on a launch, and print the findings
    Check(check::Check),
    /// Check the [[expect]] tables of launch files
    Test(test::Test),
    /// Print expressions at a line, for every thread of a block
    Print(print::Print),
    /// Follow an element of a session's output back to where its value began
    Why(why::Why),
    /// List the sessions, newest first
    Sessions(why::Sessions),
    /// Save a session as one file
    Export(session::Export),
    /// Make a session from an exported file, and print its link
    Import(session::Import),
    /// Speak the Debug Adapter Protocol on standard input and output, for an editor
    #[command(after_help = "Example:\n  An editor runs `lanewise dap`, and launches {\"program\": \"launch.toml\"}")]
    Dap,
    /// Run the daemon
    Serve(serve::Serve),
    /// Print a link that signs a browser in, once
    SignIn(serve::SignIn),
    /// Find the compilers, or install them without root
    Setup(doctor::Setup),
    /// Say what works here, and how to mend what does not
    Doctor,
    /// Manage the people of a data folder
    People(admin::People),
    /// Manage personal tokens
    Token(admin::Tokens),
    /// Copy a data folder, even while it is being served
    Backup(admin::Backup),
    /// Make a data folder from a backup
    Restore(admin::Restore),
    /// Apply the retention rule, and delete the files that no session needs
    Gc(admin::Gc),
    /// Print the API's OpenAPI document
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Do the one job in a folder that a daemon made
    #[command(hide = true)]
    Worker {
        folder: PathBuf,
        /// End when standard input does
        #[arg(long)]
        tethered: bool,
    },
}

pub fn main() -> ExitCode {
    run(Arguments::parse().command).unwrap_or_else(|error| {
        // A reader such as `head` has had all that it wants.
        if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            eprintln!("error: {error:#}");
        }
        ExitCode::from(COULD_NOT)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Check(check) => return check.run(),
        Command::Run(run) => return run.run(),
        Command::Build(build) => return build.run(),
        Command::Test(test) => return test.run(),
        Command::Setup(setup) => return setup.run(),
        Command::Doctor => return doctor::doctor(),
        Command::Demo(demo) => demo.run()?,
        Command::Init(init) => init.run()?,
        Command::Debug(debug) => debug.run()?,
        Command::Print(print) => print.run()?,
        Command::Why(why) => why.run()?,
        Command::Sessions(sessions) => sessions.run()?,
        Command::Export(export) => export.run()?,
        Command::Import(import) => import.run()?,
        Command::Dap => dap::run()?,
        Command::Serve(serve) => serve.run()?,
        Command::SignIn(sign_in) => sign_in.run()?,
        Command::People(people) => people.run()?,
        Command::Token(tokens) => tokens.run()?,
        Command::Backup(backup) => backup.run()?,
        Command::Restore(restore) => restore.run()?,
        Command::Gc(gc) => gc.run()?,
        Command::Openapi => print_json(&crate::api::document())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lanewise", &mut script);
            std::io::stdout().write_all(&script)?;
        }
        Command::Worker { folder, tethered } => crate::worker::main(&folder, tethered)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// A shell gives a death by a signal the same number.
fn exit_code_of(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// `1 error`, `2 errors`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
