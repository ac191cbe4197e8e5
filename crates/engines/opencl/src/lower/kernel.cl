// What every lowered kernel ends with. A work-item that skips a barrier corrupts its group on most devices, so the
// plan's functions hold none: they leave off, and every work-item, finished or not, attends the one rendezvous here.

// A CPU's compiler cuts a kernel at its barriers and copies the pieces into loops over the work-items. PoCL is slow at
// that, and crashes on some branches, so there the kernel is only calls and barriers.
#if IS_GPU
#define PHASE INLINE
#else
#define PHASE OUTLINE
#endif

#define EVENT(state) ((state) % EVENT_LIMIT)
#define WAITS(state) (EVENT(state) == AtBarrier || EVENT(state) == AtSubGroup)
#define UNTRACED (~0u)

typedef struct { uint n_blocks, first_thread, n_threads, room, window_entry; } Directory;

// The traced blocks, each stream's length and ending, and a window's opening bits.
INLINE global uint *words_of(global Directory *directory) { return (global uint *)(directory + 1); }

// What a group's work-items tell each other. The host gives room only for the arrays that the plan uses.
typedef struct {
    uint has_stopped;
    // The last round in which any work-item waited, and in which any waited for its sub-group.
    uint waited, exchanged;
    uint states[GROUP_SIZE], offered[GROUP_SIZE];
} Board;

// A work-item's part in the rendezvous. `own` is its index in its group.
typedef struct {
    uint own, stream, round, n_barriers;
    bool may_run, is_traced;
} Seat;

PHASE void begin(Item *s, Seat *seat, local Board *board, global Directory *directory, global uint *streams) {
    uint own = seat->own = (s->tid[2] * GROUP_Y + s->tid[1]) * GROUP_X + s->tid[0];
    s->block = (s->ctaid[2] * GRID_Y + s->ctaid[1]) * GRID_X + s->ctaid[0];
    s->thread = s->block * GROUP_SIZE + own;
    s->fuel = FUEL;
    s->state = Stopped;
    seat->stream = UNTRACED;
    seat->may_run = !is_stopped(s->control);
    for (uint index = 0; HAS_TRACED && index < directory->n_blocks; ++index) {
        if (words_of(directory)[index] != s->block) continue;
        // A traced block starts even after a hang, since on a CPU it may not have had its turn before.
        seat->may_run = seat->is_traced = true;
        if (own - directory->first_thread >= directory->n_threads) continue;
        seat->stream = index * directory->n_threads + own - directory->first_thread;
        s->room = s->window_room = directory->room;
        s->stream = s->table = streams + (ulong)seat->stream * (TABLE_WORDS + s->room);
        s->entries = directory->window_entry;
        s->opening_bits = words_of(directory) + directory->n_blocks * (1 + 2 * directory->n_threads);
        for (uint word = 0; word < TABLE_WORDS; ++word) s->table[word] = 0;
    }
    if (s->tid[0] >= LOCAL_SIZE(s, 0) || s->tid[1] >= LOCAL_SIZE(s, 1) || s->tid[2] >= LOCAL_SIZE(s, 2)) {
        s->state = Absent, seat->may_run = false;
    }
    for (uint index = 0; index < STACK_WORDS; ++index) ((any64 *)s->stack)[index] = 0;
    for (uint index = own; HAS_SHARED && index < SHARED_WORDS; index += GROUP_SIZE) ((local any64 *)s->shared)[index] = 0;
    if (WAITS_ANYWHERE && own == 0) board->waited = board->exchanged = board->has_stopped = 0;
}

// Runs the work-item until it leaves off, and posts why.
PHASE void advance(Item *s, Frames *frames, Seat *seat, local Board *board) {
    if (seat->may_run) {
        // Nothing else can point at a copy, so it stays in registers.
        Item copy = *s;
#if HAS_TRACED
        if (!HAS_PLAIN || seat->is_traced) traced0(&copy, frames, 0, 0, 0, 0);
#endif
#if HAS_PLAIN
        if (!HAS_TRACED || !seat->is_traced) plain0(&copy, frames, 0, 0, 0, 0);
#endif
        *s = copy;
    }
    if (!WAITS_ANYWHERE) return;
    uint round = ++seat->round;
    bool has_just_arrived = seat->may_run && EVENT(s->state) == AtBarrier;
    // A processor runs a group's work-items in turn, so at barriers they share their fuel, as on the simulator.
    if (!IS_GPU && has_just_arrived && ++seat->n_barriers > BARRIER_FUEL / ((GROUP_SIZE + 31) / 32)) s->fuel = 0;
    board->states[seat->own] = s->state;
    if (WAITS(s->state)) board->waited = round;
    if (EVENT(s->state) == Stopped) board->has_stopped = true;
    if (HAS_SUB_GROUP_SYNCS && EVENT(s->state) == AtSubGroup) board->exchanged = round, board->offered[seat->own] = s->word;
}

// The first work-item looks for any other that is not at its barrier. If it has finished, each that waits speaks up.
INLINE void check_barrier(Item *s, uint own, local Board *board) {
    for (uint other = 0; other < (own == 0 ? GROUP_SIZE : 1); ++other) {
        uint state = board->states[other];
        if (EVENT(state) == Finished || (own == 0 && EVENT(state) == AtBarrier && state != s->state)) {
            fault(s, s->state - AtBarrier + DivergentBarrier, (ulong)state << 32 | (s->thread - own + other));
            return;
        }
    }
}

// Decides whether the work-item goes on. False, for the whole group alike, when there is no other round.
PHASE bool meet(Item *s, Seat *seat, local Board *board) {
    // Nobody passes a barrier that a stopped work-item has not reached.
    if (board->waited != seat->round || board->has_stopped) return false;
    if (HAS_SUB_GROUP_SYNCS && board->exchanged == seat->round) {
        // Those at a barrier stay there until the sub-groups catch up.
        seat->may_run = EVENT(s->state) == AtSubGroup;
        uint source = seat->own / 32 * 32 + s->lane % 32;
        if (source < GROUP_SIZE && EVENT(board->states[source]) == AtSubGroup) s->word = board->offered[source];
    } else {
        seat->may_run = EVENT(s->state) == AtBarrier;
        if (CHECKS_SYNC && seat->may_run) check_barrier(s, seat->own, board);
    }
    return true;
}

PHASE void finish(Item *s, Seat *seat, global Directory *directory) {
    if (SIGNS) {
        add_signature(s->control + SIGNATURES_AT + 2 * s->block, s->syncs, seat->own);
        add_signature(s->control + SIGNATURES_AT + 2 * s->block + 1, s->doings, seat->own);
    }
    if (seat->stream == UNTRACED) return;
    global uint *end = words_of(directory) + directory->n_blocks + 2 * seat->stream;
    uint event = EVENT(s->state);
    end[0] = TABLE_WORDS + (s->entries == 0 ? directory->room - s->room : 0);
    end[1] = s->is_cut ? EndingCut : event == Finished || event == Absent ? EndingFinished : event == Trap ? EndingFaulted : EndingStopped;
}

// Local memory comes as arguments, since PoCL loses a kernel's own `local` variable once a callee knows its address.
kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, GROUP_Z)))
void KERNEL(global uchar *memory, global uint *control, global Directory *directory, global uint *streams,
            local ulong *shared, local Board *board) {
    ulong stack[STACK_WORDS];
    Frames frames = {0};
    Seat seat = {0};
    Item item = {0}, *s = &item;
    s->memory = memory, s->control = control, s->shared = (local uchar *)shared, s->stack = (uchar *)stack;
    s->tid[0] = get_local_id(0), s->tid[1] = get_local_id(1), s->tid[2] = get_local_id(2);
    s->ctaid[0] = get_group_id(0), s->ctaid[1] = get_group_id(1), s->ctaid[2] = get_group_id(2);
    begin(s, &seat, board, directory, streams);
#if HAS_SHARED || WAITS_ANYWHERE
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
#if WAITS_ANYWHERE
    bool goes_on;
    do {
        advance(s, &frames, &seat, board);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        goes_on = meet(s, &seat, board);
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (goes_on);
#else
    advance(s, &frames, &seat, board);
#endif
    finish(s, &seat, directory);
}
