//! The conformance command. Each file runs in a process of its own, so that a crash is counted rather than fatal.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use lanewise_conformance::{Outcome, Runner, Verdict, files, unpacked};
use lanewise_kernel::Device;
use lanewise_trace::Engine;
use rayon::prelude::*;

/// Marks an outcome among whatever a kernel or a driver prints.
const MARK: &str = "outcome: ";
const REQUIRED_SHARE: f64 = 0.98;

/// Runs piglit's OpenCL execution tests. Fails on a crash, or when under 98% of the cases that can pass do.
#[derive(Parser)]
struct Options {
    /// Runs on the OpenCL device with this index, not on the simulator.
    #[arg(long)]
    device: Option<usize>,
    /// Also lists skipped cases, and passes in which a check found an error.
    #[arg(long)]
    verbose: bool,
    /// Runs only the files whose paths hold one of these.
    filters: Vec<String>,
    #[arg(long, hide = true)]
    one_file: Option<String>,
}

fn run_here(options: &Options, path: &Path) -> Result<()> {
    let device = match options.device {
        Some(index) => Device::list(Engine::OpenCl).into_iter().nth(index).context("there is no such OpenCL device")?,
        None => Device::Simulator,
    };
    let runner = Runner::new(device)?;
    for outcome in runner.run_file(path)? {
        println!("\n{MARK}{}", serde_json::to_string(&outcome)?);
    }
    Ok(())
}

fn run_apart(options: &Options, file: &str) -> Result<Vec<Outcome>> {
    let mut command = Command::new(std::env::current_exe()?);
    let output =
        command.args(["--one-file", file]).args(options.device.map(|index| format!("--device={index}"))).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let outcomes = printed.lines().filter_map(|line| line.strip_prefix(MARK)).map(serde_json::from_str);
    let mut outcomes: Vec<Outcome> = outcomes.collect::<Result<_, _>>()?;
    if !output.status.success() {
        let note = format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        outcomes.push(Outcome {
            case: format!("case {} and after", outcomes.len() + 1),
            verdict: Verdict::Crashed,
            note,
        });
    }
    for Outcome { case, verdict, note } in &outcomes {
        if *verdict > Verdict::Skipped || (options.verbose && !note.is_empty()) {
            println!("{verdict:?} {file} [{case}] {:.300}", note.replace('\n', " "));
        }
    }
    Ok(outcomes)
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let root = unpacked()?;
    if let Some(file) = &options.one_file {
        return run_here(&options, &root.join(file)).map(|()| ExitCode::SUCCESS);
    }
    let mut files = files(&root)?;
    files.retain(|file| options.filters.is_empty() || options.filters.iter().any(|filter| file.contains(filter)));
    let outcomes: Vec<Vec<Outcome>> =
        files.par_iter().with_max_len(1).map(|file| run_apart(&options, file)).collect::<Result<_>>()?;
    let mut counts = BTreeMap::new();
    outcomes.iter().flatten().for_each(|outcome| *counts.entry(outcome.verdict).or_insert(0u32) += 1);
    let [passed, failed, crashed] =
        [Verdict::Passed, Verdict::Failed, Verdict::Crashed].map(|verdict| counts.get(&verdict).copied().unwrap_or(0));
    let share = f64::from(passed) / f64::from(passed + failed + crashed);
    println!("{} files: {counts:?}; {:.2}% of the cases that can pass do", files.len(), 100.0 * share);
    Ok(if crashed == 0 && share >= REQUIRED_SHARE { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
