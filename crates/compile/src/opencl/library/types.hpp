// The OpenCL builtins that touch memory or synchronise, as templates. The compiler instantiates the overloads that
// a program calls, so they become ordinary PTX that guards, traces and checks see like the kernel's own.

#define INLINE __attribute__((always_inline)) inline
#define OUTLINE __attribute__((noinline)) inline
#define SPACE(number) __attribute__((address_space(number)))

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using half = _Float16;

template <class T, int N> struct VectorOf { typedef T Type __attribute__((ext_vector_type(N))); };
template <class T> struct VectorOf<T, 1> { using Type = T; };
template <class T, int N> using Vector = typename VectorOf<T, N>::Type;

template <class V> concept IsVector = requires(V vector) { vector.x; };

template <class V> constexpr int width_of() {
    if constexpr (IsVector<V>) return __builtin_vectorelements(V);
    else return 1;
}

template <class V> INLINE auto element(V vector, int at) {
    if constexpr (IsVector<V>) return vector[at];
    else return vector;
}

// A vector of N elements, or a scalar, each of which is `make(index)`.
template <int N, class Make> INLINE auto build(Make make) {
    Vector<decltype(make(0)), N> vector = {};
    if constexpr (N == 1) vector = make(0);
    else _Pragma("unroll") for (int at = 0; at < N; ++at) vector[at] = make(at);
    return vector;
}

template <class T> constexpr bool is_float = __is_floating_point(T);

#define SPECIAL(name) ({ uint value; asm("mov.u32 %0, %%" name ";" : "=r"(value)); value; })

INLINE uint group_size() { return SPECIAL("local_size.x") * SPECIAL("local_size.y") * SPECIAL("local_size.z"); }
INLINE uint linear(uint x, uint y, uint z) { return (z * SPECIAL("local_size.y") + y) * SPECIAL("local_size.x") + x; }
INLINE uint item_index() { return linear(SPECIAL("tid.x"), SPECIAL("tid.y"), SPECIAL("tid.z")); }
INLINE void group_barrier() { asm volatile("bar.sync 0;" ::: "memory"); }

// These mangle as the pure builtins do, so the engine supplies them.
#define PURE(T) T sin(T), cos(T), lgamma(T), floor(T), trunc(T), rint(T), fmod(T, T), remainder(T, T), ldexp(T, int); \
    int ilogb(T);
PURE(float) PURE(double)
