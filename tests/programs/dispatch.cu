// Tables of functions, and objects with virtual functions that one kernel makes in the host's allocation for the next.
#include <new>

#include "check.h"

struct Tariff {
    __device__ virtual int cost(int units) const { return units; }
};
struct Peak : Tariff {
    __device__ int cost(int units) const override { return 3 * units; }
};

typedef int (*Operation)(int);
__device__ int twice(int value) { return 2 * value; }
__device__ int negate(int value) { return -value; }
__device__ Operation operations[] = {twice, negate};

__global__ void construct(Peak *room) { new (room) Peak; }
__global__ void charge(int *out, const Tariff *tariff, Operation then) { *out = then(tariff->cost(7)); }

int main()
{
    Peak *room;
    int *out;
    Operation second;
    CHECK(cudaMalloc(&room, sizeof(Peak)) || cudaMallocManaged(&out, sizeof *out));
    CHECK(cudaMemcpyFromSymbol(&second, operations, sizeof second, sizeof second));
    construct<<<1, 1>>>(room);
    charge<<<1, 1>>>(out, room, second);
    CHECK(cudaDeviceSynchronize());
    expect("calls through pointers", *out == -21);
}
