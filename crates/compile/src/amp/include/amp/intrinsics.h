// Atomics, fences, Direct3D's intrinsics, and the min and max that <windows.h> would bring.
#pragma once

#include "index.h"

template <class A, class B, class = std::enable_if_t<std::is_arithmetic<A>::value && std::is_arithmetic<B>::value>>
__AMP_BOTH std::common_type_t<A, B> min(A first, B second) {
    return first < second ? first : second;
}

template <class A, class B, class = std::enable_if_t<std::is_arithmetic<A>::value && std::is_arithmetic<B>::value>>
__AMP_BOTH std::common_type_t<A, B> max(A first, B second) {
    return first > second ? first : second;
}

// clang turns a call of this into one of the engine's vprintf.
extern "C" __device__ int printf(const char *format, ...);
#define direct3d_printf printf
#define direct3d_errorf(...) (printf(__VA_ARGS__), __builtin_trap())
#define direct3d_abort __builtin_trap

namespace Concurrency {

#define __AMP_ATOMIC(T, name)                                                                                          \
    __AMP_KERNEL T atomic_fetch_##name(T *target, T value) { return __atomic_fetch_##name(target, value, __ATOMIC_RELAXED); }

#define __AMP_ATOMICS(T)                                                                                               \
    __AMP_ATOMIC(T, add) __AMP_ATOMIC(T, sub) __AMP_ATOMIC(T, and) __AMP_ATOMIC(T, or) __AMP_ATOMIC(T, xor)            \
    __AMP_ATOMIC(T, min) __AMP_ATOMIC(T, max)                                                                          \
    __AMP_KERNEL T atomic_fetch_inc(T *target) { return atomic_fetch_add(target, T(1)); }                              \
    __AMP_KERNEL T atomic_fetch_dec(T *target) { return atomic_fetch_sub(target, T(1)); }                              \
    __AMP_KERNEL T atomic_exchange(T *target, T value) { return __nvvm_atom_xchg_gen_i((int *)target, value); }        \
    __AMP_KERNEL bool atomic_compare_exchange(T *target, T *expected, T value) {                                       \
        const T wanted = *expected;                                                                                    \
        return (*expected = __nvvm_atom_cas_gen_i((int *)target, wanted, value)) == wanted;                            \
    }

__AMP_ATOMICS(int)
__AMP_ATOMICS(unsigned)

__AMP_KERNEL float atomic_exchange(float *target, float value) {
    return __builtin_bit_cast(float, atomic_exchange((int *)target, __builtin_bit_cast(int, value)));
}

__AMP_KERNEL void all_memory_fence(const tile_barrier &) { __nvvm_membar_gl(); }
__AMP_KERNEL void global_memory_fence(const tile_barrier &) { __nvvm_membar_gl(); }
__AMP_KERNEL void tile_static_memory_fence(const tile_barrier &) { __nvvm_membar_cta(); }

namespace direct3d {

__AMP_KERNEL int abs(int x) { return x < 0 ? -x : x; }
__AMP_KERNEL int sign(int x) { return (x > 0) - (x < 0); }
__AMP_KERNEL int imin(int x, int y) { return ::min(x, y); }
__AMP_KERNEL int imax(int x, int y) { return ::max(x, y); }
__AMP_KERNEL unsigned umin(unsigned x, unsigned y) { return ::min(x, y); }
__AMP_KERNEL unsigned umax(unsigned x, unsigned y) { return ::max(x, y); }
__AMP_KERNEL int clamp(int x, int low, int high) { return imin(imax(x, low), high); }
__AMP_KERNEL float clamp(float x, float low, float high) { return __builtin_fminf(__builtin_fmaxf(x, low), high); }
__AMP_KERNEL float saturate(float x) { return clamp(x, 0.0f, 1.0f); }
__AMP_KERNEL float step(float edge, float x) { return x >= edge; }
__AMP_KERNEL float rcp(float x) { return 1.0f / x; }
__AMP_KERNEL float radians(float degrees) { return degrees * 0.017453292519943295f; }
__AMP_KERNEL unsigned countbits(unsigned x) { return __builtin_popcount(x); }
__AMP_KERNEL unsigned reversebits(unsigned x) { return __builtin_bitreverse32(x); }
__AMP_KERNEL int firstbitlow(int x) { return __builtin_ffs(x) - 1; }
__AMP_KERNEL int mad(int x, int y, int z) { return x * y + z; }
__AMP_KERNEL unsigned mad(unsigned x, unsigned y, unsigned z) { return x * y + z; }
__AMP_KERNEL float mad(float x, float y, float z) { return x * y + z; }
__AMP_KERNEL double mad(double x, double y, double z) { return x * y + z; }

// The highest bit that differs from the sign, counted from the lowest.
__AMP_KERNEL int firstbithigh(int x) {
    const unsigned differing = x < 0 ? ~x : x;
    return differing ? 31 - __builtin_clz(differing) : -1;
}

__AMP_KERNEL float smoothstep(float low, float high, float x) {
    const float t = saturate((x - low) / (high - low));
    return t * t * (3.0f - 2.0f * t);
}

} // namespace direct3d

} // namespace Concurrency
