//! Faults as findings: in the source's names and lines, with repeats folded, and each place a link to its moment.

use lanewise_trace::{ThreadId, Witness};
use serde::{Deserialize, Serialize};

use crate::explain::{Barrier, Explainer, Label, UNFINISHED};
use crate::moment::Moment;
use crate::subject::witnesses;
use crate::{Debugger, Recording};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FindingPlace {
    pub file: String,
    pub line: u32,
    /// What happened here: `write`, `read`, `31 threads wait`.
    pub label: String,
    /// `thread (33,0,0) of block (2,0,0)`, in the language's words.
    pub who: String,
    pub block: [u32; 3],
    pub thread: u32,
    /// Empty for a place in another launch.
    pub moment: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Finding {
    /// `out-of-bounds`, `misaligned`, `race`, `divergent-barrier`, `uninitialized`, `bad-warp-mask`, `assert`,
    /// `step-limit`, `use-after-free` or `division-by-zero`; or the warnings `nan`, `infinity`, `possible-race`,
    /// `unwritten-output`, `aliased-restrict`, `member-overrun`, `stack-overflow` and `unfinished`.
    pub kind: String,
    pub severity: Severity,
    pub message: String,
    /// What to try.
    pub help: String,
    /// How many times it happened. The places are those of the first, and for a race then its other lines.
    pub count: u64,
    /// The buffer or array, where it is about one.
    pub buffer: Option<String>,
    pub places: Vec<FindingPlace>,
    /// It is about this launch and another step of its program.
    #[serde(default)]
    pub is_between_launches: bool,
}

impl Debugger {
    /// Errors first, and none that is suppressed. A later recording adds only what the earlier ones did not find.
    pub fn findings(&self, recordings: &[Recording]) -> Vec<Finding> {
        self.sifted_findings(recordings).shown
    }

    pub(crate) fn sifted_findings(&self, recordings: &[Recording]) -> Sifted {
        let allowed = self.suppressions();
        let mut suppressed: Vec<Finding> = Vec::new();
        let subject = &*self.subject;
        let mut findings: Vec<Gathered> = Vec::new();
        for recording in recordings.iter().filter(|recording| !recording.run.faults.is_empty()) {
            let explainer = Explainer::new(&self.subject, recording);
            for (index, fault) in recording.run.faults.iter().enumerate() {
                let Some(explained) = explainer.explain(fault) else { continue };
                let place = |(place, (witness, label)): (usize, (Witness, Option<Label>))| {
                    let Label { text: label, line } = label?;
                    let line = line
                        .or_else(|| subject.line_of(witness))
                        .or_else(|| subject.symbols.kernel(&subject.launch.kernel)?.declared)?;
                    Some(FindingPlace {
                        file: subject.file_name(line.file).to_owned(),
                        line: line.number,
                        label,
                        who: format!(
                            "{} of {}",
                            subject.thread_name(ThreadId(witness.thread)),
                            subject.block_name(witness.block)
                        ),
                        block: subject.launch.grid.coordinates(witness.block),
                        thread: witness.thread,
                        moment: Moment::Fault { run: recording.number, fault: index, place }.to_string(),
                    })
                };
                let finding = Finding {
                    kind: explained.kind.to_owned(),
                    severity: if fault.kind.is_error() && explained.kind != UNFINISHED {
                        Severity::Error
                    } else {
                        Severity::Warning
                    },
                    message: explained.message,
                    help: explained.help,
                    count: fault.count,
                    buffer: explained.buffer,
                    is_between_launches: false,
                    places: witnesses(fault).into_iter().zip(explained.labels).enumerate().filter_map(place).collect(),
                };
                if allowed.covers(&finding) {
                    let is_new = !suppressed.iter().any(|known| repeats(known, &finding));
                    suppressed.extend(is_new.then_some(finding));
                    continue;
                }
                let new = Gathered { run: recording.number, missing_barrier: explained.missing_barrier, finding };
                match findings.iter_mut().find(|known| known.covers(&new)) {
                    Some(known) if known.run == new.run => known.absorb(new),
                    Some(_) => {}
                    None => findings.push(new),
                }
            }
        }
        // A misused barrier or mask is the cause of the races and unwritten values that follow it. An infinity is often meant.
        findings.sort_by_key(|Gathered { finding, .. }| {
            (
                finding.severity,
                !matches!(&*finding.kind, "divergent-barrier" | "bad-warp-mask"),
                finding.kind == "infinity",
            )
        });
        Sifted { shown: findings.into_iter().map(|gathered| gathered.finding).collect(), suppressed }
    }
}

/// A finding, while those that repeat it are being gathered.
struct Gathered {
    run: u32,
    missing_barrier: Option<Barrier>,
    finding: Finding,
}

impl Gathered {
    fn covers(&self, new: &Self) -> bool {
        let is_same_array = self.finding.buffer.is_some() && self.finding.buffer == new.finding.buffer;
        is_same_array && self.missing_barrier.and(new.missing_barrier).is_some() || repeats(&self.finding, &new.finding)
    }

    fn absorb(&mut self, repeat: Self) {
        if repeat.missing_barrier > self.missing_barrier {
            self.missing_barrier = repeat.missing_barrier;
            self.finding.help.clone_from(&repeat.finding.help);
        }
        self.finding.absorb(repeat.finding);
    }
}

pub(crate) struct Sifted {
    pub shown: Vec<Finding>,
    pub suppressed: Vec<Finding>,
}

impl Finding {
    pub const KINDS: [&str; 18] = [
        "out-of-bounds",
        "misaligned",
        "race",
        "divergent-barrier",
        "uninitialized",
        "bad-warp-mask",
        "assert",
        "step-limit",
        "use-after-free",
        "division-by-zero",
        "nan",
        "infinity",
        "possible-race",
        "unwritten-output",
        "aliased-restrict",
        "member-overrun",
        "stack-overflow",
        UNFINISHED,
    ];

    fn is_race(&self) -> bool {
        matches!(&*self.kind, "race" | "possible-race")
    }

    fn absorb(&mut self, repeat: Self) {
        self.count += repeat.count;
        let has_more_lines = self.is_race();
        for place in repeat.places.into_iter().filter(|_| has_more_lines) {
            if !self.places.iter().any(|known| (&known.file, known.line) == (&place.file, place.line)) {
                self.places.push(place);
            }
        }
    }
}

fn repeats(known: &Finding, new: &Finding) -> bool {
    let lines = |finding: &Finding| {
        // One unwritten value has many uses, and its load is what they share.
        let skipped = usize::from(finding.kind == "uninitialized" && finding.places.len() > 1);
        finding
            .places
            .iter()
            .skip(skipped)
            .map(|place| (place.file.clone(), place.line))
            .collect::<std::collections::BTreeSet<_>>()
    };
    // One missing barrier makes a race of every line and member that touches the array.
    let has_one_cure = known.is_race() && known.buffer.is_some() && known.help == new.help;
    known.kind == new.kind && known.buffer == new.buffer && (has_one_cure || lines(known) == lines(new))
}
