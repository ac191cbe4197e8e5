#include "check.h"

__global__ void add_coordinates(cudaPitchedPtr volume, int width)
{
    int *row = (int *)((char *)volume.ptr + (blockIdx.y * volume.ysize + blockIdx.x) * volume.pitch);
    if (threadIdx.x < width) row[threadIdx.x] += 100 * blockIdx.y + 10 * blockIdx.x + threadIdx.x;
}

int main()
{
    int plane[3][5], volume[2][3][5] = {}, *device;
    size_t pitch;
    CHECK(cudaMallocPitch(&device, &pitch, sizeof plane[0], 3));
    CHECK(cudaMemset2D(device, pitch, 1, sizeof plane[0], 3));
    add_coordinates<<<3, 32>>>(make_cudaPitchedPtr(device, pitch, 5, 3), 5);
    CHECK(cudaMemcpy2D(plane, sizeof plane[0], device, pitch, sizeof plane[0], 3, cudaMemcpyDeviceToHost));
    expect("a plane", pitch > sizeof plane[0] && plane[2][4] == 0x01010101 + 24);

    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(sizeof plane[0], 3, 2);
    copy.kind = cudaMemcpyDeviceToHost;
    copy.dstPtr = make_cudaPitchedPtr(volume, sizeof plane[0], 5, 3);
    CHECK(cudaMalloc3D(&copy.srcPtr, copy.extent));
    CHECK(cudaMemset3D(copy.srcPtr, 0, copy.extent));
    add_coordinates<<<dim3(3, 2), 32>>>(copy.srcPtr, 5);
    CHECK(cudaMemcpy3D(&copy));
    expect("a volume", volume[1][2][3] == 123 && volume[0][1][0] == 10);
}
