// Each kernel has a bug unless `fixed` is set. A comment names the fault that its line must be blamed for.
#include <cassert>
#include <cuda/atomic>
#define T threadIdx.x
#define ALL 0xffffffffu

__global__ void between_warps(int *out, bool fixed) {
    __shared__ int tile[64];
    tile[T] = T; // race
    if (fixed) __syncthreads();
    out[T] = tile[63 - T] + 1; // race
}
__global__ void inside_a_warp(int *out, bool fixed) {
    __shared__ int tile[64];
    tile[T] = T; // race
    if (fixed) __syncwarp();
    out[T] = tile[T ^ 1]; // race
}
__global__ void sync_of_the_wrong_lanes(int *out, bool fixed) {
    __shared__ int tile[64];
    tile[T] = T; // race
    __syncwarp(0xffu << (T & 24));
    out[T] = tile[T ^ (fixed ? 4 : 8)]; // race
}
__global__ void write_after_reads(int *out, bool fixed) {
    __shared__ int value;
    if (T == 0) value = 1;
    __syncthreads();
    out[T] = value; // race
    if (fixed) __syncthreads(); else __syncwarp();
    if (T == 63) value = 2; // race
}
__global__ void neighbouring_bytes(int *out, bool fixed) {
    char *bytes = (char *)out;
    bytes[fixed ? T : T / 2] = T; // race
}
__global__ void word_over_bytes(int *out, bool fixed) {
    if (T == 0) out[0] = 1; // race
    if (T == 40) ((char *)out)[fixed ? 4 : 3] = 2; // race
}
__global__ void read_of_a_counter(int *out, bool fixed) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    atomicAdd(&count, 1); // race
    if (fixed) __syncthreads();
    out[T] = count; // race
}
__global__ void flag_without_a_fence(int *out, bool fixed) {
    if (T == 40) {
        out[1] = 7; // race
        if (fixed) __threadfence();
        atomicExch(out, 1);
    } else if (T == 0) {
        while (atomicAdd(out, 0) == 0) {}
        out[2] = out[1]; // race
    }
}
__global__ void relaxed_flag(int *out, bool fixed) {
    cuda::atomic_ref<int, cuda::thread_scope_block> flag(out[0]);
    if (T == 40) {
        out[1] = 7;
        if (fixed) flag.store(1, cuda::memory_order_release); else flag.store(1, cuda::memory_order_relaxed);
    } else if (T == 0) {
        while (flag.load(cuda::memory_order_acquire) == 0) {}
        out[2] = out[1]; // race
    }
}
__global__ void named_barrier(int *out, bool fixed) {
    __shared__ int tile[32];
    if (T < 32) {
        if (fixed) tile[T] = T;
        asm volatile("bar.arrive 1, 64;");
        if (!fixed) tile[T] = T; // race
    } else if (T < 64) {
        asm volatile("bar.sync 1, 64;");
        out[T] = tile[T - 32]; // race
    }
}
__global__ void same_value(int *out, bool fixed) {
    if (!fixed || T == 0) out[0] = 1; // possible-race
}
__global__ void volatile_pair(int *out, bool fixed) {
    volatile int *cells = out;
    cells[T] = T; // possible-race
    if (fixed) __syncwarp();
    out[64 + T] = cells[T ^ 1]; // possible-race
}
__global__ void between_blocks(int *out, bool fixed) {
    if (T == 0) out[blockIdx.x + (fixed ? 64 : 1)] = out[blockIdx.x] + 1; // race
}
__device__ void put(int **table, int index) { table[index & 1][0] = 5; } // race
__global__ void late_write_through_a_pointer(int *out, bool fixed) {
    int *table[2] = {out + 1, out + (fixed ? 1 : 0)};
    if (blockIdx.x == gridDim.x - 1 && T == 1) put(table, T);
    else assert(out[0] < 100); // race
}
__global__ void last_block_sums(int *out, bool fixed) {
    __shared__ bool is_last;
    if (T == 0) {
        out[2 + blockIdx.x] = blockIdx.x; // race
        if (fixed) __threadfence();
        is_last = atomicAdd(out, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && T < gridDim.x) atomicAdd(out + 1, out[2 + T]); // race
}
__global__ void counters_cleared_with_no_barrier(int *out, bool fixed) {
    __shared__ int counts[8];
    if (T < 8) counts[T] = 0;
    if (fixed) __syncthreads();
    atomicAdd(&counts[T % 8], 1); // race
}
__global__ void read_behind_a_volatile_read(int *out, bool fixed) {
    if (T == 0) out[1] = out[0] + *(volatile int *)out;
    if (fixed) __syncthreads();
    if (T == 40) atomicAdd(out, 1); // race
}
__global__ void unwritten_result(int *out, bool fixed) {
    int best;
    if (fixed || T > 3) best = T;
    out[T] = best; // unwritten-output
}
__global__ void unwritten_shared(int *out, bool fixed) {
    __shared__ int tile[65];
    tile[T] = T;
    if (fixed && T == 0) tile[64] = 0;
    __syncthreads();
    int next = tile[T + 1];
    out[T] = next * 2; // uninitialized
}
__global__ void unwritten_variable(int *out, bool fixed) {
    int sum;
    if (fixed || T != 5) sum = 0;
    for (int i = 0; i < 3; i++) sum += i; // uninitialized
    out[T] = sum;
}
__device__ __noinline__ int pass_on(int value) { return value; }
__global__ void unwritten_index(int *out, bool fixed) {
    int picks[4];
    for (int i = 0; i < (fixed ? 4 : 3); i++) picks[i] = T;
    int pick = pass_on(picks[T % 4]);
    if (pick > 0) out[T] = 1; // uninitialized
}
struct Record { char tag; int value; unsigned low : 3, high : 5; float unused; };
__device__ __noinline__ Record relay(Record record) { return record; }
__global__ void unwritten_bitfield(int *out, bool fixed) {
    Record record;
    record.tag = 1;
    record.value = T;
    record.low = 2;
    if (fixed) record.high = 9;
    Record copy = relay(record);
    ((Record *)out)[16 + T] = copy;
    out[T] = copy.low + copy.tag;
    out[T] += copy.high; // uninitialized
}
__global__ void unwritten_through_a_shuffle(int *out, bool fixed) {
    __shared__ int partial[32];
    if (T < 4) partial[T] = T;
    __syncthreads();
    int sum = partial[T % 32];
    for (int gap = fixed ? 2 : 4; gap > 0; gap /= 2) sum += __shfl_down_sync(ALL, sum, gap); // uninitialized
    if (T == 0) out[0] = sum;
}
__global__ void unwritten_accumulator(int *out, bool fixed) {
    int *cell = (int *)malloc(4);
    if (fixed) *cell = 0;
    atomicAdd(cell, 1); // uninitialized
    free(cell);
}
__device__ void wait() { __syncthreads(); }
__global__ void barriers_in_branches(int *out, bool fixed) {
    if (T >= 60) return;
    if (fixed) {
        if (T < 32) wait(); else wait();
    } else if (T < 32) {
        __syncthreads(); // divergent-barrier
    } else {
        __syncthreads();
    }
}
__global__ void lane_outside_its_mask(int *out, bool fixed) {
    out[T] = __ballot_sync(fixed ? ALL : 0xffff, T & 1); // bad-warp-mask
}
__global__ void mask_names_absent_lanes(int *out, bool fixed) {
    if (T % 32 < 16) out[T] = __any_sync(fixed ? 0xffff : ALL, T & 1); // bad-warp-mask
    __syncthreads();
}
__global__ void shuffle_from_an_absent_lane(int *out, bool fixed) {
    if (T % 32 >= 16) return;
    int above = __shfl_down_sync(0xffff, (int)T, 1); // bad-warp-mask
    if (!fixed || T % 32 < 15) out[T] = above;
}
__global__ void crossed_barriers(int *out, bool fixed) {
    if (T < 32 || fixed) asm volatile("bar.sync 1, 64;"); // deadlock
    else asm volatile("bar.sync 2, 64;");
}
__global__ void made_nan(int *out, bool fixed) {
    float zero = out[T], divisor = fixed ? 1 : zero;
    float ratio = zero / divisor; // nan
    out[T] = __float_as_int(ratio + 1);
}
__global__ void past_a_shared_array(int *out, bool fixed) {
    __shared__ int first[64], second[64];
    second[T] = 0;
    first[T + !fixed] = 1; // out-of-bounds
}
__global__ void past_a_local_array(int *out, bool fixed) {
    int own[4], other[4] = {};
    own[T % (fixed ? 4 : 5)] = other[T % 4]; // out-of-bounds
}
__device__ void clear(int *cells, int n) { for (int i = 0; i < n; i++) cells[i] = 0; } // out-of-bounds
__device__ void clear_rest(int *cells, int n) { clear(cells + 1, n - 1); }
__device__ int sum_back(const int *first, const int *end) { int sum = 0; while (end != first) sum += *--end; return sum; }
__global__ void past_a_callers_array(int *out, bool fixed) {
    int small[2] = {}, large[6] = {};
    clear_rest(large, 6);
    clear_rest(small, fixed ? 2 : 3);
    out[T] = sum_back(small, small + 2) + sum_back(large, large + 6);
}
struct Row { int cells[3]; __device__ int &operator[](int i) { return cells[i]; } };
__global__ void through_a_returned_reference(int *out, bool fixed) {
    Row first = {}, second = {};
    second[2] = 1;
    first[fixed ? 2 : 3] = second[0]; // out-of-bounds
}
__device__ int descend(int *cells, int n) { return n == 0 ? 0 : cells[n - 1] + descend(cells, n - 1); } // out-of-bounds
__global__ void past_an_array_in_recursion(int *out, bool fixed) {
    int first[3] = {}, second[3] = {};
    out[T] = descend(first, fixed ? 3 : 4) + descend(second, 3);
}
__constant__ int limits[2];
__global__ void write_to_a_constant(int *out, bool fixed) {
    *(fixed ? out + T : (int *)limits) = 1; // out-of-bounds
}
__global__ void after_free(int *out, bool fixed) {
    int *cell = (int *)malloc(4);
    if (!fixed) free(cell);
    *cell = 1; // out-of-bounds
}
__global__ void freed_twice(int *out, bool fixed) {
    void *cell = malloc(4);
    free(cell);
    free(fixed ? nullptr : cell); // bad-free
}
__global__ void odd_address(int *out, bool fixed) {
    *(long long *)(out + 2 * T + !fixed) = 1; // misaligned
}
__device__ int descend(int depth, int floor) { return depth == floor ? 0 : 1 + descend(depth + 1, floor); } // stack-overflow
__global__ void endless_recursion(int *out, bool fixed) {
    out[T] = descend(0, fixed ? 100 : -1);
}
__global__ void null_function(int *out, bool fixed) {
    int (*function)(int) = fixed ? pass_on : nullptr;
    out[T] = function(1); // trap
}
__global__ void flag_that_never_comes(int *out, bool fixed) {
    if (fixed && T == 63) atomicExch(out, 1);
    while (*(volatile int *)out == 0) {} // step-limit
}
__global__ void made_infinity(int *out, bool fixed) {
    out[T] = isinf(expf(fixed ? 1.0f : 100.0f + T)); // infinity
}
__global__ void half_from_a_large_float(int *out, bool fixed) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(fixed ? 1.0f : 70000.0f)); // infinity
    out[T] = bits;
}
__global__ void quotient_of_zero(int *out, bool fixed) {
    out[T] = 100 / int(T + fixed); // division-by-zero
}
struct Bucket { int keys[4]; int count; int spare[3]; };
__global__ void past_a_member(int *out, bool fixed) {
    Bucket *buckets = (Bucket *)out;
    for (int i = 0; i < 5 - fixed; ++i) buckets[T].keys[i] = i; // member-overrun
}
__device__ int fill_frames(int depth) {
    int frame[64];
    for (int i = 0; i < 64; ++i) frame[i] = i * depth;
    return depth ? frame[fill_frames(depth - 1) & 63] : 0; // deep-stack
}
__global__ void deep_frames(int *out, bool fixed) {
    out[T] = fill_frames(fixed ? 2 : 12);
}
