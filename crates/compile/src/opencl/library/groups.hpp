// Sub-group and work-group functions. A sub-group is so many work-items in linear order as the launch says, or the
// fewer that remain. One that fits in a warp uses the warp's instructions, and a larger one goes through local memory.

enum { WARP = 32, MIN_SUB_GROUP_SIZE = 8, MAX_GROUP_SIZE = 1024 };

INLINE uint full_size() { return SPECIAL("sub_group_size"); }

INLINE ulong get_local_linear_id() { return item_index(); }

INLINE ulong get_global_linear_id() {
#define ID(axis) ((ulong)SPECIAL("ctaid." axis) * SPECIAL("ntid." axis) + SPECIAL("tid." axis))
#define SIZE(axis) ({ ulong size; asm("mov.u64 %0, %%global_size." axis ";" : "=l"(size)); size; })
    return (ID("z") * SIZE("y") + ID("y")) * SIZE("x") + ID("x");
}

INLINE uint get_sub_group_id() { return item_index() / full_size(); }
INLINE uint get_sub_group_local_id() { return item_index() & (full_size() - 1); }
INLINE uint get_num_sub_groups() { return (group_size() + full_size() - 1) / full_size(); }
INLINE uint enqueued_size() { return SPECIAL("ntid.x") * SPECIAL("ntid.y") * SPECIAL("ntid.z"); }
INLINE uint get_enqueued_num_sub_groups() { return (enqueued_size() + full_size() - 1) / full_size(); }
INLINE uint get_max_sub_group_size() { return __builtin_elementwise_min(enqueued_size(), full_size()); }

INLINE uint first_member() { return item_index() & -full_size(); }
INLINE uint get_sub_group_size() { return __builtin_elementwise_min(group_size() - first_member(), full_size()); }
INLINE uint members() { return ~0u >> (WARP - get_sub_group_size()) << first_member() % WARP; }

INLINE void sub_group_barrier(uint = 0, int = 0) {
    if (full_size() > WARP) asm volatile("workgroup.sub_group_barrier;" ::: "memory");
    else asm volatile("bar.warp.sync %0;" :: "r"(members()) : "memory");
}

__attribute__((loader_uninitialized)) static SPACE(3) uint __lanewise_offers[MAX_GROUP_SIZE];

INLINE uint from_lane(uint word, uint lane) {
    uint source = first_member() + (lane & (full_size() - 1));
    if (full_size() <= WARP) {
        asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;" : "=r"(word) : "r"(word), "r"(source % WARP), "r"(members()));
        return word;
    }
    __lanewise_offers[item_index()] = word;
    sub_group_barrier();
    word = __lanewise_offers[source];
    sub_group_barrier();
    return word;
}

template <class V> INLINE V sub_group_broadcast(V value, uint lane) {
    uint words[(sizeof(V) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(V));
#pragma unroll
    for (uint &word : words) word = from_lane(word, lane);
    __builtin_memcpy(&value, words, sizeof(V));
    return value;
}

// A lane past either end gives an undefined value, which is here the caller's own.
template <class V> INLINE V sub_group_shuffle(V value, uint lane) {
    return sub_group_broadcast(value, lane < get_sub_group_size() ? lane : get_sub_group_local_id());
}
template <class V> INLINE V sub_group_shuffle_xor(V value, uint by) { return sub_group_shuffle(value, get_sub_group_local_id() ^ by); }
template <class V> INLINE V sub_group_shuffle_up(V value, uint by) { return sub_group_shuffle(value, get_sub_group_local_id() - by); }
template <class V> INLINE V sub_group_shuffle_down(V value, uint by) { return sub_group_shuffle(value, get_sub_group_local_id() + by); }

enum class Fold { add, min, max };

template <Fold FOLD, class T> INLINE T fold(T a, T b) {
    return FOLD == Fold::add ? T(a + b) : (FOLD == Fold::min ? b < a : b > a) || a != a ? b : a;
}

template <Fold FOLD, class T> INLINE T identity() {
    if constexpr (FOLD == Fold::add) return 0;
    else if constexpr (is_float<T>) return FOLD == Fold::min ? __builtin_inff() : -__builtin_inff();
    else {
        T least = T(-1) < 0 ? T(1ul << (8 * sizeof(T) - 1)) : 0;
        return FOLD == Fold::min ? ~least : least;
    }
}

template <Fold FOLD, class T> INLINE T sub_group_scan_inclusive(T value) {
#pragma nounroll
    for (uint by = 1; by < full_size(); by *= 2) {
        T below = sub_group_shuffle_up(value, by);
        value = fold<FOLD>(get_sub_group_local_id() >= by ? below : identity<FOLD, T>(), value);
    }
    return value;
}

template <Fold FOLD, class T> INLINE T shifted_up(T inclusive) {
    T below = sub_group_shuffle_up(inclusive, 1);
    return get_sub_group_local_id() > 0 ? below : identity<FOLD, T>();
}

template <Fold FOLD, class T> INLINE T sub_group_scan_exclusive(T value) {
    return shifted_up<FOLD>(sub_group_scan_inclusive<FOLD>(value));
}

template <Fold FOLD, class T> INLINE T sub_group_reduce(T value) {
    return sub_group_broadcast(sub_group_scan_inclusive<FOLD>(value), get_sub_group_size() - 1);
}

INLINE int sub_group_all(int holds) { return sub_group_reduce<Fold::min>(int(holds != 0)); }
INLINE int sub_group_any(int holds) { return sub_group_reduce<Fold::max>(int(holds != 0)); }

__attribute__((loader_uninitialized)) static SPACE(3) ulong __lanewise_partials[MAX_GROUP_SIZE / MIN_SUB_GROUP_SIZE];

// Folds the totals of the first `count` sub-groups.
template <Fold FOLD, class T> INLINE T across_sub_groups(T inclusive, uint count) {
    auto partials = (SPACE(3) T *)__lanewise_partials;
    if (get_sub_group_local_id() == get_sub_group_size() - 1) partials[get_sub_group_id()] = inclusive;
    group_barrier();
    T total = identity<FOLD, T>();
    for (uint at = 0; at < count; ++at) total = fold<FOLD, T>(total, partials[at]);
    group_barrier();
    return total;
}

template <Fold FOLD, class T> INLINE T work_group_reduce(T value) {
    return across_sub_groups<FOLD>(sub_group_scan_inclusive<FOLD>(value), get_num_sub_groups());
}

template <Fold FOLD, class T> INLINE T work_group_scan_inclusive(T value) {
    T inclusive = sub_group_scan_inclusive<FOLD>(value);
    return fold<FOLD>(across_sub_groups<FOLD>(inclusive, get_sub_group_id()), inclusive);
}

template <Fold FOLD, class T> INLINE T work_group_scan_exclusive(T value) {
    T inclusive = sub_group_scan_inclusive<FOLD>(value), before = across_sub_groups<FOLD>(inclusive, get_sub_group_id());
    return fold<FOLD>(before, shifted_up<FOLD>(inclusive));
}

INLINE int work_group_all(int holds) { return work_group_reduce<Fold::min>(int(holds != 0)); }
INLINE int work_group_any(int holds) { return work_group_reduce<Fold::max>(int(holds != 0)); }

template <class T> INLINE T work_group_broadcast(T value, ulong x, ulong y = 0, ulong z = 0) {
    auto posted = (SPACE(3) T *)__lanewise_partials;
    if (item_index() == linear(x, y, z)) *posted = value;
    group_barrier();
    value = *posted;
    group_barrier();
    return value;
}
