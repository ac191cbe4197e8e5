// Enough launches for lanewise's runtime to stop guarding them, with copies, new allocations and a constant among them.
#include "check.h"

constexpr int N = 1 << 18, ROUNDS = 3000;
__constant__ int step;

__global__ void advance(const int *from, int *to) { int i = blockIdx.x * blockDim.x + threadIdx.x; to[i] = from[i] + step; }
__global__ void say(const int *values) { printf("a guarded kernel sees it %s\n", values[N - 1] == ROUNDS ? "ok" : "FAILED"); }

int main()
{
    int *first, *second, last, one = 1, two = 2;
    CHECK(cudaMalloc(&first, N * sizeof(int)));
    CHECK(cudaMalloc(&second, N * sizeof(int)));
    CHECK(cudaMemset(first, 0, N * sizeof(int)));
    CHECK(cudaMemcpyToSymbol(step, &one, sizeof one));
    for (int round = 0; round < ROUNDS; round += 2) {
        advance<<<N / 256, 256>>>(first, second);
        advance<<<N / 256, 256>>>(second, first);
    }
    CHECK(cudaMemcpy(&last, first + N - 1, sizeof last, cudaMemcpyDeviceToHost));
    expect("every launch counts", last == ROUNDS);
    say<<<1, 1>>>(first);
    CHECK(cudaFree(second));

    CHECK(cudaMalloc(&second, N * sizeof(int)));
    CHECK(cudaMemcpyToSymbol(step, &two, sizeof two));
    advance<<<N / 256, 256>>>(first, second);
    CHECK(cudaMemcpy(second, &one, sizeof one, cudaMemcpyHostToDevice));
    advance<<<N / 256, 256>>>(second, first);
    int ends[2];
    CHECK(cudaMemcpy2D(ends, sizeof(int), first, (N - 1) * sizeof(int), sizeof(int), 2, cudaMemcpyDeviceToHost));
    expect("later changes count too", ends[0] == 3 && ends[1] == ROUNDS + 4);
}
