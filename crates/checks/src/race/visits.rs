//! What consecutive blocks did to the memory that others can reach: lines on a first run, and contacts on a second.

use lanewise_trace::Witness;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Suspects;
use super::contact::Contact;
use super::order::Order;
use crate::access::{LINE_BYTES, Reach, Touch, as_its_block_knows};
use crate::{Access, Place, each_lane, first_lane};

/// The bytes of a line that were touched in each way.
#[derive(Clone, Copy, Default)]
pub struct Masks {
    read: u128,
    written: u128,
    atomically_read: u128,
    atomically_written: u128,
}

impl Masks {
    fn all(self) -> u128 {
        self.read | self.written | self.atomically_read | self.atomically_written
    }

    pub fn collides_with(self, other: Self) -> bool {
        let one_way = |a: Self, b: Self| a.written & b.all() | a.atomically_written & b.read;
        one_way(self, other) | one_way(other, self) != 0
    }

    pub fn add(&mut self, other: Self) {
        self.read |= other.read;
        self.written |= other.written;
        self.atomically_read |= other.atomically_read;
        self.atomically_written |= other.atomically_written;
    }
}

/// A block, and where it stands in its cluster.
#[derive(Clone, Copy, Default)]
pub struct Visitor {
    pub block: u64,
    pub cluster: u64,
    pub rank: u32,
    /// Whether the cluster's blocks reach one another's shared memory.
    pub has_peers: bool,
}

/// The last access from one place to one other block's shared memory.
pub struct PeerTouch {
    pub witness: Witness,
    pub address: u64,
    pub cluster: u64,
    pub rank: u32,
    pub arrivals: u32,
    time: u32,
    pub is_released: bool,
}

/// What a block of a cluster had waited for when it ended.
#[derive(Clone, Copy)]
pub struct Ending {
    pub visitor: Visitor,
    pub waits: u32,
    pub has_acquired: bool,
}

#[derive(Default)]
pub struct Visits {
    visitor: Visitor,
    /// Each block's lines, in order of block. A line comes once for each.
    pub(super) lines: Vec<(u64, Masks)>,
    pub(super) contacts: Vec<Contact>,
    pub(super) peer_touches: Vec<PeerTouch>,
    pub(super) endings: Vec<Ending>,
    /// Of the present block.
    line_indices: FxHashMap<u64, usize>,
    seen: FxHashSet<(u64, u8, Touch, Reach, [u32; 2])>,
    last_peer_touches: FxHashMap<(Place, u32), PeerTouch>,
}

impl Visits {
    pub(super) fn begin(&mut self, visitor: Visitor) {
        self.visitor = visitor;
        self.line_indices.clear();
        self.seen.clear();
        self.last_peer_touches.clear();
    }

    pub(super) fn block(&self) -> u64 {
        self.visitor.block
    }

    pub(super) fn end(&mut self, order: &Order, may_go_on: bool) {
        let is_released = |time: u32| order.last_releases.map(|last| may_go_on || time <= last);
        let contacts = self.contacts.iter_mut().rev().take_while(|contact| contact.witness.block == self.visitor.block);
        contacts.for_each(|contact| contact.is_released = is_released(contact.time));
        let touches = self.last_peer_touches.drain().map(|(_, touch)| touch);
        self.peer_touches.extend(touches.map(|touch| PeerTouch { is_released: is_released(touch.time)[0], ..touch }));
    }

    /// For a block whose every thread has run to its end.
    pub(crate) fn finish(&mut self, order: &Order) {
        if self.visitor.has_peers {
            self.endings.push(Ending {
                visitor: self.visitor,
                waits: order.cluster_waits,
                has_acquired: order.has_acquired(),
            });
        }
    }

    pub(super) fn note_lines(&mut self, access: &Access, order: &Order) {
        let is_narrow = access.manner.reach < Reach::Grid;
        access.each_line(|number, bytes| {
            let index = *self.line_indices.entry(number).or_insert_with(|| {
                self.lines.push((number, Masks::default()));
                self.lines.len() - 1
            });
            let masks = &mut self.lines[index].1;
            let touch = access.manner.touch;
            *match (touch.writes(), touch.is_atomic() && !is_narrow) {
                (false, false) => &mut masks.read,
                (true, false) => &mut masks.written,
                (false, true) => &mut masks.atomically_read,
                (true, true) => &mut masks.atomically_written,
            } |= bytes;
        });
        if let Some(rank) = access.peer {
            let lane = first_lane(access.party.lanes);
            let touch = PeerTouch {
                witness: access.party.witness(self.visitor.block),
                address: as_its_block_knows(access.address(lane)),
                cluster: self.visitor.cluster,
                rank,
                arrivals: order.cluster_arrivals(access.party.warp, lane),
                time: order.now,
                is_released: false,
            };
            self.last_peer_touches.insert((access.party.place, rank), touch);
        }
    }

    pub(super) fn note_contacts(&mut self, access: &Access, touch: Touch, order: &Order, suspects: &Suspects) {
        let party = access.party;
        let reach = access.manner.reach;
        let waits = order.cluster_waits;
        for lane in each_lane(party.lanes).filter(|&lane| suspects.contains(&(access.address(lane) / LINE_BYTES))) {
            let address = access.address(lane);
            let bytes = (0xf >> (4 - access.bytes.min(4))) << (address % 4);
            let arrivals = order.cluster_arrivals(party.warp, lane);
            let words = (address / 4..).take(access.bytes.div_ceil(4) as usize);
            for word in words.filter(|&word| self.seen.insert((word, bytes, touch, reach, [arrivals, waits]))) {
                self.contacts.push(Contact {
                    word,
                    bytes,
                    touch,
                    reach,
                    witness: party.place.witness(self.visitor.block, party.thread(lane)),
                    cluster: self.visitor.cluster,
                    digest: access.digests[lane],
                    time: order.now,
                    arrivals,
                    waits,
                    is_acquired: order.facts(party.warp).acquired_from.map(|lanes| lanes >> lane & 1 == 1),
                    is_released: [false; 2],
                });
            }
        }
    }
}
