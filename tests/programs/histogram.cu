// Course code: an image in bytes, a histogram of it from several host threads, and a filter in constant memory.
#include <cuda_fp16.h>
#include <cuda_profiler_api.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "check.h"

constexpr int WIDTH = 37, HEIGHT = 21, PIXELS = WIDTH * HEIGHT, BINS = 16;

struct Filter {
    short radius;
    float weights[3][3];
};
__constant__ Filter filter;
__device__ unsigned long long pixels_seen;
__device__ unsigned blocks_done;

__global__ void __launch_bounds__(64) to_grey(const uchar4 *__restrict__ colour, unsigned char *__restrict__ grey)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= WIDTH || y >= HEIGHT) return;
    uchar4 pixel = __ldg(&colour[y * WIDTH + x]);
    grey[y * WIDTH + x] = __float2uint_rz(fminf(0.25f * pixel.x + 0.5f * pixel.y + 0.25f * pixel.z, 255.f));
}

__global__ void count(const unsigned char *grey, int n, unsigned *bins)
{
    extern __shared__ unsigned own[];
    if (threadIdx.x < BINS) own[threadIdx.x] = 0;
    __syncthreads();
    for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < n; at += gridDim.x * blockDim.x) {
        atomicAdd(&own[grey[at] / BINS], 1);
        atomicAdd(&pixels_seen, 1);
    }
    if (__syncthreads_or(threadIdx.x == 0) && threadIdx.x < BINS) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
    __threadfence();
    if (threadIdx.x == 0) atomicInc(&blocks_done, ~0u);
}

template <class Weigh> __global__ void blur(const unsigned char *grey, __half *blurred, Weigh weigh)
{
    float sum = 0;
    for (int row = -filter.radius; row <= filter.radius; ++row) {
#pragma unroll
        for (int column = -1; column <= 1; ++column) {
            int x = min(max(int(threadIdx.x) + column, 0), WIDTH - 1), y = min(max(int(blockIdx.x) + row, 0), HEIGHT - 1);
            sum += weigh(filter.weights[row + 1][column + 1], grey[y * WIDTH + x]);
        }
    }
    blurred[blockIdx.x * WIDTH + threadIdx.x] = __float2half(sum);
}

struct Product {
    __device__ float operator()(float weight, int value) const { return weight * value; }
};

int main()
{
    std::vector<uchar4> image(PIXELS);
    unsigned expected[BINS] = {}, found[BINS];
    for (int at = 0; at < PIXELS; ++at) {
        unsigned char shade = at * 7;
        image[at] = make_uchar4(shade, shade, shade, 255);
        ++expected[shade / BINS];
    }
    uchar4 *colour;
    unsigned char *grey;
    unsigned *bins;
    __half *blurred, middle;
    CHECK(cudaProfilerStart());
    CHECK(cudaMalloc(&colour, PIXELS * sizeof *colour) || cudaMalloc(&grey, PIXELS));
    CHECK(cudaMalloc(&bins, sizeof found) || cudaMalloc(&blurred, PIXELS * sizeof *blurred));
    CHECK(cudaMemcpy(colour, image.data(), PIXELS * sizeof *colour, cudaMemcpyDefault) || cudaMemset(bins, 0, sizeof found));
    to_grey<<<dim3(5, 3), dim3(8, 8)>>>(colour, grey);
    CHECK(cudaDeviceSynchronize());

    std::vector<std::thread> threads;
    for (int part = 0; part < 3; ++part) {
        threads.emplace_back([=] {
            CHECK(cudaSetDevice(0));
            count<<<2, 64, sizeof found, cudaStreamPerThread>>>(grey + part * PIXELS / 3, PIXELS / 3, bins);
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        });
    }
    for (std::thread &thread : threads) thread.join();
    unsigned long long seen;
    unsigned done;
    CHECK(cudaMemcpy(found, bins, sizeof found, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpyFromSymbol(&seen, pixels_seen, sizeof seen) || cudaMemcpyFromSymbol(&done, blocks_done, sizeof done));
    expect("bins from three threads", std::equal(found, found + BINS, expected));
    expect("counters", seen == PIXELS && done == 6);

    Filter cross = {1, {{0, 0, 0}, {0.25f, 0.5f, 0.25f}, {0, 0, 0}}};
    CHECK(cudaMemcpyToSymbol(filter, &cross, sizeof cross));
    blur<<<HEIGHT, WIDTH>>>(grey, blurred, Product());
    CHECK(cudaMemcpy(&middle, blurred + 3, sizeof middle, cudaMemcpyDeviceToHost));
    expect("a filter", __half2float(middle) == 21);
    to_grey<<<1, 128>>>(colour, grey);
    expect("a launch past its bounds", cudaGetLastError() != cudaSuccess && cudaGetLastError() == cudaSuccess);
}
