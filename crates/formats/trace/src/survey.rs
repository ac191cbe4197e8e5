//! What a device notes of every block, so that the checks can choose which to trace. It may make too much look suspect,
//! and never too little. It reports nothing itself.
//!
//! Inside a block, each thread keeps a hash of its syncs, and another that takes in its shared accesses too. Blocks with
//! equal sums did the same things, so one trace stands for them all. Global memory has a shadow of who touched it.

use std::ops::Range;

use lanewise_plan::{Access, AccessKind, Action};
use lanewise_ptx::op::{Order, Scope};

use crate::{Job, Owner};

/// A larger shadow has its cells stand for more bytes each.
const MAX_CELLS: u64 = 1 << 25;
/// An access tries each buffer in turn.
const MAX_BUFFERS: usize = 256;
const MAX_BLOCKS: u64 = 1 << 24;
const WIDEST_GRAIN: u32 = 16;

#[derive(Debug)]
pub struct Survey {
    /// For each block, the sums of its threads' two hashes. Empty for a kernel with no syncs and no shared memory.
    pub signatures: Vec<[u32; 2]>,
    pub shadow: Shadow,
    pub cells: Vec<Cell>,
}

/// Which global memory is watched, and where its cells are.
#[derive(Clone, Debug)]
pub struct Shadow {
    pub buffers: Vec<Watched>,
    /// The bytes that one cell stands for: a power of two.
    pub grain: u64,
    pub n_cells: u64,
}

#[derive(Clone, Debug)]
pub struct Watched {
    pub addresses: Range<u64>,
    pub first_cell: u64,
    /// Nothing had written it before the launch.
    pub is_blank: bool,
}

/// Reading and updating one cell come to writing it, so the numbers combine by `or`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touching {
    Read = 1,
    Atomic = 2,
    Write = 3,
}

/// The low bits of each word are a thread's index in the whole grid, plus one.
///
/// The first word has the first thread to come, [`Self::FLAG`] if it began by reading, and above that all its ways of
/// [`Touching`]. The second has the worst of the others, [`Self::FLAG`] if that is in another block, and above that 3
/// for a write, 2 for any other way than the first thread's, and else 1.
#[derive(Clone, Copy, Debug)]
pub struct Cell(pub [u32; 2]);

impl Cell {
    pub const FLAG: u32 = 1 << 29;
    pub const KIND_SHIFT: u32 = 30;

    fn thread(word: u32) -> Option<u64> {
        u64::from(word % Self::FLAG).checked_sub(1)
    }

    /// Two threads whose accesses would race, were nothing to order them.
    pub fn conflict(self) -> Option<[u64; 2]> {
        let [first, other] = self.0;
        let conflicts = first >> Self::KIND_SHIFT == Touching::Write as u32 || other >> Self::KIND_SHIFT >= 2;
        conflicts.then_some([Self::thread(first)?, Self::thread(other)?])
    }

    /// The thread that read it before any had written it.
    pub fn early_reader(self) -> Option<u64> {
        Self::thread(self.0[0]).filter(|_| self.0[0] & Self::FLAG != 0)
    }
}

impl Touching {
    pub fn of(access: &Access) -> Self {
        let (order, scope) = access.order();
        let is_atomic = order != Order::Weak && scope >= Scope::Device;
        match access.kind {
            AccessKind::Load if !is_atomic => Self::Read,
            AccessKind::Store if order == Order::Volatile => Self::Write,
            _ if is_atomic => Self::Atomic,
            _ => Self::Write,
        }
    }
}

impl Shadow {
    /// `None` where the job wants no survey, or one could not see all. `actions` are those that untraced blocks run, and
    /// `variables` the names and addresses of the global ones.
    pub fn of<'a>(
        job: Job,
        actions: impl Iterator<Item = &'a Action>,
        variables: &[(&str, Range<u64>)],
    ) -> Option<Self> {
        let Job { launch, plan, request, .. } = job;
        let n_threads = launch.block.count();
        let is_wanted = request.checks.need_history()
            && (request.traced_blocks.len() as u64) < launch.grid.count()
            && request.traced_threads.start == 0
            && u64::from(request.traced_threads.end) >= n_threads;
        let has_unseen_memory =
            plan.reaches_peers && launch.cluster.count() > 1 || plan.externals.iter().any(|name| name == "malloc");
        let is_too_large = launch.grid.count() > MAX_BLOCKS || launch.grid.count() * n_threads >= Cell::FLAG.into();
        if !is_wanted || has_unseen_memory || is_too_large {
            return None;
        }

        let allocations = (0..).zip(&launch.allocations);
        let allocations = allocations
            .map(|(index, allocation)| (Owner::Allocation(index), allocation.addresses(), !allocation.is_written));
        let variables =
            variables.iter().map(|(name, addresses)| (Owner::Variable((*name).into()), addresses.clone(), false));
        let accesses =
            actions.filter_map(|action| if let Action::Access(access) = action { Some(access) } else { None });
        let writes: Vec<&Access> = accesses.filter(|access| access.kind != AccessKind::Load).collect();
        let mut grain = WIDEST_GRAIN;
        let mut watched = Vec::new();
        for (owner, addresses, is_blank) in allocations.chain(variables) {
            let own = writes.iter().filter(|access| owner.may_be_written_by(access, launch));
            let narrowest = own.map(|access| access.bytes).min();
            grain = narrowest.map_or(grain, |bytes| grain.min(bytes));
            watched.extend((is_blank || narrowest.is_some()).then_some((addresses, is_blank)));
            if watched.len() > MAX_BUFFERS {
                return None;
            }
        }
        Some(Self::laid_out(&watched, grain.into()))
    }

    fn laid_out(buffers: &[(Range<u64>, bool)], finest_grain: u64) -> Self {
        let bytes: u64 = buffers.iter().map(|(addresses, _)| addresses.end - addresses.start).sum();
        let grain = finest_grain.max(bytes.div_ceil(MAX_CELLS)).next_power_of_two();
        let mut shadow = Self { buffers: Vec::new(), grain, n_cells: 0 };
        for (addresses, is_blank) in buffers {
            shadow.buffers.push(Watched {
                addresses: addresses.clone(),
                first_cell: shadow.n_cells,
                is_blank: *is_blank,
            });
            shadow.n_cells += (addresses.end - addresses.start).div_ceil(grain);
        }
        shadow
    }

    pub fn watches(&self, address: u64) -> bool {
        self.buffers.iter().any(|buffer| buffer.addresses.contains(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn word(thread: u32, kind: u32) -> u32 {
        kind << Cell::KIND_SHIFT | (thread + 1)
    }

    #[test]
    fn a_cell_is_in_conflict_only_with_two_threads_and_a_write_or_two_ways() {
        let [read, write] = [Touching::Read, Touching::Write].map(|way| word(7, way as u32));
        assert_eq!(Cell([write, 0]).conflict(), None);
        assert_eq!(Cell([read, word(9, 1)]).conflict(), None);
        assert_eq!(Cell([read, word(9, 2)]).conflict(), Some([7, 9]));
        assert_eq!(Cell([write, word(0, 1) | Cell::FLAG]).conflict(), Some([7, 0]));
        assert_eq!([read, read | Cell::FLAG].map(|first| Cell([first, 0]).early_reader()), [None, Some(7)]);
    }

    #[test]
    fn a_shadow_coarsens_rather_than_outgrow_its_limit() {
        let small = Shadow::laid_out(&[(0..10, false), (256..260, true)], 4);
        assert_eq!((small.grain, small.n_cells, small.buffers[1].first_cell), (4, 4, 3));
        let large = Shadow::laid_out(&[(0..3 << 30, false)], 4);
        assert!(large.n_cells <= MAX_CELLS && large.n_cells * large.grain >= 3 << 30);
    }
}
