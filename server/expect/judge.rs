//! Holds a recorded launch to one expectation.

use std::path::Path;

use lanewise_debugger::{
    At, BreakpointCount, BreakpointRequest, Debugger, DifferencesRequest, Error, EvaluateRequest, LocateRequest,
    Recorder, Severity, StepAction, StepRequest, Value, values_match,
};
use lanewise_launch::Array;

use super::Expectation;
use super::read::{Line, Place, Tolerance};
use crate::local::Local;
use crate::problem::{Problem, Result};

const DEFAULT_RELATIVE: f64 = 1e-5;
const MAX_COMPLAINTS: usize = 5;

/// Gives the ways in which it is not met. A question that has no answer is one of them.
pub fn judge(local: &Local, expectation: &Expectation, folder: &Path) -> Result<Vec<String>> {
    let judge = Judge { local, debugger: &local.ready.debugger };
    let complaints = match expectation {
        Expectation::Expr { place, expr, lanes, text, tolerance } => {
            let lanes = lanes.iter().map(|(thread, value)| (thread, Wanted::Value(value, *tolerance)));
            judge.lanes(place, expr, lanes.chain(text.iter().map(|(thread, words)| (thread, Wanted::Words(words)))))
        }
        Expectation::Steps { place, thread, steps, lines } => judge.steps(place, *thread, steps, lines),
        Expectation::Condition { place, condition, threads } => judge.condition(place, condition, *threads),
        Expectation::Assert { place, assert, guard } => judge.assertion(place, assert, guard.as_deref().unwrap_or("1")),
        Expectation::Finding { finding, file, lines } => judge.finding(finding, file.as_deref(), lines),
        Expectation::Output { output, values, file, tolerance } => match file {
            Some(file) => {
                let array = std::fs::read(folder.join(file))
                    .map_err(|error| error.to_string())
                    .and_then(|bytes| Array::from_file(file, bytes, None));
                let array = array.map_err(|reason| Problem::invalid(format!("cannot read `{file}`: {reason}")))?;
                judge
                    .debugger
                    .expected_elements(local, output, &array)
                    .and_then(|expected| judge.output(output, expected, *tolerance))
            }
            None => judge.output(output, values.clone().unwrap_or_default(), *tolerance),
        },
    };
    match complaints {
        Ok(complaints) => Ok(complaints.into_iter().take(MAX_COMPLAINTS).collect()),
        Err(Error::Invalid(reason) | Error::NotFound(reason)) => Ok(vec![reason]),
        Err(error) => Err(error.into()),
    }
}

enum Wanted<'a> {
    Value(&'a Value, Tolerance),
    Words(&'a [String]),
}

type Complaints = Result<Vec<String>, Error>;

struct Judge<'a> {
    local: &'a Local,
    debugger: &'a Debugger,
}

impl Judge<'_> {
    fn line(&self, line: &Line, file: Option<&str>) -> Result<(Option<String>, u32)> {
        line.resolve(&self.local.ready.program, file)
    }

    fn numbers(&self, lines: &[Line]) -> Result<Vec<u32>> {
        lines.iter().map(|line| Ok(self.line(line, None)?.1)).collect()
    }

    fn lanes<'a>(
        &self,
        place: &Place,
        expression: &str,
        wanted: impl Iterator<Item = (&'a String, Wanted<'a>)>,
    ) -> Complaints {
        let (file, line) = self.line(&place.line, place.file.as_deref())?;
        let at = At { moment: None, file, line: Some(line), hit: place.hit, block: place.block.clone() };
        let request = EvaluateRequest { at, expressions: vec![expression.to_owned()], ..Default::default() };
        let column = self.debugger.evaluate(self.local, &request)?.columns.remove(0);
        if let Some(error) = column.error {
            return Ok(vec![error]);
        }
        let complaints = wanted.filter_map(|(thread, wanted)| {
            let Some(row) = thread.parse().ok().filter(|&row: &usize| row < column.values.len()) else {
                return Some(format!(
                    "the block has no thread `{thread}`: they are numbered from 0 to {}",
                    column.values.len() - 1
                ));
            };
            let value = &column.values[row];
            let text = &column.texts[row];
            match wanted {
                Wanted::Value(expected, Tolerance { absolute, relative }) => {
                    let matches =
                        values_match(value, expected, absolute.unwrap_or(0.0), relative.unwrap_or(DEFAULT_RELATIVE));
                    (value.is_missing() || !matches).then(|| format!("thread {thread} has {text}, expected {expected}"))
                }
                Wanted::Words(words) => {
                    let missing = words.iter().find(|&word| !text.contains(word))?;
                    Some(format!("thread {thread} shows `{text}`, which lacks `{missing}`"))
                }
            }
        });
        Ok(complaints.collect())
    }

    fn steps(&self, place: &Place, thread: Option<u32>, steps: &[StepAction], lines: &[Line]) -> Complaints {
        let (file, line) = self.line(&place.line, place.file.as_deref())?;
        let mut stop = self
            .debugger
            .locate(self.local, &LocateRequest { file, line, hit: place.hit, block: place.block.clone(), thread })?;
        let mut landed = Vec::new();
        for &action in steps {
            stop = self.debugger.step(
                self.local,
                &StepRequest { moment: stop.moment, thread, action, toolchain: false, frame: 0 },
                &[],
            )?;
            landed.push(stop.line);
        }
        let expected = self.numbers(lines)?;
        Ok(Vec::from_iter((landed != expected).then(|| format!("the steps land on {landed:?}, expected {expected:?}"))))
    }

    fn count(&self, place: &Place, condition: Option<String>) -> Result<BreakpointCount, Error> {
        let (file, line) = self.line(&place.line, place.file.as_deref())?;
        self.debugger.count_breakpoint(self.local, &BreakpointRequest { file, line, condition })
    }

    /// A claim about the whole grid, or about memory after it, needs the whole grid to have run.
    fn require_whole_run(&self) -> Result<(), Error> {
        let is_complete = self.local.recording(1)?.is_some_and(|first| first.run.is_complete);
        is_complete
            .then_some(())
            .ok_or_else(|| Error::Invalid("a hang stopped the grid before every thread had finished".into()))
    }

    fn condition(&self, place: &Place, condition: &str, expected: u64) -> Complaints {
        let threads = self.count(place, Some(condition.to_owned()))?.threads;
        if expected == 0 {
            self.require_whole_run()?;
            if self.count(place, None)?.threads == 0 {
                return Ok(vec!["no thread reaches the line".into()]);
            }
        }
        Ok(Vec::from_iter((threads != expected).then(|| format!("it holds in {threads} threads, expected {expected}"))))
    }

    fn assertion(&self, place: &Place, claim: &str, guard: &str) -> Complaints {
        let broken = self.count(place, Some(format!("({guard}) && !({claim})")))?;
        if let Some(first) = broken.first {
            let thread = first.thread;
            let block = first.block;
            let hit = first.hit;
            return Ok(vec![format!(
                "it fails in {} threads, first in thread {thread} of block {block:?} at hit {hit}",
                broken.threads
            )]);
        }
        self.require_whole_run()?;
        // A condition that cannot be read is false, and so is its opposite.
        let asked = self.count(place, Some(guard.to_owned()))?;
        let held = self.count(place, Some(format!("({guard}) && ({claim})")))?;
        Ok(match asked.threads - held.threads.min(asked.threads) {
            _ if asked.threads == 0 => {
                vec!["no thread reaches the line with `where` true, so nothing was checked".into()]
            }
            0 => Vec::new(),
            unread => vec![format!("it cannot be evaluated in {unread} threads")],
        })
    }

    fn finding(&self, kind: &str, file: Option<&str>, lines: &[Line]) -> Complaints {
        let mut findings = self.debugger.overview(self.local)?.findings;
        if let Some((step, races)) = &self.local.in_program {
            findings.extend(self.debugger.races_between(self.local, races, *step));
        }
        let described = |finding: &lanewise_debugger::Finding| {
            let place =
                finding.places.first().map(|place| format!("{}:{}: ", place.file, place.line)).unwrap_or_default();
            format!("{place}{}: {}", finding.kind, finding.message)
        };
        if kind == "none" {
            return Ok(findings.iter().filter(|finding| finding.severity == Severity::Error).map(described).collect());
        }
        let lines = self.numbers(lines)?;
        let mut places = findings.iter().filter(|finding| finding.kind == kind).flat_map(|finding| &finding.places);
        if places.any(|place| {
            (lines.is_empty() || lines.contains(&place.line)) && file.is_none_or(|name| place.file.ends_with(name))
        }) {
            return Ok(Vec::new());
        }
        let absence = if lines.is_empty() {
            format!("there is no {kind}")
        } else {
            format!("there is no {kind} at lines {lines:?}")
        };
        Ok([absence]
            .into_iter()
            .chain(findings.iter().map(|finding| format!("found {}", described(finding))))
            .collect())
    }

    fn output(&self, name: &str, expected: Vec<Value>, Tolerance { absolute, relative }: Tolerance) -> Complaints {
        self.require_whole_run()?;
        let wanted = expected.len() as u64;
        let count = Some(MAX_COMPLAINTS - 1);
        let request = DifferencesRequest { name: name.to_owned(), expected, absolute, relative, start: 0, count };
        let found = self.debugger.differences(self.local, &request)?;
        if found.compared < wanted {
            return Ok(vec![format!("{wanted} elements are expected, and the buffer has {}", found.compared)]);
        }
        let summary = (found.total > 0).then(|| format!("{} of {wanted} elements differ", found.total));
        let each = found.differences.iter().map(|difference| {
            format!("{} is {}, expected {}", difference.element, difference.value, difference.expected)
        });
        Ok(summary.into_iter().chain(each).collect())
    }
}
