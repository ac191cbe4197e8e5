//! One access by some lanes of a warp, as the checks see it.

use lanewise_plan::{AccessKind, Bounds};
use lanewise_ptx::Space;
use lanewise_ptx::op::{AtomicOp, MbarrierOp, Order, Scope};

use crate::{Flow, Lanes, Party, WARP, each_lane, first_lane};

/// Memory is tracked in lines with one bit of a `u128` for each byte.
pub const LINE_BYTES: u64 = 128;

/// What an access does to memory, as far as races care.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Touch {
    #[default]
    Read,
    VolatileRead,
    AtomicRead,
    Write,
    VolatileWrite,
    AtomicWrite,
    /// A loop around a compare-and-swap commonly begins with a plain read, which the swap then validates.
    Swap,
    /// An atomic `min` or `max`, which a plain read is commonly used to skip.
    Extreme,
}

impl Touch {
    pub const ALL: [Self; 8] = [
        Self::Read,
        Self::VolatileRead,
        Self::AtomicRead,
        Self::Write,
        Self::VolatileWrite,
        Self::AtomicWrite,
        Self::Swap,
        Self::Extreme,
    ];

    #[inline]
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::VolatileRead | Self::AtomicRead)
    }

    #[inline]
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite | Self::Swap | Self::Extreme)
    }
}

/// What the checks need to know of an access's instruction.
#[derive(Clone, Copy, Debug)]
pub struct Manner {
    pub(crate) kind: AccessKind,
    pub(crate) touch: Touch,
    /// It may learn of what another thread has released.
    pub(crate) acquires: bool,
    /// It releases with no need of a fence.
    pub(crate) releases: bool,
    pub(crate) reach: Reach,
    /// The kernel's pointer parameter that its address derives from.
    pub(crate) parameter: Option<u32>,
}

/// Which other blocks an atomic or a fence counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    Block,
    Cluster,
    Grid,
}

impl Reach {
    pub fn of(scope: Scope) -> Self {
        match scope {
            Scope::Block => Self::Block,
            Scope::Cluster => Self::Cluster,
            // A plain access has no scope to narrow it.
            Scope::Thread | Scope::Device | Scope::System => Self::Grid,
        }
    }

    /// Of the two kinds of other block, those of the cluster and then the rest, how many it takes in.
    pub fn n_levels(self) -> usize {
        self as usize
    }
}

impl Manner {
    pub fn of(access: &lanewise_plan::Access) -> Self {
        let (order, scope) = access.order();
        let waits = matches!(access.mbarrier_op(), Some(MbarrierOp::Wait { .. }));
        let touch = match (access.kind, order) {
            (AccessKind::Load, Order::Weak) => Touch::Read,
            (AccessKind::Load, Order::Volatile) => Touch::VolatileRead,
            (AccessKind::Load, _) => Touch::AtomicRead,
            (AccessKind::Store, Order::Weak) => Touch::Write,
            (AccessKind::Store, Order::Volatile) => Touch::VolatileWrite,
            (AccessKind::Barrier, _) if waits => Touch::AtomicRead,
            _ => match access.atomic_op() {
                Some(AtomicOp::CompareAndSwap) => Touch::Swap,
                Some(AtomicOp::Min | AtomicOp::Max) => Touch::Extreme,
                _ => Touch::AtomicWrite,
            },
        };
        let acquires = waits || touch != Touch::Read && matches!(access.kind, AccessKind::Load | AccessKind::Atomic);
        let completes = matches!(access.mbarrier_op(), Some(MbarrierOp::Arrive { .. } | MbarrierOp::CompleteBytes));
        // NVIDIA's own libraries arrive at another block's `mbarrier` with the default scope.
        let least_reach = if access.kind == AccessKind::Barrier { Reach::Cluster } else { Reach::Block };
        Self {
            kind: access.kind,
            touch,
            acquires,
            releases: order.releases() || completes,
            reach: Reach::of(scope).max(least_reach),
            parameter: if let Bounds::Argument { index, offset: 0 } = access.bounds { Some(index) } else { None },
        }
    }
}

/// Folds one more word of a stored value into its digest, which begins as zero.
#[inline(always)]
pub fn digest(so_far: u32, word: u32) -> u32 {
    so_far.wrapping_mul(0x9e37_79b1).rotate_left(13) ^ word
}

/// Only lanes that their guard admitted, so each is aligned and lies in one line.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub party: Party,
    pub manner: Manner,
    /// Shared, local or global.
    pub space: Space,
    /// The rank of the other block whose shared memory it is. The addresses are then those that that block uses.
    pub peer: Option<u32>,
    pub bytes: u32,
    /// A lane's generic address is this plus its offset.
    pub base: u64,
    pub offsets: &'a [u32; WARP],
    /// Of what each lane stores.
    pub digests: &'a [u32; WARP],
    /// Nothing in the launch writes this memory, so no race is possible.
    pub is_read_only: bool,
    /// For global memory that began unwritten: a bit for each byte from an address on that was so when this block began.
    pub was_blank: Option<&'a dyn Fn(u64) -> u8>,
    /// The step's flow and the depth of its call, where the engine follows flows.
    pub flow: Option<(&'a Flow, usize)>,
}

/// Set in the address by which a whole cluster knows a byte of shared memory. The block lies in the bits below it.
const IN_CLUSTER: u64 = 1 << 62;
const ADDRESS_BITS: u32 = 48;

/// The address as the block that has the byte knows it.
pub fn as_its_block_knows(address: u64) -> u64 {
    if is_in_cluster(address) { address % (1 << ADDRESS_BITS) } else { address }
}

pub fn is_in_cluster(address: u64) -> bool {
    address & IN_CLUSTER != 0
}

/// The bits in its line of 1 to 128 bytes.
#[inline(always)]
pub fn byte_mask(address: u64, bytes: u32) -> u128 {
    u128::MAX >> (128 - bytes) << (address % LINE_BYTES)
}

impl Access<'_> {
    /// Shared memory that other blocks can reach is checked as global memory is. Clusters far apart share addresses.
    pub(crate) fn in_cluster(&self, cluster: u64, rank: u32) -> Self {
        let block = cluster % 1024 * 16 + u64::from(rank);
        Self { space: Space::Global, base: IN_CLUSTER | block << ADDRESS_BITS | self.base, ..*self }
    }

    #[inline(always)]
    pub(crate) fn address(&self, lane: usize) -> u64 {
        self.base.wrapping_add(self.offsets[lane].into())
    }

    /// Whether each lane's offset is `stride` more than its neighbour's.
    #[inline]
    pub(crate) fn has_stride(&self, stride: u32) -> bool {
        let first = first_lane(self.party.lanes);
        let start = self.offsets[first].wrapping_sub(stride * first as u32);
        let differs = |lane: usize| self.offsets[lane] ^ start.wrapping_add(stride.wrapping_mul(lane as u32));
        match self.party.lanes {
            Lanes::MAX => (0..WARP).fold(0, |any, lane| any | differs(lane)) == 0,
            lanes => each_lane(lanes).all(|lane| differs(lane) == 0),
        }
    }

    /// Gives the number of each line that is touched, and its bytes. A line may come more than once.
    #[inline]
    pub(crate) fn each_line(&self, mut visit: impl FnMut(u64, u128)) {
        if self.party.lanes == Lanes::MAX && self.has_stride(self.bytes) {
            return each_line_of(self.address(0), self.bytes * WARP as u32, visit);
        }
        let mut line = self.address(first_lane(self.party.lanes)) / LINE_BYTES;
        let mut bytes = 0;
        for address in each_lane(self.party.lanes).map(|lane| self.address(lane)) {
            if address / LINE_BYTES != line {
                visit(std::mem::replace(&mut line, address / LINE_BYTES), std::mem::take(&mut bytes));
            }
            bytes |= byte_mask(address, self.bytes);
        }
        visit(line, bytes);
    }
}

#[inline]
pub fn each_line_of(mut address: u64, mut bytes: u32, mut visit: impl FnMut(u64, u128)) {
    while bytes != 0 {
        let in_line = bytes.min((LINE_BYTES - address % LINE_BYTES) as u32);
        visit(address / LINE_BYTES, byte_mask(address, in_line));
        (address, bytes) = (address + u64::from(in_line), bytes - in_line);
    }
}
