#include <stdint.h>

#include "check.h"

struct Table {
    float scale;
    const float *offsets;
};
__constant__ Table table;

__global__ void scale_rows(float **rows, uintptr_t hidden)
{
    const float *from_one = (const float *)hidden;
    float &value = rows[blockIdx.x][threadIdx.x];
    value = value * table.scale + table.offsets[blockIdx.x] + from_one[threadIdx.x + 1];
}

static float *uploaded(std::initializer_list<float> values)
{
    float *device;
    CHECK(cudaMalloc(&device, 4 * values.size()));
    CHECK(cudaMemcpy(device, values.begin(), 4 * values.size(), cudaMemcpyHostToDevice));
    return device;
}

int main()
{
    float *pool = uploaded({1, 2, 3, 4}), *rows[] = {pool + 2, uploaded({5, 6}), pool}, **device_rows, result[4];
    Table host_table = {10, uploaded({100, 200, 300})};
    CHECK(cudaMemcpyToSymbol(table, &host_table, sizeof table));
    CHECK(cudaMalloc(&device_rows, sizeof rows));
    CHECK(cudaMemcpy(device_rows, rows, sizeof rows, cudaMemcpyHostToDevice));
    scale_rows<<<3, 2>>>(device_rows, uintptr_t(uploaded({0, 0.5f, 0.25f})));
    CHECK(cudaMemcpy(result, pool, sizeof result, cudaMemcpyDeviceToHost));
    expect("pointers in memory, in a constant and in an integer", result[0] == 310.5f && result[3] == 140.25f);
}
