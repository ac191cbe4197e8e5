//! Finds races between blocks, in two runs of the grid. The first keeps a few bits for each byte, and names the lines
//! where blocks collide. Most kernels have none. The second run keeps who touched those lines, and judges.

use lanewise_trace::FaultKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Visits;
use super::contact::Contact;
use super::visits::{Ending, Masks, PeerTouch};
use crate::Tally;
use crate::access::as_its_block_knows;

/// The second run looks at no more lines than these.
const MAX_SUSPECTS: usize = 1 << 13;
const PAGE_LINES: usize = 32;
/// A word that a cluster touches between many of its barriers remembers only the first.
const MAX_CONTACTS: usize = 128;

/// The numbers of the lines where blocks may race.
pub type Suspects = FxHashSet<u64>;

/// What all the blocks so far did to global memory. Takes them in order.
#[derive(Default)]
pub struct BetweenBlocks {
    pages: FxHashMap<u64, Box<[Masks; PAGE_LINES]>>,
    contacts: FxHashMap<u64, Vec<Contact>>,
    pub suspects: Suspects,
    /// Of the cluster that is being added.
    peer_touches: Vec<PeerTouch>,
    endings: Vec<Ending>,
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
        self.peer_touches.extend(visits.peer_touches);
        self.endings.extend(visits.endings);
    }

    /// Due once all the blocks of some clusters have been added.
    pub fn end_clusters(&mut self, faults: &mut Tally) {
        let endings: FxHashMap<_, _> =
            self.endings.drain(..).map(|ending| ((ending.visitor.cluster, ending.visitor.rank), ending)).collect();
        for touch in self.peer_touches.drain(..) {
            if let Some(owner) = endings.get(&(touch.cluster, touch.rank))
                && owner.waits <= touch.arrivals
                && !(touch.is_released && owner.has_acquired)
            {
                faults
                    .add_one(FaultKind::PeerGone { address: touch.address, peer: owner.visitor.block }, touch.witness);
            }
        }
    }

    fn judge(&mut self, new: Contact, faults: &mut Tally) {
        let known = self.contacts.entry(new.word).or_default();
        for old in known.iter() {
            if let Some(is_certain) = new.races_with(old, self.is_order_unknown) {
                let address = as_its_block_knows(4 * new.word) + u64::from((old.bytes & new.bytes).trailing_zeros());
                faults.add_one(FaultKind::Race { address, other: old.witness, is_certain }, new.witness);
            }
        }
        if known.len() < MAX_CONTACTS && !known.iter().any(|old| old.stands_for(&new)) {
            known.push(new);
        }
    }
}
