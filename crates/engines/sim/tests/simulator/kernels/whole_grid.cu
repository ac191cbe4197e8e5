// Kernels whose blocks wait for one another.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// Turns the array round five times.
__global__ void reverses(int *out) {
    cg::grid_group grid = cg::this_grid();
    int rank = grid.thread_rank();
    out[rank] = rank;
    for (int turn = 0; turn < 5; turn++) {
        grid.sync();
        int opposite = out[grid.size() - 1 - rank];
        grid.sync();
        out[rank] = opposite + 1;
    }
}

// The last block reads for a long time without writing, which is no spin.
__global__ void slow_reader(int *out) {
    int sum = 0;
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
        for (int i = 0; i < 20000; i++) sum += 1 + ((volatile int *)out)[100];
        out[1] = sum;
    }
    cg::this_grid().sync();
    if (cg::this_grid().thread_rank() == 0) out[0] = out[1];
}

__global__ void block_leaves_early(int *out) {
    cg::this_grid().sync();
    if (blockIdx.x == 2) return;
    cg::this_grid().sync(); // hangs
}

__global__ void races_before_the_barrier(int *out) {
    if (threadIdx.x == 0) out[0] = blockIdx.x; // races
    cg::this_grid().sync();
}

__global__ void overruns_after_the_barrier(int *out) {
    cg::this_grid().sync();
    out[blockIdx.x == 1 ? 1 << 20 : cg::this_grid().thread_rank()] = 1;
}
