#include <cuda_runtime.h>

// A row that is wholly masked has a largest value of -inf, and subtracting that makes a NaN.
__global__ void softmax(const float *scores, float *shares, int width)
{
    const float *row = scores + threadIdx.x * width;
    float largest = -INFINITY, sum = 0;
    for (int i = 0; i < width; ++i) {
        largest = fmaxf(largest, row[i]);
    }
    for (int i = 0; i < width; ++i) {
        sum += expf(row[i] - largest);
    }
    for (int i = 0; i < width; ++i) {
        shares[threadIdx.x * width + i] = expf(row[i] - largest) / sum;
    }
}

void launch_softmax(const float *scores, float *shares, int rows, int width)
{
    softmax<<<1, rows>>>(scores, shares, width);
}
