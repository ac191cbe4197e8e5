__device__ int bias = BIAS;

__device__ int cube(int value) { return value * value * value; }
