//@ groups: ; block = [64]; grid = [2]; args.out = { len = 128 }
//@ wide_tiles: ; block = [128]; args.out = { len = 128 }
//@ tensor: ; block = [32]; args.in = { len = 192, fill = 1006648320 }; args.out = { len = 128 }
//@ pipeline: ; block = [64]; grid = [2]; args.in = { len = 512, iota = 1 }; args.out = { len = 128 }
//@ named_barriers: ; block = [64]; args.out = { len = 64 }
//@ parted_barrier: ; block = [64]; args.out = { len = 64 }
//@ deadlock: Deadlock; block = [64]; grid = [4]; args.out = { len = 64 }
//@ whole_grid: ; block = [32]; grid = [4]; args.in = { len = 128 }; args.out = { len = 128 }
//@ grid_ranks: ; block = [32]; grid = [9000]; args.out = { len = 288000 }
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

__global__ void groups(int *out) {
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
  int t = block.thread_rank();
  int sum = cg::reduce(tile, t, cg::plus<int>());
  block.sync();
  int votes = tile.ballot(t % 3 == 0) + __syncthreads_count(t % 2) + __match_any_sync(~0u, t % 32 / 8);
  out[blockIdx.x * blockDim.x + t] = sum + tile.shfl_up(t, 1) + votes;
}

__global__ void wide_tiles(int *out) {
  cg::thread_block_tile<64> tile = cg::tiled_partition<64>(cg::this_thread_block());
  out[threadIdx.x] = tile.shfl(threadIdx.x, 40);
}

__global__ void tensor(const unsigned *in, float *out) {
  __shared__ __align__(16) unsigned tile[128];
  int lane = threadIdx.x;
  for (int i = lane; i < 128; i += 32) tile[i] = in[i] + (i << 7);
  __syncwarp();
  unsigned a[4], row = __cvta_generic_to_shared(tile + 4 * lane);
  float d[4] = {0, 1, 2, 3};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(row));
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(in[128 + lane]), "r"(in[160 + lane]));
  for (int k = 0; k < 4; k++) out[4 * lane + k] = d[k];
}

__global__ void pipeline(const int *in, int *out) {
  __shared__ __align__(16) int tile[256];
  __shared__ unsigned long long barrier;
  int t = threadIdx.x;
  unsigned address = __cvta_generic_to_shared(&barrier), is_open = 0;
  unsigned long long phase;
  if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address), "r"(blockDim.x));
  __syncthreads();
  __pipeline_memcpy_async(tile + 4 * t, in + 256 * blockIdx.x + 4 * t, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(phase) : "r"(address) : "memory");
  while (!is_open) {
    asm volatile("{\n.reg .pred p;\nmbarrier.test_wait.shared.b64 p, [%1], %2;\nselp.u32 %0, 1, 0, p;\n}"
                 : "=r"(is_open) : "r"(address), "l"(phase) : "memory");
  }
  out[blockIdx.x * blockDim.x + t] = tile[255 - t];
}

__global__ void named_barriers(int *out) {
  __shared__ int tile[32];
  int t = threadIdx.x;
  if (t < 32) {
    tile[t] = t * t;
    asm volatile("bar.arrive %0, %1;" ::"r"(1), "r"(blockDim.x) : "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[t] = tile[63 - t];
  }
}

__global__ void parted_barrier(int *out) {
  if (threadIdx.x % 2) {
    __syncthreads();
    out[threadIdx.x] = 1;
  } else {
    out[threadIdx.x] = 2;
    __syncthreads();
  }
}

// Half of a warp waits for the other half in a shuffle, while that waits at a barrier.
__global__ void deadlock(int *out) {
  int value = threadIdx.x;
  if (blockIdx.x == 2 && threadIdx.x < 16) value = __shfl_sync(~0u, value, 3);
  __syncthreads();
  if (blockIdx.x == 0) out[threadIdx.x] = value;
}

__global__ void grid_ranks(int *out) { out[cg::this_grid().thread_rank()] = blockIdx.x; }

__global__ void whole_grid(int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  in[i] = i;
  cg::this_grid().sync();
  out[i] = in[127 - i];
}
