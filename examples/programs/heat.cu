// Heat spreads along a rod. The last cell reads one past the end, which a GPU does not notice.
//
//     lanewise run heat.cu

#include <cstdio>
#include <utility>
#include <vector>

__constant__ float conductivity;

__global__ void diffuse(const float *before, float *after, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) {
        return;
    }
    float left = i > 0 ? before[i - 1] : before[i];
    float right = i < n ? before[i + 1] : before[i];
    after[i] = before[i] + conductivity * (left - 2 * before[i] + right);
}

int main()
{
    const int n = 200;
    const float rate = 0.25f;
    std::vector<float> rod(n, 20.0f);
    float *before, *after;
    cudaMalloc(&before, n * sizeof(float));
    cudaMalloc(&after, n * sizeof(float));
    cudaMemcpy(before, rod.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(conductivity, &rate, sizeof rate);
    for (int step = 0; step < 50; ++step) {
        diffuse<<<(n + 63) / 64, 64>>>(before, after, n);
        std::swap(before, after);
    }
    cudaMemcpy(rod.data(), before, n * sizeof(float), cudaMemcpyDeviceToHost);
    printf("the ends are at %.1f and %.1f degrees\n", rod.front(), rod.back());
}
