// Correct kernels built on NVIDIA's libraries, for blocks of 128 threads.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>
namespace cg = cooperative_groups;
#define T threadIdx.x
#pragma nv_diag_suppress static_var_with_dynamic_init

__global__ void radix_sort(int *out) {
    using Sort = cub::BlockRadixSort<int, 128, 2>;
    using Store = cub::BlockStore<int, 128, 2, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    __shared__ union { Sort::TempStorage sort; Store::TempStorage store; } storage;
    int keys[2] = {int(T * 2 * 37 % 256), int((T * 2 + 1) * 37 % 256)};
    Sort(storage.sort).Sort(keys);
    __syncthreads();
    Store(storage.store).Store(out, keys);
}
struct Less { __device__ bool operator()(int a, int b) { return a < b; } };
__global__ void merge_sort(int *out) {
    using Sort = cub::BlockMergeSort<int, 128, 2>;
    __shared__ Sort::TempStorage storage;
    int keys[2] = {int(T * 2 * 37 % 256), int((T * 2 + 1) * 37 % 256)};
    Sort(storage).Sort(keys, Less());
    out[2 * T] = keys[0], out[2 * T + 1] = keys[1];
}
__global__ void scan_and_partial_sums(int *out) {
    using Scan = cub::BlockScan<int, 128>;
    using Reduce = cub::BlockReduce<float, 128>;
    using Raking = cub::BlockReduce<int, 128, cub::BLOCK_REDUCE_RAKING>;
    __shared__ Scan::TempStorage scan;
    __shared__ Reduce::TempStorage reduce;
    __shared__ Raking::TempStorage raking;
    int before;
    Scan(scan).ExclusiveSum(1, before);
    float only_some;
    if (T < 50) only_some = 2;
    float sum = Reduce(reduce).Sum(only_some, 50);
    int raked = Raking(raking).Sum(1, 100);
    out[T] = T == 0 ? sum - raked : before;
}
__global__ void histogram(int *out) {
    using Histogram = cub::BlockHistogram<unsigned char, 128, 2, 128, cub::BLOCK_HISTO_SORT>;
    __shared__ Histogram::TempStorage storage;
    __shared__ int bins[128];
    unsigned char samples[2] = {(unsigned char)T, (unsigned char)(127 - T)};
    Histogram(storage).Histogram(samples, bins);
    __syncthreads();
    out[T] = bins[T] - 2 + T;
}
__global__ void groups(int *out) {
    __shared__ int tile[128];
    auto block = cg::this_thread_block();
    auto eight = cg::tiled_partition<8>(block);
    auto wide = cg::tiled_partition<64>(block);
    tile[T] = 1;
    eight.sync();
    int sum = cg::reduce(eight, tile[T ^ 7], cg::plus<int>()) + cg::reduce(wide, 1, cg::plus<int>());
    int rank = cg::exclusive_scan(wide, 1) + T / 64 * 64;
    if (T % 3 == 0) {
        auto active = cg::coalesced_threads();
        rank += cg::reduce(active, 1, cg::plus<int>()) - active.size();
    }
    auto same = cg::labeled_partition(cg::tiled_partition<32>(block), T % 4);
    out[T] = rank + sum - 72 + same.size() - 8;
}
__global__ void arrive_and_wait(int *out) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int tile[128];
    if (T == 0) init(&barrier, 128);
    __syncthreads();
    int own = T;
    for (int round = 0; round < 4; round++) {
        tile[T] = own;
        barrier.arrive_and_wait();
        own = tile[127 - T];
        barrier.wait(barrier.arrive());
    }
    out[T] = own;
}
__global__ void pipeline(int *out) {
    __shared__ int stages[2][128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    out[128 + T] = 127 - T;
    block.sync();
    auto pipe = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int round = 0; round < 4; round++) {
        pipe.producer_acquire();
        cuda::memcpy_async(block, stages[round % 2], out + 128, sizeof stages[0], pipe);
        pipe.producer_commit();
        pipe.consumer_wait();
        sum += stages[round % 2][127 - T];
        pipe.consumer_release();
    }
    block.sync();
    cg::memcpy_async(block, stages[0], out + 128, sizeof stages[0]);
    cg::wait(block);
    out[T] = sum - 3 * stages[0][127 - T];
}
__global__ void copy_on_a_barrier(int *out) {
    __shared__ alignas(16) int tile[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (T == 0) init(&barrier, 128);
    out[128 + T] = 127 - T;
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), tile, out + 128, cuda::aligned_size_t<16>(sizeof tile), barrier);
    barrier.arrive_and_wait();
    out[T] = tile[127 - T];
}
__device__ cuda::binary_semaphore<cuda::thread_scope_device> turn(1);
__device__ double total;
__global__ void locks_and_swaps(int *out) {
    turn.acquire();
    int ticket = out[255]++;
    turn.release();
    out[ticket] = ticket;
    unsigned long long *bits = (unsigned long long *)&total, seen = *bits, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(bits, assumed, __double_as_longlong(__longlong_as_double(assumed) + 1));
    } while (seen != assumed);
    cuda::atomic_ref<float, cuda::thread_scope_device>(*(float *)(out + 254)).fetch_max(T);
    __syncthreads();
    out[T] += total - 128 + *(float *)(out + 254) - 127;
}
__global__ void small_floats(int *out) {
    __half2 pair = __hfma2(__floats2half2_rn(T, 1), __float2half2_rn(2), __float2half2_rn(1));
    __nv_bfloat162 other = __hmax2(__floats2bfloat162_rn(T, -3), __float2bfloat162_rn(0));
    float eight = float(__nv_fp8_e4m3(3.1f)) + float(__nv_fp8_e5m2(3.1f)) + float(hsqrt(__half(16))) + float(hexp2(__half(3)));
    out[T] = __low2float(pair) - __low2float(other) - __high2float(pair) + __high2float(other) + eight - 16;
    out[T] += __vabsdiffu4(0x0105, 0x0401) - 0x0304 + __vaddss2(0x7fff, 1) - 0x7fff + __dp4a(0x0101u, 0x0203u, 0u) - 5;
}
__global__ void tensor_cores(int *out) {
    using namespace nvcuda::wmma;
    __shared__ alignas(32) half numbers[256], identity[256];
    __shared__ alignas(32) float product[256];
    for (int i = T; i < 256; i += 128) numbers[i] = i, identity[i] = i % 17 == 0;
    __syncthreads();
    if (T < 32) {
        fragment<matrix_a, 16, 16, 16, half, col_major> a;
        fragment<matrix_b, 16, 16, 16, half, row_major> b;
        fragment<accumulator, 16, 16, 16, float> c;
        fill_fragment(c, 0);
        load_matrix_sync(a, numbers, 16);
        load_matrix_sync(b, identity, 16);
        mma_sync(c, a, b, c);
        store_matrix_sync(product, c, 16, mem_col_major);
    }
    __syncthreads();
    out[T] = product[T];
}
