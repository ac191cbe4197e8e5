//! Runs the whole program that a launch file names, for the commands that check its first launch.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use lanewise_capture::{App, Captured, Choosing, Options};
use lanewise_kernel::Compiled;
use lanewise_launch::Spec;

use super::host::Terminal;
use crate::device::Choice;
use crate::local::Local;

/// Also gives how the program's output and exit status differ from the file's.
pub fn first_launch(spec: &Spec, program: &str, folder: &Path, choice: &Choice) -> Result<(Local, Vec<String>)> {
    let host = Terminal::new(choice);
    let folder = std::path::absolute(folder.join("."))?;
    let scratch = tempfile::tempdir()?;
    let mut app = match &spec.build {
        Some(build) => {
            // The build writes beside its sources, so it gets a copy of them.
            for entry in walkdir::WalkDir::new(&folder).follow_links(true).min_depth(1) {
                let entry = entry?;
                let copy = scratch.path().join(entry.path().strip_prefix(&folder)?);
                if entry.file_type().is_dir() {
                    std::fs::create_dir(copy)?;
                } else {
                    std::fs::copy(entry.path(), copy)?;
                }
            }
            let built = Command::new("sh").args(["-c", build]).current_dir(&scratch).output()?;
            ensure!(built.status.success(), "`{build}` failed:\n{}", String::from_utf8_lossy(&built.stderr).trim_end());
            App::of_command(&scratch.path().join("app").into())
        }
        None => App::build(&[&[program.to_owned()], &spec.options[..]].concat(), &folder, &host)?,
    };
    let mut stdout = tempfile::tempfile()?;
    app.command.current_dir(if spec.build.is_some() { scratch.path() } else { &folder });
    app.command.stdin(Stdio::null()).stdout(stdout.try_clone()?);
    let choosing = Choosing { kernels: spec.kernel.iter().cloned().collect(), ..Choosing::default() };
    let options = Options { choosing, ..Options::default() };
    let Captured { status, ledger } = lanewise_capture::capture(app, &options, &host, &drop)?;

    let mut printed = Vec::new();
    stdout.rewind().and_then(|()| stdout.read_to_end(&mut printed)).context("cannot read the program's output")?;
    let printed = String::from_utf8_lossy(&printed);
    let mut failures = Vec::new();
    failures.extend(status.filter(|status| !status.success()).map(|status| format!("it ended with {status}")));
    let expected = spec.stdout.as_ref().filter(|expected| expected.replace("\r\n", "\n") != printed);
    failures.extend(expected.map(|expected| format!("it printed {printed:?}, not {expected:?}")));
    let Some(kept) = ledger.kept.first() else {
        match ledger.kernels.iter().find_map(|tally| tally.refusal.as_ref()) {
            Some(reason) => bail!("the launch was not kept, since {reason}"),
            None => bail!("{program} never launched {}", spec.kernel.as_deref().unwrap_or("a kernel")),
        }
    };
    let device = host.device(kept.program.language)?.clone();
    let mut local = Local::new(Compiled::read((*kept.program).clone())?, kept.launch()?, device)?;
    local.in_program = Some((kept.step, ledger.chronicle.races.clone()));
    Ok((local, failures))
}
