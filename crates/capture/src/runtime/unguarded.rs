//! On a GPU, runs a launch that was not chosen as it was compiled, on memory that stays on the device.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use lanewise_launch::{Argument, Launch};
use lanewise_ptx::Space;

use super::memory::Home;
use super::paces::Pace;
use super::state::Runtime;
use super::verdict;
use crate::copy::gather::{Memory, words};
use crate::copy::kernel::Kernel;
use crate::ledger::choose::Ticket;
use crate::watch::{PROGRAM_ENDED, TOO_DEAR};

impl Runtime<'_> {
    /// Gives the status that the program's next wait returns, or `None` if this launch is to be guarded.
    pub(super) fn launch_unguarded(
        &mut self,
        module: usize,
        kernel: &Kernel,
        launch: &Launch,
        ticket: Ticket,
    ) -> Option<u64> {
        let Some(Pace::Unguarded { is_flat }) = self.paces.of(ticket).filter(|_| !ticket.want.is_chosen()) else {
            return None;
        };
        let Ok(Some(launch)) = self.settle_in(module, kernel, launch.clone(), is_flat) else {
            self.paces.keep_guarded(ticket);
            return None;
        };
        let request = lanewise_trace::Request::default();
        let wire = &self.memory.wire;
        let residence = self.memory.residence.as_ref()?;
        let Err(error) = residence.run(module, kernel.job(&launch, &request), &|| !wire.is_closed()) else {
            return Some(verdict::SUCCESS);
        };
        let event = if wire.is_closed() { PROGRAM_ENDED.to_owned() } else { error.to_string() };
        self.memory.lose_residents();
        self.shared.blame(ticket, ticket.number, &event, Err(anyhow!(TOO_DEAR)));
        Some(verdict::status_of_crash(&event))
    }

    /// Puts all that the launch can reach on the GPU, and gives it its variables. `None` where that cannot be done.
    fn settle_in(
        &mut self,
        module: usize,
        kernel: &Kernel,
        mut launch: Launch,
        is_flat: bool,
    ) -> Result<Option<Launch>> {
        let memory = &mut self.memory;
        if memory.residence.is_none() {
            memory.residence = self.shared.host.residence().transpose()?;
        }
        for variable in kernel.variables.iter().filter(|variable| variable.space == Space::Const) {
            let home = self.modules[module].homes[&variable.name];
            launch.variables.insert(variable.name.clone(), memory.load(home, variable.bytes())?);
        }
        let reached: BTreeSet<u64> = if is_flat {
            let arguments = launch.arguments.iter().filter_map(|argument| match argument {
                Argument::Bytes(bytes) => Some(bytes),
                Argument::Local { .. } => None,
            });
            let pointers = arguments.chain(launch.variables.values()).flat_map(|bytes| words(bytes));
            pointers.filter_map(|pointer| Some(memory.find(pointer)?.address)).collect()
        } else {
            memory.blocks.keys().copied().collect()
        };
        let request = lanewise_trace::Request::default();
        let is_on_device = reached.iter().all(|address| memory.blocks[address].home == Home::Device);
        let Some(residence) = memory.residence.as_mut().filter(|_| is_on_device) else { return Ok(None) };
        let is_ready = residence.prepare(module, kernel.job(&launch, &request))? && memory.make_resident(&reached)?;
        Ok(is_ready.then_some(launch))
    }
}
