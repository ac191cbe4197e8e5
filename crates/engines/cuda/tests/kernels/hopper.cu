#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/ptx>
namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;
#define T threadIdx.x

//@ gather_in_first: ; grid = [8]; block = [64]; cluster = [4]; args.out = { len = 8, fill = 0 }
__global__ void gather_in_first(int *out) {
    __shared__ int ranks[4];
    auto cluster = cg::this_cluster();
    cluster.sync();
    if (T == 0) *cluster.map_shared_rank(&ranks[cluster.block_rank()], 0) = blockIdx.x * 10;
    cluster.sync();
    if (cluster.block_rank() == 0 && T < 4) out[blockIdx.x + T] = ranks[T];
}

//@ past_a_peer: OutOfBounds; grid = [2]; block = [32]; cluster = [2]; args.out = { len = 64, fill = 0 }
__global__ void past_a_peer(int *out) {
    __shared__ int tile[32];
    auto cluster = cg::this_cluster();
    tile[T] = T;
    cluster.sync();
    out[blockIdx.x * 32 + T] = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[T == 5 ? 100000 : T];
    cluster.sync();
}

//@ swizzled_box: ; grid = [2]; block = [128]; [args]; out = { len = 256 }; map = { tensor = { len = 400, iota = 1 }, type = "float32", dims = [20, 20], box = [16, 8], swizzle = 64 }
__global__ void swizzled_box(float *out, const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(1024) float tile[128];
    __shared__ uint64_t arrived;
    if (T == 0) {
        ptx::mbarrier_init(&arrived, 1);
        ptx::fence_proxy_async(ptx::space_shared);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrived, sizeof tile);
        int32_t corner[2] = {int(blockIdx.x) * 16, 15};
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, corner, &arrived);
    }
    __syncthreads();
    while (!ptx::mbarrier_try_wait_parity(&arrived, 0)) {}
    out[blockIdx.x * 128 + T] = tile[T];
}

//@ both_roles: ; block = [256]; options = ["-arch=sm_90a"]; args.out = { len = 256 }
__global__ void __launch_bounds__(256, 2) both_roles(int *out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    if (T < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
#endif
    out[T] = T / 128;
}
