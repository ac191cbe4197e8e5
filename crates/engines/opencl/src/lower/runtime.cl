// What every lowered kernel starts with: guards, reports, traces and fuel. The names in capitals that it does not
// define come before it. It keeps to OpenCL C 1.2 and 32-bit atomics, which every device has.

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

#define INLINE __attribute__((always_inline)) static inline
#define OUTLINE __attribute__((noinline)) static

// PTX reads the same bytes at any width.
typedef uchar __attribute__((may_alias)) any8;
typedef ushort __attribute__((may_alias)) any16;
typedef uint __attribute__((may_alias)) any32;
typedef ulong __attribute__((may_alias)) any64;

// One work-item. Only inlined functions take its address where they can, so that it stays in registers.
typedef struct {
    global uchar *memory;
    local uchar *shared;
    uchar *stack;
    global uint *control, *stream;
    uint tid[3], ctaid[3], block, thread;
    uint room, fuel, tries;
    // For a window: its table of last passes, the segments that count, the entries to come, and the room it will have.
    global uint *table, *opening_bits;
    uint entries, time, window_room;
    // Hashes, for a survey.
    uint syncs, doings;
    bool is_cut, has_matched;
    // The key of where it last left off, and what it offers or takes in a shuffle.
    uint state, word, lane;
} Item;

// Tallies a report under its key. A thread that is the lowest so far also leaves its detail in a list.
OUTLINE void report(global uint *control, uint key, uint thread, ulong detail) {
    for (uint step = 0, slot = key * 2654435761u >> 16; step < TALLIES; ++step, ++slot) {
        global uint *tally = control + TALLIES_AT + slot % TALLIES * TALLY_WORDS;
        uint owner = atomic_cmpxchg(tally, 0u, key);
        if (owner != 0 && owner != key) continue;
        if (owner == 0) tally[4] = thread, tally[5] = (uint)detail, tally[6] = detail >> 32;
        if (atomic_inc(tally + 2) == ~0u) atomic_inc(tally + 3);
        if (atomic_max(tally + 1, ~thread) < ~thread && owner != 0) {
            uint index = atomic_inc(control + N_LOWER_REPORTS);
            global uint *entry = control + LOWER_REPORTS_AT + index * REPORT_WORDS;
            if (index < LOWER_REPORTS) entry[0] = key, entry[1] = thread, entry[2] = (uint)detail, entry[3] = detail >> 32;
        }
        return;
    }
}

INLINE void fault(Item *s, uint key, ulong detail) { report(s->control, key, s->thread, detail); }

// A thread with no room appends nothing, whether it was never traced or has been cut.
INLINE bool has_room(Item *s, uint words) {
    s->is_cut |= s->room < words;
    return !s->is_cut;
}

INLINE global uint *take(Item *s, uint words) { return s->room -= words, (s->stream += words) - words; }

// Until the window opens, a segment's words go to its own entry in the table.
INLINE void await_window(Item *s, uint segment, uint start) {
    if (s->entries == 0) return;
    s->entries -= s->opening_bits[segment / 32] >> segment % 32 & 1;
    s->stream = s->table + TABLE_WORDS, s->room = s->window_room;
    if (s->entries == 0) return;
    global uint *entry = s->table + start;
    entry[TABLE_TIME] = s->time = add_sat(s->time, 1u), ++entry[TABLE_COUNT];
    s->stream = entry + TABLE_PASS, s->room = ~0u;
}

OUTLINE void arrive(global uint *control, uint block, uint counter) {
    global uint *count = control + HITS_AT + 2 * (block % HIT_COPIES * N_COUNTERS + counter);
    if (atomic_inc(count) == ~0u) atomic_inc(count + 1);
}

INLINE void test(Item *s, bool holds) {
    ++s->tries;
    if (holds && !s->has_matched) {
        s->has_matched = true;
        atomic_inc(s->control + MATCHES_AT + s->block);
        fault(s, Matched, s->tries);
    }
}

INLINE bool is_stopped(global uint *control) { return *(volatile global uint *)(control + STOP) != 0; }

OUTLINE bool must_stop(global uint *control, uint site, uint thread, uint fuel) {
    if (fuel == 0 && atomic_xchg(control + STOP, 1u) == 0) report(control, site + StepLimit, thread, 0);
    return is_stopped(control);
}

// True when the thread must leave off for good. Other threads' hangs are looked for only now and then.
INLINE bool burn(Item *s, uint site) {
    if (s->fuel % 1024 == 0 && must_stop(s->control, site, s->thread, s->fuel)) return s->state = site + Stopped, true;
    return --s->fuel, false;
}

// Where a guarded access really goes.
enum { NOWHERE = 0, GLOBAL = 1, CONSTANT = 2, SHARED = 4, PRIVATE = 8 };
typedef struct { uint array; ulong at; } Place;

INLINE Place place(uint array, ulong at) { Place made; made.array = array, made.at = at; return made; }

INLINE Place within(ulong address, uint bytes, uint array, ulong start, ulong size, ulong offset) {
    bool fits = size >= bytes && address - start <= size - bytes && address % bytes == 0;
    return place(fits ? array : NOWHERE, address - start + offset);
}

// Each region's start, size, array and offset, in order of address.
constant ulong regions[][4] = { {0, 0, NOWHERE, 0}, REGIONS };

OUTLINE ulong region_before(ulong address) {
    uint low = 0, high = sizeof regions / sizeof regions[0];
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (regions[middle][0] <= address) low = middle;
        else high = middle;
    }
    return low;
}

INLINE Place anywhere(ulong address, uint bytes, uint arrays, ulong stack_bytes) {
    if (address >= LOCAL_WINDOW) return within(address, bytes, arrays & PRIVATE, LOCAL_WINDOW, stack_bytes, 0);
    constant ulong *region = regions[region_before(address)];
    return within(address, bytes, arrays & region[2], region[0], region[1], region[3]);
}

OUTLINE void refuse(global uint *control, uint site, uint thread, ulong address, uint bytes) {
    report(control, site + (address % bytes != 0 ? Misaligned : OutOfBounds), thread, address);
}

INLINE bool guard(Item *s, uint site, ulong address, uint bytes, Place found) {
    if (found.array == NOWHERE) refuse(s->control, site, s->thread, address, bytes);
    return found.array != NOWHERE;
}

#define ACCESSORS(name, T, Q)                                                                 \
    INLINE T load##name(Item *s, Place from, uint more) {                                     \
        if (from.array == SHARED) return *(Q local T *)(s->shared + from.at + more);          \
        if (from.array == PRIVATE) return *(T *)(s->stack + from.at + more);                  \
        return *(Q global T *)(s->memory + from.at + more);                                   \
    }                                                                                         \
    INLINE void store##name(Item *s, Place to, uint more, T value) {                          \
        if (to.array == SHARED) *(Q local T *)(s->shared + to.at + more) = value;             \
        else if (to.array == PRIVATE) *(T *)(s->stack + to.at + more) = value;                \
        else *(Q global T *)(s->memory + to.at + more) = value;                               \
    }
ACCESSORS(8, any8, ) ACCESSORS(16, any16, ) ACCESSORS(32, any32, ) ACCESSORS(64, any64, )
ACCESSORS(_volatile8, any8, volatile) ACCESSORS(_volatile16, any16, volatile)
ACCESSORS(_volatile32, any32, volatile) ACCESSORS(_volatile64, any64, volatile)

// The host formats the text, from a copy of the stack where the arguments are.
OUTLINE void print(global uint *control, uint key, uint thread, ulong format, ulong arguments, uchar *stack, ulong stack_bytes) {
    ulong first = arguments - LOCAL_WINDOW;
    uint copied = first < stack_bytes ? min(stack_bytes - first, (ulong)2048) : 0;
    uint length = PRINTED_HEADER_WORDS + (copied + 3) / 4;
    // Looking first keeps the count from wrapping round.
    uint at = *(volatile global uint *)(control + PRINTED_USED);
    if (at < PRINTED_WORDS) at = atomic_add(control + PRINTED_USED, length);
    if (at + length > PRINTED_WORDS) {
        atomic_inc(control + PRINTED_LOST);
        return;
    }
    global uint *words = control + PRINTED_AT + at;
    words[0] = length, words[1] = thread, words[2] = key;
    words[3] = (uint)format, words[4] = format >> 32, words[5] = (uint)arguments, words[6] = arguments >> 32;
    for (uint index = 0; index < copied; ++index) ((global uchar *)(words + PRINTED_HEADER_WORDS))[index] = stack[first + index];
}

// Every device can store and load a half, though few can compute with one.
INLINE float from_half(any16 bits) { return vload_half(0, (const half *)&bits); }
#define TO_HALF(rounding, value) ({ any16 bits; vstore_half##rounding(value, 0, (half *)&bits); bits; })

INLINE uint permute(uint low, uint high, uint selectors) {
    ulong bytes = (ulong)high << 32 | low;
    uint result = 0;
#pragma unroll
    for (uint at = 0; at < 4; ++at) {
        uint selector = selectors >> 4 * at, byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * at;
    }
    return result;
}

INLINE ulong low_bits(uint count) { return count >= 64 ? ~0ul : (1ul << count) - 1; }

INLINE ulong extract_bits(ulong value, uint start, uint count, uint width, bool is_signed) {
    ulong kept = start < width ? low_bits(min(count, width - start)) : 0;
    bool is_negative = is_signed && count != 0 && (value >> min(start + count - 1, width - 1) & 1);
    return (value >> (start & 63) & kept) | (is_negative ? ~kept : 0);
}

INLINE ulong insert_bits(ulong field, ulong into, uint start, uint count) {
    ulong mask = start < 64 ? low_bits(count) << start : 0;
    return (into & ~mask) | (field << (start & 63) & mask);
}

INLINE ulong reverse_bits(ulong value) {
    ulong reversed = 0;
    for (uint at = 0; at < 64; ++at) reversed = reversed << 1 | (value >> at & 1);
    return reversed;
}
