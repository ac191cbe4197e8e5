//! Tells the history and the search for races of each thing that the program does with its memory.

use std::sync::Arc;

use lanewise_launch::{Launch, StepWork};
use lanewise_trace::{Owner, Run};

use super::state::Runtime;
use crate::copy::kernel::Kernel;
use crate::ledger::choose::Ticket;
use crate::streams::{Footprint, Rows, Side, Verb};

impl Runtime<'_> {
    pub(super) fn note_transfer(&mut self, work: StepWork, sides: &[(Rows, Verb)]) {
        let side = |&(rows, verb): &(Rows, Verb)| {
            let (start, block) = self.memory.holding(rows.address)?;
            Some(Side { extent: start..start + block.bytes, rows, verb })
        };
        let sides = sides.iter().filter_map(side).collect();
        self.streams.add_transfer(work, sides, self.shared);
    }

    /// While the allocation is still there.
    pub(super) fn note_free(&mut self, address: u64) {
        let bytes = self.memory.blocks[&address].bytes;
        self.note_transfer(StepWork::Free, &[(Rows::one(address, bytes), Verb::Free)]);
    }

    /// A launch that ran without guards comes with nothing.
    pub(super) fn note_launch(&mut self, ticket: Ticket, ran: Option<(&Arc<Kernel>, Launch, &mut Run)>) {
        let footprint = ran.map(|(kernel, launch, run)| {
            let buffers = run.layout.regions.iter_mut().filter(|region| matches!(region.owner, Owner::Allocation(_)));
            let changed = buffers.filter_map(|region| Some((region.addresses.start, region.after.take()?))).collect();
            Footprint::Launch { kernel: kernel.clone(), launch: launch.into(), changed, ran_alone: true }
        });
        self.streams.add_launch(ticket.step, footprint, self.shared);
    }
}
