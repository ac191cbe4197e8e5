//! Tells the history and the search for races of each thing that the program does with its memory.

use std::sync::Arc;

use lanewise_launch::{BufferUse, Launch, StepWork};
use lanewise_trace::{Owner, Run};

use super::memory::Rows;
use super::state::Runtime;
use super::streams::{Footprint, Side, Verb};
use crate::copy::kernel::Kernel;
use crate::ledger::choose::Ticket;
use crate::ledger::chronicle::uses_of;

impl Side {
    fn as_use(&self) -> BufferUse {
        let Rows { address, pitch, width, count } = self.rows;
        let stretch = Some([address, address + (count - 1) * pitch + width]);
        let whole = BufferUse::of(self.extent.start, self.extent.end - self.extent.start);
        let whole = BufferUse { has_gaps: count > 1 && pitch > width, ..whole };
        if self.verb == Verb::Read {
            BufferUse { read: stretch, ..whole }
        } else {
            BufferUse { written: stretch, ..whole }
        }
    }
}

impl Runtime<'_> {
    /// Plain host memory is no side.
    fn sides(&self, sides: &[(Rows, Verb)]) -> Vec<Side> {
        let side = |&(rows, verb): &(Rows, Verb)| {
            let (start, block) = self.memory.holding(rows.address)?;
            Some(Side { extent: start..start + block.bytes, rows, verb })
        };
        sides.iter().filter_map(side).collect()
    }

    pub(super) fn note_transfer(&mut self, work: StepWork, sides: &[(Rows, Verb)]) {
        let Some(stream) = self.streams.current() else { return };
        let sides = self.sides(sides);
        if let [from, to] = &sides[..] {
            self.shared.ledger().feeders.follow_copy(from.extent.start, to.extent.start);
        }
        let uses = sides.iter().map(Side::as_use).collect();
        let step = self.shared.ledger().chronicle.add(work, Some(stream), Some(uses)).clone();
        self.streams.add(step, Some(Footprint::Known(sides)), self.shared);
    }

    pub(super) fn note_allocation(&mut self, address: u64, bytes: u64) {
        self.shared.ledger().chronicle.add(StepWork::Allocate, None, Some(vec![BufferUse::of(address, bytes)]));
    }

    /// While the allocation is still there.
    pub(super) fn note_free(&mut self, address: u64) {
        let bytes = self.memory.blocks[&address].bytes;
        self.note_transfer(StepWork::Free, &[(Rows { address, pitch: bytes, width: bytes, count: 1 }, Verb::Free)]);
    }

    /// A launch that ran without guards comes with nothing.
    pub(super) fn note_launch(&mut self, ticket: Ticket, ran: Option<(&Arc<Kernel>, Launch, &mut Run)>) {
        let uses = ran.as_ref().map(|(_, launch, run)| uses_of(launch, Some(run)));
        let step = self.shared.ledger().chronicle.describe(ticket.step, self.streams.current(), uses);
        let footprint = ran.map(|(kernel, launch, run)| {
            let buffers = run.layout.regions.iter_mut().filter(|region| matches!(region.owner, Owner::Allocation(_)));
            let changed = buffers.filter_map(|region| Some((region.addresses.start, region.after.take()?))).collect();
            Footprint::Launch { kernel: kernel.clone(), launch: launch.into(), changed }
        });
        if let Some(step) = step {
            self.streams.add(step, footprint, self.shared);
        }
    }
}
