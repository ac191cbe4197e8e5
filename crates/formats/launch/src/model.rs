//! The launch as engines take it: bytes and addresses, with no types.

use std::collections::BTreeMap;
use std::ops::Range;

use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

/// Sizes or coordinates, x first. A linear index has x varying fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    pub const ONE: Self = Self([1; 3]);

    pub fn count(self) -> u64 {
        self.0.iter().fold(1, |count, &extent| count.saturating_mul(extent.into()))
    }

    pub fn coordinates(self, linear: u64) -> [u32; 3] {
        let [x, y, _] = self.0.map(u64::from);
        [linear % x, linear / x % y, linear / x / y].map(|coordinate| coordinate as u32)
    }

    /// `None` when the coordinates are outside.
    pub fn linear(self, coordinates: [u32; 3]) -> Option<u64> {
        let mut axes = coordinates.into_iter().zip(self.0).rev();
        axes.try_fold(0, |linear, (at, extent)| (at < extent).then(|| linear * u64::from(extent) + u64::from(at)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    /// A scalar, a pointer or a struct, as the kernel's parameter holds it.
    Bytes(Vec<u8>),
    /// An OpenCL `__local` buffer, which the engine places.
    Local { bytes: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    /// The argument that points at it: `in`, `span.from`. Unique in its launch.
    pub name: String,
    /// What kernels and traces see as its address, on every engine.
    pub address: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// False when nobody wrote it before the launch. It reads as zero, and using that is a finding.
    pub is_written: bool,
    /// The element type's name, where the pointer's own type does not tell (`void *`).
    pub element: Option<String>,
    /// Lengths in elements, outermost first. Empty for a flat buffer.
    pub shape: Vec<u64>,
}

impl Allocation {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }
}

/// Addresses that an engine would choose for itself, were a captured launch not holding pointers to them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    /// Of functions and global variables, by PTX name.
    pub symbols: BTreeMap<String, u64>,
    /// Where earlier kernels' `malloc` put its blocks, which are allocations now. This kernel's come after.
    pub heap: Option<Range<u64>>,
}

impl Places {
    /// The most addresses that an engine takes for the blocks of one launch.
    pub const HEAP_BYTES: u64 = 1 << 29;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The entry's name in the PTX.
    pub kernel: String,
    pub grid: Dim3,
    pub block: Dim3,
    /// OpenCL's work dimension and global offset; 3 and zeros elsewhere.
    pub dimensions: u32,
    pub global_offset: [u64; 3],
    pub dynamic_shared_bytes: u32,
    /// One for each of the entry's parameters.
    pub arguments: Vec<Argument>,
    /// In order of address, and none overlaps another.
    pub allocations: Vec<Allocation>,
    /// The first bytes of `__device__` and `__constant__` variables, by PTX name, in place of their initializers.
    pub variables: BTreeMap<String, Vec<u8>>,
    pub places: Places,
    /// How many loop passes and recursive calls one thread may make. With none, the engine has a time limit.
    pub fuel: Option<u32>,
    /// The blocks of one cluster. It divides the grid.
    pub cluster: Dim3,
    /// Whether the whole grid may meet at `grid.sync()`.
    pub cooperative: bool,
    /// The room for `malloc` in the kernel, where the program or the launch file set it.
    pub heap_bytes: Option<u64>,
    /// The room for each thread's stack that the program has, with its own optimised code.
    pub stack_bytes: Option<u32>,
    /// The lanes of a warp, or of an OpenCL sub-group.
    pub sub_group: u32,
    /// Memory that the program had freed before the launch. None of it is in an allocation.
    pub freed: Vec<Freed>,
    /// Whether the program's own kernel finished it. Then a replay that does not has found no hang.
    pub was_seen_to_finish: bool,
    /// The OpenCL buffers that a kernel may only read or only write, by address.
    pub permissions: BTreeMap<u64, Permission>,
    /// How many work-items the last OpenCL work-group along each axis lacks. Their threads never start.
    pub shortfall: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Permission {
    ReadOnly,
    WriteOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freed {
    pub addresses: Range<u64>,
    /// The call that freed it: `cudaFree`, `cudaFreeAsync`.
    pub by: String,
}

impl Launch {
    pub const WARP_LANES: u32 = 32;
    pub const SUB_GROUP_SIZES: [u32; 5] = [8, 16, 32, 64, 128];

    /// A CUDA launch with no arguments and no memory yet.
    pub fn new(kernel: &str, grid: Dim3, block: Dim3) -> Self {
        Self {
            kernel: kernel.to_owned(),
            grid,
            block,
            dimensions: 3,
            global_offset: [0; 3],
            dynamic_shared_bytes: 0,
            arguments: Vec::new(),
            allocations: Vec::new(),
            variables: BTreeMap::new(),
            places: Places::default(),
            fuel: None,
            cluster: Dim3::ONE,
            cooperative: true,
            heap_bytes: None,
            stack_bytes: None,
            sub_group: Self::WARP_LANES,
            freed: Vec::new(),
            was_seen_to_finish: false,
            permissions: BTreeMap::new(),
            shortfall: [0; 3],
        }
    }

    /// What CUDA gives a program that does not ask for more.
    pub fn stack_limit(&self) -> u32 {
        self.stack_bytes.unwrap_or(1024)
    }

    pub fn global_size(&self, axis: usize) -> u64 {
        u64::from(self.grid.0[axis]) * u64::from(self.block.0[axis]) - u64::from(self.shortfall[axis])
    }

    pub fn is_uneven(&self) -> bool {
        self.shortfall != [0; 3]
    }

    /// The size that one block really has.
    pub fn local_size(&self, block: u64) -> Dim3 {
        let at = self.grid.coordinates(block);
        let lack = |axis: usize| if at[axis] + 1 == self.grid.0[axis] { self.shortfall[axis] } else { 0 };
        Dim3([0, 1, 2].map(|axis| self.block.0[axis] - lack(axis)))
    }

    /// The threads of a block that lie outside the range.
    pub fn absent_threads(&self, block: u64) -> impl Iterator<Item = u32> + use<> {
        let whole = self.block;
        let present = if self.is_uneven() { self.local_size(block) } else { whole };
        let n_candidates = if present == whole { 0 } else { whole.count() as u32 };
        (0..n_candidates).filter(move |&thread| present.linear(whole.coordinates(thread.into())).is_none())
    }

    /// The grid, counted in clusters.
    pub fn clusters(&self) -> Dim3 {
        Dim3([0, 1, 2].map(|axis| self.grid.0[axis] / self.cluster.0[axis]))
    }

    /// The linear index of a block's cluster, and its rank there.
    pub fn cluster_of(&self, block: u64) -> (u64, u32) {
        if self.cluster == Dim3::ONE {
            return (block, 0);
        }
        let at = self.grid.coordinates(block);
        let cluster = self.clusters().linear([0, 1, 2].map(|axis| at[axis] / self.cluster.0[axis]));
        let rank = self.cluster.linear([0, 1, 2].map(|axis| at[axis] % self.cluster.0[axis]));
        (cluster.unwrap_or(0), rank.unwrap_or(0) as u32)
    }

    /// The linear index of the block that has a rank in a cluster.
    pub fn block_in(&self, cluster: u64, rank: u32) -> u64 {
        if self.cluster == Dim3::ONE {
            return cluster;
        }
        let outer = self.clusters().coordinates(cluster);
        let inner = self.cluster.coordinates(rank.into());
        self.grid.linear([0, 1, 2].map(|axis| outer[axis] * self.cluster.0[axis] + inner[axis])).unwrap_or(0)
    }

    pub fn freed_at(&self, address: u64) -> Option<&Freed> {
        self.freed.iter().find(|freed| freed.addresses.contains(&address))
    }

    /// The index of the allocation that `address` is in, or else just past.
    pub fn allocation_at(&self, address: u64) -> Option<usize> {
        let index = self.allocations.partition_point(|allocation| allocation.address <= address).checked_sub(1)?;
        (address <= self.allocations[index].addresses().end).then_some(index)
    }

    /// A copy in which each allocation has the bytes that `bytes_of` gives, so that large ones need not be copied.
    pub fn with_bytes(&self, bytes_of: impl Fn(&Allocation) -> Vec<u8>) -> Self {
        let copy = |allocation: &Allocation| Allocation {
            name: allocation.name.clone(),
            bytes: bytes_of(allocation),
            element: allocation.element.clone(),
            shape: allocation.shape.clone(),
            ..*allocation
        };
        Self {
            kernel: self.kernel.clone(),
            arguments: self.arguments.clone(),
            allocations: self.allocations.iter().map(copy).collect(),
            variables: self.variables.clone(),
            places: self.places.clone(),
            freed: self.freed.clone(),
            permissions: self.permissions.clone(),
            ..*self
        }
    }

    /// The pointer at byte `offset` of an argument.
    pub fn pointer_in(&self, argument: usize, offset: usize) -> Option<u64> {
        let Argument::Bytes(bytes) = self.arguments.get(argument)? else { return None };
        bytes.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes)
    }
}

impl Stored for Launch {
    const NAME: &'static str = "launch";
    const VERSION: u32 = 3;

    fn upgrade(version: u32, plain: &[u8]) -> Option<Result<Self, lanewise_stored::Error>> {
        (version == 2).then(|| lanewise_stored::decode::<crate::upgrade::Launch2>(Self::NAME, plain).map(Self::from))
    }
}
