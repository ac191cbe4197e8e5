#include "check.h"

struct Shape {
    __device__ virtual int area() const = 0;
};

struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

__global__ void create(Shape **shapes) { shapes[threadIdx.x] = new Square(threadIdx.x + 2); }
__global__ void measure(Shape **shapes, int *areas) { areas[threadIdx.x] = shapes[threadIdx.x]->area(); }

int main()
{
    Shape **shapes;
    int *areas;
    CHECK(cudaMalloc(&shapes, 16));
    CHECK(cudaMallocManaged(&areas, 8));
    create<<<1, 2>>>(shapes);
    measure<<<1, 2>>>(shapes, areas);
    CHECK(cudaDeviceSynchronize());
    expect("objects that outlive their kernel", areas[1] == 9);
}
