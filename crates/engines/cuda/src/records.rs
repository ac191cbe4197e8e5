//! The numbers that the host and the probed kernel agree on. The runtime's PTX names each as `{NAME}`.
//! Every buffer starts as zeros, so a minimum is kept as the maximum of its complement.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u64 = $value;)*
        pub const ALL: &[(&str, u64)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    // Byte offsets in `lw_run`, the constant block that tells one run where its buffers are.
    RUN_HEADER = 0;
    RUN_FAULTS = 8;
    RUN_STOPPED = 16;
    RUN_WAITING = 24;
    RUN_HITS = 32;
    RUN_MATCHES = 40;
    RUN_PRINTED = 48;
    RUN_HEAP_SLOTS = 56;
    /// How far the heap really is from where the kernel sees it.
    RUN_HEAP_SHIFT = 64;
    RUN_REGIONS = 72;
    RUN_N_REGIONS = 80;
    RUN_STREAMS = 88;
    RUN_ENDS = 96;
    RUN_STREAM_WORDS = 104;
    RUN_FIRST_THREAD = 112;
    RUN_N_THREADS = 120;
    RUN_N_BLOCKS = 128;
    RUN_SIGNATURES = 136;
    RUN_CELLS = 144;
    RUN_WINDOW_ENTRY = 152;
    RUN_BLOCKS = 160;
    MAX_TRACED_BLOCKS = 1024;
    RUN_BYTES = RUN_BLOCKS + 8 * MAX_TRACED_BLOCKS;

    // Byte offsets in the header.
    /// The complement of the lowest block that ran out of fuel. It has a cache line of its own.
    HEADER_STOP = 0;
    /// Set by the host, once the time is up.
    HEADER_OUT_OF_TIME = 8;
    /// Changes for as long as some thread is looping.
    HEADER_BEAT = 128;
    HEADER_BLOCKS_BEGUN = 136;
    HEADER_N_STOPPED = 144;
    HEADER_PRINTED_BYTES = 152;
    HEADER_PRINTED_LOST = 160;
    HEADER_SHARED_WINDOW = 168;
    HEADER_SHARED_START = 176;
    HEADER_LOCAL_WINDOW = 184;
    /// Set when a hopeful run met something that only a careful one can tell.
    HEADER_DOUBT = 192;
    HEADER_BYTES = 200;

    /// A thread's id is its block shifted by this, plus its index there.
    THREAD_BITS = 10;
    SITE_BITS = 30;
    NO_SITE = (1 << SITE_BITS) - 1;

    /// An entry is eight words of 64 bits: a key (kind, caller, site), a count, and the witness's payload and stream
    /// position in six pieces of 16 bits. Each piece lies under the thread's id, so six separate minima agree on one
    /// thread with no lock.
    FAULT_ENTRIES = 1 << 14;
    FAULT_BYTES = 64;
    KIND_OUT_OF_BOUNDS = 1;
    KIND_MISALIGNED = 2;
    KIND_ASSERT = 3;
    KIND_TRAP = 4;
    KIND_STACK_OVERFLOW = 5;
    KIND_BAD_FREE = 6;
    KIND_STEP_LIMIT = 7;
    KIND_BAD_WARP_MASK = 8;
    KIND_NAN = 9;
    KIND_BAD_BARRIER = 10;
    /// No fault: the table also finds the condition's first match.
    KIND_MATCH = 11;
    KIND_INFINITY = 12;
    KIND_UNMET = 13;

    /// For an access that begins in a watched buffer and is refused for running past its end.
    SPARE_CELLS = 128;
    CELL_FLAG = lanewise_trace::Cell::FLAG as u64;
    CELL_KIND_SHIFT = lanewise_trace::Cell::KIND_SHIFT as u64;
    TOUCHING_WRITE = lanewise_trace::Touching::Write as u64;
    /// Odd, with bits that look random.
    HASH_FACTOR = 0x9e37_79b1;
    PEER_SHIFT = lanewise_plan::PEER_SHIFT as u64;

    /// A place is a thread's id plus one, a site and a caller. There is room for all that a GPU holds at once.
    PLACE_ENTRIES = 256 * 64 * 32;
    PLACE_BYTES = 16;

    /// Set in a thread's stream position once it appends no more, and until its window opens.
    CUT = 1 << 31;
    /// The streams of 32 threads are interleaved, so that a warp's append is one store.
    ROW_BYTES = 128;
    END_FINISHED = 1;
    END_FAULTED = 2;
    END_STOPPED = 0;

    /// A piece of memory that a `printf` may read: the thread's id plus one, the address, the length, a site, a caller
    /// and a stream position, then the bytes. The arguments come first; the format comes last, and alone has a site.
    PIECE_HEAD_BYTES = 32;
    PRINTED_BYTES = 32 << 20;
    MAX_TEXT_BYTES = lanewise_printf::MAX_TEXT_BYTES as u64;

    /// The heap has an arena for each power of two from 16 bytes to a whole arena. Its slot table opens with two
    /// counters for each arena, and then holds the size of each live allocation.
    ARENA_BITS = 24;
    ARENAS = ARENA_BITS - 3;
    HEAP_BYTES = ARENAS << ARENA_BITS;
    HEAP_COUNTER_BYTES = 256;
    HEAP_SLOT_BYTES = HEAP_COUNTER_BYTES + (8 << (ARENA_BITS - 4));

    /// A region is its start, its end, its shift, and one of the four bits below.
    REGION_BYTES = 32;
    IN_GLOBAL = 1;
    IN_CONSTANT = 2;
    IN_SHARED = 4;
    IN_LOCAL = 8;
}

/// Hit counters are repeated, so that warps on different multiprocessors never wait for the same word.
/// Each has a word for each size of group that can arrive together, from 1 lane to 32.
#[derive(Clone, Copy)]
pub struct HitTable {
    pub copies: u64,
    pub copy_bytes: u64,
}

impl HitTable {
    pub const COUNTER_BYTES: u64 = 32 * 8;
    const MAX_BYTES: u64 = 4 << 20;

    pub fn new(n_counters: usize) -> Self {
        let copy_bytes = Self::COUNTER_BYTES * n_counters.max(1) as u64;
        Self { copies: 1 << (Self::MAX_BYTES / copy_bytes).clamp(1, 512).ilog2(), copy_bytes }
    }
}
