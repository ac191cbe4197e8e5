//! The system's allocator, asking for huge pages for large blocks. Launches and traces are touched once from end to
//! end, and with small pages the faults take longer than the kernel does.

use std::alloc::{GlobalAlloc, Layout, System};

const PAGE_BYTES: usize = 4 << 10;
/// Holds at least one whole huge page, wherever it starts.
const LARGE_BYTES: usize = 4 << 20;

struct WithHugePages;

#[global_allocator]
static ALLOCATOR: WithHugePages = WithHugePages;

fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= LARGE_BYTES && !block.is_null() {
        // The advice covers whole pages, so that the block's mapping stays in one piece and can still grow in place.
        let before = block.addr() % PAGE_BYTES;
        // SAFETY: advice changes no byte, and a kernel that refuses it does no harm.
        unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every block is the system allocator's, under the caller's own promises.
unsafe impl GlobalAlloc for WithHugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        advised(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
