// Small kernels whose every value is easy to work out.

export const TRANSPOSE = {
  files: {
    'transpose.cu': `__global__ void transpose(const float *in, float *out, int n)
{
    __shared__ float tile[8][8];
    int x = threadIdx.x, y = threadIdx.y;
    int left = blockIdx.x * 8, top = blockIdx.y * 8;

    tile[y][x] = in[(top + y) * n + left + x];
    __syncthreads();
    out[(left + y) * n + top + x] = tile[y][x];
}
`,
  },
  launch: { grid: [2, 2], block: [8, 8], args: { in: { shape: [16, 16], iota: 0 }, out: { shape: [16, 16] }, n: 16 } },
  expected: Array.from({ length: 256 }, (_, index) => (index % 16) * 16 + Math.floor(index / 16)),
};

export const TOUR = {
  files: {
    'pair.h': `struct Pair { int low; float high; };

__device__ inline __attribute__((always_inline)) int twice(int value)
{
    int doubled = value * 2;
    return doubled;
}
`,
    'tour.cu': `#include <cstdio>
#include "pair.h"

__global__ void tour(int *out, int passes)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    Pair pair = {-i, i * 0.5f};
    int sum = 0;
    for (int pass = 0; pass < passes; pass++) {
        sum += twice(i);
    }
    if (i % 4 == 1) {
        sum = -sum;
    }
    if (i == 2000) {
        printf("=sum <i>%d</i>\\n", sum);
    }
    if (passes < 0) {
        sum = 0;
    }
    out[i] = sum + pair.low;
}
`,
  },
  launch: { source: 'tour.cu', grid: [4], block: [1024], args: { out: { len: 4096 }, passes: 3 } },
};

/** Only work-group 11 skips its barrier. */
export const LATE_RACE = {
  files: {
    'mirror.cl': `__kernel void mirror(__global int *out)
{
    __local int seats[64];
    int id = get_local_id(0);
    int i = get_global_id(0);
    seats[id] = i;
    if (get_group_id(0) != 11)
        barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = seats[63 - id];
}
`,
  },
  launch: { global: [1024], local: [64], args: { out: { len: 1024 } } },
};

/** Only a trace of work-group 11 shows its bug. */
export const LATE_UNWRITTEN = {
  files: {
    'count.cl': `__kernel void count(__global int *out)
{
    int i = get_global_id(0);
    int start;
    if (get_group_id(0) != 11)
        start = 5;
    out[i] = start + i;
}
`,
  },
  launch: LATE_RACE.launch,
};

export function npyOf(values: number[], shape: number[]): Buffer {
  const header = `${`{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(', ')},), }`.padEnd(117)}\n`;
  return Buffer.concat([
    Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, 'latin1'),
    Buffer.from(Float32Array.from(values).buffer),
  ]);
}
