//! Global and constant memory as the blocks committed so far have left it. Running blocks only read it.

use std::borrow::Cow;
use std::ops::Range;

use lanewise_launch::{Launch, Permission};
use lanewise_plan::Plan;
use lanewise_ptx::{Initializer, Space, Variable};
use lanewise_trace::{Layout, Owner};

use super::{AddressMap, GRID_WORKSPACE_BYTES, Heap, LINE_BYTES};

#[derive(Clone, Default)]
pub struct Buffer<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Whether blocks may write it. They read any other buffer directly, and keep no record of that.
    pub is_mutable: bool,
    /// For a buffer that began unwritten, the bytes of each line that have been written since.
    pub written: Option<Vec<u128>>,
}

#[derive(Clone)]
pub struct Global<'a> {
    /// One for each region of the layout; those of shared memory are empty. The grid's workspace comes last.
    pub buffers: Vec<Buffer<'a>>,
}

fn initial_bytes(variable: &Variable, launch: &Launch, map: &AddressMap) -> Vec<u8> {
    let mut bytes = vec![0; variable.bytes() as usize];

    for (element, initializer) in bytes.chunks_mut(variable.ty.bytes() as usize).zip(&variable.initial) {
        let bits = match initializer {
            Initializer::Bits(bits) => *bits,
            Initializer::Address { symbol, offset, generic, byte } => {
                let start =
                    map.variable(symbol).filter(|_| *generic).map(|target| target.start).or(map.address_of(symbol));
                start
                    .map_or(0, |start| start.wrapping_add_signed(*offset))
                    .unbounded_shr(8 * u32::from(byte.unwrap_or(0)))
            }
        };
        element.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = new);
    }
    let given = launch.variables.get(&variable.name).into_iter().flatten();
    bytes.iter_mut().zip(given).for_each(|(byte, given)| *byte = *given);
    bytes
}

impl<'a> Global<'a> {
    pub fn new(plan: &Plan, launch: &'a Launch, map: &AddressMap) -> Self {
        let buffer = |bytes: Cow<'a, [u8]>, is_written: bool| {
            let written = (!is_written).then(|| vec![0; bytes.len().div_ceil(LINE_BYTES)]);
            Buffer { bytes, is_mutable: !is_written, written }
        };
        let mut variables = plan.variables.iter();
        let buffers = map.layout.regions.iter().map(|region| match region.owner {
            Owner::Allocation(index) => {
                let allocation = &launch.allocations[index as usize];
                let usual = buffer(Cow::Borrowed(&allocation.bytes), allocation.is_written);
                // The checks see reads only of the buffers that may be written.
                let is_write_only = launch.permissions.get(&allocation.address) == Some(&Permission::WriteOnly);
                Buffer { is_mutable: usual.is_mutable || is_write_only, ..usual }
            }
            Owner::Variable(_) => match variables.next().filter(|variable| variable.space != Space::Shared) {
                Some(variable) => buffer(initial_bytes(variable, launch, map).into(), true),
                None => Buffer::default(),
            },
            Owner::LocalArgument(_) => Buffer::default(),
            Owner::Heap => buffer(vec![0; (region.addresses.end - region.addresses.start) as usize].into(), false),
        });
        let workspace = Buffer { is_mutable: true, ..buffer(vec![0; GRID_WORKSPACE_BYTES as usize].into(), true) };
        Self { buffers: buffers.chain([workspace]).collect() }
    }

    /// Whether some blocks wait for the others at a barrier of the whole grid, if none has been passed.
    pub fn is_grid_waiting(&self) -> bool {
        self.buffers.last().is_some_and(|workspace| workspace.bytes.iter().any(|&byte| byte != 0))
    }

    /// The layout, with what each region held before the run and holds now.
    pub fn into_layout(self, plan: &Plan, launch: &Launch, map: &AddressMap, heap: &Heap) -> Layout {
        let mut layout = map.layout.clone();
        let mut variables = plan.variables.iter();
        for (region, buffer) in layout.regions.iter_mut().zip(self.buffers) {
            if let Owner::Variable(_) = region.owner {
                let variable = variables.next().filter(|variable| variable.space != Space::Shared);
                region.before = variable.map(|variable| initial_bytes(variable, launch, map));
            }
            if region.owner == Owner::Heap && launch.places.heap.is_some() {
                let block = |at: Range<usize>| (region.addresses.start + at.start as u64, buffer.bytes[at].to_vec());
                layout.heap_blocks = heap.blocks().map(block).collect();
            }
            let before = match region.owner {
                Owner::Allocation(index) => Some(&launch.allocations[index as usize].bytes),
                _ => region.before.as_ref(),
            };
            if let (Some(before), Cow::Owned(after)) = (before, buffer.bytes) {
                region.after = (after != *before).then_some(after);
            }
        }
        layout
    }
}
