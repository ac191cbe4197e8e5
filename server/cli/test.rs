//! `lanewise test`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanewise_debugger::{Recorder, Suppressions};
use lanewise_launch::Spec;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

use super::spinner::Spinner;
use super::suppressions::SuppressionFile;
use super::{COULD_NOT, FOUND_ERRORS, print_json};
use crate::device::Choice;
use crate::expect::{Expectation, judge};
use crate::kernel::first_request;
use crate::local::{Local, folder_of};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 when every expectation is met, 1 when one is not, and 2 when a file could not be checked.

Examples:
  lanewise test kernels/
  lanewise test kernels/ --engine sim --junit report.xml"
)]
pub struct Test {
    /// Launch files, or folders to search for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    known: SuppressionFile,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Where each failure's recording goes, for `lanewise import`
    #[arg(long, value_name = "FOLDER", default_value = "lanewise-failures")]
    recordings: PathBuf,
}

/// In order of how bad it is.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    #[default]
    Passed,
    Failed,
    /// It could not be checked.
    Error,
}

#[derive(Default, Serialize)]
struct FileResult {
    file: String,
    status: Status,
    seconds: f64,
    expectations: Vec<Verdict>,
    error: Option<String>,
    recording: Option<String>,
}

#[derive(Serialize)]
struct Verdict {
    title: String,
    /// Empty when it is met.
    failures: Vec<String>,
}

impl Test {
    pub fn run(self) -> Result<ExitCode> {
        let suppressions = self.known.read()?;
        let mut results = Vec::new();
        for file in self.files()? {
            let start = Instant::now();
            let mut result = FileResult { file: file.display().to_string(), ..FileResult::default() };
            if let Err(error) = self.test(&file, &suppressions, &mut result) {
                result.status = Status::Error;
                result.error = Some(format!("{error:#}"));
            }
            result.seconds = start.elapsed().as_secs_f64();
            if !self.json {
                write_result(&mut std::io::stdout().lock(), &result)?;
            }
            results.push(result);
        }
        let [passed, failed, errors] = [Status::Passed, Status::Failed, Status::Error]
            .map(|status| results.iter().filter(|result| result.status == status).count());
        if self.json {
            print_json(&serde_json::json!({ "passed": passed, "failed": failed, "errors": errors, "files": results }))?;
        } else {
            writeln!(std::io::stdout(), "{passed} passed, {failed} failed, {errors} could not be checked")?;
        }
        if let Some(path) = &self.junit {
            std::fs::write(path, junit(&results).to_string()?)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(match results.iter().map(|result| result.status).max() {
            Some(Status::Passed) => ExitCode::SUCCESS,
            Some(Status::Failed) => FOUND_ERRORS.into(),
            _ => COULD_NOT.into(),
        })
    }

    /// In a folder, a launch file is one called `launch.toml`, or any `.toml` with an expectation.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let is_launch = |path: &Path| {
            let has_expectation =
                || std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("[expect]"));
            path.ends_with("launch.toml")
                || (path.extension().is_some_and(|ending| ending == "toml") && has_expectation())
        };
        let mut files = Vec::new();
        for path in &self.paths {
            let before = files.len();
            for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
                let entry = entry.map_err(|error| anyhow::anyhow!("{error}"))?;
                if entry.path().is_file() && (entry.depth() == 0 || is_launch(entry.path())) {
                    files.push(entry.into_path());
                }
            }
            ensure!(files.len() > before, "{} holds no launch file", path.display());
        }
        Ok(files)
    }

    fn test(&self, file: &Path, suppressions: &Suppressions, result: &mut FileResult) -> Result<()> {
        let spec = Spec::read(file)?;
        let folder = folder_of(file);
        let spinner = Spinner::default();
        let expectations = Expectation::read_all(&spec.expect)?;
        let local = match &spec.program {
            Some(program) => {
                let (local, failures) = super::run::first_launch(&spec, program, folder, &self.choice)?;
                result.expectations.push(Verdict { title: "the program".into(), failures });
                local
            }
            None => Local::open(&spec, folder, &self.choice, &|line| spinner.say(line))?,
        };
        local.ready.debugger.suppress(suppressions);
        local.record(&first_request(local.device.engine, &local.ready))?;
        for expectation in &expectations {
            result
                .expectations
                .push(Verdict { title: expectation.title(), failures: judge(&local, expectation, folder)? });
        }
        if result.expectations.iter().any(|verdict| !verdict.failures.is_empty()) {
            result.status = Status::Failed;
            let name =
                file.with_extension("lanewise").to_string_lossy().trim_start_matches(['.', '/']).replace('/', "-");
            let path = self.recordings.join(name);
            match std::fs::create_dir_all(&self.recordings)
                .and_then(|()| std::fs::write(&path, local.bundle().to_bytes()))
            {
                Ok(()) => result.recording = Some(path.display().to_string()),
                Err(error) => eprintln!("warning: cannot save {}: {error}", path.display()),
            }
        }
        Ok(())
    }
}

fn write_result(out: &mut impl Write, result: &FileResult) -> std::io::Result<()> {
    let status = match result.status {
        Status::Passed => "ok   ",
        Status::Failed => "FAIL ",
        Status::Error => "ERROR",
    };
    writeln!(out, "{status} {}", result.file)?;
    for verdict in &result.expectations {
        verdict.failures.iter().try_for_each(|failure| writeln!(out, "      {}: {failure}", verdict.title))?;
    }
    result.error.iter().flat_map(|error| error.lines()).try_for_each(|line| writeln!(out, "      {line}"))?;
    result.recording.iter().try_for_each(|path| writeln!(out, "      to debug it: lanewise import {path}"))
}

fn junit(results: &[FileResult]) -> Report {
    let case = |title: &str, kind, lines: &[String]| {
        let Some(first) = lines.first() else { return TestCase::new(title, TestCaseStatus::success()) };
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(first).set_description(lines.join("\n"));
        TestCase::new(title, status)
    };
    let mut report = Report::new("lanewise");
    for result in results {
        let mut suite = TestSuite::new(&result.file);
        suite.set_time(Duration::from_secs_f64(result.seconds));
        // Readers of JUnit keep one case of each name.
        let mut n_namesakes = HashMap::new();
        for Verdict { title, failures } in &result.expectations {
            let name = match *n_namesakes.entry(title).and_modify(|count| *count += 1).or_insert(1) {
                1 => title.clone(),
                number => format!("{title} ({number})"),
            };
            suite.add_test_case(case(&name, NonSuccessKind::Failure, failures));
        }
        suite.add_test_cases(
            result.error.is_some().then(|| case("launch", NonSuccessKind::Error, result.error.as_slice())),
        );
        for case in &mut suite.test_cases {
            case.set_classname(&result.file);
        }
        report.add_test_suite(suite);
    }
    report
}
