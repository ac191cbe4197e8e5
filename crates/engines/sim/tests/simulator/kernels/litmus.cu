// One kernel for each rule of CUDA's memory model. Each breaks its rule unless `fixed` is set.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/ptx>
#include <cuda_pipeline.h>
namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;
#define T threadIdx.x
#define B blockIdx.x
#define ALL 0xffffffffu
#define PAIRS __cluster_dims__(2, 1, 1)
using BlockFlag = cuda::atomic_ref<int, cuda::thread_scope_block>;
using DeviceFlag = cuda::atomic_ref<int, cuda::thread_scope_device>;

__global__ void shuffle_orders_nothing(int *out, bool fixed) {
    __shared__ int tile[64];
    tile[T] = T; // race
    int other = __shfl_xor_sync(ALL, T, 1);
    if (fixed) __syncwarp();
    out[T] = tile[other]; // race
}
__global__ void vote_orders_nothing(int *out, bool fixed) {
    __shared__ int tile[64];
    tile[T] = T; // race
    bool all = __all_sync(ALL, true);
    if (fixed) __syncwarp();
    out[T] = tile[T ^ all]; // race
}
__global__ void atomic_of_block_scope(int *out, bool fixed) {
    if (fixed) atomicAdd(out, 1); else atomicAdd_block(out, 1); // race
}
__global__ void one_side_of_block_scope(int *out, bool fixed) {
    if (fixed || B == 0) atomicAdd(out, 1); else atomicAdd_block(out, 1); // race
}
__global__ void fence_of_block_scope(int *out, bool fixed) {
    if (T == 0 && B == 0) {
        out[1] = 7; // race
        if (fixed) __threadfence(); else __threadfence_block();
        atomicExch(out, 1);
    } else if (T == 0 && B == 1) {
        while (atomicAdd(out, 0) == 0) {}
        __threadfence();
        out[2] = out[1]; // race
    }
}
__global__ void release_of_block_scope(int *out, bool fixed) {
    if (T == 0 && B == 0) {
        out[1] = 7; // race
        if (fixed) DeviceFlag(out[0]).store(1, cuda::memory_order_release); // race
        else BlockFlag(out[0]).store(1, cuda::memory_order_release); // race
    } else if (T == 0 && B == 1) {
        while (DeviceFlag(out[0]).load(cuda::memory_order_acquire) == 0) {} // race
        out[2] = out[1]; // race
    }
}
__global__ void copy_never_committed(int *out, bool fixed) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[T], &out[T], 4);
    if (fixed) __pipeline_commit();
    __pipeline_wait_prior(0);
    out[64 + T] = tile[T]; // in-flight
}
__global__ void wait_for_too_few_groups(int *out, bool fixed) {
    __shared__ int tiles[2][64];
    for (int stage = 0; stage < 2; ++stage) {
        __pipeline_memcpy_async(&tiles[stage][T], &out[64 * stage + T], 4);
        __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    out[128 + T] = tiles[!fixed][T]; // in-flight
    __pipeline_wait_prior(0);
}
__global__ void barrier_before_the_wait(int *out, bool fixed) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[T], &out[T], 4);
    __pipeline_commit();
    __syncthreads();
    __pipeline_wait_prior(0);
    if (fixed) __syncthreads();
    out[64 + T] = tile[63 - T]; // in-flight
}
__global__ void source_changed_in_flight(int *out, bool fixed) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[T], &out[T], 4);
    __pipeline_commit();
    if (fixed) __pipeline_wait_prior(0);
    out[T] = 1; // in-flight
    __pipeline_wait_prior(0);
}
__global__ void pipeline_object(int *out, bool fixed) {
    __shared__ int tile[64];
    auto pipe = cuda::make_pipeline();
    pipe.producer_acquire();
    cuda::memcpy_async(&tile[T], &out[T], sizeof(int), pipe);
    pipe.producer_commit();
    if (fixed) pipe.consumer_wait();
    out[64 + T] = tile[T]; // in-flight
    pipe.consumer_release();
}
__global__ void group_copy(int *out, bool fixed) {
    __shared__ alignas(16) int tile[64];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, tile, out, sizeof tile);
    if (fixed) cg::wait(block); else block.sync();
    out[64 + T] = tile[63 - T]; // in-flight
}
__global__ void copy_on_a_barrier(int *out, bool fixed) {
    __shared__ alignas(16) int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    auto block = cg::this_thread_block();
    if (T == 0) init(&arrived, 64);
    block.sync();
    cuda::memcpy_async(block, tile, out, cuda::aligned_size_t<16>(sizeof tile), arrived);
    if (fixed) arrived.arrive_and_wait(); else block.sync();
    out[64 + T] = tile[63 - T]; // in-flight
}
__global__ void bulk_store_reused(int *out, bool fixed) {
    __shared__ alignas(16) int tile[64];
    tile[T] = T;
    ptx::fence_proxy_async(ptx::space_shared);
    __syncthreads();
    if (T == 0) {
        ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out, tile, sizeof tile);
        ptx::cp_async_bulk_commit_group();
        if (fixed) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
    }
    __syncthreads();
    tile[T] = 0; // in-flight
}
__global__ void PAIRS peer_with_a_block_barrier(int *out, bool fixed) {
    __shared__ int tile[64];
    auto cluster = cg::this_cluster();
    cluster.sync();
    tile[T] = T; // race
    if (fixed) cluster.sync(); else __syncthreads();
    out[B * 64 + T] = *cluster.map_shared_rank(&tile[T], cluster.block_rank() ^ 1); // race
    cluster.sync();
}
__global__ void PAIRS peer_that_has_ended(int *out, bool fixed) {
    __shared__ int tile[64];
    auto cluster = cg::this_cluster();
    tile[T] = T;
    cluster.sync();
    out[B * 64 + T] = *cluster.map_shared_rank(&tile[T], cluster.block_rank() ^ 1); // peer-gone
    if (fixed) cluster.sync();
}
__global__ void product_reading_a_tile(int *out, bool fixed) {
    __shared__ alignas(128) int tile[512];
    for (int i = T; i < 512; i += 128) tile[i] = 0;
    ptx::fence_proxy_async(ptx::space_shared);
    __syncthreads();
    float d[4] = {};
    uint64_t descriptor = __cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor) : "memory");
    if (fixed) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    __syncthreads();
    tile[T] = 1; // in-flight
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    out[T] = d[0];
}
