// Divergent: each thread follows its own sequence, for its own number of steps.
__global__ void collatz(int *steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
  for (unsigned long long value = i + 1; value != 1; count++)
    if (value & 1)
      value = 3 * value + 1;
    else
      value >>= 1;
  steps[i] = count;
}
