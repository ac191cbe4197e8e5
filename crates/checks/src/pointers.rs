//! The promises that come with a kernel's pointers: `restrict`, and OpenCL's read-only and write-only buffers.

use lanewise_launch::{Launch, Permission};
use lanewise_plan::{AccessKind, Plan};
use lanewise_trace::{FaultKind, Witness};
use rustc_hash::FxHashMap;

use crate::{Access, Tally, each_lane, first_lane};

/// One block is watched until it has touched this many words through parameters that may alias.
const MAX_WORDS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Reached {
    parameter: u32,
    bytes: u8,
    writes: bool,
    witness: Witness,
}

pub struct Pointers<'a> {
    launch: &'a Launch,
    /// The `restrict` parameters that point into the same buffer as another does. Nearly always there are none.
    aliased: Vec<u32>,
    words: FxHashMap<u64, Vec<Reached>>,
}

impl<'a> Pointers<'a> {
    pub fn new(plan: &Plan, launch: &'a Launch) -> Self {
        let buffer = |parameter: u32| launch.allocation_at(launch.pointer_in(parameter as usize, 0)?);
        let has_alias = |&parameter: &u32| {
            let is_alias = |&other: &u32| other != parameter && buffer(other) == buffer(parameter);
            buffer(parameter).is_some() && plan.restricted.iter().any(is_alias)
        };
        Self {
            launch,
            aliased: plan.restricted.iter().copied().filter(has_alias).collect(),
            words: FxHashMap::default(),
        }
    }

    pub fn begin(&mut self) {
        self.words.clear();
    }

    /// For global memory.
    #[inline]
    pub fn access(&mut self, access: &Access, block: u64, faults: &mut Tally) {
        if !self.launch.permissions.is_empty() {
            self.check_permission(access, block, faults);
        }
        if let Some(parameter) = access.manner.parameter.filter(|parameter| self.aliased.contains(parameter)) {
            self.check_aliases(access, parameter, block, faults);
        }
    }

    fn check_permission(&self, access: &Access, block: u64, faults: &mut Tally) {
        let address = access.address(first_lane(access.party.lanes));
        let buffer = self.launch.allocation_at(address).map(|index| &self.launch.allocations[index]);
        let is_forbidden = match buffer.and_then(|buffer| self.launch.permissions.get(&buffer.address)) {
            Some(Permission::ReadOnly) => access.manner.kind != AccessKind::Load,
            Some(Permission::WriteOnly) => access.manner.kind != AccessKind::Store,
            None => false,
        };
        if is_forbidden {
            faults.add_party(FaultKind::Forbidden { address }, block, access.party);
        }
    }

    fn check_aliases(&mut self, access: &Access, parameter: u32, block: u64, faults: &mut Tally) {
        let writes = access.manner.touch.writes();
        for lane in each_lane(if self.words.len() < MAX_WORDS { access.party.lanes } else { 0 }) {
            let address = access.address(lane);
            let bytes = (0xf >> (4 - access.bytes.min(4))) << (address % 4);
            let witness = access.party.only(1 << lane).witness(block);
            for word in (address / 4..).take(access.bytes.div_ceil(4) as usize) {
                let known = self.words.entry(word).or_default();
                let clashes = |other: &&Reached| {
                    other.parameter != parameter && other.bytes & bytes != 0 && (writes || other.writes)
                };
                if let Some(other) = known.iter().find(clashes) {
                    let parameters = [parameter, other.parameter];
                    faults.add_one(
                        FaultKind::Aliased { address: address.max(4 * word), other: other.witness, parameters },
                        witness,
                    );
                }
                if known.iter().all(|other| (other.parameter, other.bytes, other.writes) != (parameter, bytes, writes))
                {
                    known.push(Reached { parameter, bytes, writes, witness });
                }
            }
        }
    }
}
