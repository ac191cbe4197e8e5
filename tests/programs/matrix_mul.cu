#include "check.h"

template <int TILE> __global__ void multiply(float *c, const float *a, const float *b, int n)
{
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

int main()
{
    const int n = 32, bytes = n * n * sizeof(float);
    float *a, *b, *c, *device[3], milliseconds;
    for (float **host : {&a, &b, &c}) CHECK(cudaMallocHost(host, bytes));
    for (float *&matrix : device) CHECK(cudaMalloc(&matrix, bytes));
    for (int i = 0; i < n * n; ++i) a[i] = i % 7, b[i] = i % 5;

    cudaStream_t stream;
    cudaEvent_t start, stop;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaMemcpyAsync(device[0], a, bytes, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemcpyAsync(device[1], b, bytes, cudaMemcpyDefault, stream));
    CHECK(cudaEventRecord(start, stream));
    multiply<16><<<dim3(2, 2), dim3(16, 16), 0, stream>>>(device[2], device[0], device[1], n);
    int size = n;
    void *arguments[] = {&device[2], &device[0], &device[1], &size};
    CHECK(cudaLaunchKernel((void *)multiply<8>, dim3(4, 4), dim3(8, 8), arguments, 0, stream));
    CHECK(cudaEventRecord(stop, stream));
    CHECK(cudaMemcpyAsync(c, device[2], bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));

    int wrong = 0;
    for (int i = 0; i < n * n; ++i) {
        float sum = 0;
        for (int k = 0; k < n; ++k) sum += a[i / n * n + k] * b[k * n + i % n];
        wrong += sum != c[i];
    }
    expect("product", !wrong);
    expect("timing", milliseconds > 0);
    for (float *host : {a, b, c}) CHECK(cudaFreeHost(host));
}
