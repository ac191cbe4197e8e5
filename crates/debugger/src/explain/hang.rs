//! The words of a hang: where each of the block's threads was when the grid was stopped.

use std::sync::Arc;

use lanewise_plan::{AccessKind, Action, Site};
use lanewise_ptx::op::Order;
use lanewise_symbols::Line;
use lanewise_trace::{Engine, Fault, Position, ThreadId, Witness};

use super::{Explained, Explainer, Label, UNFINISHED, counted, explained};
use crate::block::Block;
use crate::cursor::Cursor;
use crate::provenance::witness::nearest_to;
use crate::subject::witnesses;

/// One pass of a loop that only polls is shorter than this.
const MAX_POLL_SEGMENTS: u32 = 64;

/// The line on which a link to a thread lands.
fn resting_line(block: &Arc<Block>, witness: Witness) -> Option<Line> {
    let point = nearest_to(block, witness)?;
    let line = Cursor::of_step(block.clone(), ThreadId(witness.thread), point).ok()?.on_line_of(point).stop().line;
    block.subject.symbols.is_user(line).then_some(line)
}

impl Explainer<'_> {
    pub(super) fn step_limit(&self, fault: &Fault, groups: &[(Witness, u32)]) -> Explained {
        let message = format!("{} does not leave this loop, so the grid was stopped", self.who(fault.witness));
        let help = match self.subject.launch.fuel {
            Some(fuel) => {
                format!("check the loop's way out; if it really is this long, set `fuel` above {fuel} in the launch")
            }
            None => "the loop has come back to a state that it was in before: check its way out".to_owned(),
        };
        self.hang(fault, groups, message, &(help + self.block_order_help(fault.witness)))
    }

    pub(super) fn stopped(&self, fault: &Fault, groups: &[(Witness, u32)]) -> Explained {
        let message = format!("{} was stopped in this loop, at the time limit", self.who(fault.witness));
        let help = "it may be slow, or never end: to let it run on, set `fuel` in the launch to the most loop passes \
                    that a thread may make";
        self.hang(fault, groups, message, &format!("{help}{}", self.block_order_help(fault.witness)))
    }

    /// For a launch that the program's own kernel finished.
    pub(super) fn unfinished(&self, fault: &Fault, groups: &[(Witness, u32)]) -> Explained {
        let message = format!(
            "the replay was stopped with {} in this loop, though the program's own launch finished",
            self.who(fault.witness)
        );
        let help = "the loop may be long, so set `--fuel` to let it run on, or it may wait for the host or for another stream, \
                    which a replay does not have";
        Explained {
            kind: UNFINISHED,
            ..self.hang(fault, groups, message, &format!("{help}{}", self.block_order_help(fault.witness)))
        }
    }

    /// For a thread that last looked at a flag in global memory, which a later block might have raised.
    fn block_order_help(&self, witness: Witness) -> &'static str {
        let run = &self.recording.run;
        let may_be_raised_later = run.engine == Engine::Sim && witness.block + 1 < self.subject.launch.grid.count();
        let is_flag = |site: &&Site| {
            let access = self.subject.access(**site);
            access.is_some_and(|access| access.order().0 != Order::Weak && access.kind != AccessKind::Barrier)
        };
        let flags: Vec<Site> = self.subject.accesses.iter().filter(is_flag).copied().collect();
        let polls_global_memory = || {
            let block = Block::new(self.subject.clone(), self.recording.clone(), witness.block)?;
            let path = block.path(ThreadId(witness.thread));
            let last_pass = |&site: &Site| Some((*path.positions(self.subject.plan[site].segment).last()?, site));
            let (position, site) = flags.iter().filter_map(last_pass).max()?;
            let address = block.accessed(ThreadId(witness.thread), position, self.subject.access(site)?)?;
            Some(path.end().since(position) < MAX_POLL_SEGMENTS && !address.is_in(&run.layout.shared_window))
        };
        match may_be_raised_later && polls_global_memory() == Some(true) {
            true => {
                ". If it waits for a later block, that one has not begun: the simulator runs blocks in order, and a \
                 GPU promises no better unless the launch is cooperative and uses grid.sync()"
            }
            false => "",
        }
    }

    pub(super) fn hang(&self, fault: &Fault, groups: &[(Witness, u32)], mut message: String, help: &str) -> Explained {
        let block = Block::new(self.subject.clone(), self.recording.clone(), fault.witness.block).map(Arc::new);
        let label = |witness: Witness| {
            let group = groups.iter().find(|(other, _)| (other.site, other.caller) == (witness.site, witness.caller));
            let threads = counted(group.map_or(fault.count, |group| group.1.into()), self.subject.words().0);
            if block.as_ref().is_some_and(|block| block.path(ThreadId(witness.thread)).end() == Position::START) {
                message += &format!("; {threads} had not started");
                return None;
            }
            let resting = block.as_ref().and_then(|block| resting_line(block, witness));
            let text = match (self.subject.line_of(witness), &self.subject.plan.step(witness.site).action) {
                (_, Action::Sync(_)) => format!("{threads} waiting"),
                // It has no arrival there to go to.
                (Some(next), _) if resting.is_some_and(|line| line != next) => {
                    format!("{threads} on the way to line {}", next.number)
                }
                _ => format!("{threads} running"),
            };
            Some(Label { text, line: resting })
        };
        let labels = witnesses(fault).into_iter().map(label).collect();
        Explained { labels, ..explained("step-limit", message, help, &[]) }
    }
}
