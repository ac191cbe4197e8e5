//! Asynchronous copies, and what `wgmma` reads. The plan makes their accesses at once, so this remembers the bytes at
//! both ends. Touching what one writes, or writing what one reads, is a race until it has landed for that thread.

mod ledger;

use lanewise_plan::{Event, NO_SIGNAL, PEER_SHIFT, Queue};
use lanewise_trace::FaultKind;
pub use ledger::{BatchId, Ledger};
use rustc_hash::FxHashMap;

use crate::access::{LINE_BYTES, byte_mask};
use crate::race::Order;
use crate::{Access, Lanes, Party, Place, Tally, WARP, each_lane};

/// Past this many lines, all are forgotten.
const MAX_LINES: usize = 1 << 16;
const LINE_WORDS: usize = LINE_BYTES as usize / 4;

/// One end of the copies that last took each word of a line.
#[derive(Clone, Default)]
struct End {
    bytes: u128,
    words: [(BatchId, Place); LINE_WORDS],
}

#[derive(Default)]
pub struct Flights {
    pub ledger: Ledger,
    /// For each warp, the lanes that are making a copy's accesses, and each lane's batch.
    copying: [Lanes; WARP],
    batches: Vec<[BatchId; WARP]>,
    /// The destinations, and then the sources.
    lines: FxHashMap<u64, Box<[End; 2]>>,
    last_product: Place,
    has_peers: bool,
}

impl Flights {
    pub fn begin(&mut self, has_peers: bool) {
        *self = Self { has_peers, ..Self::default() };
    }

    pub fn is_copying(&self, party: Party) -> bool {
        self.copying[party.warp] & party.lanes != 0
    }

    /// For a lane that is copying.
    pub fn batch_of(&self, warp: usize, lane: usize) -> BatchId {
        self.batches[warp][lane]
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.batches.is_empty()
    }

    /// Says whether the lanes have waited for something, which then took a time of its own.
    pub fn note(&mut self, party: Party, event: Event, value: &dyn Fn(usize) -> u64, order: &mut Order) -> bool {
        let threads = each_lane(party.lanes).map(|lane| (lane, party.thread(lane)));
        let mut has_waited = false;
        match event {
            Event::Begin(queue) => {
                self.batches.resize(WARP, Default::default());
                self.copying[party.warp] |= party.lanes;
                threads.for_each(|(lane, thread)| self.batches[party.warp][lane] = self.ledger.open(thread, queue));
                if queue == Queue::Products {
                    self.last_product = party.place;
                }
            }
            Event::End => self.copying[party.warp] &= !party.lanes,
            Event::Commit(queue) => threads.for_each(|(_, thread)| self.ledger.commit(thread, queue)),
            Event::Wait { queue, pending, for_reads } => {
                threads.for_each(|(_, thread)| self.ledger.wait(thread, queue, pending, for_reads, order.now));
                has_waited = true;
            }
            Event::Attach(queue) => {
                for (lane, thread) in threads {
                    let signal = Some(value(lane)).filter(|signal| !self.has_peers || signal >> PEER_SHIFT == 0);
                    self.ledger.attach(thread, queue, signal);
                }
            }
            Event::Land => {
                let mut rest = party.lanes;
                while let Some(signal) = each_lane(rest).next().map(value) {
                    let lanes =
                        each_lane(rest).filter(|&lane| value(lane) == signal).fold(0, |lanes, lane| lanes | 1 << lane);
                    has_waited |= signal != NO_SIGNAL && self.ledger.land(party.only(lanes), signal, order.now);
                    rest &= !lanes;
                }
            }
            Event::Agree => {}
        }
        if has_waited {
            order.tick();
        }
        has_waited
    }

    pub fn access(&mut self, access: &Access, order: &Order, block: u64, faults: &mut Tally) {
        let is_copy = self.is_copying(access.party);
        let writes = access.manner.touch.writes();
        // Copies that reduce may overlap, and an `mbarrier` is no part of what it waits for.
        if is_copy && access.manner.touch.is_atomic() {
            return;
        }
        // Two copies to one place are left to the ordinary check, which knows whether they bring the same value.
        let is_checked = [!(is_copy && writes), writes];
        for lane in each_lane(access.party.lanes) {
            let address = access.address(lane);
            if let Some((batch, place)) =
                self.unlanded(address, access.bytes, is_checked, access.party.thread(lane), order)
            {
                let batch = self.ledger.batch(batch);
                let kind =
                    FaultKind::InFlight { address, other: place.witness(block, batch.issuer), queue: batch.queue };
                faults.add_party(kind, block, access.party.only(1 << lane));
            }
            if is_copy {
                self.remember(access, lane, usize::from(!writes));
            }
        }
    }

    fn unlanded(
        &self,
        address: u64,
        bytes: u32,
        is_checked: [bool; 2],
        thread: u32,
        order: &Order,
    ) -> Option<(BatchId, Place)> {
        let ends = self.lines.get(&(address / LINE_BYTES))?;
        let knows = |other: u32, time: u32| time <= order.floor || order.knows(thread, other, time);
        let first_word = (address % LINE_BYTES / 4) as usize;
        let mut checked = ends.iter().enumerate().filter(|&(index, _)| is_checked[index]);
        checked.find_map(|(index, end)| {
            let overlap = end.bytes & byte_mask(address, bytes);
            let words =
                (first_word..first_word + bytes.div_ceil(4) as usize).filter(|word| overlap >> (4 * word) & 0xf != 0);
            words
                .map(|word| end.words[word])
                .find(|&(batch, _)| !self.ledger.has_landed(batch, index == 1, thread, knows))
        })
    }

    fn remember(&mut self, access: &Access, lane: usize, end: usize) {
        if self.lines.len() == MAX_LINES {
            self.lines.clear();
        }
        let address = access.address(lane);
        let end = &mut self.lines.entry(address / LINE_BYTES).or_default()[end];
        end.bytes |= byte_mask(address, access.bytes);
        let words = &mut end.words[(address % LINE_BYTES / 4) as usize..][..access.bytes.div_ceil(4) as usize];
        words.fill((self.batches[access.party.warp][lane], access.party.place));
    }

    /// For a block whose every thread has run to its end.
    pub fn finish(&self, block: u64, n_threads: u32, faults: &mut Tally) {
        for thread in
            (0..n_threads).filter(|&thread| !self.is_idle() && self.ledger.has_unawaited(thread, Queue::Products))
        {
            faults.add_one(FaultKind::UnawaitedProduct, self.last_product.witness(block, thread));
        }
    }
}
