//! `lanewise check`. It records only what a finding needs in order to be told.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use lanewise_debugger::{Recorder, Severity};
use lanewise_launch::Spec;
use lanewise_trace::{Checks, Request};

use super::spinner::Spinner;
use super::suppressions::SuppressionFile;
use super::{FOUND_ERRORS, print_json, report};
use crate::device::{Choice, EngineName};
use crate::kernel::sampled_blocks;
use crate::local::{Local, folder_of};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum CheckName {
    All,
    /// Bounds, alignment, asserts and hangs, which are always on
    Bounds,
    Nan,
    Races,
    Uninitialized,
    /// Divergent barriers and bad warp masks
    Sync,
}

#[derive(clap::Args)]
#[command(after_help = "Exits 0 when clean or with warnings alone, 1 for errors, and 2 when it could not check.

Examples:
  lanewise check launch.toml
  lanewise check launch.toml --engine sim --checks races,nan --json")]
pub struct Check {
    launch: PathBuf,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    known: SuppressionFile,
    /// Which checks to run
    #[arg(long, value_delimiter = ',', default_value = "all")]
    checks: Vec<CheckName>,
    /// Print the findings and what was checked as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let suppressions = self.known.read()?;
        let spinner = Spinner::default();
        let local =
            Local::open(&Spec::read(&self.launch)?, folder_of(&self.launch), &self.choice, &|line| spinner.say(line))?;
        drop(spinner);
        local.ready.debugger.suppress(&suppressions);
        local.record(&self.request(&local))?;
        let overview = local.ready.debugger.overview(&local)?;
        if self.json {
            print_json(&overview)?;
        } else {
            let mut out = std::io::BufWriter::new(std::io::stdout().lock());
            overview
                .findings
                .iter()
                .try_for_each(|finding| report::write_finding(&mut out, finding, &local.ready.program))?;
            report::write_summary(&mut out, &overview)?;
            out.flush()?;
        }
        let has_errors = overview.findings.iter().any(|finding| finding.severity == Severity::Error);
        Ok(if has_errors { FOUND_ERRORS.into() } else { ExitCode::SUCCESS })
    }

    fn request(&self, local: &Local) -> Request {
        let wants = |name| self.checks.contains(&name) || self.checks.contains(&CheckName::All);
        let checks = Checks {
            nan: wants(CheckName::Nan),
            races: wants(CheckName::Races),
            uninitialized: wants(CheckName::Uninitialized),
            sync: wants(CheckName::Sync),
        };
        let needs_traces =
            local.device.engine != EngineName::Sim && (checks.races || checks.uninitialized || checks.sync);
        let traced_blocks = if needs_traces { sampled_blocks(&local.ready.launch) } else { Vec::new() };
        // The first fault's trace lets its finding name the element and the values.
        Request {
            traced_blocks,
            trace_first_fault: true,
            checks,
            compare_unprobed: wants(CheckName::All),
            ..Request::default()
        }
    }
}
