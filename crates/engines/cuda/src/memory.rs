//! The global memory that a kernel sees: the launch's allocations, the plan's variables and the heap.

use lanewise_ptx::Space;
use lanewise_trace::{EngineError, Job, Layout, Owner, Region};

use crate::driver::{Context, Mapping};
use crate::placement::Placement;
use crate::records::{ARENA_BITS, ARENAS, HEAP_COUNTER_BYTES, IN_CONSTANT, IN_GLOBAL, REGION_BYTES};

/// The hardware's shared and local windows are at least this large, and nothing lies further into them.
const WINDOW_BYTES: u64 = 1 << 24;

/// Where the hardware had a run's shared and local memory, as generic addresses.
#[derive(Clone, Copy)]
pub struct Windows {
    pub shared: u64,
    pub shared_array: u64,
    pub local: u64,
}

pub struct Memory<'a> {
    context: &'a Context,
    job: Job<'a>,
    placement: &'a Placement,
    /// The allocations, then the global and constant variables, as they were at the launch.
    regions: Vec<Region>,
    pub mapping: Mapping<'a>,
}

impl<'a> Memory<'a> {
    pub fn new(context: &'a Context, job: Job<'a>, placement: &'a Placement) -> Result<Self, EngineError> {
        let allocations = (0..).zip(&job.launch.allocations).map(|(index, allocation)| Region {
            owner: Owner::Allocation(index),
            space: Space::Global,
            addresses: allocation.addresses(),
            before: None,
            after: None,
        });
        let variables =
            job.plan.variables.iter().filter(|variable| matches!(variable.space, Space::Global | Space::Const));
        let variables = variables.map(|variable| {
            let start = placement.generic(placement.variables[&variable.name]);
            Region {
                owner: Owner::Variable(variable.name.clone()),
                space: variable.space,
                addresses: start..start + variable.bytes(),
                before: Some(placement.initial_bytes(variable, job.launch)),
                after: None,
            }
        });
        let regions: Vec<_> = allocations.chain(variables).collect();
        let own = [placement.heap.clone(), placement.workspace.clone()];
        let ranges: Vec<_> = regions.iter().map(|region| region.addresses.clone()).chain(own).collect();
        let memory = Self { context, job, placement, regions, mapping: Mapping::new(context, &ranges)? };
        for region in &memory.regions {
            let bytes = memory.before(region);
            if bytes.iter().any(|&byte| byte != 0) {
                context.write(memory.mapping.real(region.addresses.start), bytes)?;
            }
        }
        Ok(memory)
    }

    fn before<'b>(&'b self, region: &'b Region) -> &'b [u8] {
        region.bytes_before(self.job.launch).unwrap_or_default()
    }

    /// The table that the guard of last resort searches.
    pub fn table(&self) -> Vec<[u64; REGION_BYTES as usize / 8]> {
        let regions = self.regions.iter().map(|region| (&region.addresses, region.space));
        let regions =
            regions.chain([(&self.placement.workspace, Space::Global)]).filter(|(range, _)| !range.is_empty());
        let entries = regions.map(|(range, space)| {
            let kind = if space == Space::Const { IN_CONSTANT } else { IN_GLOBAL };
            [range.start, range.end, self.mapping.shift(range.start), kind]
        });
        let mut table: Vec<_> = entries.chain([[0; 4]]).collect();
        table.sort_unstable();
        table
    }

    /// Whether any block has arrived at a barrier of the whole grid.
    pub fn is_grid_waiting(&self) -> Result<bool, EngineError> {
        let workspace = &self.placement.workspace;
        let bytes: Vec<u8> = self.context.read(self.mapping.real(workspace.start), workspace.end - workspace.start)?;
        Ok(bytes.iter().any(|&byte| byte != 0))
    }

    /// Reads everything back.
    pub fn layout(&self, windows: Windows) -> Result<Layout, EngineError> {
        let Placement { variables, heap, constants, functions, .. } = self.placement;
        let mut regions = self.regions.clone();
        for region in regions.iter_mut().filter(|region| region.space == Space::Global) {
            let before = self.before(region);
            let after = self.context.read(self.mapping.real(region.addresses.start), before.len() as u64)?;
            region.after = (after != before).then_some(after);
        }
        let region = |owner, space, addresses| Region { owner, space, addresses, before: None, after: None };
        for variable in self.job.plan.variables.iter().filter(|variable| variable.space == Space::Shared) {
            let placed = variables[&variable.name];
            let start = windows.shared_array + placed.offset;
            regions.push(region(Owner::Variable(variable.name.clone()), Space::Shared, start..start + placed.bytes));
        }
        if !heap.is_empty() {
            regions.push(region(Owner::Heap, Space::Global, heap.clone()));
        }
        let mut functions: Vec<_> = functions.iter().map(|(name, &address)| (name.clone(), address)).collect();
        functions.sort_by_key(|&(_, address)| address);
        Ok(Layout {
            shared_window: windows.shared..windows.shared + WINDOW_BYTES,
            local_window: windows.local..windows.local + WINDOW_BYTES,
            constant_window_start: constants.start,
            regions,
            functions,
            heap_blocks: Vec::new(),
        })
    }

    /// `slots` is the heap's table, in which each arena has half as many records as the one before.
    pub fn heap_blocks(&self, slots: &[u32]) -> Result<Vec<(u64, Vec<u8>)>, EngineError> {
        let mut rest = slots.get(HEAP_COUNTER_BYTES as usize / 4..).unwrap_or_default();
        let mut blocks = Vec::new();
        for arena in 0..ARENAS {
            let start = self.placement.heap.start + (arena << ARENA_BITS);
            let slot_bytes = 16 << arena;
            let Some(sizes) = rest.split_off(..(1 << ARENA_BITS) / slot_bytes) else { break };
            let Some(last) = sizes.iter().rposition(|&bytes| bytes > 0) else { continue };
            let used: Vec<u8> = self.context.read(self.mapping.real(start), ((last + 1) * slot_bytes) as u64)?;
            let slots = (start..).step_by(slot_bytes).zip(used.chunks(slot_bytes)).zip(sizes);
            let live = slots.filter(|(_, bytes)| **bytes > 0);
            blocks.extend(live.map(|((address, slot), &bytes)| (address, slot[..bytes as usize].to_vec())));
        }
        Ok(blocks)
    }
}
