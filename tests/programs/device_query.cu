#include "check.h"

__global__ void __launch_bounds__(128) bounded(int *out)
{
    __shared__ int staged[128];
    staged[threadIdx.x] = __CUDA_ARCH_LIST__;
    *out = staged[0];
}

int main()
{
    int count, lanes, depth, version, blocks, grid, block;
    cudaDeviceProp device;
    CHECK(cudaGetDeviceCount(&count));
    CHECK(cudaSetDevice(count - 1));
    CHECK(cudaGetDeviceProperties(&device, 0));
    CHECK(cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, 0));
    CHECK(cudaDeviceGetAttribute(&depth, cudaDevAttrMaxBlockDimZ, 0));
    CHECK(cudaRuntimeGetVersion(&version));
    expect("limits", lanes == 32 && depth == 64 && device.maxThreadsPerBlock == 1024 && version == CUDART_VERSION);

    size_t before, after, total;
    int *buffer;
    CHECK(cudaMemGetInfo(&before, &total));
    CHECK(cudaMalloc(&buffer, 64 << 20));
    CHECK(cudaMemGetInfo(&after, &total));
    cudaPointerAttributes where;
    CHECK(cudaPointerGetAttributes(&where, buffer + 5));
    expect("memory", before - after >= 64 << 20 && where.type == cudaMemoryTypeDevice);

    cudaFuncAttributes kernel;
    CHECK(cudaFuncGetAttributes(&kernel, bounded));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 128, 0));
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
    expect("occupancy", kernel.maxThreadsPerBlock == 128 && kernel.sharedSizeBytes == 512 && blocks > 1 && block == 128);
    CHECK(cudaDeviceReset());
}
