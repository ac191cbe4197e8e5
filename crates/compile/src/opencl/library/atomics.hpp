// OpenCL 1's atomics are relaxed. OpenCL 2's are the same instructions, between fences unless they are relaxed too.

enum { RELAXED = 0, SEQUENTIAL = 5 };
enum { DEVICE_SCOPE = 2, ALL_DEVICES_SCOPE = 3 };

INLINE bool is_narrow(int scope) { return scope != DEVICE_SCOPE && scope != ALL_DEVICES_SCOPE; }

// An instruction whose scope stands between its opcode and the rest, and follows the variable `scope`.
#define SCOPED(opcode, rest, ...)                                              \
    do {                                                                       \
        if (is_narrow(scope)) asm volatile(opcode ".cta" rest __VA_ARGS__);    \
        else asm volatile(opcode ".gpu" rest __VA_ARGS__);                     \
    } while (false)

template <int BYTES> struct WordOf { using Type = ulong; };
template <> struct WordOf<4> { using Type = uint; };
template <class T> using Word = typename WordOf<sizeof(T)>::Type;

#define WORD(value) __builtin_bit_cast(Word<T>, (T)(value))

// `narrow` and `wide` are the operation for 32 bits and for 64.
#define ATOM(narrow, wide)                                                                                                \
    Word<T> old;                                                                                                          \
    if constexpr (sizeof(T) == 4) SCOPED("atom", narrow " %0, [%1], %2;", : "=r"(old) : "l"(at), "r"(WORD(value)) : "memory"); \
    else SCOPED("atom", wide " %0, [%1], %2;", : "=l"(old) : "l"(at), "l"(WORD(value)) : "memory");                       \
    return __builtin_bit_cast(T, old);

template <class T, class U> INLINE T atomic_add(T *at, U value, int scope = DEVICE_SCOPE) {
    if constexpr (is_float<T>) { ATOM(".add.f32", ".add.f64") } else { ATOM(".add.u32", ".add.u64") }
}
template <class T, class U> INLINE T atomic_min(T *at, U value, int scope = DEVICE_SCOPE) requires(!is_float<T>) {
    if constexpr (T(-1) < 0) { ATOM(".min.s32", ".min.s64") } else { ATOM(".min.u32", ".min.u64") }
}
template <class T, class U> INLINE T atomic_max(T *at, U value, int scope = DEVICE_SCOPE) requires(!is_float<T>) {
    if constexpr (T(-1) < 0) { ATOM(".max.s32", ".max.s64") } else { ATOM(".max.u32", ".max.u64") }
}
template <class T, class U> INLINE T atomic_and(T *at, U value, int scope = DEVICE_SCOPE) { ATOM(".and.b32", ".and.b64") }
template <class T, class U> INLINE T atomic_or(T *at, U value, int scope = DEVICE_SCOPE) { ATOM(".or.b32", ".or.b64") }
template <class T, class U> INLINE T atomic_xor(T *at, U value, int scope = DEVICE_SCOPE) { ATOM(".xor.b32", ".xor.b64") }
template <class T, class U> INLINE T atomic_xchg(T *at, U value, int scope = DEVICE_SCOPE) { ATOM(".exch.b32", ".exch.b64") }
template <class T, class U> INLINE T atomic_sub(T *at, U value, int scope = DEVICE_SCOPE) { return atomic_add(at, -(T)value, scope); }
template <class T> INLINE T atomic_inc(T *at) { return atomic_add(at, 1); }
template <class T> INLINE T atomic_dec(T *at) { return atomic_add(at, -1); }

template <class T> INLINE T atomic_cmpxchg(T *at, T expected, T value, int scope = DEVICE_SCOPE) {
    Word<T> old;
    if constexpr (sizeof(T) == 4)
        SCOPED("atom", ".cas.b32 %0, [%1], %2, %3;", : "=r"(old) : "l"(at), "r"(WORD(expected)), "r"(WORD(value)) : "memory");
    else
        SCOPED("atom", ".cas.b64 %0, [%1], %2, %3;", : "=l"(old) : "l"(at), "l"(WORD(expected)), "l"(WORD(value)) : "memory");
    return __builtin_bit_cast(T, old);
}

INLINE void atomic_work_item_fence(uint, int order, int scope) {
    if (order != RELAXED) SCOPED("fence.sc", ";", ::: "memory");
}

// Fences when it is made and again when it goes out of scope.
struct Ordered {
    int order, scope;
    INLINE Ordered(int order, int scope) : order(order), scope(scope) { atomic_work_item_fence(0, order, scope); }
    INLINE ~Ordered() { atomic_work_item_fence(0, order, scope); }
};

#define ORDERED(name, relaxed)                                                                                    \
    template <class T, class U> INLINE T name(T *at, U value, int order = SEQUENTIAL, int scope = DEVICE_SCOPE) { \
        Ordered ordered(order, scope);                                                                            \
        return relaxed(at, value, scope);                                                                         \
    }
ORDERED(atomic_fetch_add, atomic_add) ORDERED(atomic_fetch_sub, atomic_sub)
ORDERED(atomic_fetch_min, atomic_min) ORDERED(atomic_fetch_max, atomic_max)
ORDERED(atomic_fetch_and, atomic_and) ORDERED(atomic_fetch_or, atomic_or) ORDERED(atomic_fetch_xor, atomic_xor)
ORDERED(atomic_exchange, atomic_xchg)

template <class T> INLINE void atomic_init(T *at, T value) { *at = value; }

template <class T> INLINE T atomic_load(T *at, int order = SEQUENTIAL, int scope = DEVICE_SCOPE) {
    Ordered ordered(order, scope);
    Word<T> value;
    if constexpr (sizeof(T) == 4) SCOPED("ld.relaxed", ".b32 %0, [%1];", : "=r"(value) : "l"(at) : "memory");
    else SCOPED("ld.relaxed", ".b64 %0, [%1];", : "=l"(value) : "l"(at) : "memory");
    return __builtin_bit_cast(T, value);
}

template <class T> INLINE void atomic_store(T *at, T value, int order = SEQUENTIAL, int scope = DEVICE_SCOPE) {
    Ordered ordered(order, scope);
    if constexpr (sizeof(T) == 4) SCOPED("st.relaxed", ".b32 [%0], %1;", :: "l"(at), "r"(WORD(value)) : "memory");
    else SCOPED("st.relaxed", ".b64 [%0], %1;", :: "l"(at), "l"(WORD(value)) : "memory");
}

template <class T>
INLINE bool atomic_compare_exchange(T *at, T *expected, T value, int order = SEQUENTIAL, int failed = 0, int scope = DEVICE_SCOPE) {
    Ordered ordered(order, scope);
    T wanted = *expected, old = atomic_cmpxchg(at, wanted, value, scope);
    if (WORD(old) != WORD(wanted)) *expected = old;
    return WORD(old) == WORD(wanted);
}

INLINE bool atomic_flag_test_and_set(int *at, int order = SEQUENTIAL, int scope = DEVICE_SCOPE) {
    return atomic_exchange(at, 1, order, scope);
}
INLINE void atomic_flag_clear(int *at, int order = SEQUENTIAL, int scope = DEVICE_SCOPE) { atomic_store(at, 0, order, scope); }
