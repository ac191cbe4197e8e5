// array_view, and what it shares with array. The debugger indexes any class that has __data and __strides.
#pragma once

#include <iterator>
#include <new>

#include "index.h"
#include "staging.h"

namespace Concurrency {

template <class T, int N = 1> class array;
template <class T, int N = 1> class array_view;

namespace detail {

struct raw {};

// T is what a non-const object gives, and Const what a const one does.
template <class T, class Const, int N> class elements {
    template <class U> __AMP_BOTH U &element(const index<N> &at) const {
        long offset = 0;
        __AMP_EACH_AXIS offset += long(at[axis]) * __strides[axis];
        return __data[offset];
    }

    template <class U> __AMP_BOTH decltype(auto) row(int first) const {
        if constexpr (N == 1) {
            return static_cast<U &>(__data[first]);
        } else {
            const Concurrency::extent<N - 1> size(extent.__coordinates + 1);
            return array_view<U, N - 1>(raw(), __data + long(first) * __strides[0], size, __strides + 1, __owner);
        }
    }

    template <class U> __AMP_BOTH array_view<U, N> part(const index<N> &origin, const Concurrency::extent<N> &size) const {
#ifndef __CUDA_ARCH__
        __AMP_EACH_AXIS if (origin[axis] < 0 || size[axis] < 0 || origin[axis] + size[axis] > extent[axis]) {
            throw runtime_exception("a section is outside its array or view");
        }
#endif
        return array_view<U, N>(raw(), &element<U>(origin), size, __strides, __owner);
    }

    template <class U, int K> __AMP_BOTH array_view<U, K> reshaped(const Concurrency::extent<K> &size) const {
#ifndef __CUDA_ARCH__
        if (size.size() * sizeof(U) > extent.size() * sizeof(T)) throw runtime_exception("a view is larger than its source");
#endif
        return array_view<U, K>(raw(), (U *)__data, size, nullptr, __owner);
    }

    template <class U, class Like> using like = std::conditional_t<std::is_const<Like>::value, const U, U>;

public:
    static const int rank = N;
    typedef T value_type;

    T *__data;
    Concurrency::extent<N> extent;
    int __strides[N];
    owner *__owner;

    // With no strides, the elements are dense.
    __AMP_BOTH elements(T *data, const Concurrency::extent<N> &size, const int *strides, owner *shared)
        : __data(data), extent(size), __owner(shared) {
        for (int axis = N - 1, dense = 1; axis >= 0; dense *= size[axis--]) __strides[axis] = strides ? strides[axis] : dense;
    }

    __AMP_BOTH Concurrency::extent<N> get_extent() const { return extent; }

#define __AMP_ACCESSORS(U, qualifier)                                                                                  \
    __AMP_BOTH U &operator[](const index<N> &at) qualifier { return element<U>(at); }                                  \
    __AMP_BOTH U &operator()(const index<N> &at) qualifier { return element<U>(at); }                                  \
    __AMP_BOTH U &get_ref(const index<N> &at) qualifier { return element<U>(at); }                                     \
    __AMP_BOTH decltype(auto) operator[](int first) qualifier { return row<U>(first); }                                \
    __AMP_BOTH decltype(auto) operator()(int first) qualifier { return row<U>(first); }                                \
    __AMP_BOTH U &operator()(int i, int j) qualifier { return element<U>(index<N>(i, j)); }                            \
    __AMP_BOTH U &operator()(int i, int j, int k) qualifier { return element<U>(index<N>(i, j, k)); }                  \
    __AMP_BOTH U *data() qualifier { return __data; }                                                                  \
    __AMP_BOTH auto section(const index<N> &origin, const Concurrency::extent<N> &size) qualifier {                    \
        return part<U>(origin, size);                                                                                  \
    }                                                                                                                  \
    __AMP_BOTH auto section(const index<N> &origin) qualifier { return part<U>(origin, extent - origin); }             \
    __AMP_BOTH auto section(const Concurrency::extent<N> &size) qualifier { return part<U>(index<N>(), size); }        \
    __AMP_BOTH auto section(int i, int length) qualifier {                                                             \
        return part<U>(index<N>(i), Concurrency::extent<N>(length));                                                   \
    }                                                                                                                  \
    __AMP_BOTH auto section(int i, int j, int rows, int columns) qualifier {                                           \
        return part<U>(index<N>(i, j), Concurrency::extent<N>(rows, columns));                                         \
    }                                                                                                                  \
    __AMP_BOTH auto section(int i, int j, int k, int planes, int rows, int columns) qualifier {                        \
        return part<U>(index<N>(i, j, k), Concurrency::extent<N>(planes, rows, columns));                              \
    }                                                                                                                  \
    template <int K> __AMP_BOTH auto view_as(const Concurrency::extent<K> &size) qualifier {                           \
        return reshaped<U>(size);                                                                                      \
    }                                                                                                                  \
    template <class Other> __AMP_BOTH auto reinterpret_as() qualifier {                                                \
        return reshaped<like<Other, U>>(Concurrency::extent<1>(int(extent.size() * sizeof(T) / sizeof(Other))));       \
    }

    __AMP_ACCESSORS(T, )
    __AMP_ACCESSORS(Const, const)
#undef __AMP_ACCESSORS

    template <class Destination> void copy_to(Destination &&destination) const {
        copy(array_view<const T, N>(raw(), __data, extent, __strides, __owner), destination);
    }
};

template <int N> const extent<N> &checked(const extent<N> &size) {
    __AMP_EACH_AXIS if (size[axis] <= 0) throw runtime_exception("every length of an extent must be positive");
    return size;
}

template <class Container> using data_of = decltype(std::declval<Container &>().data() + std::declval<Container &>().size());

} // namespace detail

template <class T, int N> class array_view : public detail::elements<T, T, N> {
    typedef detail::elements<T, T, N> base;
    typedef Concurrency::extent<N> shape;
    typedef std::remove_const_t<T> plain;

    template <class Container> static T *elements_of(Container &source, const shape &size) {
        if (source.size() < size.size()) throw runtime_exception("a container is smaller than its view");
        return source.data();
    }

public:
    __AMP_BOTH array_view(detail::raw, T *data, const shape &size, const int *strides, detail::owner *shared)
        : base(data, size, strides, shared) {
#ifndef __CUDA_ARCH__
        detail::owner::share(shared);
        if (detail::staging::current) {
            size_t last = 0;
            __AMP_EACH_AXIS last += size_t(size[axis] - 1) * this->__strides[axis];
            const size_t bytes = size.size() ? (last + 1) * sizeof(T) : 0;
            detail::staging::current->add_view(&this->__data, data, bytes, !std::is_const<T>::value);
        }
#endif
    }

    // In a kernel a view is plain bytes, and counts no references.
#ifndef __CUDA_ARCH__
    __AMP_BOTH array_view(const array_view &other)
        : array_view(detail::raw(), other.__data, other.extent, other.__strides, other.__owner) {}
    __AMP_BOTH array_view &operator=(array_view other) {
        std::swap(static_cast<base &>(*this), static_cast<base &>(other));
        return *this;
    }
    __AMP_BOTH ~array_view() { detail::owner::release(this->__owner); }
#endif

    template <class U, class = std::enable_if_t<std::is_same<const U, T>::value>>
    __AMP_BOTH array_view(const array_view<U, N> &other)
        : array_view(detail::raw(), other.__data, other.extent, other.__strides, other.__owner) {}
    __AMP_BOTH array_view(std::conditional_t<std::is_const<T>::value, const array<plain, N>, array<plain, N>> &source)
        : array_view(detail::raw(), source.__data, source.extent, nullptr, source.__owner) {}

    __AMP_BOTH array_view(const shape &size, T *data) : base(data, size, nullptr, nullptr) {}
    template <class Container, class = detail::data_of<Container>>
    array_view(const shape &size, Container &source) : base(elements_of(source, size), detail::checked(size), nullptr, nullptr) {}
    explicit array_view(const shape &size) : base(nullptr, detail::checked(size), nullptr, new detail::owner(size.size() * sizeof(T))) {
        this->__data = static_cast<T *>(this->__owner->elements);
    }

    template <class Container, class = detail::data_of<Container>>
    array_view(Container &source) : array_view(shape(int(source.size())), source) {}
    template <int Length> __AMP_BOTH array_view(T (&source)[Length]) : array_view(shape(Length), source) {}

#define __AMP_FROM_LENGTHS(parameters, lengths)                                                                        \
    explicit array_view parameters : array_view(shape lengths) {}
    __AMP_FROM_LENGTHS((int e0), (e0))
    __AMP_FROM_LENGTHS((int e0, int e1), (e0, e1))
    __AMP_FROM_LENGTHS((int e0, int e1, int e2), (e0, e1, e2))
#undef __AMP_FROM_LENGTHS

    __AMP_BOTH array_view(int e0, T *data) : array_view(shape(e0), data) {}
    __AMP_BOTH array_view(int e0, int e1, T *data) : array_view(shape(e0, e1), data) {}
    __AMP_BOTH array_view(int e0, int e1, int e2, T *data) : array_view(shape(e0, e1, e2), data) {}
    template <class C, class = detail::data_of<C>> array_view(int e0, C &source) : array_view(shape(e0), source) {}
    template <class C, class = detail::data_of<C>> array_view(int e0, int e1, C &source) : array_view(shape(e0, e1), source) {}
    template <class C, class = detail::data_of<C>>
    array_view(int e0, int e1, int e2, C &source) : array_view(shape(e0, e1, e2), source) {}

    // The host's elements are up to date as soon as a launch returns.
    void synchronize(access_type = access_type_read) const {}
    void synchronize_to(const accelerator_view &, access_type = access_type_read) const {}
    completion_future synchronize_async(access_type = access_type_read) const { return {}; }
    completion_future synchronize_to_async(const accelerator_view &, access_type = access_type_read) const { return {}; }
    void refresh() const {}
    void discard_data() const {}
    __AMP_PROPERTY(accelerator_view, source_accelerator_view, accelerator().get_default_view())
};

} // namespace Concurrency
