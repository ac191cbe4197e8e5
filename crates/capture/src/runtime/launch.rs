//! Runs one of the program's launches on the chosen engine, and writes what it did back into the program's memory.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use lanewise_launch::Launch;
use lanewise_ptx::Space;
use lanewise_symbols::demangle;
use lanewise_trace::{Checks, Owner, Run};

use super::memory::Home;
use super::state::Runtime;
use super::verdict;
use crate::copy::configuration::Configuration;
use crate::copy::gather::gather;
use crate::copy::kernel::Kernel;
use crate::copy::places::{first_bytes, has_addresses};
use crate::ledger::choose::{Ticket, Want, When};

pub struct Request {
    pub module: u64,
    pub symbol: String,
    pub configuration: Configuration,
}

impl Runtime<'_> {
    /// Gives the status that the program's next wait returns, and what the kernel printed.
    pub(super) fn launch(&mut self, request: Request) -> (u64, String) {
        let shared = self.shared;
        let kernel = self.kernel(request.module, &request.symbol);
        let name = kernel.as_ref().map_or_else(|_| demangle(&request.symbol), |(_, kernel)| kernel.name());
        let ticket = shared.ledger().arrive(&request.symbol, || name.clone());
        shared.host.progress(Some(&format!("running {name}, launch {}", ticket.number)));
        let outcome = kernel.and_then(|(module, kernel)| self.try_launch(module, &kernel, request, ticket));
        shared.host.progress(None);
        outcome.unwrap_or_else(|reason| {
            shared.warn(&format!("cannot run {name}: {reason:#}"));
            shared.ledger().refuse(ticket, &reason);
            (verdict::NOT_SUPPORTED, String::new())
        })
    }

    /// Gives a launch its variables and its memory.
    fn copy(&mut self, module: usize, kernel: &Kernel, mut launch: Launch) -> Result<Launch> {
        let homes = &self.modules[module].homes;
        let globals = kernel
            .plan
            .variables
            .iter()
            .filter(|variable| variable.space == Space::Global)
            .map(|variable| &variable.name);
        let functions =
            kernel.plan.functions.iter().filter(|function| function.is_address_taken).map(|function| &function.name);
        launch.places.symbols = globals.chain(functions).map(|name| (name.clone(), homes[name])).collect();
        let uses_heap = kernel.plan.externals.iter().any(|name| name == "malloc" || name == "free");
        launch.places.heap = uses_heap.then(|| self.memory.heap.clone());
        for variable in self.modules[module].code.variables() {
            let bytes = self.memory.load(homes[&variable.name], variable.bytes())?;
            if (has_addresses(variable) && kernel.names(&variable.name)) || bytes != first_bytes(variable, homes) {
                launch.variables.insert(variable.name.clone(), bytes);
            }
        }
        gather(kernel, &mut launch, &mut self.memory, u64::MAX)?;
        self.memory.frees.add_to(&mut launch);
        Ok(launch)
    }

    fn try_launch(
        &mut self,
        module: usize,
        kernel: &Arc<Kernel>,
        request: Request,
        ticket: Ticket,
    ) -> Result<(u64, String)> {
        let shared = self.shared;
        let launch = request.configuration.launch(kernel, shared.options.fuel);
        if let Some(status) = self.launch_unguarded(module, kernel, &launch, ticket) {
            self.note_launch(ticket, None);
            return Ok((status, String::new()));
        }
        let begun = Instant::now();
        self.memory.bring_home()?;
        let launch = self.copy(module, kernel, launch)?;
        let when = if let Want::KeepIf(when) = ticket.want { Some(when) } else { None };
        let mut run = kernel.run(&launch, when.map_or(Checks::default(), When::checks), shared.host)?;
        // The program may have been interrupted meanwhile, and its launch is still worth keeping.
        let is_heard = self.write_back(&launch, &mut run).is_ok();
        run.faults
            .iter()
            .filter_map(|fault| verdict::remark(fault, kernel, &launch))
            .for_each(|remark| shared.warn(&remark));
        if run.printed_lost > 0 {
            shared.warn(&format!("there was no room for {} of the kernel's printf calls", run.printed_lost));
        }

        self.paces.note_guarded(ticket, kernel, begun.elapsed());
        if When::Fault.is_met_by(&run) {
            self.paces.keep_guarded(ticket);
        }

        let mut ledger = shared.ledger();
        let is_new_fault = When::Fault.is_met_by(&run) && ledger.is_new_fault(ticket);
        if is_new_fault || when.is_some_and(|when| when.is_met_by(&run)) {
            ledger.keep_with_feeders(ticket, kernel, launch.clone());
        } else if ticket.want == Want::Keep {
            match ledger.admit(kernel) {
                Ok(()) => ledger.keep(ticket, kernel, launch.clone()),
                Err(reason) => ledger.refuse(ticket, &reason),
            }
        } else {
            ledger.pass_over(ticket, kernel, &launch, &run);
        }
        drop(ledger);
        self.note_launch(ticket, Some((kernel, launch, &mut run)));
        shared.settle(ticket);
        let status = if is_heard { verdict::status(&run) } else { verdict::NOT_SUPPORTED };
        Ok((status, run.printed.into_iter().map(|printed| printed.text).collect()))
    }

    fn write_back(&mut self, launch: &Launch, run: &mut Run) -> Result<()> {
        let changeable =
            run.layout.regions.iter().filter(|region| region.space == Space::Global && region.owner != Owner::Heap);
        for region in changeable {
            let address = region.addresses.start;
            // A kernel may have written the very bytes that were there.
            self.memory.blocks.entry(address).and_modify(|block| block.is_written = true);
            let Some(after) = &region.after else { continue };
            if self.memory.blocks[&address].home == Home::Device {
                self.memory.store(address, after)?;
                continue;
            }
            // The host's other threads may be writing beside the kernel's bytes.
            let before =
                region.before.as_deref().or_else(|| Some(&launch.allocations[launch.allocation_at(address)?].bytes));
            for changed in changes(before.unwrap_or_default(), after) {
                self.memory.store(address + changed.start as u64, &after[changed])?;
            }
        }
        self.memory.add_to_heap(std::mem::take(&mut run.layout.heap_blocks));
        Ok(())
    }
}

/// The spans that differ. Near ones are joined, since a float that changes often keeps some of its bytes.
fn changes(before: &[u8], after: &[u8]) -> Vec<Range<usize>> {
    const NEAR_BYTES: usize = 4;
    let mut spans: Vec<Range<usize>> = Vec::new();
    for at in (0..after.len()).filter(|&at| before.get(at) != Some(&after[at])) {
        match spans.last_mut() {
            Some(last) if at - last.end < NEAR_BYTES => last.end = at + 1,
            _ => spans.push(at..at + 1),
        }
    }
    spans
}
