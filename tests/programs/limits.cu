// The limits that CUDA sets a launch.
#include <cooperative_groups.h>

#include "check.h"

__global__ void both(int *out)
{
    __shared__ int fixed[8192];
    extern __shared__ int more[];
    fixed[threadIdx.x] = more[threadIdx.x] = 1;
    *out = fixed[0] + more[0];
}

__global__ void meet() { cooperative_groups::this_grid().sync(); }

__global__ void take(size_t bytes, int *got)
{
    void *block = malloc(bytes);
    *got = block != nullptr;
    free(block);
}

__global__ void nothing() {}

int main()
{
    int *out, per_multiprocessor, multiprocessors;
    CHECK(cudaMallocManaged(&out, sizeof *out));
    both<<<1, 1, 32 << 10>>>(out);
    expect("static and dynamic shared memory count together", cudaGetLastError() == cudaErrorInvalidValue);
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, both));
    expect("the rest is dynamic", attributes.maxDynamicSharedSizeBytes == 16 << 10);
    CHECK(cudaFuncSetAttribute(both, cudaFuncAttributeMaxDynamicSharedMemorySize, 32 << 10));
    both<<<1, 1, 32 << 10>>>(out);
    CHECK(cudaDeviceSynchronize());
    expect("a kernel may ask for more", *out == 2);

    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, meet, 256, 0));
    CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    int most = per_multiprocessor * multiprocessors;
    expect("a cooperative grid must fit", cudaLaunchCooperativeKernel(meet, most + 1, 256, nullptr) == cudaErrorCooperativeLaunchTooLarge);
    expect("one that fits runs", !cudaLaunchCooperativeKernel(meet, most, 256, nullptr) && !cudaDeviceSynchronize());

    take<<<1, 1>>>(12 << 20, out);
    CHECK(cudaDeviceSynchronize());
    expect("the heap has 8 MiB", !*out);

    cudaLaunchAttribute pair = {cudaLaunchAttributeClusterDimension};
    pair.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t odd = {3, 32, 0, nullptr, &pair, 1};
    expect("clusters divide the grid", cudaLaunchKernelEx(&odd, nothing) == cudaErrorInvalidClusterSize);

    cudaStream_t stream;
    cudaGraph_t graph;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    bool is_refused = cudaDeviceSynchronize() == cudaErrorStreamCaptureUnsupported;
    expect("a wait spoils a capture", is_refused && cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
}
