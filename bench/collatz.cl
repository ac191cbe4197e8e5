// Divergent: each work-item follows its own sequence, for its own number of steps.
__kernel void collatz(__global int *steps) {
  ulong value = get_global_id(0) + 1;
  int count = 0;
  while (value != 1) {
    if (value & 1)
      value = 3 * value + 1;
    else
      value >>= 1;
    count++;
  }
  steps[get_global_id(0)] = count;
}
