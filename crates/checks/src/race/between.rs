//! Finds races between blocks, in two runs of the grid. The first keeps a few bits for each byte, and names the lines
//! where blocks collide. Most kernels have none. The second run keeps who touched those lines, and judges.

use lanewise_ptx::Space;
use lanewise_trace::{FaultKind, Witness};
use rustc_hash::{FxHashMap, FxHashSet};

use super::order::Order;
use super::verdict;
use crate::access::{LINE_BYTES, Touch};
use crate::{Access, Tally, each_lane};

/// The second run looks at no more lines than these.
const MAX_SUSPECTS: usize = 1 << 13;
const PAGE_LINES: usize = 32;

/// The numbers of the lines where blocks may race.
pub type Suspects = FxHashSet<u64>;

/// The bytes of a line that were touched in each way.
#[derive(Clone, Copy, Default)]
struct Masks {
    read: u128,
    written: u128,
    atomically_read: u128,
    atomically_written: u128,
}

impl Masks {
    fn all(self) -> u128 {
        self.read | self.written | self.atomically_read | self.atomically_written
    }

    fn collides_with(self, other: Self) -> bool {
        let one_way = |a: Self, b: Self| a.written & b.all() | a.atomically_written & b.read;
        one_way(self, other) | one_way(other, self) != 0
    }

    fn add(&mut self, other: Self) {
        self.read |= other.read;
        self.written |= other.written;
        self.atomically_read |= other.atomically_read;
        self.atomically_written |= other.atomically_written;
    }
}

/// One thread's access to some bytes of one word.
#[derive(Clone, Copy)]
struct Contact {
    word: u64,
    bytes: u8,
    touch: Touch,
    witness: Witness,
    digest: u32,
    time: u32,
    /// Its thread may have heard from an earlier block.
    is_acquired: bool,
    /// Its block later released to others.
    is_released: bool,
}

/// What consecutive blocks did to global memory: lines on the first run, and contacts on the second.
#[derive(Default)]
pub struct Visits {
    block: u64,
    /// Each block's lines, in order of block. A line comes once for each.
    lines: Vec<(u64, Masks)>,
    contacts: Vec<Contact>,
    /// Of the present block.
    line_indices: FxHashMap<u64, usize>,
    seen: FxHashSet<(u64, u8, Touch)>,
}

impl Visits {
    pub(super) fn begin(&mut self, block: u64) {
        self.block = block;
        self.line_indices.clear();
        self.seen.clear();
    }

    pub(super) fn end(&mut self, last_release: u32) {
        let own = self.contacts.iter_mut().rev().take_while(|contact| contact.witness.block == self.block);
        own.for_each(|contact| contact.is_released = contact.time <= last_release);
    }

    pub(super) fn note_lines(&mut self, access: &Access) {
        access.each_line(|number, bytes| {
            let index = *self.line_indices.entry(number).or_insert_with(|| {
                self.lines.push((number, Masks::default()));
                self.lines.len() - 1
            });
            let masks = &mut self.lines[index].1;
            *match access.manner.touch {
                Touch::Read | Touch::VolatileRead => &mut masks.read,
                Touch::Write | Touch::VolatileWrite => &mut masks.written,
                Touch::AtomicRead => &mut masks.atomically_read,
                Touch::AtomicWrite | Touch::Swap | Touch::Extreme => &mut masks.atomically_written,
            } |= bytes;
        });
    }

    pub(super) fn note_contacts(&mut self, access: &Access, touch: Touch, order: &Order, suspects: &Suspects) {
        let party = access.party;
        for lane in each_lane(if access.space == Space::Global { party.lanes } else { 0 }) {
            let address = access.address(lane);
            let bytes = (0xf >> (4 - access.bytes.min(4))) << (address % 4);
            let words = (address / 4..).take(access.bytes.div_ceil(4) as usize);
            for word in words
                .filter(|&word| suspects.contains(&(address / LINE_BYTES)) && self.seen.insert((word, bytes, touch)))
            {
                self.contacts.push(Contact {
                    word,
                    bytes,
                    touch,
                    witness: party.place.witness(self.block, party.thread(lane)),
                    digest: access.digests[lane],
                    time: order.now,
                    is_acquired: order.facts(party.warp).acquired_globally >> lane & 1 == 1,
                    is_released: false,
                });
            }
        }
    }
}

/// What all the blocks so far did to global memory. Takes them in order.
#[derive(Default)]
pub struct BetweenBlocks {
    pages: FxHashMap<u64, Box<[Masks; PAGE_LINES]>>,
    contacts: FxHashMap<u64, Vec<Contact>>,
    pub suspects: Suspects,
    /// They ran side by side, so any of them may have come first.
    is_order_unknown: bool,
}

impl BetweenBlocks {
    pub fn in_unknown_order() -> Self {
        Self { is_order_unknown: true, ..Self::default() }
    }

    pub fn add(&mut self, visits: Visits, faults: &mut Tally) {
        let page_of = |line: &(u64, Masks)| line.0 / PAGE_LINES as u64;
        for lines in visits.lines.chunk_by(|a, b| page_of(a) == page_of(b)) {
            let page = self.pages.entry(page_of(&lines[0])).or_default();
            for &(number, masks) in lines {
                let earlier = &mut page[number as usize % PAGE_LINES];
                if earlier.collides_with(masks) && self.suspects.len() < MAX_SUSPECTS {
                    self.suspects.insert(number);
                }
                earlier.add(masks);
            }
        }
        visits.contacts.into_iter().for_each(|contact| self.judge(contact, faults));
    }

    fn judge(&mut self, new: Contact, faults: &mut Tally) {
        let known = self.contacts.entry(new.word).or_default();
        for old in known.iter().filter(|old| old.witness.block != new.witness.block && old.bytes & new.bytes != 0) {
            let in_turn =
                |holds: fn(&Contact, &Contact) -> bool| holds(old, &new) || self.is_order_unknown && holds(&new, old);
            let is_bridged = in_turn(|first, second| first.is_released && second.is_acquired);
            let verdict = verdict(old.touch, new.touch, old.digest == new.digest);
            let Some(is_certain) = verdict.filter(|_| !is_bridged) else { continue };
            // The block that counts itself last commonly resets the counter.
            let is_reset =
                in_turn(|first, second| first.touch.is_atomic() && second.touch.writes() && second.is_acquired);
            let address = 4 * new.word + u64::from((old.bytes & new.bytes).trailing_zeros());
            faults.add_one(
                FaultKind::Race { address, other: old.witness, is_certain: is_certain && !is_reset },
                new.witness,
            );
        }
        let kind = |contact: &Contact| (contact.bytes, contact.touch, contact.is_released);
        if known.iter().all(|old| kind(old) != kind(&new)) {
            known.push(new);
        }
    }
}
