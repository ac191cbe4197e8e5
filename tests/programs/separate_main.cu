#include "check.h"

extern __device__ int bias;
__device__ int cube(int value);

__global__ void cubes(int *out) { out[threadIdx.x] = cube(threadIdx.x) + bias; }

int main()
{
    int *out;
    CHECK(cudaMallocManaged(&out, 16));
    cubes<<<1, 4>>>(out);
    CHECK(cudaDeviceSynchronize());
    expect("a call into another file", out[3] == 27 + BIAS);
}
