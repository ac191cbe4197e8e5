// Ten steps of two kernels. Step 6 makes a NaN, and with an argument step 8 writes far outside its buffer.
#include "check.h"

__global__ void divide(float *values, float divisor) { values[threadIdx.x] = (divisor * threadIdx.x) / divisor; }
__global__ void mark(int *marks, long at) { marks[at] = 1; }

int main(int count, char **)
{
    float *values;
    int *marks;
    CHECK(cudaMalloc(&values, 128));
    CHECK(cudaMalloc(&marks, 40));
    for (int step = 1; step <= 10; ++step) {
        divide<<<1, 32>>>(values, 6 - step);
        mark<<<1, 1>>>(marks, count > 1 && step == 8 ? 1l << 34 : step - 1);
    }
    printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
    if (count > 2) printf("%s\n", cudaGetErrorName((cudaDeviceReset(), cudaIpcCloseMemHandle(nullptr))));
    return 7;
}
