//! The account of a program's run: every kernel that it launched, and what became of each.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Result, ensure};
use lanewise_launch::Launch;
use lanewise_program::Program;

use crate::choose::{Choosing, Want};
use crate::kernel::Kernel;
use crate::places;
use crate::spool::{Spool, Spooled};

#[derive(Default)]
pub struct Tally {
    /// As the source spells it.
    pub name: String,
    pub symbol: String,
    pub launches: u64,
    /// Those inside a built program's CUDA graphs, which have no numbers and are never kept.
    pub graph_launches: u64,
    pub missed: Option<Missed>,
    /// Why a chosen launch was not kept, with the remedy.
    pub refusal: Option<String>,
    is_named: bool,
    has_chosen: bool,
    has_kept_fault: bool,
}

/// A launch that may have faulted, and of which there is no copy.
pub struct Missed {
    /// It is one of these.
    pub numbers: RangeInclusive<u64>,
    /// Words that follow "when".
    pub event: String,
    pub reason: String,
}

pub struct Kept {
    /// An index into the ledger's kernels.
    pub kernel: usize,
    /// Among its kernel's launches, from 1.
    pub number: u64,
    pub program: Arc<Program>,
    spooled: Spooled,
}

impl Kept {
    pub fn memory_bytes(&self) -> u64 {
        self.spooled.bytes
    }
}

/// One launch, and what to do about it.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub kernel: usize,
    pub number: u64,
    pub want: Want,
}

pub struct Ledger {
    /// In order of first launch.
    pub kernels: Vec<Tally>,
    pub kept: Vec<Kept>,
    choosing: Choosing,
    spool: Spool,
    by_symbol: HashMap<String, usize>,
    n_named: u64,
    n_chosen: u64,
}

impl Ledger {
    pub(crate) fn new(choosing: Choosing, max_bytes: u64) -> Result<Self> {
        let (kernels, kept, by_symbol) = Default::default();
        Ok(Self { kernels, kept, choosing, spool: Spool::new(max_bytes)?, by_symbol, n_named: 0, n_chosen: 0 })
    }

    pub fn launch(&self, kept: &Kept) -> Result<Launch> {
        self.spool.get(&kept.spooled)
    }

    /// The index of a kernel's tally. `name` is asked for only the first time.
    pub(crate) fn index(&mut self, symbol: &str, name: impl FnOnce() -> String) -> usize {
        *self.by_symbol.entry(symbol.to_owned()).or_insert_with(|| {
            let (name, symbol) = (name(), symbol.to_owned());
            self.kernels.push(Tally {
                is_named: self.choosing.names(&symbol, &name),
                name,
                symbol,
                ..Tally::default()
            });
            self.kernels.len() - 1
        })
    }

    pub(crate) fn arrive(&mut self, symbol: &str, name: impl FnOnce() -> String) -> Ticket {
        let kernel = self.index(symbol, name);
        let tally = &mut self.kernels[kernel];
        let want = match self.choosing.want(self.n_named, self.n_chosen, tally.has_chosen) {
            _ if !tally.is_named => Want::Leave,
            Want::Watch { is_for_good: true } if tally.has_kept_fault => Want::Leave,
            want => want,
        };
        tally.launches += 1;
        self.n_named += u64::from(tally.is_named);
        Ticket { kernel, number: tally.launches, want }
    }

    /// For launches that went by without asking.
    pub(crate) fn count(&mut self, symbol: &str, launches: u64) {
        if let Some(&kernel) = self.by_symbol.get(symbol) {
            self.kernels[kernel].launches += launches;
        }
    }

    pub(crate) fn keep(&mut self, ticket: Ticket, kernel: &Kernel, mut launch: Launch) {
        places::drop_if_unused(kernel, &mut launch);
        match launch.check(&kernel.compiled.module).map_err(Into::into).and_then(|()| self.spool.put(launch)) {
            Ok(spooled) => {
                let program = kernel.compiled.program.clone();
                self.kept.push(Kept { kernel: ticket.kernel, number: ticket.number, program, spooled });
                self.settle(ticket);
            }
            Err(reason) => self.refuse(ticket, &reason),
        }
    }

    pub(crate) fn is_kept(&self, ticket: Ticket) -> bool {
        self.kept.iter().any(|kept| (kept.kernel, kept.number) == (ticket.kernel, ticket.number))
    }

    /// Whether a launch of this kernel is worth a session unless it faults.
    pub(crate) fn admit(&self, kernel: &Kernel) -> Result<()> {
        let is_wanted = kernel.has_user_code() || !self.choosing.kernels.is_empty();
        ensure!(is_wanted, "it is all a library's code\nhelp: name it with --kernel to keep it");
        Ok(())
    }

    /// Whether this is the kernel's first fault. One is enough, where a loop may repeat it a thousand times.
    pub(crate) fn is_new_fault(&mut self, ticket: Ticket) -> bool {
        ticket.want != Want::Leave && !std::mem::replace(&mut self.kernels[ticket.kernel].has_kept_fault, true)
    }

    pub(crate) fn refuse(&mut self, ticket: Ticket, reason: &anyhow::Error) {
        self.kernels[ticket.kernel].refusal.get_or_insert_with(|| format!("{reason:#}"));
        self.kernels[ticket.kernel].has_chosen |= ticket.want.is_chosen();
    }

    fn settle(&mut self, ticket: Ticket) {
        if ticket.want.is_chosen() {
            self.kernels[ticket.kernel].has_chosen = true;
            self.n_chosen += 1;
        }
    }
}
