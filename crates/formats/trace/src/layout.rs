//! Where a run had everything in the generic address space, and what was there before and after.

use std::ops::Range;

use lanewise_launch::Launch;
use lanewise_plan::{Access, AccessKind, Bounds, PEER_SHIFT};
use lanewise_ptx::{Base, Space};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    /// An index into the launch's allocations.
    Allocation(u32),
    /// One of the plan's variables. Each dynamic shared array is a region, all at one address.
    Variable(String),
    /// The `__local` buffer of the argument with this index.
    LocalArgument(u32),
    /// What `malloc` hands out in a kernel.
    Heap,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub owner: Owner,
    pub space: Space,
    pub addresses: Range<u64>,
    /// A global or constant variable's bytes at the launch. An allocation's are in the launch.
    #[serde(with = "serde_bytes")]
    pub before: Option<Vec<u8>>,
    /// A global variable's or allocation's bytes after the run; absent when the same as before.
    #[serde(with = "serde_bytes")]
    pub after: Option<Vec<u8>>,
}

/// An address in the shared, local or constant space is generic once its window's start is added.
/// A global address is generic as it is. Every block sees the same shared window, and every thread the same local one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub shared_window: Range<u64>,
    pub local_window: Range<u64>,
    pub constant_window_start: u64,
    pub regions: Vec<Region>,
    /// The address of each function whose address is taken, by name.
    pub functions: Vec<(String, u64)>,
    /// Where the launch places the heap, the blocks that the kernel left there, by address. Only the program that goes
    /// on to its next launch needs them, so they are not stored.
    #[serde(skip)]
    pub heap_blocks: Vec<(u64, Vec<u8>)>,
}

impl Owner {
    /// For an owner of global memory.
    pub fn may_be_written_by(&self, access: &Access, launch: &Launch) -> bool {
        if access.kind == AccessKind::Load || !matches!(access.space, Space::Generic | Space::Global) {
            return false;
        }
        match (&access.bounds, &access.base) {
            (Bounds::Variable { name, .. }, _) | (Bounds::Proven, Base::Symbol(name)) => {
                matches!(self, Self::Variable(own) if own == name)
            }
            (&Bounds::Argument { index, offset }, _) => {
                let pointer = launch.pointer_in(index as usize, offset as usize);
                let allocation = pointer.and_then(|pointer| launch.allocation_at(pointer));
                allocation.is_none_or(|index| *self == Self::Allocation(index as u32))
            }
            // A plan knows no allocation's size, and so proves nothing of one.
            (Bounds::Proven, _) => matches!(self, Self::Variable(_)),
            (Bounds::Lent { .. }, _) => false,
            (Bounds::Anywhere, _) => true,
        }
    }
}

impl Region {
    /// `None` for shared memory and the heap.
    pub fn bytes_before<'a>(&'a self, launch: &'a Launch) -> Option<&'a [u8]> {
        match self.owner {
            Owner::Allocation(index) => Some(&launch.allocations[index as usize].bytes),
            _ => self.before.as_deref(),
        }
    }

    pub fn bytes_after<'a>(&'a self, launch: &'a Launch) -> Option<&'a [u8]> {
        self.after.as_deref().or_else(|| self.bytes_before(launch))
    }
}

impl Layout {
    pub fn generic(&self, space: Space, address: u64) -> u64 {
        address.wrapping_add(match space {
            Space::Shared => self.shared_window.start,
            Space::Local => self.local_window.start,
            Space::Const => self.constant_window_start,
            Space::Generic | Space::Global | Space::Param => 0,
        })
    }

    /// For an address in another block's shared memory: that block's rank, and the address that it knows the byte by.
    pub fn peer_of(&self, launch: &Launch, address: u64) -> Option<(u32, u64)> {
        let tag = address.checked_sub(self.shared_window.start)? >> PEER_SHIFT;
        let n_blocks = launch.cluster.count();
        (n_blocks > 1 && (1..=n_blocks).contains(&tag)).then(|| (tag as u32 - 1, address - (tag << PEER_SHIFT)))
    }

    /// The address by which a byte's own block knows it.
    pub fn in_any_block(&self, launch: &Launch, address: u64) -> u64 {
        self.peer_of(launch, address).map_or(address, |(_, in_peer)| in_peer)
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.regions.iter().find(|region| region.addresses.contains(&address))
    }

    pub fn region_of(&self, owner: &Owner) -> Option<&Region> {
        self.regions.iter().find(|region| region.owner == *owner)
    }
}
