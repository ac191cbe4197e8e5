#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "check.h"

namespace cg = cooperative_groups;

__global__ void count_odd(int *counts)
{
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
    int odd = cg::reduce(tile, int(block.thread_rank() % 2), cg::plus<int>());
    if (tile.thread_rank() == 0) atomicAdd(counts, odd);
    if (block.thread_rank() == 0 && blockIdx.x == 0) printf("the kernel's line comes second ok\n");
}

__global__ void reverse(int *numbers)
{
    cg::grid_group grid = cg::this_grid();
    numbers[grid.thread_rank()] = grid.thread_rank();
    grid.sync();
    int opposite = numbers[grid.size() - 1 - grid.thread_rank()];
    grid.sync();
    numbers[grid.thread_rank()] = opposite;
}

int main()
{
    int *counts;
    CHECK(cudaMallocManaged(&counts, 4));
    *counts = 0;
    cudaLaunchConfig_t how = {dim3(2), dim3(64)};
    CHECK(cudaLaunchKernelEx(&how, count_odd, counts));
    expect("the host's line comes first", true);
    CHECK(cudaDeviceSynchronize());
    expect("tiles", *counts == 64);

    int *numbers;
    CHECK(cudaMallocManaged(&numbers, 128 * sizeof(int)));
    void *arguments[] = {&numbers};
    CHECK(cudaLaunchCooperativeKernel((void *)reverse, 4, 32, arguments));
    CHECK(cudaDeviceSynchronize());
    expect("the whole grid", numbers[0] == 127 && numbers[127] == 0);
}
