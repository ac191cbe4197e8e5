//! What `malloc` has handed out, as offsets into the heap.

use std::collections::BTreeMap;
use std::ops::Range;

/// The alignment that `malloc` promises, and the gap that it leaves after each block.
const GRAIN: u32 = 16;

#[derive(Clone, Debug, Default)]
pub struct Heap {
    sizes: BTreeMap<u32, u32>,
    /// Fresh addresses go first, so that a use after `free` finds nothing there for as long as possible.
    next: u32,
}

impl Heap {
    pub fn allocate(&mut self, bytes: u64, capacity: u32) -> Option<u32> {
        let bytes = u32::try_from(bytes).ok().filter(|&bytes| bytes <= capacity)?;
        let end_of = |start: u32, bytes: u32| (start + bytes + GRAIN).next_multiple_of(GRAIN);
        let first_fit = |mut start: u32| {
            for (&taken, &size) in self.sizes.range(start..) {
                if end_of(start, bytes) <= taken {
                    break;
                }
                start = end_of(taken, size);
            }
            (end_of(start, bytes) <= capacity).then_some(start)
        };
        let start = first_fit(self.next).or_else(|| first_fit(0))?;
        self.next = end_of(start, bytes);
        self.sizes.insert(start, bytes);
        Some(start)
    }

    pub fn free(&mut self, start: u32) -> bool {
        self.sizes.remove(&start).is_some()
    }

    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.sizes.iter().map(|(&start, &bytes)| start as usize..(start + bytes) as usize)
    }

    /// The start and size of the only block that can hold an offset.
    pub fn candidate(&self, offset: u32) -> Option<(u32, u32)> {
        self.sizes.range(..=offset).next_back().map(|(&start, &bytes)| (start, bytes))
    }
}
