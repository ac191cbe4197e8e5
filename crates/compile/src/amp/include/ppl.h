// The Parallel Patterns Library's loops, which programs use for their results on the host. Here they run in order.
#pragma once

#include <algorithm>
#include <iterator>
#include <mutex>
#include <numeric>

namespace Concurrency {

template <class Index, class Body> void parallel_for(Index first, Index last, Index step, const Body &body) {
    for (Index at = first; at < last; at += step) body(at);
}
template <class Index, class Body> void parallel_for(Index first, Index last, const Body &body) { parallel_for(first, last, Index(1), body); }
template <class Iterator, class Body, class = typename std::iterator_traits<Iterator>::iterator_category>
void parallel_for_each(Iterator first, Iterator last, const Body &body) {
    std::for_each(first, last, body);
}
template <class... Bodies> void parallel_invoke(const Bodies &...bodies) { (bodies(), ...); }
template <class... Arguments> auto parallel_reduce(const Arguments &...arguments) { return std::accumulate(arguments...); }
template <class... Arguments> void parallel_sort(const Arguments &...arguments) { std::sort(arguments...); }

template <class T> class combinable {
    T value = T();

public:
    combinable() = default;
    template <class Make> explicit combinable(Make make) : value(make()) {}
    T &local() { return value; }
    template <class Join> T combine(Join) const { return value; }
    template <class Use> void combine_each(Use use) const { use(value); }
};

struct critical_section : std::mutex {
    typedef std::lock_guard<std::mutex> scoped_lock;
};

} // namespace Concurrency

namespace concurrency = Concurrency;
