// Surfaces, and a cube map.
#include "check.h"

__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(10.0f * threadIdx.y + threadIdx.x, surface, 4 * threadIdx.x, threadIdx.y); }

__global__ void peek(cudaSurfaceObject_t surface, float *out)
{
    out[0] = surf2Dread<float>(surface, 4 * 2, 3);
    out[1] = surf2Dread<float>(surface, 4 * 9, 1, cudaBoundaryModeClamp);
    out[2] = surf2Dread<float>(surface, 4 * 9, 1, cudaBoundaryModeZero);
}

__global__ void look_around(cudaTextureObject_t cube, float *out)
{
    float sign = threadIdx.x % 2 ? -1 : 1, axis = threadIdx.x / 2;
    out[threadIdx.x] = texCubemap<float>(cube, axis == 0 ? sign : 0.3f, axis == 1 ? sign : 0.3f, axis == 2 ? sign : -0.3f);
}

int main()
{
    float *out, faces[6 * 2 * 2];
    cudaArray_t picture, sides;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocManaged(&out, 6 * sizeof *out));
    CHECK(cudaMallocArray(&picture, &format, 4, 4, cudaArraySurfaceLoadStore));
    cudaResourceDesc resource = {cudaResourceTypeArray, {{picture}}};
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, dim3(4, 4)>>>(surface);
    peek<<<1, 1>>>(surface, out);
    CHECK(cudaDeviceSynchronize());
    expect("a surface keeps what was written", out[0] == 32);
    expect("outside it is its edge, or zero", out[1] == 13 && out[2] == 0);

    for (int at = 0; at < 24; ++at) faces[at] = at;
    CHECK(cudaMalloc3DArray(&sides, &format, {2, 2, 6}, cudaArrayCubemap));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {faces, 2 * sizeof(float), 2, 2}, copy.dstArray = sides, copy.extent = {2, 2, 6}, copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    resource.res.array.array = sides;
    cudaTextureDesc how = {};
    how.normalizedCoords = 1;
    cudaTextureObject_t cube;
    CHECK(cudaCreateTextureObject(&cube, &resource, &how, nullptr));
    look_around<<<1, 6>>>(cube, out);
    CHECK(cudaDeviceSynchronize());
    expect("each direction has its face", out[0] == 1 && out[1] == 4 && out[2] == 9 && out[3] == 15 && out[4] == 17 && out[5] == 20);
}
