// Course code: a scan that calls itself on its blocks' sums, a sparse matrix in a struct, and a list that a kernel grows.
#include <numeric>
#include <vector>

#include "check.h"

template <class T> struct DeviceArray {
    T *data;
    size_t length;
    explicit DeviceArray(const std::vector<T> &from) : length(from.size())
    {
        CHECK(cudaMalloc(&data, length * sizeof(T)) || cudaMemcpy(data, from.data(), length * sizeof(T), cudaMemcpyHostToDevice));
    }
    ~DeviceArray() { cudaFree(data); }
    T at(size_t index) const
    {
        T value;
        CHECK(cudaMemcpy(&value, data + index, sizeof value, cudaMemcpyDeviceToHost));
        return value;
    }
};

constexpr int BLOCK = 32;

namespace {
__global__ void scan_blocks(long *values, size_t n, long *sums)
{
    size_t at = blockIdx.x * BLOCK + threadIdx.x;
    long value = at < n ? values[at] : 0;
    for (int gap = 1; gap < warpSize; gap *= 2) {
        long lower = __shfl_up_sync(~0u, value, gap);
        if (threadIdx.x >= gap) value += lower;
    }
    if (at < n) values[at] = value;
    if (threadIdx.x == BLOCK - 1) sums[blockIdx.x] = value;
}
}  // namespace

static __global__ void add_sums(long *values, size_t n, const long *sums)
{
    size_t at = (blockIdx.x + 1) * BLOCK + threadIdx.x;
    if (at < n) values[at] += sums[blockIdx.x];
}

void scan(DeviceArray<long> &values)
{
    int blocks = (values.length + BLOCK - 1) / BLOCK;
    DeviceArray<long> sums((std::vector<long>(blocks)));
    scan_blocks<<<blocks, BLOCK>>>(values.data, values.length, sums.data);
    if (blocks == 1) return;
    scan(sums);
    add_sums<<<blocks - 1, BLOCK>>>(values.data, values.length, sums.data);
}

struct Sparse {
    bool is_symmetric;
    const int *starts, *columns;
    const double *values;
};
__constant__ Sparse matrix;

extern "C" __global__ void multiply(const double *x, double *y)
{
    double sum = 0;
    for (int at = matrix.starts[threadIdx.x]; at < matrix.starts[threadIdx.x + 1]; ++at) {
        sum = fma(matrix.values[at], x[matrix.columns[at]], sum);
    }
    y[threadIdx.x] = sum;
}

struct Link {
    int value;
    Link *next;
};
__device__ Link *head;

__global__ void push(int value)
{
    Link *link = (Link *)malloc(sizeof(Link));
    *link = {value, head};
    head = link;
}

__global__ void drain(long *digits)
{
    static int calls;
    for (*digits = ++calls; Link *link = head; free(link)) *digits = 10 * *digits + link->value, head = link->next;
}

int main()
{
    std::vector<long> numbers(1500);
    std::iota(numbers.begin(), numbers.end(), 1);
    DeviceArray<long> values(numbers);
    scan(values);
    expect("a scan in three levels", values.at(1499) == 1500 * 1501 / 2);

    DeviceArray<int> starts({0, 2, 2, 3}), columns({0, 2, 1});
    DeviceArray<double> entries({1.5, 2, -1}), x({1, 2, 3}), y({9, 9, 9});
    Sparse sparse = {false, starts.data, columns.data, entries.data};
    CHECK(cudaMemcpyToSymbol(matrix, &sparse, sizeof sparse));
    void *arguments[] = {&x.data, &y.data};
    CHECK(cudaLaunchKernel((void *)multiply, 1, 3, arguments));
    expect("pointers in constant memory", y.at(0) == 7.5 && y.at(1) == 0 && y.at(2) == -2);

    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    for (int value : {3, 4, 5}) push<<<1, 1>>>(value);
    drain<<<1, 1>>>(values.data);
    expect("a list on the heap", values.at(0) == 1543);
    drain<<<1, 1>>>(values.data);
    expect("a static variable", values.at(0) == 2);
}
