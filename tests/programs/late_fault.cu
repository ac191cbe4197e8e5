// For a GPU. Of 2000 queued launches of 1 ms, number 1500 writes far outside its buffer. The first argument is the
// buffer's size in KiB; with a second, the launch takes seconds instead.
#include "check.h"

__constant__ int scale;

__global__ void advance(int **table, int step, long at)
{
    if (at <= 0) {
        for (long start = clock64(); clock64() - start < (at ? 20'000'000'000 : 2'000'000);) {}
    }
    table[0][max(at, 0l)] = scale * step;
}

int main(int count, char **words)
{
    int *values, **table, three = 3;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream) || cudaMalloc(&values, atol(words[1]) << 10) || cudaMalloc(&table, sizeof values));
    CHECK(cudaMemcpy(table, &values, sizeof values, cudaMemcpyHostToDevice) || cudaMemcpyToSymbol(scale, &three, sizeof three));
    for (int step = 1; step <= 2000; ++step) advance<<<1, 1, 0, stream>>>(table, step, step != 1500 ? 0 : count > 2 ? -1 : 1l << 40);
    printf("%s\n", cudaGetErrorName(cudaStreamSynchronize(stream)));
}
