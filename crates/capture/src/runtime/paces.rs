//! Decides when a kernel that is launched over and over stops paying for guards.

use std::collections::HashMap;
use std::time::Duration;

use lanewise_ptx::{Space, Variable};
use lanewise_symbols::Type;

use crate::copy::kernel::Kernel;
use crate::copy::places::has_addresses;
use crate::ledger::choose::Ticket;

/// What one kernel's launches that were not chosen may spend on being guarded.
const GUARDED_TIME: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub enum Pace {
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
    pub fn of(&self, ticket: Ticket) -> Option<Pace> {
        self.0.get(&ticket.kernel).copied()
    }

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
