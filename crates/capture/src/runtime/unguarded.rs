//! On a GPU, a kernel that is launched over and over stops paying for guards and for copies of its memory. Its
//! launches that were not chosen then run as compiled, on memory that stays on the device.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Result, anyhow};
use lanewise_launch::{Argument, Launch};
use lanewise_ptx::{Space, Variable};
use lanewise_symbols::Type;

use super::memory::Home;
use super::{Runtime, verdict};
use crate::gather::{Memory, words};
use crate::kernel::Kernel;
use crate::ledger::Ticket;
use crate::places::has_addresses;
use crate::watch::{PROGRAM_ENDED, TOO_DEAR};

/// What one kernel's launches that were not chosen may spend on being guarded.
const GUARDED_TIME: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
enum Pace {
    Guarded {
        spent: Duration,
    },
    AlwaysGuarded,
    /// A flat kernel reaches only what its arguments point into.
    Unguarded {
        is_flat: bool,
    },
}

/// By the ledger's index.
#[derive(Default)]
pub struct Paces(HashMap<usize, Pace>);

impl Paces {
    pub fn note_guarded(&mut self, ticket: Ticket, kernel: &Kernel, time: Duration) {
        let pace = self.0.entry(ticket.kernel).or_insert(Pace::Guarded { spent: Duration::ZERO });
        if let (Pace::Guarded { spent }, false) = (*pace, ticket.want.is_chosen()) {
            *pace = match spent + time {
                spent if spent < GUARDED_TIME => Pace::Guarded { spent },
                _ if can_run_as_compiled(kernel) => Pace::Unguarded { is_flat: is_flat(kernel) },
                _ => Pace::AlwaysGuarded,
            };
        }
    }

    pub fn keep_guarded(&mut self, ticket: Ticket) {
        self.0.insert(ticket.kernel, Pace::AlwaysGuarded);
    }
}

/// The driver would put its functions, global variables and heap elsewhere than the program believes, and would print
/// to the wrong process.
fn can_run_as_compiled(kernel: &Kernel) -> bool {
    let is_text = |variable: &Variable| variable.name.starts_with('$') || variable.name.starts_with("__unnamed");
    let is_harmless =
        |variable: &Variable| !has_addresses(variable) && (variable.space == Space::Const || is_text(variable));
    kernel.variables.iter().all(is_harmless)
        && !["vprintf", "malloc", "free"].iter().any(|name| kernel.plan.externals.iter().any(|called| called == name))
        && !kernel.plan.functions.iter().any(|function| function.is_address_taken)
}

fn is_flat(kernel: &Kernel) -> bool {
    let symbols = &kernel.compiled.symbols;
    // A texture's handle points at a descriptor, and a 64-bit number may be a pointer.
    let is_number = |ty: &Type| ty.scalar().is_some_and(|scalar| scalar.is_float() || scalar.bytes() < 8);
    let points_at_numbers =
        |ty: &Type| symbols.pointers_in(ty).iter().all(|(.., to)| to.pointee().is_some_and(is_number));
    let parameters = symbols.kernel(kernel.symbol()).map(|described| &described.parameters);
    parameters.is_some_and(|parameters| parameters.iter().all(|parameter| points_at_numbers(&parameter.ty)))
        && !["__lanewise_texture", "__lanewise_surface"].iter().any(|function| kernel.reaches(function))
}

impl Runtime<'_> {
    /// Gives the status that the program's next wait returns, or `None` if this launch is to be guarded.
    pub(super) fn launch_unguarded(
        &mut self,
        module: usize,
        kernel: &Kernel,
        launch: &Launch,
        ticket: Ticket,
    ) -> Option<u64> {
        let Some(&Pace::Unguarded { is_flat }) = self.paces.0.get(&ticket.kernel).filter(|_| !ticket.want.is_chosen())
        else {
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
