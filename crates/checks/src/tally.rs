//! Folds repeated faults into one, told by the lowest witness. The order of merging changes nothing.

use std::collections::hash_map::Entry;
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use lanewise_trace::{Fault, FaultKind, Witness};
use rustc_hash::FxHashMap;

use crate::{Party, Place};

/// A race is between two places, whichever came first.
type Key = (Discriminant<FaultKind>, bool, Place, Place);

#[derive(Debug, Default)]
pub struct Tally {
    faults: FxHashMap<Key, Fault>,
    /// The blocks that each of the errors has happened in, with repeats.
    error_blocks: FxHashMap<Key, Vec<u64>>,
}

impl Tally {
    pub fn add(&mut self, fault: Fault) {
        let place = Place::of(&fault.witness);
        let other = match &fault.kind {
            FaultKind::Race { other, .. } | FaultKind::InFlight { other, .. } => Place::of(other),
            _ => place,
        };
        let key = (discriminant(&fault.kind), fault.kind.is_error(), place.min(other), place.max(other));
        if fault.kind.is_error() {
            let blocks = self.error_blocks.entry(key).or_default();
            for witness in fault.all_witnesses() {
                blocks.extend(
                    (!blocks.iter().rev().take(2).any(|&block| block == witness.block)).then_some(witness.block),
                );
            }
        }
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

    pub fn retain(&mut self, keeps: impl Fn(&Fault) -> bool) {
        self.faults.retain(|_, fault| keeps(fault));
    }

    pub fn merge(&mut self, other: Self) {
        self.extend(other.faults.into_values());
        for (key, blocks) in other.error_blocks {
            self.error_blocks.entry(key).or_default().extend(blocks);
        }
    }

    /// In order.
    pub fn error_blocks(&self) -> Vec<Range<u64>> {
        let kept = self.faults.keys().filter_map(|key| self.error_blocks.get(key));
        let mut blocks: Vec<u64> = kept.flatten().copied().collect();
        blocks.sort_unstable();
        blocks.chunk_by(|block, next| next - block <= 1).map(|run| run[0]..run[run.len() - 1] + 1).collect()
    }

    /// One fault for each lane.
    pub fn add_party(&mut self, kind: FaultKind, block: u64, party: Party) {
        self.add(Fault { kind, witness: party.witness(block), count: party.lanes.count_ones().into() });
    }

    /// Errors before warnings, and each in order of witness.
    pub fn into_faults(self) -> Vec<Fault> {
        // A read that races with a write may well come before it. The race is the cause, so it is told alone.
        let is_race = |fault: &Fault| matches!(fault.kind, FaultKind::Race { .. } | FaultKind::InFlight { .. });
        let races = self.faults.iter().filter(|(key, fault)| key.1 && is_race(fault));
        // A missing wait says more than the race that it also is.
        let early = self.faults.iter().filter(|(_, fault)| matches!(fault.kind, FaultKind::InFlight { .. }));
        let early: Vec<[Place; 2]> = early.flat_map(|(key, _)| [[key.2, key.3], [key.3, key.2]]).collect();
        let racing: Vec<Place> = races.flat_map(|(key, _)| [key.2, key.3]).collect();
        let is_effect = |fault: &Fault| match &fault.kind {
            FaultKind::Uninitialized { origin: Some((load, _)) }
            | FaultKind::UnwrittenOutput { load: Some(load), .. } => racing.contains(&Place::of(load)),
            FaultKind::Race { other, .. } => early.contains(&[&fault.witness, other].map(Place::of)),
            _ => false,
        };
        // The toolchain's own functions store the same value from many lanes on purpose.
        let is_intended = |fault: &Fault| matches!(fault.kind, FaultKind::Race { is_certain: false, other, .. } if other.caller.is_some() && other.caller == fault.witness.caller);
        let mut faults: Vec<Fault> =
            self.faults.into_values().filter(|fault| !is_effect(fault) && !is_intended(fault)).collect();
        faults.sort_by_cached_key(|fault| (!fault.kind.is_error(), fault.witness, format!("{:?}", fault.kind)));
        faults
    }
}

impl Extend<Fault> for Tally {
    fn extend<T: IntoIterator<Item = Fault>>(&mut self, faults: T) {
        faults.into_iter().for_each(|fault| self.add(fault));
    }
}
