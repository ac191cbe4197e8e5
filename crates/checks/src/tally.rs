//! Folds repeated faults into one, told by the lowest witness. The order of merging changes nothing.

use std::collections::hash_map::Entry;
use std::mem::{Discriminant, discriminant};

use lanewise_trace::{Fault, FaultKind, Witness};
use rustc_hash::FxHashMap;

use crate::{Party, Place};

/// A race is between two places, whichever came first.
type Key = (Discriminant<FaultKind>, bool, Place, Place);

#[derive(Debug, Default)]
pub struct Tally {
    faults: FxHashMap<Key, Fault>,
}

impl Tally {
    pub fn add(&mut self, fault: Fault) {
        let place = Place::of(&fault.witness);
        let other = if let FaultKind::Race { other, .. } = &fault.kind { Place::of(other) } else { place };
        let key = (discriminant(&fault.kind), fault.kind.is_error(), place.min(other), place.max(other));
        match self.faults.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(fault)),
            Entry::Occupied(entry) => {
                let known = entry.into_mut();
                let count = known.count + fault.count;
                if (fault.witness.block, fault.witness.thread) < (known.witness.block, known.witness.thread) {
                    *known = fault;
                }
                known.count = count;
            }
        }
    }

    pub fn add_one(&mut self, kind: FaultKind, witness: Witness) {
        self.add(Fault { kind, witness, count: 1 });
    }

    /// One fault for each lane.
    pub fn add_party(&mut self, kind: FaultKind, block: u64, party: Party) {
        self.add(Fault { kind, witness: party.witness(block), count: party.lanes.count_ones().into() });
    }

    /// Errors before warnings, and each in order of witness.
    pub fn into_faults(self) -> Vec<Fault> {
        let mut faults: Vec<Fault> = self.faults.into_values().collect();
        faults.sort_by_cached_key(|fault| (!fault.kind.is_error(), fault.witness, format!("{:?}", fault.kind)));
        faults
    }
}

impl Extend<Fault> for Tally {
    fn extend<T: IntoIterator<Item = Fault>>(&mut self, faults: T) {
        faults.into_iter().for_each(|fault| self.add(fault));
    }
}
