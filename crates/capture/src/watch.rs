//! For a program on a real device, where a launch must be copied before anyone knows whether it will fault.
//! Launches that were not chosen are copied too, but only within a small allowance, so that a long run is not slowed.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use lanewise_launch::Launch;

use crate::choose::Want;
use crate::kernel::Kernel;
use crate::ledger::Ticket;
use crate::supervise::Shared;

/// For a whole process. It counts no time, so that two runs of a program keep the same launches.
const SPARE_LAUNCHES: u64 = 32;
const SPARE_BYTES: u64 = 8 << 20;

/// The launch that a library has offered, while its thread waits.
pub trait Offer {
    fn kernel(&mut self) -> Result<Arc<Kernel>>;
    fn copy(&mut self, kernel: &Kernel, max_bytes: u64) -> Result<Launch>;
}

#[derive(Default)]
pub struct Answer {
    /// The number by which the library reports how the launch ended, or zero.
    pub watch: u64,
    /// Whether the kernel's later launches are of no interest.
    pub is_last: bool,
}

struct Watched {
    ticket: Ticket,
    /// Absent when it is kept already.
    copy: Option<(Arc<Kernel>, Launch)>,
}

pub struct Watcher<'a> {
    shared: &'a Shared<'a>,
    running: HashMap<u64, Watched>,
    n_watched: u64,
    spare_launches: u64,
    spare_bytes: u64,
    has_kept_fault: bool,
}

impl<'a> Watcher<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        Self {
            shared,
            running: HashMap::new(),
            n_watched: 0,
            spare_launches: SPARE_LAUNCHES,
            spare_bytes: SPARE_BYTES,
            has_kept_fault: false,
        }
    }

    pub fn consider(&mut self, symbol: &str, offer: &mut dyn Offer) -> Answer {
        let ticket = self.shared.ledger().arrive(symbol);
        let is_last = matches!(ticket.want, Want::Leave | Want::Watch { is_for_good: true });
        if ticket.want == Want::Leave || (!ticket.want.is_chosen() && self.spare_launches == 0) {
            return Answer { watch: 0, is_last };
        }
        let taken = self.take(ticket, offer);
        self.shared.host.progress(None);
        match taken {
            Ok(watched) => {
                self.n_watched += 1;
                self.running.insert(self.n_watched, watched);
                Answer { watch: self.n_watched, is_last: false }
            }
            Err(reason) => {
                if ticket.want.is_chosen() {
                    self.shared.ledger().refuse(ticket, &reason);
                }
                Answer { watch: 0, is_last }
            }
        }
    }

    fn take(&mut self, ticket: Ticket, offer: &mut dyn Offer) -> Result<Watched> {
        let (kernel, Shared { host, options, .. }) = (offer.kernel()?, self.shared);
        if !kernel.has_user_code() && options.choosing.kernels.is_empty() {
            return Err(anyhow!(crate::ledger::LIBRARY_CODE));
        }
        host.progress(Some(&format!(
            "copying launch {} of {}",
            ticket.number,
            lanewise_symbols::demangle(&kernel.symbol)
        )));
        if !ticket.want.is_chosen() {
            self.spare_launches -= 1;
            let launch = offer.copy(&kernel, self.spare_bytes)?;
            self.spare_bytes -= launch.allocations.iter().map(|it| it.bytes.len() as u64).sum::<u64>();
            return Ok(Watched { ticket, copy: Some((kernel, launch)) });
        }
        let launch = offer.copy(&kernel, options.max_bytes)?;
        let is_kept = match ticket.want {
            Want::KeepIf(when) => when.is_met_by(&kernel.run(&launch, when.checks(), *host)?),
            _ => true,
        };
        if !is_kept {
            return Ok(Watched { ticket, copy: Some((kernel, launch)) });
        }
        self.shared.ledger().keep(ticket, &kernel, launch);
        Ok(Watched { ticket, copy: None })
    }

    pub fn finish(&mut self, watch: u64, has_faulted: bool) {
        let Some(Watched { ticket, copy }) = self.running.remove(&watch) else { return };
        self.has_kept_fault |= has_faulted;
        let mut ledger = self.shared.ledger();
        if has_faulted
            && ledger.is_new_fault(ticket)
            && let Some((kernel, launch)) = copy
        {
            ledger.keep(ticket, &kernel, launch);
        }
    }

    /// The device has told the program of a fault.
    pub fn hear_of_fault(&self, what: &str) {
        if !self.has_kept_fault {
            self.shared.warn(&format!(
                "the device reported {what}, in a launch that lanewise had no copy of\n\
                 help: run again with --when fault, which copies every launch"
            ));
        }
    }
}

/// A launch that is still running when its process ends may have hung or crashed it.
impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let unfinished: Vec<u64> = self.running.keys().copied().collect();
        unfinished.into_iter().for_each(|watch| self.finish(watch, true));
    }
}
