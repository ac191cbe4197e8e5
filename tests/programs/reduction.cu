#include <numeric>
#include <vector>

#include "check.h"

namespace {

__device__ int total = 5;
__constant__ int weights[2] = {1, 1};

__global__ void add_up(const int *values, int n)
{
    extern __shared__ int partial[];
    int sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += weights[i % 2] * values[i];
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&total, partial[0] + partial[1]);
}

__global__ void take_ticket(int *counter, int *last)
{
    static __device__ int tickets;
    *last = ++tickets + *counter;
}

__global__ void point(int **pointer) { *pointer = &total; }
__global__ void follow(int **pointer, int *out) { *out = **pointer; }

}  // namespace

int main()
{
    std::vector<int> values(1000);
    std::iota(values.begin(), values.end(), 1);
    int *device, *address, result, doubled = 2;
    CHECK(cudaMalloc(&device, 4000));
    CHECK(cudaMemcpy(device, values.data(), 4000, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToSymbol(weights, &doubled, 4, 4));
    add_up<<<3, 64, 8>>>(device, 1000);
    CHECK(cudaMemcpyFromSymbol(&result, total, 4));
    expect("an initializer and an offset", result == 5 + 500500 + 250500);

    CHECK(cudaGetSymbolAddress((void **)&address, total));
    CHECK(cudaMemset(address, 0, 4));
    CHECK(cudaFuncSetAttribute(add_up, cudaFuncAttributeMaxDynamicSharedMemorySize, 60 << 10));
    add_up<<<1, 64, 60 << 10>>>(device, 2);
    CHECK(cudaMemcpy(&result, address, 4, cudaMemcpyDeviceToHost));
    expect("a symbol's address", result == 5);

    for (int i = 0; i < 3; ++i) take_ticket<<<1, 1>>>(address, device);
    CHECK(cudaMemcpy(&result, device, 4, cudaMemcpyDeviceToHost));
    expect("a static variable", result == 8);

    CHECK(cudaMemcpyToSymbol(total, &doubled, 4));
    point<<<1, 1>>>((int **)device + 1);
    follow<<<1, 1>>>((int **)device + 1, device);
    CHECK(cudaMemcpy(&result, device, 4, cudaMemcpyDeviceToHost));
    expect("an address that a kernel took", result == 2);
}
