// Atomic-heavy: every key is one shared atomic, and every bin of every block one global atomic.
constexpr int BINS = 64;
__global__ void histogram(int n, const int *keys, int *counts) {
  __shared__ int partial[BINS];
  if (threadIdx.x < BINS)
    partial[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&partial[keys[i] * 37 % BINS], 1);
  __syncthreads();
  if (threadIdx.x < BINS)
    atomicAdd(&counts[threadIdx.x], partial[threadIdx.x]);
}
