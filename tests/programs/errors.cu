#include <cassert>
#include <cstring>

#include "check.h"

__global__ void poke(int *values, long at)
{
    assert(at >= 0);
    values[at] = 1;
}

static void expect_error(const char *what, cudaError_t got, cudaError_t expected)
{
    if (got != expected) printf("%s: ", cudaGetErrorName(got));
    expect(what, got == expected);
}

// A fault lasts as long as the process, so the argument says which to make.
int main(int count, char **words)
{
    int *values, host[32];
    CHECK(cudaMalloc(&values, 64));
    expect_error("a long copy", cudaMemcpy(host, values, 128, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    expect_error("the last error", cudaGetLastError(), cudaErrorInvalidValue);
    expect_error("reading clears it", cudaGetLastError(), cudaSuccess);
    expect_error("freeing host memory", cudaFree(host), cudaErrorInvalidValue);
    expect_error("no such symbol", cudaMemcpyToSymbol(host, host, 4), cudaErrorInvalidSymbol);
    expect_error("no such device", cudaSetDevice(99), cudaErrorInvalidDevice);
    poke<<<1, 2048>>>(values, 0);
    expect_error("a large block", cudaGetLastError(), cudaErrorInvalidValue);
    poke<<<0, 1>>>(values, 0);
    expect_error("an empty grid", cudaGetLastError(), cudaErrorInvalidValue);
    poke<<<1, 1, 50 << 10>>>(values, 0);
    expect_error("much shared memory", cudaGetLastError(), cudaErrorInvalidValue);
    poke<<<1, 1>>>(values, 0);
    expect_error("a good launch", cudaDeviceSynchronize(), cudaSuccess);

    const char *fault = count > 1 ? words[1] : "wild";
    cudaError_t expected = cudaErrorIllegalAddress;
    if (!strcmp(fault, "wild")) poke<<<1, 1>>>(values, 1l << 34);
    if (!strcmp(fault, "near")) poke<<<1, 1>>>(values, 16), expected = cudaSuccess;
    if (!strcmp(fault, "assert")) poke<<<1, 1>>>(values, -1), expected = cudaErrorAssert;
    if (!strcmp(fault, "misaligned")) poke<<<1, 1>>>((int *)((char *)values + 1), 0), expected = cudaErrorMisalignedAddress;
    expect_error("the launch itself", cudaGetLastError(), cudaSuccess);
    expect_error("waiting", cudaDeviceSynchronize(), expected);
    expect_error("the last error after it", cudaGetLastError(), expected);
    expect_error("reading clears that too", cudaGetLastError(), cudaSuccess);
    expect_error("later calls", cudaMalloc(&values, 64), expected);
}
