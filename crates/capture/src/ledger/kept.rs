//! A launch that was kept. It needs nothing else of the capture, so a session can be made of it while the program runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use lanewise_launch::{Launch, Results};
use lanewise_program::Program;

use super::choose::Ticket;
use super::spool::{Spool, Spooled};

#[derive(Clone)]
pub struct Kept {
    /// An index into the ledger's kernels.
    pub kernel: usize,
    /// The kernel's, as the source spells it.
    pub name: String,
    /// Among its kernel's launches, from 1.
    pub number: u64,
    /// Its number in the history.
    pub step: u64,
    pub program: Arc<Program>,
    /// Without its allocations' bytes.
    launch: Launch,
    before: Vec<Spooled>,
    /// By address, what the program's own kernel left in each allocation, where that was read.
    after: BTreeMap<u64, Spooled>,
}

impl Kept {
    pub(crate) fn new(
        Ticket { kernel, number, step, .. }: Ticket,
        name: &str,
        program: Arc<Program>,
        mut launch: Launch,
        spool: &mut Spool,
    ) -> Result<Self> {
        let contents =
            launch.allocations.iter_mut().map(|allocation| spool.put(&std::mem::take(&mut allocation.bytes)));
        let before = contents.collect::<Result<_>>()?;
        Ok(Self { kernel, name: name.to_owned(), number, step, program, launch, before, after: BTreeMap::new() })
    }

    pub(crate) fn is_for(&self, ticket: Ticket) -> bool {
        self.kernel == ticket.kernel && self.number == ticket.number
    }

    pub(crate) fn note_finished(&mut self) {
        self.launch.was_seen_to_finish = true;
    }

    pub fn memory_bytes(&self) -> u64 {
        self.before.iter().map(|contents| contents.bytes).sum()
    }

    pub fn launch(&self) -> Result<Launch> {
        let mut launch = self.launch.clone();
        for (allocation, contents) in launch.allocations.iter_mut().zip(&self.before) {
            allocation.bytes = contents.get()?;
        }
        Ok(launch)
    }

    /// The address and the size of each allocation.
    pub(crate) fn extents(&self) -> impl Iterator<Item = (u64, u64)> {
        self.launch
            .allocations
            .iter()
            .zip(&self.before)
            .map(|(allocation, contents)| (allocation.address, contents.bytes))
    }

    /// `None` unless the program's own kernel was seen to finish on a device.
    pub fn results(&self) -> Result<Option<Results>> {
        let mut results = Results::default();
        for (allocation, before) in self.launch.allocations.iter().zip(&self.before) {
            let Some(after) = self.after.get(&allocation.address) else { continue };
            let changed = (after.hash != before.hash).then(|| after.get()).transpose()?;
            results.0.insert(allocation.address, changed.map(Into::into));
        }
        Ok((!results.0.is_empty()).then_some(results))
    }

    /// Bytes that there is no room for are only not compared.
    pub(crate) fn add_result(&mut self, address: u64, bytes: Option<&[u8]>, spool: &mut Spool) {
        let Some(before) = self.launch.allocation_at(address).map(|index| &self.before[index]) else { return };
        let contents = bytes.map_or_else(|| Ok(before.clone()), |bytes| spool.put_unless_held(bytes, Some(before)));
        self.after.extend(contents.ok().map(|contents| (address, contents)));
    }
}
