#include <cassert>
#include <cstdio>
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL 0xffffffffu

__global__ void reconverges(int *out) {
    int steps = 0;
    for (int n = T + 1; n != 1; steps++) {
        if (n % 2) { n = 3 * n + 1; continue; }
        n /= 2;
    }
    out[T] = __activemask() == ALL ? steps : -1;
}
__device__ __noinline__ int neighbour(int value) { return __shfl_xor_sync(ALL, value, 1); }
__global__ void shuffle_from_two_call_sites(int *out) {
    if (T % 2) out[T] = neighbour(100 + T); else out[T] = neighbour(200 + T);
}
__global__ void barrier_reductions(int *out) {
    if (T >= 70) return;
    out[T] = __syncthreads_count(T % 2) + 100 * __syncthreads_and(T < 70) + 1000 * __syncthreads_or(T == 69);
}
__device__ int fibonacci(int n) {
    int known[2] = {0, 1};
    return n < 2 ? known[n] : fibonacci(n - 1) + fibonacci(n - 2);
}
struct Shape { __device__ virtual int area(int side) const = 0; };
struct Square : Shape { __device__ int area(int side) const override { return side * side; } };
struct Spiral : Shape { __device__ int area(int side) const override { return fibonacci(side); } };
__global__ void virtual_calls_and_recursion(int *out) {
    Square square;
    Spiral spiral;
    const Shape *shape = T % 2 ? (Shape *)&square : &spiral;
    out[T] = shape->area(T / 2);
}
__global__ void consumer_runs_first(int *out) {
    if (T == 63) {
        unsigned value = 0;
        for (int i = 0; i < 1000000; i++) value += 3;
        atomicExch(out, value);
    }
    while (atomicAdd(out, 0) == 0) {}
    out[1 + T] = 1;
}
__global__ void tickets(int *out) { out[1 + G] = atomicAdd(out, 1); }
__global__ void float_sum(int *out) { atomicAdd((float *)out, 1.0f / (1 + G)); }
__global__ void chain(int *out) {
    volatile int *cells = out;
    while (blockIdx.x > 0 && cells[blockIdx.x - 1] == 0) {}
    __threadfence();
    if (T == 0) cells[blockIdx.x] = blockIdx.x ? cells[blockIdx.x - 1] + 1 : 1;
}
__global__ void hang(int *out) {
    out[G] = 1;
    for (unsigned i = 1; blockIdx.x >= 2 && i != 0; i += 2) {}
}
__global__ void prints(int *out) {
    for (int i = 0; i < 2; i++) printf("%d.%d %s %.1f;", blockIdx.x, i, "of", 0.5);
}
__global__ void late_fault(int *out) {
    for (int i = 0; i < 8; i++) assert(G != 200 || i != 5);
}
__global__ void surface(int *out) { out[T] = surf1Dread<int>(1, T); }
template <class F> __device__ void evaluate(F x, F *out) {
    F results[] = {sin(x), cos(x * 1e6f), exp(x), log(x), pow(x, F(1.7)), cbrt(x), atan2(x, F(2)), erf(x), tgamma(x), fmod(x * 99, F(7)), rsqrt(x), tanh(x)};
    for (F result : results) *out++ = result;
}
__global__ void library_maths(int *out) {
    evaluate((T + 1) / 4.0f, (float *)out + 12 * T);
    evaluate((T + 1) / 4.0, (double *)(out + 12 * 32) + 12 * T);
}
__global__ void stride_stuck_at_zero(int *out) {
    __shared__ int tile[64];
    tile[T] = 1;
    __syncthreads();
    for (int stride = 32; stride >= 0; stride /= 2) {
        if (T < stride) tile[T] += tile[T + stride];
        __syncthreads();
    }
}
__global__ void counts_only_in_memory(int *out) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    while (__syncthreads_or(T == 0 && ++count < 10000)) {}
    while (__syncthreads_or(T == 0 && ++*out < 10000)) {}
}
__device__ int triangle(int n) {
    int *first = (int *)alloca(4 * n), *second = (int *)alloca(4 * n), sum = 0;
    for (int i = 0; i < n; i++) first[i] = i, second[i] = 1;
    for (int i = 0; i < n; i++) sum += first[i] + second[i];
    return sum;
}
__global__ void on_the_stack(int *out) { out[T] = triangle(T); }
__device__ int presets[2] = {3, 4};
__global__ void reads_presets(int *out) { out[T] = presets[T]; }
__global__ void forgotten_increment(int *out) {
    for (int tile = 0; tile < 4;) {
        out[T] += 1;
        __syncthreads();
    }
}
__global__ void slow_to_steer(int *out) {
    __shared__ int is_done;
    for (int passes = 0;; passes++) {
        if (T == 0) is_done = passes / 20000;
        __syncthreads();
        if (is_done) break;
        __syncthreads();
    }
    out[T] = 20001;
}

__device__ int next_slot(int slot) { return (slot + 1) % 1999; }

__global__ void probes_a_full_table(int *out) {
    int slot = threadIdx.x, probes = 0;
    while (out[slot] != 7) slot = next_slot(slot), probes++;
    out[2000] = probes;
}

__global__ void long_but_finite(int *out) {
    int passes = 0;
    while (passes < 5000000) passes++;
    out[threadIdx.x] = passes;
}
