//@ untracked: ; block = [64]; grid = [3]; args.out = { len = 192 }; args.at = 3
//@ untracked: OutOfBounds OutOfBounds OutOfBounds OutOfBounds; block = [64]; grid = [3]; args.out = { len = 192 }; args.at = 100000000
//@ overrun: OutOfBounds OutOfBounds OutOfBounds OutOfBounds; block = [32]; grid = [2]; args.out = { len = 64 }; args.at = 8
//@ lent: ; block = [40]; grid = [2]; args.out = { len = 40 }; args.at = 1
//@ lent: OutOfBounds OutOfBounds; block = [40]; grid = [2]; args.out = { len = 40 }; args.at = 2
//@ lent: OutOfBounds OutOfBounds; block = [40]; grid = [2]; args.out = { len = 40 }; args.at = -1
//@ wild: OutOfBounds OutOfBounds OutOfBounds OutOfBounds; block = [40]; args.out = { len = 40 }; args.address = 4096
//@ misaligned: Misaligned Misaligned Misaligned; block = [32]; grid = [40]; args.bytes = { len = 4096, iota = 0 }; args.out = { len = 32 }
//@ write_constant: OutOfBounds; block = [2]; args.out = { len = 2 }
//@ variables: ; block = [8]; args.out = { len = 8 }
//@ big_shared: ; block = [1024]; grid = [2]; shared_bytes = 65536; args.out = { len = 2048 }; args.n = 16384
//@ heap: ; block = [64]; grid = [4]; args.out = { len = 256 }
//@ bad_free: BadFree BadFree; block = [1]; args.out = { len = 1 }
//@ made_nan: Nan Nan Nan; block = [16, 2, 2]; grid = [2, 2, 2]; args.in = { len = 64, iota = 0 }; args.out = { len = 512 }
//@ sampled: ; block = [8]; args.out = { len = 8 }; args.image = { width = 4, height = 2, iota = 0, filter = 'linear' }
//@ on_stack: ; block = [8]; args.out = { len = 8 }
#include <alloca.h>
#include <cuda_fp16.h>

__constant__ int steps[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__device__ int counts[8] = {10, 20, 30};
__device__ int *cursor = counts + 1;
__device__ double scale = 0.5;

// Each pointer goes through an array, where the planner cannot follow it.
__global__ void untracked(int *out, int at) {
  __shared__ int tile[8];
  int own[8];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < 8; k++) own[k] = k * i;
  if (threadIdx.x < 8) tile[threadIdx.x] = 100 + threadIdx.x;
  __syncthreads();
  const int *spaces[4] = {tile, own, counts, steps};
  int first = at < 0;
  int sum = spaces[first][at];
  sum += spaces[first + 1][at];
  sum += spaces[first + 2][at];
  sum += spaces[first + 3][at];
  out[i] = sum;
}

__global__ void overrun(int *out, int at) {
  __shared__ int tile[8], next[32];
  int own[8];
  own[at] = 1;
  next[threadIdx.x] = 5;
  tile[at] = 7;
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i + 1] = next[threadIdx.x] + steps[at];
}

__device__ int bump(int *cells, int at) { return ++cells[at]; }
__device__ int bump_twice(int *cells, int at) { return bump(cells, 0) + bump(cells, at); }
__global__ void lent(int *out, int at) {
  int small[2] = {1, 2}, large[5] = {3, 4, 5, 6, 7};
  int sum = bump_twice(small, at) + bump_twice(large + 1, at);
  if (blockIdx.x == 1) out[threadIdx.x] = sum + small[1] + large[0];
}

__global__ void wild(int *out, long long address) {
  int *nowhere = (int *)(address << threadIdx.x);
  int value = *nowhere;
  *nowhere = 1;
  value += atomicAdd(nowhere, 1);
  int loaded;
  asm volatile("ld.shared.u32 %0, [%1];" : "=r"(loaded) : "r"((unsigned)address << 8));
  out[threadIdx.x] = value + loaded + 1;
}

__global__ void misaligned(const unsigned char *bytes, int *out) {
  __shared__ __align__(16) char tile[256];
  if (blockIdx.x < 37) return;
  int value = *(const int *)(bytes + threadIdx.x);
  value += *(const long long *)(bytes + 4 * threadIdx.x);
  *(short *)(tile + 3 * threadIdx.x) = 1;
  if (blockIdx.x == 39) out[threadIdx.x] = value;
}

__global__ void write_constant(int *out) {
  ((int *)steps)[threadIdx.x] = 9;
  out[threadIdx.x] = steps[threadIdx.x];
}

__global__ void variables(int *out) {
  int t = threadIdx.x;
  int seen = *cursor;
  __syncthreads();
  counts[t] += steps[t];
  out[t] = seen * scale + __isConstant(steps + t);
}

__global__ void big_shared(int *out, int n) {
  extern __shared__ int pool[];
  __shared__ int total;
  if (threadIdx.x == 0) total = n;
  for (int i = threadIdx.x; i < n; i += blockDim.x) pool[i] = i;
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = pool[n - 1 - threadIdx.x] + total;
}

__global__ void heap(int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int n = 1; n < 40; n += 13) {
    int *own = (int *)malloc(n * sizeof(int));
    for (int k = 0; k < n; k++) own[k] = i + k;
    for (int k = 0; k < n; k++) sum += own[k];
    free(own);
  }
  free(nullptr);
  out[i] = sum + (malloc(1ull << 40) == nullptr);
}

__global__ void bad_free(int *out) {
  void *own = malloc(8);
  free(own);
  free(own);
  free(out);
  *out = 1;
}

__global__ void sampled(cudaTextureObject_t image, float *out) {
  out[threadIdx.x] = tex2D<float>(image, 0.75f * threadIdx.x, 1.25f);
}

__global__ void on_stack(int *out) {
  int n = threadIdx.x + 1;
  int *first = (int *)alloca(n * sizeof(int)), *second = (int *)alloca(n * sizeof(int));
  for (int k = 0; k < n; k++) first[k] = k, second[k] = 100 * k;
  out[threadIdx.x] = first[n - 1] + second[n / 2];
}

__global__ void made_nan(const float *in, int *out) {
  int t = threadIdx.x + 16 * (threadIdx.y + 2 * threadIdx.z), block = blockIdx.x + 2 * (blockIdx.y + 2 * blockIdx.z);
  float gap = in[t] + block - 68;
  float ratio = gap / gap;
  double wide = (double)gap / gap;
  __half2 pair = __hmul2(__floats2half2_rn(1, gap), __floats2half2_rn(1, INFINITY));
  out[64 * block + t] = isnan(ratio + 1) + isnan(wide) + __hisnan(pair.y);
}

//@ textures: ; block = [32]; [args]; flat = { width = 4, height = 2, iota = 0, normalized = true, filter = 'linear', addressing = ['wrap', 'border'] }; line = { width = 3, format = 'signed_int16', values = [4, 5, -6] }; out = { len = 32 }
__global__ void textures(cudaTextureObject_t flat, cudaTextureObject_t line, float *out) {
  float along = threadIdx.x / 20.0f;
  out[threadIdx.x] = tex2D<float>(flat, along, 1 - along) + tex2Dgather<float4>(flat, along, 0.5f, 0).y + tex1Dfetch<int>(line, threadIdx.x);
}

//@ large_parameter: ; block = [8]; args.out = { len = 8 }; args.table = { entries = { iota = 5 } }
struct Table { int entries[1000]; };
__global__ void large_parameter(__grid_constant__ const Table table, int *out) {
    out[threadIdx.x] = table.entries[142 * threadIdx.x];
}
