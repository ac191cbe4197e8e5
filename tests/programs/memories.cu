// Memory that comes from elsewhere than cudaMalloc.
#include <unistd.h>

#include "check.h"

__global__ void count(int *values, int *sum) { atomicAdd(sum, values[threadIdx.x] = threadIdx.x); }

static bool counts(int *values, int *sum)
{
    *sum = 0;
    count<<<1, 32>>>(values, sum);
    return !cudaDeviceSynchronize() && *sum == 496;
}

int main()
{
    int *sum, *values, reads_any_memory;
    CHECK(cudaMallocHost(&sum, sizeof *sum));
    size_t page = getpagesize();
    char *pages = (char *)aligned_alloc(page, 2 * page);
    CHECK(cudaHostRegister(pages, page, 0));
    CHECK(cudaHostRegister(pages + page, page, 0));
    CHECK(cudaHostUnregister(pages + page));
    expect("a registered range outlives its neighbour", counts((int *)pages, sum));

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&values, 32 * sizeof *values, stream));
    count<<<1, 32, 0, stream>>>(values, sum);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&instance, graph));
    CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    expect("a graph's allocation", *sum == 2 * 496);
    expect("the same after its graph", counts(values, sum));

    int last = 0;
    CHECK(cudaMalloc(&values, 32 * sizeof *values));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(values, 7, 32 * sizeof *values, stream));
    count<<<1, 32, 0, stream>>>(values, sum);
    CHECK(cudaMemcpyAsync(&last, values + 31, sizeof last, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&instance, graph));
    CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    expect("a graph that copies to ordinary memory", last == 31);

    CHECK(cudaDeviceGetAttribute(&reads_any_memory, cudaDevAttrPageableMemoryAccess, 0));
    expect("ordinary memory, where the device reads it", counts(reads_any_memory ? new int[32]() : (int *)pages, sum));
}
