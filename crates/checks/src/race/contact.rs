//! One thread's access to one word that other blocks touch too, and whether two of them race.

use lanewise_trace::Witness;

use super::verdict;
use crate::access::{Reach, Touch, is_in_cluster};

#[derive(Clone, Copy)]
pub struct Contact {
    pub word: u64,
    pub bytes: u8,
    pub touch: Touch,
    pub reach: Reach,
    pub witness: Witness,
    pub cluster: u64,
    pub digest: u32,
    pub time: u32,
    /// How often its thread had arrived at the cluster's barrier, and how often its block had passed that.
    pub arrivals: u32,
    pub waits: u32,
    /// Whether its thread may have heard from another block of the cluster, and from one outside it.
    pub is_acquired: [bool; 2],
    /// Whether its block later released to each.
    pub is_released: [bool; 2],
}

impl Contact {
    /// What it is to a block that its scope may leave out.
    fn touch_within(&self, level: usize) -> Touch {
        match self.touch {
            touch if !touch.is_atomic() || level < self.reach.n_levels() => touch,
            touch if touch.writes() => Touch::Write,
            _ => Touch::Read,
        }
    }

    /// Whether it races with a contact of an earlier block, and if so whether that is certain.
    pub fn races_with(&self, earlier: &Self, is_order_unknown: bool) -> Option<bool> {
        let is_same_cluster = self.cluster == earlier.cluster;
        let is_same_memory = self.bytes & earlier.bytes != 0 && (is_same_cluster || !is_in_cluster(4 * self.word));
        if self.witness.block == earlier.witness.block || !is_same_memory {
            return None;
        }
        let level = usize::from(!is_same_cluster);
        let in_turn = |holds: &dyn Fn(&Self, &Self) -> bool| {
            holds(earlier, self) || (is_order_unknown || is_same_cluster) && holds(self, earlier)
        };
        let is_ordered = in_turn(&|first, second| {
            first.is_released[level] && second.is_acquired[level] || is_same_cluster && first.arrivals < second.waits
        });
        let stores_same_value = self.digest == earlier.digest && !self.touch.is_atomic() && !earlier.touch.is_atomic();
        let is_certain = verdict(earlier.touch_within(level), self.touch_within(level), stores_same_value);
        // The block that counts itself last commonly resets the counter.
        let is_reset = in_turn(&|first, second| {
            first.touch_within(level).is_atomic() && second.touch.writes() && second.is_acquired[level]
        });
        is_certain.filter(|_| !is_ordered).map(|is_certain| is_certain && !is_reset)
    }

    /// Whether whatever races with the other would race with this one too.
    pub fn stands_for(&self, other: &Self) -> bool {
        let manner = |contact: &Self| {
            (contact.bytes, contact.touch, contact.reach, contact.is_released, contact.arrivals, contact.waits)
        };
        manner(self) == manner(other) && (self.cluster == other.cluster || !is_in_cluster(4 * self.word))
    }
}
