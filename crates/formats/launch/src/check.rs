//! Holds a launch that was made elsewhere to what engines take for granted.

use lanewise_ptx::Module;

use crate::bind::MAX_SHARED_BYTES;
use crate::error::fail;
use crate::shape::{
    MAX_BLOCK_THREADS, MAX_GRID_THREADS, UNEVEN_HELP, allows_uneven_groups, check_groups, required_cluster,
    required_sub_group,
};
use crate::{Argument, Error, Launch, Places};

/// No GPU has wider addresses.
const ADDRESS_SPACE: u64 = 1 << 57;
const HEAP_ALIGNMENT: u64 = 16;

impl Launch {
    pub fn check(&self, module: &Module) -> Result<(), Error> {
        let Some(entry) = module.function(&self.kernel).filter(|function| function.is_entry) else {
            fail!("the program has no kernel `{}`", self.kernel);
        };
        let threads = self.grid.count().saturating_mul(self.block.count());
        if threads == 0 || threads > MAX_GRID_THREADS || self.block.count() > MAX_BLOCK_THREADS {
            fail!("no device runs a grid of {:?} with blocks of {:?}", self.grid.0, self.block.0);
        }
        let has_empty_group = (0..3).any(|axis| self.shortfall[axis] >= self.block.0[axis]);
        if has_empty_group || self.is_uneven() && !allows_uneven_groups(entry) {
            fail!("work-groups of {:?} do not divide the range\n{UNEVEN_HELP}", self.block.0);
        }
        check_groups(self.grid, self.cluster, self.sub_group)?;
        if let Some(cluster) = required_cluster(entry).filter(|&cluster| cluster != self.cluster) {
            fail!("the kernel requires a cluster of {:?}, and the launch has {:?}", cluster.0, self.cluster.0);
        }
        if let Some(size) = required_sub_group(entry).filter(|&size| size != self.sub_group) {
            fail!("the kernel requires a sub-group of {size}, and the launch has {}", self.sub_group);
        }
        if self.arguments.len() != entry.parameters.len() {
            fail!("the kernel takes {} arguments, and the launch has {}", entry.parameters.len(), self.arguments.len());
        }
        let mut shared_bytes = u64::from(self.dynamic_shared_bytes);
        for (index, (argument, parameter)) in self.arguments.iter().zip(&entry.parameters).enumerate() {
            match argument {
                Argument::Bytes(bytes) if bytes.len() as u64 != parameter.bytes() => {
                    fail!(
                        "argument {} has {} bytes, and the kernel takes {}",
                        index + 1,
                        bytes.len(),
                        parameter.bytes()
                    )
                }
                Argument::Bytes(_) => {}
                Argument::Local { bytes } => shared_bytes += u64::from(*bytes),
            }
        }
        if shared_bytes > MAX_SHARED_BYTES {
            fail!(
                "the launch asks for {shared_bytes} bytes of shared or local memory, and the limit is {MAX_SHARED_BYTES}"
            );
        }
        let is_in_range = self.allocations.iter().all(|allocation| allocation.address < ADDRESS_SPACE);
        if !is_in_range || self.allocations.windows(2).any(|pair| pair[0].addresses().end > pair[1].address) {
            fail!("the launch's allocations overlap, or are out of order or range");
        }
        self.check_places(module)
    }

    fn check_places(&self, module: &Module) -> Result<(), Error> {
        let span = |start: u64, bytes: u64| start..start.saturating_add(bytes);
        let variables = module.variables.iter().chain(module.functions.iter().flat_map(|function| &function.variables));
        let placed = variables.filter_map(|variable| Some((variable, *self.places.symbols.get(&variable.name)?)));
        let mut taken: Vec<_> = self.allocations.iter().map(|allocation| allocation.addresses()).collect();
        let mut is_aligned = true;
        for (variable, address) in placed {
            is_aligned &= address.is_multiple_of(variable.align.max(1).into());
            taken.push(span(address, variable.bytes()));
        }
        if let Some(heap) = &self.places.heap {
            is_aligned &= heap.start <= heap.end && heap.end.is_multiple_of(HEAP_ALIGNMENT);
            taken.push(span(heap.end, Places::HEAP_BYTES));
        }
        taken.sort_by_key(|range| (range.start, range.end));
        let is_in_range = taken.iter().all(|range| range.end < ADDRESS_SPACE);
        if !is_aligned || !is_in_range || taken.windows(2).any(|pair| pair[0].end > pair[1].start) {
            fail!("the launch's variables or heap overlap other memory, or are misaligned or out of range");
        }
        Ok(())
    }
}
