//! Zeroed device memory at chosen addresses, or as near to that as the process's address space allows.

use std::ops::Range;

use cudarc::driver::sys;
use lanewise_trace::EngineError;

use super::{Context, Doing};

/// The driver manages addresses in blocks of this size, and may not honour a wish for part of one.
const RESERVATION_BYTES: u64 = 32 << 20;
const MAX_FILLERS: usize = 256;

pub struct Mapping<'a> {
    context: &'a Context,
    /// The addresses wished for, in order, and how far from them the driver's are.
    reserved: Vec<(Range<u64>, u64)>,
    mapped: Vec<Range<u64>>,
}

/// The fewest ranges of whole units that cover all of these, in order.
fn cover(ranges: &[Range<u64>], unit: u64) -> Vec<Range<u64>> {
    let round = |range: &Range<u64>| range.start / unit * unit..range.end.next_multiple_of(unit);
    let mut rounded: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).map(round).collect();
    rounded.sort_by_key(|range| range.start);
    rounded.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    rounded
}

/// The driver hands out the gaps among its own addresses before it heeds a wish, so those are filled for a moment.
fn reserve(wished: &Range<u64>, max_fillers: usize) -> Result<u64, EngineError> {
    let bytes = (wished.end - wished.start) as usize;
    let mut fillers = Vec::new();
    let reserve_at = |address| {
        let mut given = 0;
        // SAFETY: a reservation touches no memory.
        unsafe { sys::cuMemAddressReserve(&mut given, bytes, 0, address, 0) }.result().map(|()| given)
    };
    let given = loop {
        match reserve_at(wished.start) {
            Ok(given) if given != wished.start && fillers.len() < max_fillers => fillers.push(given),
            last => break last.or_else(|_| reserve_at(0)),
        }
    };
    for filler in fillers {
        // SAFETY: nothing was mapped there.
        unsafe { sys::cuMemAddressFree(filler, bytes) };
    }
    given.doing("reserve addresses for the launch")
}

impl<'a> Mapping<'a> {
    pub fn new(context: &'a Context, ranges: &[Range<u64>]) -> Result<Self, EngineError> {
        let location =
            sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: context.ordinal };
        let access =
            sys::CUmemAccessDesc { location, flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
        let type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        // SAFETY: zero is a valid value of every field, and asks for nothing special.
        let kind = sys::CUmemAllocationProp { type_, location, ..unsafe { std::mem::zeroed() } };
        let mut page = 0;
        let least = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: both pointers are to live values.
        unsafe { sys::cuMemGetAllocationGranularity(&mut page, &kind, least) }.doing("map memory")?;

        let mut mapping = Self { context, reserved: Vec::new(), mapped: Vec::new() };
        for wished in cover(ranges, RESERVATION_BYTES.max(page as u64)) {
            let given = reserve(&wished, if mapping.is_moved() { 0 } else { MAX_FILLERS })?;
            mapping.reserved.push((wished.clone(), given.wrapping_sub(wished.start)));
        }
        for pages in cover(ranges, page as u64) {
            let start = mapping.real(pages.start);
            let bytes = (pages.end - pages.start) as usize;
            let mut handle = 0;
            // SAFETY: the range is reserved and not yet mapped. The memory lasts until it is unmapped.
            unsafe {
                sys::cuMemCreate(&mut handle, bytes, &kind, 0).doing(&format!("allocate {bytes} bytes"))?;
                let mapped = sys::cuMemMap(start, bytes, 0, handle, 0);
                sys::cuMemRelease(handle);
                mapped.doing("map memory")?;
                mapping.mapped.push(start..start + bytes as u64);
                sys::cuMemSetAccess(start, bytes, &access, 1).doing("map memory")?;
            }
            context.clear(start, bytes as u64)?;
        }
        Ok(mapping)
    }

    /// How far a wished address is from the real one.
    pub fn shift(&self, address: u64) -> u64 {
        let index = self.reserved.partition_point(|(wished, _)| wished.end <= address);
        self.reserved.get(index).map_or(0, |&(_, shift)| shift)
    }

    pub fn real(&self, address: u64) -> u64 {
        address.wrapping_add(self.shift(address))
    }

    pub fn is_moved(&self) -> bool {
        self.reserved.iter().any(|&(_, shift)| shift != 0)
    }
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        if !self.context.is_alive() {
            return;
        }
        // SAFETY: this owns each range, and no kernel is running.
        unsafe {
            for range in &self.mapped {
                sys::cuMemUnmap(range.start, (range.end - range.start) as usize);
            }
            for (wished, shift) in &self.reserved {
                sys::cuMemAddressFree(wished.start.wrapping_add(*shift), (wished.end - wished.start) as usize);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn allocations_that_share_a_page_get_one_mapping() {
        let covered = super::cover(&[700..701, 110..120, 500..500, 130..260, 290..301], 100);
        assert_eq!(covered, [100..400, 700..800]);
    }
}
