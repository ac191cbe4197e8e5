//! For a program on a real device, where a launch must be copied before anyone knows whether it will fault.

use std::sync::Arc;

use anyhow::Result;
use lanewise_launch::Launch;

use crate::copy::kernel::Kernel;
use crate::ledger::Missed;
use crate::ledger::choose::{Ticket, Want};
use crate::shared::Shared;

pub const TOO_DEAR: &str = "copying each launch's memory would have slowed the program";
pub const PROGRAM_ENDED: &str = "the program was ended";

/// A launch that is kept only if it faults.
pub struct Spare {
    pub kernel: Arc<Kernel>,
    pub launch: Launch,
}

impl Shared<'_> {
    /// Copies a chosen launch, while its thread waits. Gives the copy back where it does not meet `--when`.
    pub fn take_chosen(
        &self,
        ticket: Ticket,
        kernel: Arc<Kernel>,
        copy: impl FnOnce() -> Result<Launch>,
    ) -> Result<Option<Spare>> {
        self.host.progress(Some(&format!("copying launch {} of {}", ticket.number, kernel.name())));
        let launch = copy()?;
        if let Want::KeepIf(when) = ticket.want {
            let run = kernel.run(&launch, when.checks(), self.host)?;
            if !when.is_met_by(&run) {
                self.ledger().pass_over(ticket, &kernel, &launch, &run);
                return Ok(Some(Spare { kernel, launch }));
            }
        }
        self.ledger().keep_with_feeders(ticket, &kernel, launch);
        Ok(None)
    }

    /// Ends the wait for a launch. One that cannot be followed is listed, if it was chosen.
    pub fn decided<T>(&self, ticket: Ticket, outcome: Result<T>) -> Option<T> {
        self.host.progress(None);
        if let Err(reason) = &outcome
            && ticket.want.is_chosen()
        {
            self.ledger().refuse(ticket, reason);
        }
        outcome.ok()
    }

    /// At `event`, the device was in this launch, or in one of its kernel's later ones up to number `last`.
    pub fn blame(&self, ticket: Ticket, last: u64, event: &str, spare: Result<Spare>) {
        let mut ledger = self.ledger();
        if !ledger.is_new_fault(ticket) {
            return;
        }
        match spare {
            _ if last == ticket.number && ledger.is_kept(ticket) => {}
            Ok(Spare { kernel, launch }) => ledger.keep(ticket, &kernel, launch),
            Err(reason) => {
                let missed =
                    Missed { numbers: ticket.number..=last, event: event.into(), reason: format!("{reason:#}") };
                return ledger.kernels[ticket.kernel].missed = Some(missed);
            }
        }
        self.warn(&format!("launch {last} of {} was running when {event}", ledger.kernels[ticket.kernel].name));
        drop(ledger);
        self.settle(ticket);
    }
}
