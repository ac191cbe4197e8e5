//! Under `--when`, holds the latest launches, so that those which fed the one that is found can be kept with it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use lanewise_launch::Launch;
use lanewise_trace::Run;

use super::choose::Ticket;
use super::chronicle::uses_of;
use crate::copy::kernel::Kernel;

const MAX_KEPT: usize = 4;
const MAX_HELD: usize = 32;
const MAX_HELD_BYTES: usize = 256 << 20;

pub struct Feeder {
    pub ticket: Ticket,
    pub kernel: Arc<Kernel>,
    pub launch: Launch,
    /// The addresses of the allocations that it changed, and of those that were copied from them since.
    changed: Vec<u64>,
}

#[derive(Default)]
pub struct Feeders(VecDeque<Feeder>);

fn bytes_of(launch: &Launch) -> usize {
    launch.allocations.iter().map(|allocation| allocation.bytes.len()).sum()
}

impl Feeders {
    pub fn hold(&mut self, ticket: Ticket, kernel: &Arc<Kernel>, launch: &Launch, run: &Run) {
        let after = |address| run.layout.region_at(address)?.after.as_deref();
        let written = uses_of(launch, after).into_iter().filter(|used| used.written.is_some());
        let changed: Vec<u64> = written.map(|used| used.address).collect();
        if changed.is_empty() || bytes_of(launch) > MAX_HELD_BYTES {
            return;
        }
        self.0.push_back(Feeder { ticket, kernel: kernel.clone(), launch: launch.clone(), changed });
        while self.0.len() > MAX_HELD
            || self.0.iter().map(|held| bytes_of(&held.launch)).sum::<usize>() > MAX_HELD_BYTES
        {
            self.0.pop_front();
        }
    }

    /// Whoever fed the one allocation now feeds the other.
    pub fn follow_copy(&mut self, from: u64, to: u64) {
        let feeding = self.0.iter_mut().filter(|held| held.changed.contains(&from) && !held.changed.contains(&to));
        feeding.for_each(|held| held.changed.push(to));
    }

    /// The latest that changed what a launch can reach, or what those can. The earliest comes first.
    pub fn take_for(&mut self, launch: &Launch) -> Vec<Feeder> {
        let addresses =
            |launch: &Launch| launch.allocations.iter().map(|allocation| allocation.address).collect::<Vec<_>>();
        let mut wanted = BTreeSet::from_iter(addresses(launch));
        let mut taken = Vec::new();
        for index in (0..self.0.len()).rev() {
            if taken.len() < MAX_KEPT && self.0[index].changed.iter().any(|address| wanted.contains(address)) {
                wanted.extend(addresses(&self.0[index].launch));
                taken.extend(self.0.remove(index));
            }
        }
        taken.reverse();
        taken
    }
}
