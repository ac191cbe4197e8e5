// OpenCL 1's atomics are relaxed. OpenCL 2's are the same instructions, between fences unless they are relaxed too.

enum { RELAXED = 0, SEQUENTIAL = 5 };

template <int BYTES> struct WordOf { using Type = ulong; };
template <> struct WordOf<4> { using Type = uint; };
template <class T> using Word = typename WordOf<sizeof(T)>::Type;

#define WORD(value) __builtin_bit_cast(Word<T>, (T)(value))

// `narrow` and `wide` are the instruction for 32 bits and for 64.
#define ATOM(narrow, wide)                                                                                      \
    Word<T> old;                                                                                                \
    if constexpr (sizeof(T) == 4) asm volatile(narrow " %0, [%1], %2;" : "=r"(old) : "l"(at), "r"(WORD(value)) : "memory"); \
    else asm volatile(wide " %0, [%1], %2;" : "=l"(old) : "l"(at), "l"(WORD(value)) : "memory");                \
    return __builtin_bit_cast(T, old);

template <class T, class U> INLINE T atomic_add(T *at, U value) {
    if constexpr (is_float<T>) { ATOM("atom.add.f32", "atom.add.f64") } else { ATOM("atom.add.u32", "atom.add.u64") }
}
template <class T, class U> INLINE T atomic_min(T *at, U value) requires(!is_float<T>) {
    if constexpr (T(-1) < 0) { ATOM("atom.min.s32", "atom.min.s64") } else { ATOM("atom.min.u32", "atom.min.u64") }
}
template <class T, class U> INLINE T atomic_max(T *at, U value) requires(!is_float<T>) {
    if constexpr (T(-1) < 0) { ATOM("atom.max.s32", "atom.max.s64") } else { ATOM("atom.max.u32", "atom.max.u64") }
}
template <class T, class U> INLINE T atomic_and(T *at, U value) { ATOM("atom.and.b32", "atom.and.b64") }
template <class T, class U> INLINE T atomic_or(T *at, U value) { ATOM("atom.or.b32", "atom.or.b64") }
template <class T, class U> INLINE T atomic_xor(T *at, U value) { ATOM("atom.xor.b32", "atom.xor.b64") }
template <class T, class U> INLINE T atomic_xchg(T *at, U value) { ATOM("atom.exch.b32", "atom.exch.b64") }
template <class T, class U> INLINE T atomic_sub(T *at, U value) { return atomic_add(at, -(T)value); }
template <class T> INLINE T atomic_inc(T *at) { return atomic_add(at, 1); }
template <class T> INLINE T atomic_dec(T *at) { return atomic_add(at, -1); }

template <class T> INLINE T atomic_cmpxchg(T *at, T expected, T value) {
    Word<T> old;
    if constexpr (sizeof(T) == 4)
        asm volatile("atom.cas.b32 %0, [%1], %2, %3;" : "=r"(old) : "l"(at), "r"(WORD(expected)), "r"(WORD(value)) : "memory");
    else
        asm volatile("atom.cas.b64 %0, [%1], %2, %3;" : "=l"(old) : "l"(at), "l"(WORD(expected)), "l"(WORD(value)) : "memory");
    return __builtin_bit_cast(T, old);
}

// Fences when it is made and again when it goes out of scope.
struct Ordered {
    int order;
    INLINE Ordered(int order) : order(order) { fence(); }
    INLINE ~Ordered() { fence(); }
    INLINE void fence() { if (order != RELAXED) asm volatile("membar.gl;" ::: "memory"); }
};

#define ORDERED(name, relaxed)                                                                          \
    template <class T, class U> INLINE T name(T *at, U value, int order = SEQUENTIAL, int scope = 0) {  \
        Ordered ordered(order);                                                                         \
        return relaxed(at, value);                                                                      \
    }
ORDERED(atomic_fetch_add, atomic_add) ORDERED(atomic_fetch_sub, atomic_sub)
ORDERED(atomic_fetch_min, atomic_min) ORDERED(atomic_fetch_max, atomic_max)
ORDERED(atomic_fetch_and, atomic_and) ORDERED(atomic_fetch_or, atomic_or) ORDERED(atomic_fetch_xor, atomic_xor)
ORDERED(atomic_exchange, atomic_xchg)

template <class T> INLINE void atomic_init(T *at, T value) { *at = value; }

template <class T> INLINE T atomic_load(T *at, int order = SEQUENTIAL, int scope = 0) {
    Ordered ordered(order);
    Word<T> value;
    if constexpr (sizeof(T) == 4) asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
    else asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(value) : "l"(at) : "memory");
    return __builtin_bit_cast(T, value);
}

template <class T> INLINE void atomic_store(T *at, T value, int order = SEQUENTIAL, int scope = 0) {
    Ordered ordered(order);
    if constexpr (sizeof(T) == 4) asm volatile("st.relaxed.gpu.b32 [%0], %1;" :: "l"(at), "r"(WORD(value)) : "memory");
    else asm volatile("st.relaxed.gpu.b64 [%0], %1;" :: "l"(at), "l"(WORD(value)) : "memory");
}

template <class T>
INLINE bool atomic_compare_exchange(T *at, T *expected, T value, int order = SEQUENTIAL, int failed = 0, int scope = 0) {
    Ordered ordered(order);
    T wanted = *expected, old = atomic_cmpxchg(at, wanted, value);
    if (WORD(old) != WORD(wanted)) *expected = old;
    return WORD(old) == WORD(wanted);
}

INLINE bool atomic_flag_test_and_set(int *at, int order = SEQUENTIAL, int scope = 0) { return atomic_exchange(at, 1, order); }
INLINE void atomic_flag_clear(int *at, int order = SEQUENTIAL, int scope = 0) { atomic_store(at, 0, order); }
