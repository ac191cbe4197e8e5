//! Places a launch's variables, with gaps between them so that an access past one lands in no other.

use std::ops::Range;

use lanewise_launch::{Argument, Launch, Places};
use lanewise_plan::{FunctionId, Plan};
use lanewise_ptx::Space;
use lanewise_trace::{EngineError, Layout, Owner, Region};
use rustc_hash::FxHashMap;

/// The windows lie above any address that a host process or a captured launch can have.
const WINDOWS: u64 = 0xf000 << 32;
const SHARED: u64 = WINDOWS + (1 << 32);
const LOCAL: u64 = WINDOWS + (3 << 32);
const FUNCTIONS: u64 = WINDOWS + (5 << 32);
/// Where cooperative groups count the blocks that have come to a barrier of the whole grid.
pub const GRID_WORKSPACE: u64 = WINDOWS + (6 << 32);
pub const GRID_WORKSPACE_BYTES: u32 = 8;
const HEAP: u64 = WINDOWS + (7 << 32);
/// OpenCL passes allocations as `__constant` pointers, so constant addresses are generic as they are.
const CONSTANTS: u64 = WINDOWS + (1 << 40);
const GLOBALS: u64 = WINDOWS + (2 << 40);
const WINDOW_BYTES: u64 = 1 << 32;

/// Shared memory that the driver keeps for itself, where cooperative groups have their scratch.
pub const RESERVED_SHARED: Range<u32> = 1024..2048;
const SHARED_GAP: u64 = 1 << 12;
const GLOBAL_GAP: u64 = 1 << 20;
const FUNCTION_BYTES: u64 = 16;
const HEAP_BYTES: u64 = 64 << 20;
const MAX_SHARED_BYTES: u64 = 1 << 20;
pub const MAX_LOCAL_BYTES: u32 = 512 << 10;
/// The local address of the entry's frame, which keeps null out of it.
pub const FIRST_LOCAL: u32 = 1 << 12;

pub fn window_start(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED,
        Space::Local => LOCAL,
        Space::Generic | Space::Global | Space::Const | Space::Param => 0,
    }
}

/// The generic address of a byte of a thread's stack of local frames.
#[inline]
pub fn local_address(byte: u32) -> u64 {
    LOCAL + u64::from(FIRST_LOCAL) + u64::from(byte)
}

#[inline]
pub fn space_of(address: u64) -> Space {
    match address & !(WINDOW_BYTES - 1) {
        SHARED => Space::Shared,
        LOCAL => Space::Local,
        CONSTANTS..GLOBALS => Space::Const,
        _ => Space::Global,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Shared,
    /// The shared memory of the cluster's block that has this rank.
    Peer(u32),
    Local,
    /// An index into the regions, and into the buffers of global memory.
    Global(u32),
}

/// A run of addresses that an access must stay inside.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub store: Store,
    pub space: Space,
    /// Generic.
    pub start: u64,
    pub bytes: u32,
    /// Where it begins in its store.
    pub at: u32,
}

impl Target {
    /// Bytes of a thread's stack of local frames.
    #[inline]
    pub fn local(bytes: Range<u32>) -> Self {
        let start = local_address(bytes.start);
        Self { store: Store::Local, space: Space::Local, start, bytes: bytes.len() as u32, at: bytes.start }
    }

    /// The same, from the low word of their generic address.
    #[inline]
    pub fn lent(low: u32, bytes: u32) -> Self {
        let start = low.saturating_sub(FIRST_LOCAL);
        Self::local(start..start.saturating_add(bytes))
    }

    pub fn part(self, start: u32, bytes: u32) -> Self {
        let start = start.min(self.bytes);
        Self { start: self.start + u64::from(start), bytes: bytes.min(self.bytes - start), at: self.at + start, ..self }
    }
}

#[derive(Default)]
pub struct AddressMap {
    /// The launch's allocations come first. No region has its bytes yet.
    pub layout: Layout,
    /// One for each region.
    targets: Vec<Target>,
    by_address: Vec<Target>,
    variables: FxHashMap<String, usize>,
    functions: FxHashMap<String, u64>,
    /// Those that a pointer may call, by address.
    callable: FxHashMap<u64, FunctionId>,
    /// Gaps included.
    pub shared_bytes: u32,
    pub heap: Option<Target>,
}

impl AddressMap {
    pub fn new(plan: &Plan, launch: &Launch) -> Result<Self, EngineError> {
        let mut map = Self::default();
        (map.layout.shared_window, map.layout.local_window) =
            (SHARED..SHARED + WINDOW_BYTES, LOCAL..LOCAL + WINDOW_BYTES);
        for (index, allocation) in (0..).zip(&launch.allocations) {
            map.add(Owner::Allocation(index), Space::Global, allocation.address, allocation.bytes.len() as u64)?;
        }
        let mut shared = SHARED;
        let mut constants = CONSTANTS;
        let mut globals = GLOBALS;
        let place = |end: &mut u64, gap: u64, bytes: u64| {
            let start = (*end + gap).next_multiple_of(gap);
            *end = start + bytes.min(WINDOW_BYTES);
            start
        };
        let placed = |name: &str| launch.places.symbols.get(name).copied();
        let dynamic_bytes = launch.dynamic_shared_bytes.into();
        let dynamic = place(&mut shared, SHARED_GAP, dynamic_bytes);
        for variable in &plan.variables {
            let bytes = if variable.is_dynamic_shared() { dynamic_bytes } else { variable.bytes() };
            let start = match variable.space {
                _ if variable.is_dynamic_shared() => dynamic,
                Space::Shared => place(&mut shared, SHARED_GAP, bytes),
                Space::Const => place(&mut constants, GLOBAL_GAP, bytes),
                _ => placed(&variable.name).unwrap_or_else(|| place(&mut globals, GLOBAL_GAP, bytes)),
            };
            map.variables.insert(variable.name.clone(), map.targets.len());
            map.add(Owner::Variable(variable.name.clone()), variable.space, start, bytes)?;
        }
        for (index, argument) in (0..).zip(&launch.arguments) {
            if let &Argument::Local { bytes } = argument {
                let start = place(&mut shared, SHARED_GAP, bytes.into());
                map.add(Owner::LocalArgument(index), Space::Shared, start, bytes.into())?;
            }
        }
        if plan.externals.iter().any(|name| name == "malloc") {
            let start = launch.places.heap.as_ref().map_or(HEAP, |earlier| earlier.end);
            map.add(
                Owner::Heap,
                Space::Global,
                start,
                launch.heap_bytes.unwrap_or(HEAP_BYTES).min(Places::HEAP_BYTES),
            )?;
            map.heap = map.targets.last().copied();
        }
        map.by_address = map.targets.clone();
        map.by_address.push(Target {
            store: Store::Global(map.targets.len() as u32),
            space: Space::Global,
            start: GRID_WORKSPACE,
            bytes: GRID_WORKSPACE_BYTES,
            at: 0,
        });
        let at = RESERVED_SHARED.start;
        let bytes = RESERVED_SHARED.len() as u32;
        map.by_address.push(Target {
            store: Store::Shared,
            space: Space::Shared,
            start: SHARED + u64::from(at),
            bytes,
            at,
        });
        map.by_address.sort_by_key(|target| (target.start, target.bytes));
        map.by_address.dedup_by_key(|target| (target.start, target.bytes));
        let shared_in_use = map.shared_in_use().max(dynamic_bytes);
        if shared_in_use > MAX_SHARED_BYTES {
            let reason = format!(
                "a block needs {shared_in_use} bytes of shared memory, and the simulator has {MAX_SHARED_BYTES}"
            );
            return Err(EngineError::Refused(reason));
        }
        map.shared_bytes = (shared - SHARED) as u32;
        for (id, function) in (0..).zip(&plan.functions) {
            let address = placed(&function.name).unwrap_or(FUNCTIONS + FUNCTION_BYTES * u64::from(id));
            map.callable.extend(function.is_address_taken.then_some((address, FunctionId(id))));
            map.functions.insert(function.name.clone(), address);
            map.layout.functions.extend(function.is_address_taken.then(|| (function.name.clone(), address)));
        }
        Ok(map)
    }

    fn add(&mut self, owner: Owner, space: Space, start: u64, bytes: u64) -> Result<(), EngineError> {
        let (store, at) = match space {
            Space::Shared => (Store::Shared, (start - SHARED) as u32),
            _ => (Store::Global(self.targets.len() as u32), 0),
        };
        self.targets.push(Target { store, space, start, bytes: crate::buffer_size(bytes)?, at });
        self.layout.regions.push(Region { owner, space, addresses: start..start + bytes, before: None, after: None });
        Ok(())
    }

    pub fn shared_targets(&self) -> impl Iterator<Item = &Target> {
        self.by_address.iter().filter(|target| target.store == Store::Shared)
    }

    pub fn shared_in_use(&self) -> u64 {
        self.shared_targets().map(|target| u64::from(target.bytes)).sum::<u64>() - RESERVED_SHARED.len() as u64
    }

    pub fn variable(&self, name: &str) -> Option<Target> {
        self.variables.get(name).map(|&index| self.targets[index])
    }

    /// A variable's address in its own space, or a function's.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let variable = self.variable(name).map(|target| target.start - window_start(target.space));
        variable.or_else(|| self.functions.get(name).copied())
    }

    pub fn function_at(&self, address: u64) -> Option<FunctionId> {
        self.callable.get(&address).copied()
    }

    pub fn local_argument(&self, index: u32) -> Option<Target> {
        let region = self.layout.regions.iter().position(|region| region.owner == Owner::LocalArgument(index))?;
        Some(self.targets[region])
    }

    /// What the pointer at a byte of an argument points into.
    pub fn argument(&self, launch: &Launch, index: u32, offset: u32) -> Option<Target> {
        let allocation =
            launch.pointer_in(index as usize, offset as usize).and_then(|pointer| launch.allocation_at(pointer));
        allocation.map(|allocation| self.targets[allocation]).or_else(|| self.local_argument(index))
    }

    /// The only region that can hold an address, which may still lie past its end.
    #[inline]
    pub fn candidate(&self, address: u64) -> Option<Target> {
        Some(self.by_address[self.by_address.partition_point(|target| target.start <= address).checked_sub(1)?])
    }
}
