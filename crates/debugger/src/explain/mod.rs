//! The words of a finding: what happened, to which element, and what to try.

mod arithmetic;
mod demand;
mod hang;
mod memory;
mod race;

use std::sync::Arc;

use lanewise_plan::Action;
use lanewise_program::Language;
use lanewise_symbols::Line;
use lanewise_trace::{Address, Fault, FaultKind, ThreadId, Witness};

use crate::Recording;
use crate::subject::Subject;
use crate::subject::arrays::Array;

#[derive(Default)]
pub struct Explained {
    pub kind: &'static str,
    pub message: String,
    pub help: String,
    pub buffer: Option<String>,
    /// One for each witness. Absent for one that has no place to go to.
    pub labels: Vec<Option<Label>>,
    /// For a race inside a block.
    pub missing_barrier: Option<Barrier>,
}

/// The wider one cures all that the narrower would.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Barrier {
    Warp,
    Block,
}

/// The kind of a stopped replay whose launch is known to end. It is only a warning.
pub const UNFINISHED: &str = "unfinished";

pub struct Label {
    pub text: String,
    /// Where that is not the line of the witness's step.
    pub line: Option<Line>,
}

pub struct Explainer<'a> {
    subject: &'a Arc<Subject>,
    recording: &'a Recording,
    arrays: Vec<Array<'a>>,
}

fn explained(kind: &'static str, message: String, help: impl Into<String>, labels: &[&str]) -> Explained {
    Explained {
        missing_barrier: None,
        kind,
        message,
        help: help.into(),
        buffer: None,
        labels: labels.iter().map(|&text| Some(Label { text: text.to_owned(), line: None })).collect(),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `0-7, 12`
fn lane_list(mask: u32) -> String {
    let lanes: Vec<u32> = (0..32).filter(|lane| mask >> lane & 1 == 1).collect();
    let run =
        |run: &[u32]| if let [only] = run { only.to_string() } else { format!("{}-{}", run[0], run[run.len() - 1]) };
    lanes.chunk_by(|lane, next| lane + 1 == *next).map(run).collect::<Vec<_>>().join(", ")
}

impl<'a> Explainer<'a> {
    pub fn new(subject: &'a Arc<Subject>, recording: &'a Recording) -> Self {
        Self { subject, recording, arrays: subject.arrays(&recording.run.layout) }
    }

    fn who(&self, witness: Witness) -> String {
        if self.subject.program.language == Language::Triton {
            let element = self.subject.made_by(witness).map(|name| format!("{name} of ")).unwrap_or_default();
            return format!("{element}{}", self.subject.block_name(witness.block));
        }
        format!("{} of {}", self.subject.thread_name(ThreadId(witness.thread)), self.subject.block_name(witness.block))
    }

    fn barrier(&self) -> &'static str {
        match self.subject.program.language {
            Language::Cuda => "__syncthreads()",
            Language::OpenCl => "barrier()",
            Language::Amp => "barrier.wait()",
            Language::Triton => "tl.debug_barrier()",
            Language::Numba => "cuda.syncthreads()",
        }
    }

    /// An address in another block's shared memory, as that block knows it. Every block has the same arrays.
    fn in_any_block(&self, address: u64) -> Address {
        Address(self.recording.run.layout.in_any_block(&self.subject.launch, address))
    }

    /// Cooperative groups trap where the launch gave the grid no workspace.
    fn is_grid_sync(&self, witness: Witness) -> bool {
        let plan = &self.subject.plan;
        let is_in_groups = |site: lanewise_plan::Site| {
            let line = self.subject.symbols.line_at(plan[site].pc);
            line.is_some_and(|line| self.subject.file_name(line.file).contains("cooperative_groups"))
        };
        // `__trap` is a function with no lines, which the user may have called too.
        let calls = || plan.calls_of(plan[witness.site].function);
        let is_called_by_groups = calls().any(is_in_groups) && calls().all(|call| Some(call) != witness.caller);
        !self.subject.launch.cooperative
            && (is_called_by_groups || witness.caller.into_iter().chain([witness.site]).any(is_in_groups))
    }

    fn warp_mask(&self, witness: Witness, mask: u32, present: u32, source: Option<u32>) -> Explained {
        let who = self.who(witness);
        let lane = witness.thread % 32;
        let (message, help) = match source {
            _ if mask >> lane & 1 == 0 => (
                format!("{who} is lane {lane}, and passes the mask {mask:#010x}, which leaves it out"),
                "each lane must be in the mask that it passes",
            ),
            Some(source) => (
                format!("{who} reads lane {source}, which does not take part under the mask {mask:#010x}"),
                "shuffle only from lanes that are in the mask and get here",
            ),
            None => (
                format!(
                    "{who} passes the mask {mask:#010x}, and lanes {} do not come with that mask",
                    lane_list(mask & !present)
                ),
                "every lane in the mask must make the same call with the same mask",
            ),
        };
        explained("bad-warp-mask", message, help, &["warp operation"])
    }

    /// `None` for a fault that the source's types show to be harmless.
    pub fn explain(&self, fault: &Fault) -> Option<Explained> {
        let subject = self.subject;
        let witness = fault.witness;
        let (who, (thread, block)) = (self.who(witness), subject.words());
        Some(match &fault.kind {
            FaultKind::OutOfBounds { address } => match subject.launch.freed_at(*address) {
                Some(freed) => self.use_after_free(witness, Address(*address), freed),
                None => self.out_of_bounds(fault, self.in_any_block(*address)),
            },
            FaultKind::Misaligned { address } => self.misaligned(fault, self.in_any_block(*address)),
            FaultKind::Forbidden { address } => self.forbidden(fault, Address(*address)),
            FaultKind::Assert { condition } => explained(
                "assert",
                format!("assertion `{condition}` fails in {who}"),
                "look at this thread's values on the line",
                &["fails"],
            ),
            FaultKind::Trap if self.is_grid_sync(witness) => explained(
                "assert",
                format!("{who} traps in grid.sync(), since the launch is not cooperative"),
                "launch it with cudaLaunchCooperativeKernel, or set `cooperative = true` in the launch file",
                &["grid.sync()"],
            ),
            FaultKind::Trap => explained(
                "assert",
                format!("{who} traps"),
                "the code calls __trap(), or calls through a pointer that is no function",
                &["trap"],
            ),
            FaultKind::StackOverflow => explained(
                "step-limit",
                format!("{who} overflows its stack"),
                "check that the recursion ends",
                &["call"],
            ),
            FaultKind::BadFree { address } => explained(
                "out-of-bounds",
                format!("{who} frees {address:#x}, which malloc did not give or has taken back"),
                "free each block once, by the pointer that malloc gave",
                &["free"],
            ),
            FaultKind::StepLimit { others } | FaultKind::Stopped { others } if subject.launch.was_seen_to_finish => {
                self.unfinished(fault, others)
            }
            FaultKind::StepLimit { others } => self.step_limit(fault, others),
            FaultKind::Stopped { others } => self.stopped(fault, others),
            FaultKind::Deadlock { waiting } => {
                let message =
                    format!("deadlock in {}: every {thread} waits for another", subject.block_name(witness.block));
                self.hang(fault, waiting, message, "all that a barrier or a warp mask names must reach that same call")
            }
            FaultKind::DivergentBarrier { absent } => {
                let is_waiting = matches!(subject.plan.step(absent.site).action, Action::Sync(_));
                let message = format!(
                    "{who} waits at a barrier that {} does not reach",
                    subject.thread_name(ThreadId(absent.thread))
                );
                let help = format!(
                    "every {thread} of a {block} must reach the same {}: take it out of the branch",
                    self.barrier()
                );
                explained(
                    "divergent-barrier",
                    message,
                    help,
                    &["waits", if is_waiting { "waits here instead" } else { "finishes instead" }],
                )
            }
            FaultKind::BadBarrier { id, threads } => {
                let count = threads.map(|threads| format!(" for {threads} threads")).unwrap_or_default();
                let help = "a block has barriers 0 to 15, and a count must be a multiple of 32 that the block has";
                explained("divergent-barrier", format!("{who} names barrier {id}{count}"), help, &["barrier"])
            }
            FaultKind::BadWarpMask { mask, present, source } => self.warp_mask(witness, *mask, *present, *source),
            // Triton has each thread that holds an element pass it on, with the same value.
            FaultKind::Race { address, is_certain: false, .. }
                if subject.program.language == Language::Triton
                    && self.recording.run.layout.shared_window.contains(address) =>
            {
                return None;
            }
            FaultKind::Race { address, other, is_certain } => self.race(fault, Address(*address), *other, *is_certain),
            // Triton has no variable without a value. Its code fills what it does not need of a packed operand with one.
            FaultKind::Uninitialized { origin: None } if subject.program.language == Language::Triton => return None,
            FaultKind::Uninitialized { origin } => self.uninitialized(fault, *origin),
            FaultKind::UnwrittenOutput { address, .. } => self.unwritten_output(fault, Address(*address))?,
            FaultKind::Nan => self.nan(witness),
            FaultKind::Infinity => self.infinity(witness),
            FaultKind::Unmet { value, .. } => self.unmet(fault, *value)?,
            FaultKind::InFlight { address, other, queue } => self.in_flight(fault, Address(*address), *other, *queue),
            FaultKind::UnawaitedProduct => explained(
                "race",
                format!("{who} ends with a wgmma still in flight"),
                "no wait covers it: call wgmma.commit_group and wgmma.wait_group before its result is used",
                &["wgmma"],
            ),
            FaultKind::Aliased { address, other, parameters } => {
                self.aliased(fault, Address(*address), *other, *parameters)
            }
            FaultKind::UnevenCopy { absent } => explained(
                "divergent-barrier",
                format!(
                    "{who} makes a group copy or wait that {} does not make alike",
                    subject.thread_name(ThreadId(*absent))
                ),
                format!("every {thread} of a {block} must reach each copy and wait, with the same arguments"),
                &["group copy"],
            ),
            FaultKind::PeerGone { address, peer } => self.peer_gone(fault, Address(*address), *peer),
        })
    }
}
