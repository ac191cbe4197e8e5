//! Races: two threads touch a byte, one of them writes, and nothing orders them. Who came first never matters.

mod between;
mod order;
mod shadow;

use lanewise_ptx::Space;

use crate::access::Touch;
use crate::{Access, Party, Release, Tally};
pub use between::{BetweenBlocks, Suspects, Visits};
pub use order::{Clock, Order};
use shadow::Shadow;

/// Whether unordered accesses to the same byte are a race, and if so whether it is certain.
#[inline]
fn verdict(first: Touch, second: Touch, stores_same_value: bool) -> Option<bool> {
    let (write, other) = if first.writes() { (first, second) } else { (second, first) };
    match (write, other) {
        _ if !write.writes() || write.is_atomic() && other.is_atomic() => None,
        (Touch::Swap, Touch::Read) => None,
        (Touch::Extreme, Touch::Read) => Some(false),
        (_, Touch::VolatileRead) if write.is_atomic() => None,
        _ if !write.is_plain() && !other.is_plain() => Some(false),
        _ => Some(!stores_same_value || !other.writes() || write.is_atomic() || other.is_atomic()),
    }
}

#[derive(Default)]
pub struct Races {
    pub order: Order,
    /// Of shared memory, and of global.
    shadows: [Shadow; 2],
    pub visits: Visits,
}

impl Races {
    /// `is_order_guessed` is for a replay, which cannot know in which order threads saw one another's flags.
    pub fn begin(&mut self, block: u64, n_threads: u32, is_order_guessed: bool) {
        if self.order.is_nearly_spent() {
            (self.order, self.shadows) = Default::default();
        }
        self.order.begin(n_threads, is_order_guessed);
        self.shadows.iter_mut().for_each(|shadow| shadow.forget_ordered(&self.order));
        self.visits.begin(block);
    }

    /// A block that was not seen to its end may have released afterwards.
    pub fn end(&mut self, is_whole: bool) {
        self.visits.end(if is_whole { self.order.last_global_release } else { u32::MAX });
    }

    /// `suspects` is given on the second run of a grid, which looks only for races between blocks.
    #[inline]
    pub fn access(&mut self, access: &Access, block: u64, suspects: Option<&Suspects>, faults: &mut Tally) {
        let touch = self.order.touch(access);
        if access.manner.acquires {
            self.order.acquire(access);
        }
        match suspects {
            _ if access.is_read_only => {}
            Some(suspects) => self.visits.note_contacts(access, touch, &self.order, suspects),
            None => {
                if access.space == Space::Global {
                    self.visits.note_lines(access);
                }
                self.shadows[usize::from(access.space == Space::Global)].access(
                    access,
                    touch,
                    &self.order,
                    block,
                    faults,
                );
            }
        }
        if touch.writes() && !touch.is_plain() {
            self.order.release(access);
        }
    }

    /// `publishes` says whether it makes earlier writes seen, to shared memory and to global.
    pub fn barrier(&mut self, release: &Release, publishes: [bool; 2]) {
        self.order.barrier(release);
        if release.threads.is_none() && release.arrivals.iter().all(|arrival| arrival.waits) {
            for (shadow, publishes) in self.shadows.iter_mut().zip(publishes) {
                // A fence of its own may do what the barrier's flags leave out.
                match publishes || self.order.has_fenced() {
                    true => shadow.forget_ordered(&self.order),
                    false => shadow.forget_reads(&self.order),
                }
            }
        }
    }

    #[inline]
    pub fn exchange(&mut self, party: Party, is_whole_warp: bool) {
        self.order.exchange(party, is_whole_warp);
    }

    pub fn pass_by(&mut self, party: Party) {
        self.order.pass_by(party);
    }

    pub fn fence(&mut self, party: Party) {
        self.order.fence(party);
    }

    /// The lanes that may have heard from another thread of the block, and those that may have from another block.
    pub fn informed(&self, warp: usize) -> (crate::Lanes, crate::Lanes) {
        let facts = self.order.facts(warp);
        (facts.acquired, facts.acquired_globally)
    }
}
