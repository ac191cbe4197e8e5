#include <curand_kernel.h>
#include <math.h>
#include <nvtx3/nvToolsExt.h>

#include "check.h"

constexpr int THREADS = 256, DRAWS = 64;

__global__ void seed(curandState *states) { curand_init(7, threadIdx.x, 0, &states[threadIdx.x]); }

__global__ void draw(curandState *states, int *inside, float *squares)
{
    curandState state = states[threadIdx.x];
    curandStatePhilox4_32_10_t other;
    curand_init(7, threadIdx.x, 0, &other);
    for (int i = 0; i < DRAWS; i++) {
        float x = curand_uniform(&state), y = curand_uniform(&state), z = curand_normal(&other);
        if (x * x + y * y < 1) atomicAdd(inside, 1);
        atomicAdd(squares, z * z);
    }
    states[threadIdx.x] = state;
}

int main()
{
    curandState *states;
    int *inside;
    float *squares;
    CHECK(cudaMalloc(&states, THREADS * sizeof *states));
    CHECK(cudaMallocManaged(&inside, 4));
    CHECK(cudaMallocManaged(&squares, 4));
    *inside = 0, *squares = 0;
    nvtxRangePushA("drawing");
    seed<<<1, THREADS>>>(states);
    draw<<<1, THREADS>>>(states, inside, squares);
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
    expect("pi", fabs(4.0 * *inside / (THREADS * DRAWS) - M_PI) < 0.05);
    expect("variance", fabs(*squares / (THREADS * DRAWS) - 1) < 0.05);
}
