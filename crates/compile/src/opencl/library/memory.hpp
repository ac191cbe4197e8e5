// Vector loads and stores, asynchronous copies, address space tests, and the math that stores a second result.

template <int N, class T> INLINE auto vload(ulong offset, T *from) {
    return build<N>([=](int at) { return from[offset * N + at]; });
}

template <int N, class V, class T> INLINE void vstore(V vector, ulong offset, T *to) {
#pragma unroll
    for (int at = 0; at < N; ++at) to[offset * N + at] = vector[at];
}

template <int N, int STRIDE> INLINE auto vload_half(ulong offset, half *from) {
    return build<N>([=](int at) { return (float)from[offset * STRIDE + at]; });
}

enum class Rounding { NearestEven, TowardZero, Up, Down };

template <Rounding ROUNDING, class T> INLINE ushort to_half(T value) {
    ushort bits;
#define CONVERT(name, modifier)                                                                   \
    if constexpr (ROUNDING == Rounding::name && sizeof(T) == 4)                                   \
        asm("cvt." modifier ".f16.f32 %0, %1;" : "=h"(bits) : "f"(value));                        \
    else if constexpr (ROUNDING == Rounding::name)                                                \
        asm("cvt." modifier ".f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
    CONVERT(NearestEven, "rn") CONVERT(TowardZero, "rz") CONVERT(Up, "rp") CONVERT(Down, "rm")
    return bits;
}

template <int N, int STRIDE, Rounding ROUNDING, class V> INLINE void vstore_half(V vector, ulong offset, half *to) {
#pragma unroll
    for (int at = 0; at < N; ++at) ((ushort *)to)[offset * STRIDE + at] = to_half<ROUNDING>(element(vector, at));
}

// Each work-item copies its share at once, and the checks hold it to be in flight until the wait. A new event is the
// address of the end in local memory, which every work-item has alike and no two copies in flight need share.
template <class T> INLINE ulong group_copy(T *to, T *from, ulong count, ulong to_stride, ulong from_stride, ulong event) {
    if (!event) event = (ulong)(__nvvm_isspacep_shared(to) ? to : from);
    ulong arguments = (((ulong)to * 31 + (ulong)from) * 8191 + count) * 131071 + to_stride + from_stride;
    asm volatile("workgroup.begin_copy %0;" :: "l"(arguments) : "memory");
    for (ulong at = item_index(); at < count; at += group_size()) to[at * to_stride] = from[at * from_stride];
    asm volatile("workgroup.end_copy %0;" :: "l"(event) : "memory");
    return event;
}

INLINE void wait_group_events(int count, ulong *events) {
    group_barrier();
    for (int at = 0; at < count; ++at) asm volatile("workgroup.copy_done %0;" :: "l"(events[at]) : "memory");
}

template <class T> INLINE ulong async_work_group_copy(T *to, T *from, ulong count, ulong event) {
    return group_copy(to, from, count, 1, 1, event);
}

template <bool TO_LOCAL, class T> INLINE ulong strided_copy(T *to, T *from, ulong count, ulong stride, ulong event) {
    return group_copy(to, from, count, TO_LOCAL ? 1 : stride, TO_LOCAL ? stride : 1, event);
}

INLINE void prefetch(void *, ulong) {}

INLINE uint get_fence(void *pointer) {
    return __nvvm_isspacep_shared(pointer) ? 1 : __nvvm_isspacep_global(pointer) ? 2 : 0;
}
INLINE SPACE(1) void *to_global(void *pointer) { return __nvvm_isspacep_global(pointer) ? (SPACE(1) void *)pointer : 0; }
INLINE SPACE(3) void *to_local(void *pointer) { return __nvvm_isspacep_shared(pointer) ? (SPACE(3) void *)pointer : 0; }
INLINE void *to_private(void *pointer) { return __nvvm_isspacep_local(pointer) ? pointer : 0; }

template <class T> INLINE auto widened(T x) {
    if constexpr (sizeof(T) == 2) return (float)x;
    else return x;
}
template <class T> INLINE T with_sign(T magnitude, T sign) { return __builtin_elementwise_copysign(magnitude, sign); }

// Applies `split(x, index, &second)` to each element, and stores the second results together.
template <class V, class Seconds, class Split> INLINE V with_second(V x, Seconds *to, Split split) {
    constexpr int N = width_of<V>();
    decltype(element(*to, 0)) seconds[N];
    V firsts = build<N>([&](int at) { return (decltype(element(x, 0)))split(widened(element(x, at)), at, seconds[at]); });
    *to = build<N>([&](int at) { return seconds[at]; });
    return firsts;
}

template <class V> INLINE V sincos(V all, V *to) {
    return with_second(all, to, [](auto x, int, auto &cosine) { return cosine = cos(x), sin(x); });
}

template <class V> INLINE V modf(V all, V *to) {
    return with_second(all, to, []<class T>(T x, int, auto &whole) {
        whole = trunc(x);
        T finite = __builtin_isinf(x) ? 0 : x;
        return with_sign(finite - trunc(finite), x);
    });
}

template <class V> INLINE V fract(V all, V *to) {
    return with_second(all, to, []<class T>(T x, int, auto &whole) -> T {
        T below_one = sizeof(whole) == 2 ? 0x1.ffcp-1 : sizeof(whole) == 4 ? 0x1.fffffep-1 : 0x1.fffffffffffffp-1;
        whole = floor(x);
        if (__builtin_isinf(x) || x == 0) return with_sign(T(0), x);
        T rest = x - floor(x);
        return rest > below_one ? below_one : rest;
    });
}

template <class V, class I> INLINE V frexp(V all, I *to) {
    return with_second(all, to, [](auto x, int, int &exponent) {
        exponent = __builtin_isfinite(x) && x != 0 ? ilogb(x) + 1 : 0;
        return ldexp(x, -exponent);
    });
}

template <class V, class I> INLINE V lgamma_r(V all, I *to) {
    return with_second(all, to, []<class T>(T x, int, int &sign) {
        sign = x > 0 ? 1 : !(x > floor(x)) ? 0 : fmod(floor(x), T(2)) == 0 ? 1 : -1;
        return lgamma(x);
    });
}

template <class V, class I> INLINE V remquo(V all, V divisors, I *to) {
    return with_second(all, to, [=]<class T>(T x, int at, int &quotient) {
        T y = element(divisors, at), rest = remainder(x, y);
        quotient = 0;
        if (rest == rest && !__builtin_isinf(y)) {
            // Only seven bits of the quotient are asked for, and dropping the others first keeps it exact.
            T unit = with_sign(y, T(1)), part = fmod(with_sign(x, T(1)), 128 * unit);
            int low = (int)rint(part / unit - remainder(part, unit) / unit) & 127;
            quotient = (x < 0) != (y < 0) ? -low : low;
        }
        return rest;
    });
}
