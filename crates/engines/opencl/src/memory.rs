//! Gives every region two places: the address that the kernel and its trace see, with wide gaps around it,
//! and an offset in one of the three arrays that the device really has.

use lanewise_launch::{Argument, Launch};
use lanewise_plan::Plan;
use lanewise_ptx::{Initializer, Space, Variable};
use lanewise_trace::{Layout, Owner, Region};

const WINDOW_BYTES: u64 = 1 << 32;
const GLOBAL_GAP: u64 = 1 << 32;
const SHARED_GAP: u64 = 1 << 16;
/// No access is wider, so an offset is aligned whenever its address is.
pub const ALIGNMENT: u64 = 16;

pub struct Memory {
    /// Its regions are in order of address.
    pub layout: Layout,
    /// For each region, where it is in the global array or the group's.
    pub offsets: Vec<u64>,
    pub global_bytes: u64,
    pub shared_bytes: u64,
}

impl Memory {
    pub fn new(plan: &Plan, launch: &Launch) -> Self {
        let mut memory = Self { layout: Layout::default(), offsets: Vec::new(), global_bytes: 0, shared_bytes: 0 };
        for (index, allocation) in (0..).zip(&launch.allocations) {
            memory.add(Owner::Allocation(index), Space::Global, allocation.address, allocation.bytes.len() as u64);
        }
        let is_shared = |variable: &&Variable| variable.space == Space::Shared;
        for variable in plan.variables.iter().filter(|variable| !is_shared(variable)) {
            let address = memory.after_last(GLOBAL_GAP);
            memory.add(Owner::Variable(variable.name.clone()), variable.space, address, variable.bytes());
        }

        let window = memory.after_last(GLOBAL_GAP);
        memory.layout.shared_window = window..window + WINDOW_BYTES;
        memory.layout.local_window = window + 2 * WINDOW_BYTES..window + 3 * WINDOW_BYTES;
        let arrays =
            plan.variables.iter().filter(is_shared).map(|array| (Owner::Variable(array.name.clone()), array.bytes()));
        let arguments = (0..).zip(&launch.arguments).filter_map(|(index, argument)| match argument {
            Argument::Local { bytes } => Some((Owner::LocalArgument(index), u64::from(*bytes))),
            Argument::Bytes(_) => None,
        });
        for (owner, bytes) in arrays.chain(arguments) {
            memory.add(owner, Space::Shared, memory.after_last(SHARED_GAP).max(window + SHARED_GAP), bytes);
        }
        memory
    }

    fn after_last(&self, gap: u64) -> u64 {
        self.layout.regions.last().map_or(0, |region| region.addresses.end).next_multiple_of(gap) + gap
    }

    fn add(&mut self, owner: Owner, space: Space, address: u64, bytes: u64) {
        let used = if space == Space::Shared { &mut self.shared_bytes } else { &mut self.global_bytes };
        let offset = *used + address % ALIGNMENT;
        *used = (offset + bytes).next_multiple_of(ALIGNMENT);
        self.offsets.push(offset);
        self.layout.regions.push(Region {
            owner,
            space,
            addresses: address..address + bytes,
            before: None,
            after: None,
        });
    }

    pub fn regions(&self) -> impl Iterator<Item = (&Region, u64)> {
        self.layout.regions.iter().zip(self.offsets.iter().copied())
    }

    pub fn find(&self, owner: &Owner) -> Option<(&Region, u64)> {
        self.regions().find(|(region, _)| region.owner == *owner)
    }

    /// In the owner's own space, or else generic.
    pub fn address_of(&self, owner: &Owner, generic: bool) -> Option<u64> {
        let region = self.layout.region_of(owner)?;
        Some(region.addresses.start - if generic { 0 } else { self.layout.generic(region.space, 0) })
    }

    /// Gives each global and constant variable its bytes at the launch.
    pub fn initialize(&mut self, plan: &Plan, launch: &Launch) {
        for variable in plan.variables.iter().filter(|variable| variable.space != Space::Shared) {
            let mut bytes = self.initial_bytes(variable);
            let given = launch.variables.get(&variable.name).into_iter().flatten();
            bytes.iter_mut().zip(given).for_each(|(byte, given)| *byte = *given);
            let owner = Owner::Variable(variable.name.clone());
            if let Some(region) = self.layout.regions.iter_mut().find(|region| region.owner == owner) {
                region.before = Some(bytes);
            }
        }
    }

    fn initial_bytes(&self, variable: &Variable) -> Vec<u8> {
        let bits = |element: &Initializer| match element {
            Initializer::Bits(bits) => *bits,
            Initializer::Address { symbol, offset, generic, byte } => {
                let address = self.address_of(&Owner::Variable(symbol.clone()), *generic).unwrap_or(0);
                address.wrapping_add_signed(*offset) >> (8 * byte.unwrap_or(0))
            }
        };
        let element = |element| bits(element).to_le_bytes().into_iter().take(variable.ty.bytes() as usize);
        let mut bytes: Vec<u8> = variable.initial.iter().flat_map(element).collect();
        bytes.resize(variable.bytes() as usize, 0);
        bytes
    }

    /// The bytes of each of the kernel's parameters.
    pub fn arguments(&self, launch: &Launch) -> Vec<Vec<u8>> {
        let bytes = |(index, argument): (u32, &Argument)| match argument {
            Argument::Bytes(bytes) => bytes.clone(),
            Argument::Local { .. } => {
                self.address_of(&Owner::LocalArgument(index), false).unwrap_or(0).to_le_bytes().into()
            }
        };
        (0..).zip(&launch.arguments).map(bytes).collect()
    }
}
