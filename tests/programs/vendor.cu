// One of NVIDIA's libraries, on a machine with no GPU.
#include <curand.h>

#include "check.h"

__global__ void fill(float *values) { values[threadIdx.x] = threadIdx.x; }

int main()
{
    float *values;
    curandGenerator_t generator;
    CHECK(cudaMallocManaged(&values, 8 * sizeof *values));
    expect("setting up succeeds", !curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    expect("work fails", curandGenerateUniform(generator, values, 8));
    fill<<<1, 8>>>(values);
    CHECK(cudaDeviceSynchronize());
    expect("the program's own kernels run", values[7] == 7);
}
