// Short vectors, and the clamped floats norm and unorm.
// Each is a union, since clang lets a tile_static variable have a constructor only if it is a union's.
// That one is constexpr, or it would be read too late for clang to see that it is empty.
#pragma once

#include "amp.h"

namespace Concurrency::graphics {

typedef unsigned int uint;

namespace detail {

template <int Low> union clamped {
    float value;

    __AMP_BOTH constexpr clamped() : value(0) {}
    template <class Number> __AMP_BOTH explicit clamped(Number number) : value(::min(::max(float(number), float(Low)), 1.0f)) {}
    template <int Higher, class = std::enable_if_t<(Higher > Low)>> __AMP_BOTH clamped(clamped<Higher> other) : value(other) {}
    __AMP_BOTH operator float() const { return value; }
    __AMP_BOTH std::conditional_t<(Low < 0), clamped, float> operator-() const { return decltype(-*this)(-value); }
    __AMP_BOTH clamped &operator++() { return *this += clamped(1); }
    __AMP_BOTH clamped &operator--() { return *this -= clamped(1); }
    __AMP_BOTH clamped operator++(int) {
        const clamped before = *this;
        return ++*this, before;
    }
    __AMP_BOTH clamped operator--(int) {
        const clamped before = *this;
        return --*this, before;
    }

#define __AMP_CLAMPED(op)                                                                                              \
    __AMP_BOTH friend clamped operator op(clamped left, clamped right) { return clamped(left.value op right.value); }  \
    __AMP_BOTH clamped &operator op##=(clamped other) { return *this = *this op other; }
    __AMP_CLAMPED(+) __AMP_CLAMPED(-) __AMP_CLAMPED(*) __AMP_CLAMPED(/)
#undef __AMP_CLAMPED
};

template <class T, int N> union vector;

// Calls X(name, colour's name, lanes...) for every ordered choice of two, three or four different lanes.
#define __AMP_ORDERS_2(X, a, A, b, B) X(2, a##b, A##B, a, b) X(2, b##a, B##A, b, a)
#define __AMP_THEN_2(X, a, A, b, B, c, C) X(3, a##b##c, A##B##C, a, b, c) X(3, a##c##b, A##C##B, a, c, b)
#define __AMP_ORDERS_3(X, a, A, b, B, c, C)                                                                            \
    __AMP_THEN_2(X, a, A, b, B, c, C) __AMP_THEN_2(X, b, B, a, A, c, C) __AMP_THEN_2(X, c, C, a, A, b, B)
#define __AMP_LAST_2(X, a, A, b, B, c, C, d, D) X(4, a##b##c##d, A##B##C##D, a, b, c, d) X(4, a##b##d##c, A##B##D##C, a, b, d, c)
#define __AMP_THEN_3(X, a, A, b, B, c, C, d, D)                                                                        \
    __AMP_LAST_2(X, a, A, b, B, c, C, d, D) __AMP_LAST_2(X, a, A, c, C, b, B, d, D) __AMP_LAST_2(X, a, A, d, D, b, B, c, C)

#define __AMP_SWIZZLE(K, name, colour, ...)                                                                            \
    __AMP_BOTH vector<T, K> get_##name() const { return vector<T, K>(__VA_ARGS__); }                                   \
    __AMP_BOTH void set_##name(vector<T, K> parts) { parts.scatter(__VA_ARGS__); }                              \
    __declspec(property(get = get_##name, put = set_##name)) vector<T, K> name, colour;

#define __AMP_LANE(name, colour)                                                                                       \
    __AMP_BOTH T get_##name() const { return name; }                                                                   \
    __AMP_BOTH void set_##name(T value) { name = value; }                                                              \
    __AMP_BOTH T &ref_##name() { return name; }                                                                        \
    __AMP_BOTH T &ref_##colour() { return name; }                                                                      \
    __declspec(property(get = get_##name, put = set_##name)) T colour;

#define __AMP_LANEWISE(op)                                                                                             \
    __AMP_BOTH vector &operator op##=(const vector &other) {                                                           \
        for (int lane = 0; lane < size; ++lane) (&x)[lane] op##= (&other.x)[lane];                                     \
        return *this;                                                                                                  \
    }                                                                                                                  \
    __AMP_BOTH friend vector operator op(vector left, const vector &right) { return left op##= right; }

#define __AMP_VECTOR(N)                                                                                                \
    typedef T value_type;                                                                                              \
    static const int size = N;                                                                                         \
    __AMP_BOTH vector(T all) : vector() {                                                                              \
        for (int lane = 0; lane < size; ++lane) (&x)[lane] = all;                                                      \
    }                                                                                                                  \
    template <class U, class = std::enable_if_t<std::is_arithmetic<U>::value && !std::is_arithmetic<T>::value>>        \
    __AMP_BOTH explicit vector(U all) : vector(T(all)) {}                                                              \
    template <class U> __AMP_BOTH explicit vector(const vector<U, N> &other) : vector() {                              \
        for (int lane = 0; lane < size; ++lane) (&x)[lane] = T((&other.x)[lane]);                                      \
    }                                                                                                                  \
    __AMP_BOTH friend bool operator==(const vector &left, const vector &right) {                                       \
        for (int lane = 0; lane < size; ++lane) if ((&left.x)[lane] != (&right.x)[lane]) return false;                 \
        return true;                                                                                                   \
    }                                                                                                                  \
    __AMP_BOTH friend bool operator!=(const vector &left, const vector &right) { return !(left == right); }            \
    __AMP_BOTH vector operator-() const { return *this * vector(T(-1)); }                                              \
    __AMP_BOTH vector operator~() const { return *this ^ vector(T(-1)); }                                              \
    __AMP_BOTH vector &operator++() { return *this += vector(T(1)); }                                                  \
    __AMP_BOTH vector &operator--() { return *this -= vector(T(1)); }                                                  \
    __AMP_BOTH vector operator++(int) {                                                                                \
        const vector before = *this;                                                                                   \
        return ++*this, before;                                                                                        \
    }                                                                                                                  \
    __AMP_BOTH vector operator--(int) {                                                                                \
        const vector before = *this;                                                                                   \
        return --*this, before;                                                                                        \
    }                                                                                                                  \
    __AMP_LANEWISE(+) __AMP_LANEWISE(-) __AMP_LANEWISE(*) __AMP_LANEWISE(/) __AMP_LANEWISE(%)                          \
    __AMP_LANEWISE(&) __AMP_LANEWISE(|) __AMP_LANEWISE(^) __AMP_LANEWISE(<<) __AMP_LANEWISE(>>)                        \
    __AMP_LANE(x, r) __AMP_LANE(y, g) __AMP_ORDERS_2(__AMP_SWIZZLE, x, r, y, g)

#define __AMP_THIRD_LANE                                                                                               \
    __AMP_LANE(z, b) __AMP_ORDERS_2(__AMP_SWIZZLE, x, r, z, b) __AMP_ORDERS_2(__AMP_SWIZZLE, y, g, z, b)               \
    __AMP_ORDERS_3(__AMP_SWIZZLE, x, r, y, g, z, b)

template <class T> union vector<T, 2> {
    struct { T x, y; };
    __AMP_BOTH constexpr vector() : x(), y() {}
    template <class X, class Y> __AMP_BOTH vector(X x, Y y) : x(x), y(y) {}
    __AMP_BOTH void scatter(T &first, T &second) const { first = x, second = y; }
    __AMP_VECTOR(2)
};

template <class T> union vector<T, 3> {
    struct { T x, y, z; };
    __AMP_BOTH constexpr vector() : x(), y(), z() {}
    template <class X, class Y, class Z> __AMP_BOTH vector(X x, Y y, Z z) : x(x), y(y), z(z) {}
    __AMP_BOTH void scatter(T &first, T &second, T &third) const { first = x, second = y, third = z; }
    __AMP_VECTOR(3)
    __AMP_THIRD_LANE
};

template <class T> union vector<T, 4> {
    struct { T x, y, z, w; };
    __AMP_BOTH constexpr vector() : x(), y(), z(), w() {}
    template <class X, class Y, class Z, class W> __AMP_BOTH vector(X x, Y y, Z z, W w) : x(x), y(y), z(z), w(w) {}
    __AMP_BOTH void scatter(T &first, T &second, T &third, T &fourth) const { first = x, second = y, third = z, fourth = w; }
    __AMP_VECTOR(4)
    __AMP_THIRD_LANE
    __AMP_LANE(w, a)
    __AMP_ORDERS_2(__AMP_SWIZZLE, x, r, w, a) __AMP_ORDERS_2(__AMP_SWIZZLE, y, g, w, a) __AMP_ORDERS_2(__AMP_SWIZZLE, z, b, w, a)
    __AMP_ORDERS_3(__AMP_SWIZZLE, x, r, y, g, w, a) __AMP_ORDERS_3(__AMP_SWIZZLE, x, r, z, b, w, a)
    __AMP_ORDERS_3(__AMP_SWIZZLE, y, g, z, b, w, a)
    __AMP_THEN_3(__AMP_SWIZZLE, x, r, y, g, z, b, w, a) __AMP_THEN_3(__AMP_SWIZZLE, y, g, x, r, z, b, w, a)
    __AMP_THEN_3(__AMP_SWIZZLE, z, b, x, r, y, g, w, a) __AMP_THEN_3(__AMP_SWIZZLE, w, a, x, r, y, g, z, b)
};

} // namespace detail

typedef detail::clamped<-1> norm;
typedef detail::clamped<0> unorm;

#define NORM_MIN Concurrency::graphics::norm(-1.0f)
#define NORM_ZERO Concurrency::graphics::norm(0.0f)
#define NORM_MAX Concurrency::graphics::norm(1.0f)
#define UNORM_MIN Concurrency::graphics::unorm(0.0f)
#define UNORM_ZERO Concurrency::graphics::unorm(0.0f)
#define UNORM_MAX Concurrency::graphics::unorm(1.0f)

#define __AMP_VECTORS_OF(T)                                                                                            \
    typedef detail::vector<T, 2> T##_2;                                                                                \
    typedef detail::vector<T, 3> T##_3;                                                                                \
    typedef detail::vector<T, 4> T##_4;                                                                                \
    namespace direct3d {                                                                                               \
    typedef T##_2 T##2;                                                                                                \
    typedef T##_3 T##3;                                                                                                \
    typedef T##_4 T##4;                                                                                                \
    }
__AMP_VECTORS_OF(int) __AMP_VECTORS_OF(uint) __AMP_VECTORS_OF(float) __AMP_VECTORS_OF(double)
__AMP_VECTORS_OF(norm) __AMP_VECTORS_OF(unorm)

template <class T, int N> struct short_vector { typedef detail::vector<T, N> type; };
template <class T> struct short_vector<T, 1> { typedef T type; };

template <class T> struct short_vector_traits {
    typedef T value_type;
    static const int size = 1;
};
template <class T, int N> struct short_vector_traits<detail::vector<T, N>> {
    typedef T value_type;
    static const int size = N;
};

} // namespace Concurrency::graphics
