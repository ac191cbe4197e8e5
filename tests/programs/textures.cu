#include "check.h"

__global__ void sample(cudaTextureObject_t picture, float x, float y, float *out) { *out = tex2D<float>(picture, x, y); }
__global__ void fetch(cudaTextureObject_t line, float *out) { *out = tex1Dfetch<int>(line, 2); }

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc how)
{
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    return texture;
}

int main()
{
    float pixels[2][2] = {{0, 1}, {2, 3}}, *out, *pitched;
    int numbers[4] = {5, 6, 7, 8}, *line;
    size_t pitch;
    CHECK(cudaMallocManaged(&out, 12));

    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaTextureDesc smooth = {{cudaAddressModeWrap, cudaAddressModeWrap}, cudaFilterModeLinear};
    smooth.normalizedCoords = 1;
    CHECK(cudaMallocArray(&resource.res.array.array, &format, 2, 2));
    CHECK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, pixels, 8, 8, 2, cudaMemcpyHostToDevice));
    cudaTextureObject_t picture = texture_of(resource, smooth);
    sample<<<1, 1>>>(picture, 1.5f, 0.25f, out);

    CHECK(cudaMallocPitch(&pitched, &pitch, 8, 2));
    resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {pitched, format, 2, 2, pitch};
    cudaTextureObject_t rows = texture_of(resource, {});
    CHECK(cudaMemcpy2D(pitched, pitch, pixels, 8, 8, 2, cudaMemcpyHostToDevice));
    sample<<<1, 1>>>(rows, 7, 1, out + 1);

    CHECK(cudaMalloc(&line, sizeof numbers));
    CHECK(cudaMemcpy(line, numbers, sizeof numbers, cudaMemcpyHostToDevice));
    resource = {cudaResourceTypeLinear};
    resource.res.linear = {line, cudaCreateChannelDesc<int>(), sizeof numbers};
    fetch<<<1, 1>>>(texture_of(resource, {}), out + 2);
    CHECK(cudaDeviceSynchronize());
    expect("an array, filtered and wrapped", out[0] == 0.5f);
    expect("pitched memory, clamped", out[1] == 3);
    expect("linear memory", out[2] == 7);
    CHECK(cudaDestroyTextureObject(picture));
}
