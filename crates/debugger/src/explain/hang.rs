//! The words of a hang: where each of the block's threads was when the grid was stopped.

use std::sync::Arc;

use lanewise_plan::Action;
use lanewise_symbols::Line;
use lanewise_trace::{Fault, Witness};

use super::{Explained, Explainer, Label, counted, explained};
use crate::block::Block;
use crate::debugger::Cursor;
use crate::questions::findings::witnesses;

/// The line on which a link to a thread lands.
fn resting_line(block: &Arc<Block>, witness: Witness) -> Option<Line> {
    let point = block.nearest_to(witness)?;
    let line = Cursor::of_step(block.clone(), witness.thread, point).ok()?.on_line_of(point).stop().line;
    block.subject.symbols.is_user(line).then_some(line)
}

impl Explainer<'_> {
    pub(super) fn hang(&self, fault: &Fault, groups: &[(Witness, u32)], mut message: String, help: &str) -> Explained {
        let block = Block::new(self.subject.clone(), self.recording.clone(), fault.witness.block).map(Arc::new);
        let label = |witness: Witness| {
            let group = groups.iter().find(|(other, _)| (other.site, other.caller) == (witness.site, witness.caller));
            let threads = counted(group.map_or(fault.count, |group| group.1.into()), self.subject.words().0);
            if block.as_ref().is_some_and(|block| block.path(witness.thread).is_empty()) {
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
