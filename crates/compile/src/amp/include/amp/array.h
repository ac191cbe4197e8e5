// array: elements of its own, which a kernel captures by reference.
#pragma once

#include "view.h"

namespace Concurrency {

namespace detail {
template <class Iterator> using if_iterator = typename std::iterator_traits<Iterator>::iterator_category;
}

template <class T, int N> class array : public detail::elements<T, const T, N> {
    typedef detail::elements<T, const T, N> base;
    typedef Concurrency::extent<N> shape;

    void enrol() {
        std::lock_guard<std::mutex> guard(detail::staging::arrays_lock);
        detail::staging::arrays[this] = {sizeof *this, this->extent.size() * sizeof(T)};
    }

    // What follows the extent: nothing, a first iterator or a range, and then where to put the array, which is moot.
    void fill() {}
    template <class... Rest> void fill(const Concurrency::accelerator_view &, const Rest &...) {}
    template <class Iterator, class... Rest, class = detail::if_iterator<Iterator>> void fill(Iterator first, const Rest &...) {
        copy(first, *this);
    }
    template <class Iterator, class... Rest, class = detail::if_iterator<Iterator>>
    void fill(Iterator first, Iterator last, const Rest &...) {
        copy(first, last, *this);
    }

    template <class... Rest> struct lengths_end : std::true_type {};
    template <class First, class... Rest> struct lengths_end<First, Rest...> : std::negation<std::is_convertible<First, int>> {};
    template <class... Rest> using after_lengths = std::enable_if_t<lengths_end<Rest...>::value, int>;

public:
    template <class... Rest>
    explicit array(const shape &size, Rest... rest)
        : base(nullptr, detail::checked(size), nullptr, new detail::owner(size.size() * sizeof(T))) {
        this->__data = static_cast<T *>(this->__owner->elements);
        fill(rest...);
        enrol();
    }
    template <class... Rest, after_lengths<Rest...> = 0> explicit array(int e0, Rest... rest) : array(shape(e0), rest...) {}
    template <class... Rest, after_lengths<Rest...> = 0>
    array(int e0, int e1, Rest... rest) : array(shape(e0, e1), rest...) {}
    template <class... Rest> array(int e0, int e1, int e2, Rest... rest) : array(shape(e0, e1, e2), rest...) {}

    template <class... Rest> explicit array(const array_view<const T, N> &source, Rest... rest) : array(source.extent, rest...) {
        copy(source, *this);
    }
    array(const array &other) : array(other.extent, other.__data) {}

    array &operator=(array other) {
        std::swap(static_cast<base &>(*this), static_cast<base &>(other));
        enrol();
        return *this;
    }
    array &operator=(const array_view<const T, N> &source) {
        copy(source, *this);
        return *this;
    }

    ~array() {
        detail::owner::release(this->__owner);
        std::lock_guard<std::mutex> guard(detail::staging::arrays_lock);
        detail::staging::arrays.erase(this);
    }

    operator std::vector<T>() const { return {this->__data, this->__data + this->extent.size()}; }

    __AMP_PROPERTY(Concurrency::accelerator_view, accelerator_view, accelerator().get_default_view())
    __AMP_PROPERTY(Concurrency::accelerator_view, associated_accelerator_view, get_accelerator_view())
    __AMP_PROPERTY(access_type, cpu_access_type, access_type_read_write)
};

} // namespace Concurrency
