//! Races: two threads touch a byte, one of them writes, and nothing orders them. Who came first never matters.

mod between;
mod contact;
mod order;
mod shadow;
mod visits;

use lanewise_ptx::Space;

use crate::access::{Reach, Touch};
use crate::{Access, Exchange, Gathering, Lanes, Party, Release, Tally};
pub use between::{BetweenBlocks, Suspects};
pub use order::{Clock, Order};
use shadow::Shadow;
pub use visits::{Visitor, Visits};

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
    pub fn begin(&mut self, visitor: Visitor, n_threads: u32, is_order_guessed: bool) {
        if self.order.is_nearly_spent() {
            (self.order, self.shadows) = Default::default();
        }
        self.order.begin(n_threads, is_order_guessed);
        self.shadows.iter_mut().for_each(|shadow| shadow.forget_ordered(&self.order));
        self.visits.begin(visitor);
    }

    /// A block that was not seen to its end may have released afterwards, if the kernel can.
    pub fn end(&mut self, may_go_on: bool) {
        self.visits.end(&self.order, may_go_on);
    }

    /// `public` is the access as other blocks know its memory, where they can reach it. `suspects` is given on the second
    /// run of a grid, which looks only for races between blocks.
    #[inline]
    pub fn access(
        &mut self,
        access: &Access,
        public: Option<&Access>,
        suspects: Option<&Suspects>,
        faults: &mut Tally,
    ) {
        let reach = if public.is_some() { access.manner.reach } else { Reach::Block };
        let touch = self.order.touch(access);
        if access.manner.acquires {
            self.order.acquire(access, reach);
        }
        match (public.filter(|_| !access.is_read_only), suspects) {
            (Some(public), Some(suspects)) => self.visits.note_contacts(public, touch, &self.order, suspects),
            (Some(public), None) => self.visits.note_lines(public, &self.order),
            (None, _) => {}
        }
        if suspects.is_none() && !access.is_read_only {
            let shadow = &mut self.shadows[usize::from(access.space == Space::Global)];
            shadow.access(access, touch, &self.order, self.visits.block(), faults);
        }
        if touch.writes() && !touch.is_plain() {
            self.order.release(access, reach);
        }
    }

    /// `publishes` says whether it makes earlier writes seen, to shared memory and to global.
    pub fn barrier(&mut self, release: &Release, publishes: [bool; 2]) {
        match release.gathering {
            Some(Gathering::ClusterArrival) => return,
            Some(Gathering::ClusterWait) => self.order.cluster_waits += 1,
            Some(Gathering::Team(_)) | None => {}
        }
        for (shadow, _) in self.shadows.iter_mut().zip(publishes).filter(|(_, publishes)| !publishes) {
            shadow.keep_writes(&self.order);
        }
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
    pub fn exchange(&mut self, warp: usize, exchange: Exchange, live: Lanes, orders_memory: bool) {
        let party = Party { warp, lanes: exchange.present, place: Default::default() };
        match orders_memory {
            true => self.order.exchange(party, live & !exchange.present == 0),
            false => self.order.share_facts(party),
        }
    }
}
