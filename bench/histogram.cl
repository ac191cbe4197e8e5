// Atomic-heavy: every key is one local atomic, and every bin of every work-group one global atomic.
#define BINS 64
__kernel void histogram(int n, __global const int *keys, __global int *counts) {
  __local int partial[BINS];
  int l = get_local_id(0);
  if (l < BINS)
    partial[l] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0))
    atomic_inc(&partial[keys[i] * 37 % BINS]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (l < BINS)
    atomic_add(&counts[l], partial[l]);
}
