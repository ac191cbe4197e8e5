//! Who does something, and where in the code.

use lanewise_plan::Site;
use lanewise_trace::{ThreadId, Witness};

pub const WARP: usize = 32;

/// One bit for each lane of a warp.
pub type Lanes = u32;

#[inline(always)]
pub fn first_lane(lanes: Lanes) -> usize {
    lanes.trailing_zeros() as usize % WARP
}

#[inline(always)]
pub fn each_lane(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| first_lane(lanes));
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

/// A step, and the user's own call that led to it if the step is the toolchain's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub site: Site,
    pub caller: Option<Site>,
}

impl Place {
    pub fn of(witness: &Witness) -> Self {
        Self { site: witness.site, caller: witness.caller }
    }

    pub fn witness(self, block: u64, thread: u32) -> Witness {
        Witness { block, thread, site: self.site, caller: self.caller, pass: None }
    }
}

/// Some lanes of one warp, together at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Party {
    pub warp: usize,
    pub lanes: Lanes,
    pub place: Place,
}

impl Party {
    #[inline(always)]
    pub fn thread(&self, lane: usize) -> u32 {
        (self.warp * WARP + lane) as u32
    }

    pub(crate) fn thread_id(&self, lane: usize) -> ThreadId {
        ThreadId(self.thread(lane))
    }

    pub(crate) fn first_thread(&self) -> ThreadId {
        self.thread_id(first_lane(self.lanes))
    }

    /// Its lowest thread.
    pub fn witness(&self, block: u64) -> Witness {
        self.place.witness(block, self.first_thread().0)
    }

    pub fn only(self, lanes: Lanes) -> Self {
        Self { lanes: self.lanes & lanes, ..self }
    }

    /// The lowest thread at each place, and how many are there.
    pub fn census(parties: impl IntoIterator<Item = Self>, block: u64) -> Vec<(Witness, u32)> {
        let mut places: Vec<(Witness, u32)> = Vec::new();
        for party in parties {
            let witness = party.witness(block);
            let count = party.lanes.count_ones();
            match places.iter_mut().find(|(known, _)| Place::of(known) == party.place) {
                Some((known, total)) => (*known, *total) = (witness.min(*known), *total + count),
                None => places.push((witness, count)),
            }
        }
        places.sort();
        places
    }
}
