// The first kernel makes an infinity, the second passes it on, and the third turns it into a NaN.
#include <cstdio>

__global__ void grow(const float *in, float *grown) {
    grown[threadIdx.x] = expf(in[threadIdx.x]);
}

__global__ void mirror(const float *grown, float *mirrored) {
    mirrored[63 - threadIdx.x] = 2 * grown[threadIdx.x];
}

__global__ void share(const float *weights, float *out) {
    float weight = weights[threadIdx.x];
    out[threadIdx.x] = weight / (1 + weight);
}

int main() {
    float host[64] = {}, *in, *grown, *mirrored, *weights, *out;
    for (float **buffer : {&in, &grown, &mirrored, &weights, &out}) cudaMalloc(buffer, sizeof host);
    host[5] = 100;
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    grow<<<1, 64>>>(in, grown);
    mirror<<<1, 64>>>(grown, mirrored);
    cudaMemcpy(weights, mirrored, sizeof host, cudaMemcpyDeviceToDevice);
    share<<<1, 64>>>(weights, out);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("%d\n", host[58] != host[58]);
}
