#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "check.h"

struct Scatter {
    __host__ __device__ int operator()(int value) const { return value * 37 % 101; }
};

int main()
{
    thrust::device_vector<int> values(101);
    thrust::sequence(values.begin(), values.end());
    thrust::transform(values.begin(), values.end(), values.begin(), Scatter());
    expect("transform", values[3] == 10);
    thrust::sort(values.begin(), values.end());
    expect("sort", values[0] == 0 && values[57] == 57);
    expect("reduce", thrust::reduce(values.begin(), values.end()) == 5050);
}
