//! Runs one of the program's launches on the chosen engine, and writes what it did back into the program's memory.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use lanewise_launch::{Argument, Dim3, Launch};
use lanewise_ptx::{Space, Variable};
use lanewise_symbols::demangle;
use lanewise_trace::{Checks, FaultKind, Owner, Run};

use super::{Runtime, verdict};
use crate::choose::{Want, When};
use crate::gather::{gather, words};
use crate::kernel::{Kernel, initial_bytes};
use crate::ledger::Ticket;

pub struct Request {
    pub module: u64,
    pub symbol: String,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    pub arguments: Vec<Vec<u8>>,
}

impl Runtime<'_> {
    /// Gives the status that the program's next wait returns, and what the kernel printed.
    pub(super) fn launch(&mut self, request: Request) -> (u64, String) {
        let (shared, name) = (self.shared, demangle(&request.symbol));
        let ticket = shared.ledger().arrive(&request.symbol);
        let outcome = self.try_launch(request, ticket);
        shared.host.progress(None);
        outcome.unwrap_or_else(|reason| {
            shared.warn(&format!("cannot run {name}: {reason:#}"));
            shared.ledger().refuse(ticket, &reason);
            (verdict::NOT_SUPPORTED, String::new())
        })
    }

    fn try_launch(&mut self, request: Request, ticket: Ticket) -> Result<(u64, String)> {
        let (shared, (module, kernel)) = (self.shared, self.kernel(request.module, &request.symbol)?);
        let mut launch = kernel.launch(request.grid, request.block, shared.options.fuel);
        launch.dynamic_shared_bytes = request.shared_bytes;
        launch.arguments = request.arguments.into_iter().map(Argument::Bytes).collect();
        let (mut homes, mut unnamed) = (BTreeMap::new(), BTreeMap::new());
        for variable in &kernel.plan.variables {
            let Some(&address) = self.modules[module].variables.get(&variable.name) else { continue };
            let is_named = kernel.variables.iter().any(|named| named.name == variable.name);
            homes.extend(is_named.then(|| (variable.name.clone(), address)));
            let bytes = self.memory.load(address, variable.bytes())?;
            if bytes != first_bytes(variable) {
                if is_named { &mut launch.variables } else { &mut unnamed }.insert(variable.name.clone(), bytes);
            }
        }
        gather(&kernel, &mut launch, &mut self.memory, u64::MAX)?;
        ensure!(
            !holds(&launch, &|word| word == PLACEHOLDER),
            "the host gave it the address of a device function or variable, which lanewise's runtime cannot carry"
        );
        // An earlier kernel may have left the address of one of these.
        launch.variables.append(&mut unnamed);

        let when = if let Want::KeepIf(when) = ticket.want { Some(when) } else { None };
        shared.host.progress(Some(&format!("running {}, launch {}", demangle(&kernel.symbol), ticket.number)));
        let run = kernel.run(&launch, when.map_or(Checks::default(), When::checks), shared.host)?;
        self.refuse_stale_addresses(&launch, &run)?;
        self.write_back(&kernel, module, &launch, &run, &homes)?;
        run.faults.iter().filter_map(|fault| verdict::remark(fault, &kernel, &launch)).for_each(|it| shared.warn(&it));
        if run.printed_lost > 0 {
            shared.warn(&format!("there was no room for {} of the kernel's printf calls", run.printed_lost));
        }

        let mut ledger = shared.ledger();
        let is_new_fault = When::Fault.is_met_by(&run) && ledger.is_new_fault(ticket);
        let is_library = !kernel.has_user_code() && shared.options.choosing.kernels.is_empty();
        if is_new_fault || when.is_some_and(|when| when.is_met_by(&run)) || (ticket.want == Want::Keep && !is_library) {
            ledger.keep(ticket, &kernel, launch);
        } else if ticket.want == Want::Keep {
            ledger.refuse(ticket, &anyhow::anyhow!(crate::ledger::LIBRARY_CODE));
        }
        Ok((verdict::status(&run), run.printed.into_iter().map(|printed| printed.text).collect()))
    }

    fn write_back(
        &mut self,
        kernel: &Kernel,
        module: usize,
        launch: &Launch,
        run: &Run,
        homes: &BTreeMap<String, u64>,
    ) -> Result<()> {
        for region in &run.layout.regions {
            let address = match &region.owner {
                Owner::Allocation(_) => region.addresses.start,
                // A function's own static variable is one that the host never registers.
                Owner::Variable(name) if region.after.is_some() => match self.variable(module, name, None)? {
                    Some(address) => address,
                    None => continue,
                },
                _ => continue,
            };
            // A kernel may have written the very bytes that were there.
            self.memory.blocks.entry(address).and_modify(|block| block.is_written = true);
            let Some(after) = &region.after else { continue };
            if let Some((name, _)) = homes.iter().find(|&(_, &home)| home == address)
                && launch.allocations.iter().any(|allocation| allocation.address == address)
            {
                bail!(
                    "it changes `{}`, which it reaches both by name and through a pointer from the host",
                    demangle(name)
                );
            }
            if self.memory.blocks[&address].home == super::Home::Device {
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
        let own = run
            .layout
            .regions
            .iter()
            .filter(|it| it.space != Space::Shared && !matches!(it.owner, Owner::Allocation(_)));
        let functions = run.layout.functions.iter().map(|&(_, address)| address..address + 1);
        if !self.engines_addresses.contains_key(&kernel.symbol) {
            self.engines_addresses
                .insert(kernel.symbol.clone(), own.map(|it| it.addresses.clone()).chain(functions).collect());
        }
        Ok(())
    }

    /// An engine places the heap, variables and functions afresh for each launch, so a kernel that follows a pointer
    /// to one from an earlier launch faults through no fault of its own.
    fn refuse_stale_addresses(&self, launch: &Launch, run: &Run) -> Result<()> {
        let is_wild = |kind: &FaultKind| {
            matches!(kind, FaultKind::OutOfBounds { .. } | FaultKind::Trap | FaultKind::BadFree { .. })
        };
        let ranges = || self.engines_addresses.values().flatten();
        let all = ranges().map(|it| it.start).min().unwrap_or(0)..ranges().map(|it| it.end).max().unwrap_or(0);
        let is_stale = |word| all.contains(&word) && ranges().any(|range| range.contains(&word));
        let may_fault = run.faults.iter().any(|fault| is_wild(&fault.kind));
        let has_heap = run.layout.region_of(&Owner::Heap).is_some();
        ensure!(
            !((may_fault || has_heap) && holds(launch, &is_stale)),
            "it holds a pointer that an earlier kernel got from malloc, new, a function or a variable, \
             which lanewise's runtime cannot carry between launches"
        );
        Ok(())
    }
}

/// What the host reads in a variable whose initializer holds addresses. No program's own pointer has these bits.
const PLACEHOLDER: u64 = 0xdead_1a9e_0000_add8;

pub fn first_bytes(variable: &Variable) -> Vec<u8> {
    let placeholder = || PLACEHOLDER.to_le_bytes().into_iter().cycle().take(variable.bytes() as usize).collect();
    initial_bytes(variable).unwrap_or_else(placeholder)
}

fn holds(launch: &Launch, is_sought: &dyn Fn(u64) -> bool) -> bool {
    let arguments =
        launch.arguments.iter().filter_map(|it| if let Argument::Bytes(bytes) = it { Some(bytes) } else { None });
    let mut all = arguments.chain(launch.variables.values()).chain(launch.allocations.iter().map(|it| &it.bytes));
    all.any(|bytes| words(bytes).any(is_sought))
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
