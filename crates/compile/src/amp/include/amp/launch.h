// parallel_for_each. A tile is a block whose x is the last axis; an untiled extent is cut into blocks in row order.
#pragma once

#include "view.h"

extern "C" int __lanewiseLaunch(const char *kernel, const unsigned grid[3], const unsigned block[3], const void *const *arguments);

// clang looks for this when it sees a kernel, though nothing here is launched with <<< >>>.
extern "C" int cudaConfigureCall(...);

namespace Concurrency {

namespace detail {

constexpr unsigned threads_per_block = 256;

template <class Body, class Index> __AMP_KERNEL void invoke(const Body &body, const Index &at) { body(at); }

// clang forbids a kernel to capture a host's variable by reference, as every array is, unless it cannot see the call.
template <class Body, class Index> constexpr auto unseen = &invoke<Body, Index>;

template <class Body, int N> __attribute__((global)) void each_index(const Body body, const extent<N> domain) {
    const unsigned linear = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (linear < domain.size()) unseen<Body, index<N>>(body, index_in(domain, linear));
}

template <class Body, int D0, int D1, int D2> __attribute__((global)) void each_tile(const Body body) {
    typedef tiled_index<D0, D1, D2> Index;
    const int N = Index::rank;
    const int threads[] = {__nvvm_read_ptx_sreg_tid_z(), __nvvm_read_ptx_sreg_tid_y(), __nvvm_read_ptx_sreg_tid_x()};
    const int blocks[] = {__nvvm_read_ptx_sreg_ctaid_z(), __nvvm_read_ptx_sreg_ctaid_y(), __nvvm_read_ptx_sreg_ctaid_x()};
    const index<N> local(threads + 3 - N), tile(blocks + 3 - N);
    index<N> origin;
    __AMP_EACH_AXIS origin[axis] = tile[axis] * Index::get_tile_extent()[axis];
    unseen<Body, Index>(body, Index(local, tile, origin));
}

template <class Body> void launch(const char *kernel, const unsigned grid[3], const unsigned block[3], const Body &body, const void *domain) {
    alignas(Body) alignas(void *) char copy[sizeof(Body)], bytes[sizeof(Body)];
    staging memory(copy, bytes, sizeof(Body));
    staging::current = &memory;
    Body *const copied = new (copy) Body(body);
    staging::current = nullptr;
    memory.copy_in();
    copied->~Body();
    const void *const arguments[] = {bytes, domain};
    const int error = __lanewiseLaunch(kernel, grid, block, arguments);
    memory.copy_out();
    // Direct3D reads zero out of bounds and drops such writes, so a program goes on after one: lanewise reports it.
    const int illegal_address = 700, misaligned_address = 716;
    if (error != 0 && error != illegal_address && error != misaligned_address) {
        throw accelerator_view_removed("a kernel did not finish", error);
    }
}

template <int N> void check_domain(const extent<N> &domain) {
    __AMP_EACH_AXIS if (domain[axis] <= 0) throw invalid_compute_domain("every length of a compute domain must be positive");
}

} // namespace detail

// The device's pass needs only to instantiate the kernel, and the host's only its name.
#ifdef __CUDA_ARCH__
#define __AMP_KERNEL_NAME(...) (static_cast<void>(&__VA_ARGS__), "")
#else
#define __AMP_KERNEL_NAME(...) __builtin_get_device_side_mangled_name(__VA_ARGS__)
#endif

template <int N, class Body> void parallel_for_each(const extent<N> &domain, const Body &body) {
    detail::check_domain(domain);
    const unsigned block[] = {std::min(domain.size(), detail::threads_per_block), 1, 1};
    const unsigned grid[] = {(domain.size() - 1) / block[0] + 1, 1, 1};
    detail::launch(__AMP_KERNEL_NAME(detail::each_index<Body, N>), grid, block, body, &domain);
}

template <int D0, int D1, int D2, class Body> void parallel_for_each(const tiled_extent<D0, D1, D2> &domain, const Body &body) {
    const int N = tiled_extent<D0, D1, D2>::rank;
    static_assert(D0 * (D1 ? D1 : 1) * (D2 ? D2 : 1) <= 1024, "a tile has at most 1024 threads");
    detail::check_domain(domain);
    if (domain.truncate() != domain) throw invalid_compute_domain("a compute domain must be a whole number of tiles: use pad() or truncate()");
    unsigned grid[] = {1, 1, 1}, block[] = {1, 1, 1};
    __AMP_EACH_AXIS {
        block[N - 1 - axis] = domain.get_tile_extent()[axis];
        grid[N - 1 - axis] = domain[axis] / block[N - 1 - axis];
    }
    detail::launch(__AMP_KERNEL_NAME(detail::each_tile<Body, D0, D1, D2>), grid, block, body, nullptr);
}

template <class Domain, class Body> void parallel_for_each(const accelerator_view &, const Domain &domain, const Body &body) {
    parallel_for_each(domain, body);
}

} // namespace Concurrency
