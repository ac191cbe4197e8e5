//! The account of a program's run: every kernel that it launched, and what became of each.

pub mod choose;
pub mod chronicle;
mod feeders;
pub mod kept;
mod spool;

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Result, ensure};
use lanewise_launch::Launch;
use lanewise_trace::Run;

use self::choose::{Choosing, Ticket, Want};
use self::chronicle::Chronicle;
use self::feeders::{Feeder, Feeders};
use self::kept::Kept;
use self::spool::Spool;
use crate::copy::kernel::Kernel;
use crate::copy::places;

pub(crate) const ALL_LIBRARY: &str = "it is all a library's code\nhelp: name it with --kernel to keep it";

#[derive(Default)]
pub struct Tally {
    /// As the source spells it.
    pub name: String,
    pub symbol: String,
    pub launches: u64,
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

pub struct Ledger {
    /// In order of first launch.
    pub kernels: Vec<Tally>,
    pub kept: Vec<Kept>,
    pub chronicle: Chronicle,
    pub(crate) feeders: Feeders,
    choosing: Choosing,
    spool: Spool,
    /// The program's own results have room of their own, so that they never cost a launch its place.
    results: Spool,
    /// The kept launches that the host has been given, by kernel and number.
    settled: HashSet<(usize, u64)>,
    by_symbol: HashMap<String, usize>,
    n_named: u64,
    n_chosen: u64,
}

impl Ledger {
    pub(crate) fn new(choosing: Choosing, max_bytes: u64) -> Result<Self> {
        Ok(Self {
            kernels: Vec::new(),
            kept: Vec::new(),
            chronicle: Chronicle::default(),
            feeders: Feeders::default(),
            choosing,
            spool: Spool::new(max_bytes)?,
            results: Spool::new(max_bytes)?,
            settled: HashSet::new(),
            by_symbol: HashMap::new(),
            n_named: 0,
            n_chosen: 0,
        })
    }

    /// The index of a kernel's tally. `name` is asked for only the first time.
    fn index(&mut self, symbol: &str, name: impl FnOnce() -> String) -> usize {
        *self.by_symbol.entry(symbol.to_owned()).or_insert_with(|| {
            let name = name();
            let symbol = symbol.to_owned();
            self.kernels.push(Tally {
                is_named: self.choosing.names(&symbol, &name),
                name,
                symbol,
                ..Tally::default()
            });
            self.kernels.len() - 1
        })
    }

    /// For the kernel's next launch.
    pub(crate) fn want_of(&self, kernel: usize) -> Want {
        let tally = &self.kernels[kernel];
        match self.choosing.want(self.n_named, self.n_chosen, tally.has_chosen) {
            _ if !tally.is_named => Want::Leave,
            Want::Watch { is_for_good: true } if tally.has_kept_fault => Want::Leave,
            want => want,
        }
    }

    /// The ticket that a launch would get now.
    pub(crate) fn peek(&mut self, symbol: &str, name: impl FnOnce() -> String) -> Ticket {
        let kernel = self.index(symbol, name);
        Ticket { kernel, number: self.kernels[kernel].launches + 1, want: self.want_of(kernel), step: 0 }
    }

    pub(crate) fn arrive(&mut self, symbol: &str, name: impl FnOnce() -> String) -> Ticket {
        let ticket = self.peek(symbol, name);
        let tally = &mut self.kernels[ticket.kernel];
        tally.launches += 1;
        self.n_named += u64::from(tally.is_named);
        Ticket { step: self.chronicle.add_launch(&tally.name, ticket.number), ..ticket }
    }

    /// For a launch that has gone by.
    pub(crate) fn ticket_of(&self, kernel: usize, number: u64, want: Want) -> Ticket {
        Ticket { kernel, number, want, step: self.chronicle.step_of(&self.kernels[kernel].name, number).unwrap_or(0) }
    }

    /// For a launch that the driver has turned down. It never ran, and the next takes its place.
    pub(crate) fn withdraw(&mut self, ticket: Ticket) {
        let was_kept = self.is_kept(ticket);
        self.chronicle.withdraw(ticket.step);
        self.kept.retain(|kept| !kept.is_for(ticket));
        self.n_chosen -= u64::from(was_kept && ticket.want.is_chosen());
        let tally = &mut self.kernels[ticket.kernel];
        tally.launches -= 1;
        self.n_named -= u64::from(tally.is_named);
        if ticket.want.is_chosen() {
            tally.has_chosen = self.kept.iter().any(|kept| kept.kernel == ticket.kernel);
            tally.refusal = None;
        }
    }

    /// For a launch that went by without asking. Gives its step's number.
    pub(crate) fn pass(&mut self, kernel: usize) -> u64 {
        let Some(tally) = self.kernels.get_mut(kernel) else { return 0 };
        tally.launches += 1;
        self.chronicle.add_launch(&tally.name, tally.launches)
    }

    /// For a graph's launches that went by without asking.
    pub(crate) fn count(&mut self, symbol: &str, launches: u64) {
        if let Some(&kernel) = self.by_symbol.get(symbol) {
            self.kernels[kernel].launches += launches;
        }
    }

    pub(crate) fn keep(&mut self, ticket: Ticket, kernel: &Kernel, mut launch: Launch) {
        places::drop_if_unused(kernel, &mut launch);
        let checked = launch.check(&kernel.compiled.module).map_err(Into::into);
        self.chronicle.keep(ticket.step, &launch);
        let name = &self.kernels[ticket.kernel].name;
        let program = kernel.compiled.program.clone();
        match checked.and_then(|()| Kept::new(ticket, name, program, launch, &mut self.spool)) {
            Ok(kept) => {
                self.kept.push(kept);
                self.kernels[ticket.kernel].has_chosen |= ticket.want.is_chosen();
                self.n_chosen += u64::from(ticket.want.is_chosen());
            }
            Err(reason) => self.refuse(ticket, &reason),
        }
    }

    /// For a launch that `--when` has passed over, and that a later one may turn out to depend on.
    pub(crate) fn pass_over(&mut self, ticket: Ticket, kernel: &Arc<Kernel>, launch: &Launch, run: &Run) {
        if self.choosing.when.is_some() {
            self.feeders.hold(ticket, kernel, launch, run);
        }
    }

    /// They do not count as chosen, and give way to the launch itself where room is short.
    pub(crate) fn keep_with_feeders(&mut self, ticket: Ticket, kernel: &Kernel, launch: Launch) {
        let feeders = self.feeders.take_for(&launch);
        let place = self.kept.len();
        self.keep(ticket, kernel, launch);
        let n_found = self.kept.len() - place;
        for Feeder { ticket, kernel, launch, .. } in feeders.into_iter().filter(|_| n_found > 0) {
            if kernel.has_user_code() && !self.is_kept(ticket) {
                self.keep(Ticket { want: Want::Leave, ..ticket }, &kernel, launch);
            }
        }
        self.kept[place..].rotate_left(n_found);
    }

    pub(crate) fn is_kept(&self, ticket: Ticket) -> bool {
        self.kept.iter().any(|kept| kept.is_for(ticket))
    }

    /// The address and size of each allocation of a launch, if it was kept.
    pub(crate) fn extents_of(&self, ticket: Ticket) -> Vec<(u64, u64)> {
        self.kept.iter().filter(|kept| kept.is_for(ticket)).flat_map(Kept::extents).collect()
    }

    pub(crate) fn note_finished(&mut self, ticket: Ticket) {
        self.kept.iter_mut().filter(|kept| kept.is_for(ticket)).for_each(Kept::note_finished);
    }

    /// `bytes` is `None` for an allocation that no kernel can change.
    pub(crate) fn add_result(&mut self, ticket: Ticket, address: u64, bytes: Option<&[u8]>) {
        if let Some(kept) = self.kept.iter_mut().find(|kept| kept.is_for(ticket)) {
            kept.add_result(address, bytes, &mut self.results);
        }
    }

    /// The kept launches among those meant that the host has not been given yet. It must be given them now.
    pub(crate) fn settle(&mut self, is_meant: impl Fn(&Kept) -> bool) -> Vec<Kept> {
        let meant = self.kept.iter().filter(|kept| is_meant(kept));
        meant.filter(|kept| self.settled.insert((kept.kernel, kept.number))).cloned().collect()
    }

    /// Whether all that was asked for is kept: so many launches, or one for each name, or else any one.
    pub(crate) fn has_all(&self) -> bool {
        let has_kept = |name: &String| {
            let alone = Choosing { kernels: vec![name.clone()], ..Choosing::default() };
            self.kept.iter().any(|kept| alone.names(&self.kernels[kept.kernel].symbol, &kept.name))
        };
        match self.choosing.count {
            Some(count) => self.n_chosen >= count,
            None => self.n_chosen > 0 && self.choosing.kernels.iter().all(has_kept),
        }
    }

    /// Whether a launch of this kernel is worth a session unless it faults.
    pub(crate) fn admit(&self, kernel: &Kernel) -> Result<()> {
        let is_wanted = kernel.has_user_code() || !self.choosing.kernels.is_empty();
        ensure!(is_wanted, ALL_LIBRARY);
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
}
