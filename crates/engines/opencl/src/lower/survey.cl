// A survey of the whole grid: the sums of each group's hashes, and the shadow of global memory.
#define HASH_FACTOR 0x9e3779b1u

INLINE uint folded(uint hash, uint key, uint word) {
    return rotate(hash, 13u) * HASH_FACTOR + rotate(key * HASH_FACTOR, 15u) + word;
}

INLINE void sign_sync(Item *s, uint key, uint word) {
    s->syncs = folded(s->syncs, key, word);
    s->doings = folded(s->doings, key, word);
}

// Each hash is stirred with its work-item's number, so that two that swap parts change the sum.
INLINE void add_signature(global uint *sum, uint hash, uint own) {
    uint stirred = hash * HASH_FACTOR + own, high = mul_hi(stirred, HASH_FACTOR);
    atomic_add(sum, stirred * high + high);
}

// Each watched buffer's start and size, and where its cells start, counted in the bytes that they stand for.
constant ulong watched[][3] = { {0, 0, 0}, WATCHED };

INLINE void touch_cell(volatile global uint *cell, uint thread, uint kind) {
    uint me = thread + 1, first = cell[0];
    if (first == 0) first = atomic_cmpxchg(cell, 0u, kind << KIND_SHIFT | (kind == WRITES ? 0 : CELL_FLAG) | me);
    if (first == 0) return;
    uint owner = first % CELL_FLAG;
    if (owner == me) {
        if (kind << KIND_SHIFT & ~first) atomic_or(cell, kind << KIND_SHIFT);
        return;
    }
    uint severity = kind == WRITES ? 3 : kind == first >> KIND_SHIFT ? 1 : 2;
    uint other = severity << KIND_SHIFT | ((owner - 1) / GROUP_SIZE == thread / GROUP_SIZE ? 0 : CELL_FLAG);
    if (other > cell[1]) atomic_max(cell + 1, other | me);
}

OUTLINE void touch(global uint *control, uint thread, ulong address, uint bytes, uint kind) {
    for (uint index = 1; index < sizeof watched / sizeof watched[0]; ++index) {
        if (address - watched[index][0] >= watched[index][1]) continue;
        ulong at = address - watched[index][0] + watched[index][2];
        for (ulong cell = at / GRAIN; cell <= (at + bytes - 1) / GRAIN; ++cell) touch_cell(control + CELLS_AT + 2 * cell, thread, kind);
    }
}
