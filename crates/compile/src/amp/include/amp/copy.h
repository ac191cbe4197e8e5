// copy and copy_async, among arrays, views and iterators.
#pragma once

#include "array.h"

namespace Concurrency {

namespace detail {

template <class Iterator, class T, int N> void copy_in(Iterator first, size_t count, const array_view<T, N> &to) {
    if (count > to.extent.size()) throw runtime_exception("a range is longer than the array or view that it is copied to");
    for (size_t done = 0; done < count; ++done, ++first) to[index_in(to.extent, done)] = *first;
}

} // namespace detail

template <class T, class Const, int N, class Iterator, class = detail::if_iterator<Iterator>>
void copy(const detail::elements<T, Const, N> &from, Iterator to) {
    for (unsigned done = 0; done < from.extent.size(); ++done, ++to) *to = from[detail::index_in(from.extent, done)];
}

// Each destination is spelt out, so that these are more specialised than std::copy.
#define __AMP_COPIES_TO(Destination)                                                                                   \
    template <class Iterator, class T, int N> void copy(Iterator first, Iterator last, Destination to) {               \
        detail::copy_in(first, std::distance(first, last), array_view<T, N>(to));                                      \
    }                                                                                                                  \
    template <class Iterator, class T, int N, class = detail::if_iterator<Iterator>>                                   \
    void copy(Iterator first, Destination to) {                                                                        \
        detail::copy_in(first, to.extent.size(), array_view<T, N>(to));                                                \
    }                                                                                                                  \
    template <class U, class Const, class T, int N>                                                                    \
    void copy(const detail::elements<U, Const, N> &from, Destination to) {                                             \
        if (from.extent != to.extent) throw runtime_exception("the source and the destination of a copy differ in extent"); \
        std::vector<T> between;                                                                                        \
        copy(from, std::back_inserter(between));                                                                       \
        detail::copy_in(between.begin(), between.size(), array_view<T, N>(to));                                        \
    }
#define __AMP_COMMA ,
__AMP_COPIES_TO(array<T __AMP_COMMA N> &)
__AMP_COPIES_TO(const array_view<T __AMP_COMMA N> &)
#undef __AMP_COPIES_TO

template <class... Arguments> completion_future copy_async(Arguments &&...arguments) {
    Concurrency::copy(arguments...);
    return {};
}

} // namespace Concurrency
