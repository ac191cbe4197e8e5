//! The system's allocator, with two additions. It asks for huge pages for large blocks: launches and traces are touched
//! once from end to end, and with small pages the faults take longer than the kernel does. And it counts each thread's
//! bytes, so that what a piece of work really holds can be weighed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

const PAGE_BYTES: usize = 4 << 10;
/// Holds at least one whole huge page, wherever it starts.
const LARGE_BYTES: usize = 4 << 20;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

thread_local! {
    /// What this thread has allocated, less what it has freed.
    static BALANCE: Cell<i64> = const { Cell::new(0) };
}

/// Weighs what the thread that made it allocates from then on, and does not free.
#[derive(Clone, Copy)]
pub struct Scale {
    start: i64,
}

impl Scale {
    pub fn new() -> Self {
        Self { start: BALANCE.get() }
    }

    /// Negative where more was freed.
    pub fn bytes(self) -> i64 {
        BALANCE.get() - self.start
    }
}

/// For bytes that another thread allocated and this one will free, which would make the rest seem lighter.
pub fn take_over(bytes: Vec<u8>) -> Vec<u8> {
    BALANCE.set(BALANCE.get() + footprint(bytes.capacity()));
    bytes
}

/// For bytes that this thread allocated and another will free.
pub fn hand_over(bytes: Vec<u8>) -> Vec<u8> {
    BALANCE.set(BALANCE.get() - footprint(bytes.capacity()));
    bytes
}

/// The C library keeps what was freed among its own blocks, where it still counts as resident.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it frees nothing that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// With the header and the rounding of glibc, which for many small values is much of the whole.
fn footprint(bytes: usize) -> i64 {
    (bytes + 8).next_multiple_of(16).max(32) as i64
}

fn noted(block: *mut u8, bytes: usize, replaced_footprint: i64) -> *mut u8 {
    if block.is_null() {
        return block;
    }
    BALANCE.set(BALANCE.get() + footprint(bytes) - replaced_footprint);
    if bytes >= LARGE_BYTES {
        // The advice covers whole pages, so that the block's mapping stays in one piece and can still grow in place.
        let before = block.addr() % PAGE_BYTES;
        // SAFETY: advice changes no byte, and a kernel that refuses it does no harm.
        unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every block is the system allocator's, under the caller's own promises.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        noted(unsafe { System.alloc(layout) }, layout.size(), 0)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        noted(unsafe { System.alloc_zeroed(layout) }, layout.size(), 0)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        noted(unsafe { System.realloc(block, layout, bytes) }, bytes, footprint(layout.size()))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BALANCE.set(BALANCE.get() - footprint(layout.size()));
        unsafe { System.dealloc(block, layout) }
    }
}
