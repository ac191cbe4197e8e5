// A launch with all that a program can say beside its arguments.
#include <cuda.h>

#include "check.h"

__global__ void inspect(const __grid_constant__ CUtensorMap map, const float *stale) {}

int main()
{
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    float *tensor, *stale;
    CHECK(cudaMalloc(&tensor, 16 * 16 * sizeof(float)));
    CHECK(cudaMalloc(&stale, 4 << 20));
    CHECK(cudaFree(stale));

    decltype(&cuTensorMapEncodeTiled) encode;
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, cudaEnableDefault));
    CUtensorMap map;
    cuuint64_t sizes[] = {16, 16}, stride = 16 * sizeof(float);
    cuuint32_t box[] = {8, 8}, steps[] = {1, 1};
    CHECK(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, tensor, sizes, &stride, box, steps, {}, {}, {}, {}));

    cudaLaunchAttribute pair = {cudaLaunchAttributeClusterDimension};
    pair.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t how = {4, 32, 0, nullptr, &pair, 1};
    CHECK(cudaLaunchKernelEx(&how, inspect, map, stale));
    CHECK(cudaDeviceSynchronize());
}
