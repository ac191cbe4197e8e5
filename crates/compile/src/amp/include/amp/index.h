// Indices and extents. The debugger shows a class whose one member is __coordinates as a tuple.
#pragma once

#include <type_traits>

namespace Concurrency {

template <int D0, int D1 = 0, int D2 = 0> class tiled_extent;

#define __AMP_EACH_AXIS for (int axis = 0; axis < N; ++axis)

#define __AMP_TUPLE_WITH_INT(Self, op)                                                                                 \
    __AMP_BOTH Self &operator op##=(int value) {                                                                       \
        __AMP_EACH_AXIS __coordinates[axis] op##= value;                                                               \
        return *this;                                                                                                  \
    }                                                                                                                  \
    __AMP_BOTH friend Self operator op(Self left, int right) { return left op##= right; }                              \
    __AMP_BOTH friend Self operator op(int left, Self right) {                                                         \
        __AMP_EACH_AXIS right[axis] = left op right[axis];                                                             \
        return right;                                                                                                  \
    }

#define __AMP_TUPLE_WITH_TUPLE(Self, Other, op)                                                                        \
    __AMP_BOTH Self &operator op##=(const Other &other) {                                                              \
        __AMP_EACH_AXIS __coordinates[axis] op##= other[axis];                                                         \
        return *this;                                                                                                  \
    }                                                                                                                  \
    __AMP_BOTH friend Self operator op(Self left, const Other &right) { return left op##= right; }

#define __AMP_TUPLE(Self)                                                                                              \
    static const int rank = N;                                                                                         \
    typedef int value_type;                                                                                            \
    int __coordinates[N];                                                                                              \
    __AMP_BOTH Self() { __AMP_EACH_AXIS __coordinates[axis] = 0; }                                                     \
    __AMP_BOTH explicit Self(int first) : __coordinates{first} { static_assert(N == 1, "the rank is not 1"); }         \
    __AMP_BOTH Self(int first, int second) : __coordinates{first, second} {                                            \
        static_assert(N == 2, "the rank is not 2");                                                                    \
    }                                                                                                                  \
    __AMP_BOTH Self(int first, int second, int third) : __coordinates{first, second, third} {                          \
        static_assert(N == 3, "the rank is not 3");                                                                    \
    }                                                                                                                  \
    __AMP_BOTH explicit Self(const int all[]) { __AMP_EACH_AXIS __coordinates[axis] = all[axis]; }                     \
    __AMP_BOTH int operator[](unsigned axis) const { return __coordinates[axis]; }                                     \
    __AMP_BOTH int &operator[](unsigned axis) { return __coordinates[axis]; }                                          \
    __AMP_BOTH friend bool operator==(const Self &left, const Self &right) {                                           \
        __AMP_EACH_AXIS if (left[axis] != right[axis]) return false;                                                   \
        return true;                                                                                                   \
    }                                                                                                                  \
    __AMP_BOTH friend bool operator!=(const Self &left, const Self &right) { return !(left == right); }                \
    __AMP_BOTH Self &operator++() { return *this += 1; }                                                               \
    __AMP_BOTH Self &operator--() { return *this -= 1; }                                                               \
    __AMP_BOTH Self operator++(int) { return ++*this - 1; }                                                            \
    __AMP_BOTH Self operator--(int) { return --*this + 1; }                                                            \
    __AMP_TUPLE_WITH_TUPLE(Self, Self, +)                                                                              \
    __AMP_TUPLE_WITH_TUPLE(Self, Self, -)                                                                              \
    __AMP_TUPLE_WITH_INT(Self, +)                                                                                      \
    __AMP_TUPLE_WITH_INT(Self, -)                                                                                      \
    __AMP_TUPLE_WITH_INT(Self, *)                                                                                      \
    __AMP_TUPLE_WITH_INT(Self, /)                                                                                      \
    __AMP_TUPLE_WITH_INT(Self, %)

template <int N> class index {
public:
    __AMP_TUPLE(index)
};

template <int N> class extent {
public:
    __AMP_TUPLE(extent)
    __AMP_TUPLE_WITH_TUPLE(extent, index<N>, +)
    __AMP_TUPLE_WITH_TUPLE(extent, index<N>, -)

    __AMP_BOTH unsigned size() const {
        unsigned product = 1;
        __AMP_EACH_AXIS product *= __coordinates[axis];
        return product;
    }

    __AMP_BOTH bool contains(const index<N> &at) const {
        __AMP_EACH_AXIS if (at[axis] < 0 || at[axis] >= __coordinates[axis]) return false;
        return true;
    }

    template <int... Sizes> __AMP_BOTH tiled_extent<Sizes...> tile() const {
        static_assert(sizeof...(Sizes) == N, "a tile has the rank of its extent");
        return tiled_extent<Sizes...>(*this);
    }
};

namespace detail {

template <int D0, int D1, int D2> struct tile_shape {
    static const int rank = D2 ? 3 : D1 ? 2 : 1;
    static const int tile_dim0 = D0, tile_dim1 = D1, tile_dim2 = D2;

    __AMP_BOTH static extent<rank> get_tile_extent() {
        const int sizes[] = {D0, D1, D2};
        return extent<rank>(sizes);
    }
    __declspec(property(get = get_tile_extent)) extent<rank> tile_extent;
};

// The index of the so-manyth element, with the last axis varying fastest.
template <int N> __AMP_BOTH index<N> index_in(const extent<N> &size, unsigned linear) {
    index<N> at;
    for (int axis = N - 1; axis > 0; --axis) {
        at[axis] = linear % size[axis];
        linear /= size[axis];
    }
    at[0] = linear;
    return at;
}

} // namespace detail

template <int D0, int D1, int D2>
class tiled_extent : public extent<detail::tile_shape<D0, D1, D2>::rank>, public detail::tile_shape<D0, D1, D2> {
    static const int N = detail::tile_shape<D0, D1, D2>::rank;

public:
    static const int rank = N;
    __AMP_BOTH tiled_extent() {}
    __AMP_BOTH tiled_extent(const extent<N> &whole) : extent<N>(whole) {}

    __AMP_BOTH tiled_extent truncate() const {
        tiled_extent whole = *this;
        __AMP_EACH_AXIS whole[axis] -= whole[axis] % this->get_tile_extent()[axis];
        return whole;
    }

    __AMP_BOTH tiled_extent pad() const { return tiled_extent(*this + (this->get_tile_extent() - 1)).truncate(); }
};

// A block's barrier orders all of its memory, so every kind of wait is the same.
class tile_barrier {
public:
    __AMP_KERNEL void wait() const { __nvvm_bar_sync(0); }
    __AMP_KERNEL void wait_with_all_memory_fence() const { wait(); }
    __AMP_KERNEL void wait_with_global_memory_fence() const { wait(); }
    __AMP_KERNEL void wait_with_tile_static_memory_fence() const { wait(); }
};

template <int D0, int D1 = 0, int D2 = 0> class tiled_index : public detail::tile_shape<D0, D1, D2> {
    static const int N = detail::tile_shape<D0, D1, D2>::rank;

public:
    const index<N> global, local, tile, tile_origin;
    const tile_barrier barrier;

    __AMP_BOTH tiled_index(const index<N> &local, const index<N> &tile, const index<N> &origin)
        : global(origin + local), local(local), tile(tile), tile_origin(origin), barrier() {}
    __AMP_BOTH operator const index<N>() const { return global; }
};

} // namespace Concurrency
