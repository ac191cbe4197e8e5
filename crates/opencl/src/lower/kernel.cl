// What every lowered kernel ends with. A work-item that skips a barrier corrupts its group on most devices, so the
// plan's functions hold none: they leave off, and every work-item, finished or not, attends the one rendezvous here.

#define EVENT(state) ((state) % EVENT_LIMIT)
#define WAITS(state) (EVENT(state) == AtBarrier || EVENT(state) == AtSubGroup)

// The first work-item looks for any other that is not at its barrier. If it has finished, each that waits speaks up.
INLINE void check_barrier(Item *s, local uint *states, uint own) {
    if (EVENT(s->state) != AtBarrier) return;
    for (uint other = 0; other < (own == 0 ? GROUP_SIZE : 1); ++other) {
        uint state = states[other];
        if (EVENT(state) == Finished || (own == 0 && EVENT(state) == AtBarrier && state != s->state)) {
            fault(s, s->state - AtBarrier + DivergentBarrier, (ulong)state << 32 | (s->thread - own + other));
            return;
        }
    }
}

#if IS_GPU
INLINE void run(Item *s, Frames *frames) { f0(s, frames, 0, 0, 0); }
#else
// A CPU's compiler makes several copies of a kernel, each in loops over the work-items. A call keeps them small.
OUTLINE void run(Item *s, Frames *frames) {
    Item own = *s;
    f0(&own, frames, 0, 0, 0);
    *s = own;
}
#endif

// The directory has the number of traced blocks, the first traced thread, the number of them and each one's room;
// then the blocks; then each stream's length and ending.
kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, GROUP_Z)))
void KERNEL(global uchar *memory, global uint *control, global uint *directory, global uint *streams) {
    local ulong shared[SHARED_WORDS];
    ulong stack[STACK_WORDS] = {0};
    Frames frames = {0};
    Item item = {0}, *s = &item;
    s->memory = memory, s->control = control, s->shared = (local uchar *)shared, s->stack = (uchar *)stack;
    s->tid[0] = get_local_id(0), s->tid[1] = get_local_id(1), s->tid[2] = get_local_id(2);
    s->ctaid[0] = get_group_id(0), s->ctaid[1] = get_group_id(1), s->ctaid[2] = get_group_id(2);
    uint own = (s->tid[2] * GROUP_Y + s->tid[1]) * GROUP_X + s->tid[0];
    s->block = (s->ctaid[2] * GRID_Y + s->ctaid[1]) * GRID_X + s->ctaid[0];
    s->thread = s->block * GROUP_SIZE + own;
    s->fuel = FUEL;

    uint stream = ~0u;
    bool is_traced = false;
    for (uint index = 0; IS_TRACING && index < directory[0]; ++index) {
        is_traced |= directory[4 + index] == s->block;
        if (directory[4 + index] == s->block && own - directory[1] < directory[2]) stream = index * directory[2] + own - directory[1];
    }
    if (stream != ~0u) s->room = directory[3], s->stream = streams + (ulong)stream * s->room;
    // A traced block starts even after a hang, since on a CPU it may not have had its turn before.
    bool may_run = is_traced || !is_stopped(control);
    if (!may_run) s->state = Stopped;

#if HAS_SHARED
    for (uint index = own; index < SHARED_WORDS; index += GROUP_SIZE) shared[index] = 0;
#endif
#if WAITS_ANYWHERE
    local uint states[GROUP_SIZE], offered[HAS_SUB_GROUP_SYNCS ? GROUP_SIZE : 1];
    // The last round in which any work-item waited, and in which any waited for its sub-group.
    local uint waited, exchanged, has_stopped;
    if (own == 0) waited = exchanged = has_stopped = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint round = 1;; ++round) {
        if (may_run) run(s, &frames);
        states[own] = s->state;
        if (WAITS(s->state)) waited = round;
        if (EVENT(s->state) == Stopped) has_stopped = true;
        if (HAS_SUB_GROUP_SYNCS && EVENT(s->state) == AtSubGroup) exchanged = round, offered[own] = s->word;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        // Nobody passes a barrier that a stopped work-item has not reached.
        bool is_over = waited != round || has_stopped;
        if (HAS_SUB_GROUP_SYNCS && exchanged == round) {
            // Those at a barrier stay there until the sub-groups catch up.
            may_run = EVENT(s->state) == AtSubGroup;
            uint source = own / 32 * 32 + s->lane % 32;
            if (may_run && source < GROUP_SIZE && EVENT(states[source]) == AtSubGroup) s->word = offered[source];
        } else {
            may_run = WAITS(s->state);
            if (CHECKS_SYNC && !is_over) check_barrier(s, states, own);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_over) break;
    }
#else
#if HAS_SHARED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (may_run) run(s, &frames);
#endif

    if (stream != ~0u) {
        global uint *end = directory + 4 + directory[0] + 2 * stream;
        uint event = EVENT(s->state);
        end[0] = directory[3] - s->room;
        end[1] = s->is_cut ? EndingCut : event == Finished ? EndingFinished : event == Trap ? EndingFaulted : EndingStopped;
    }
}
