// Pointers that outlive a launch: to objects on the device's heap, to functions and to variables.
#include "check.h"

struct Shape {
    __device__ virtual ~Shape() {}
    __device__ virtual int area() const = 0;
};

struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

struct Row : Shape {
    Shape *first, *second;
    __device__ Row(Shape *first, Shape *second) : first(first), second(second) {}
    __device__ ~Row() { delete first, delete second; }
    __device__ int area() const override { return first->area() + second->area(); }
};

__global__ void create(Shape **shapes) { shapes[threadIdx.x] = new Square(threadIdx.x + 2); }
__global__ void extend(Shape **shapes) { shapes[threadIdx.x] = new Row(shapes[threadIdx.x], new Square(10)); }
__global__ void measure(Shape **shapes, int *areas) { areas[threadIdx.x] = shapes[threadIdx.x]->area(); }
__global__ void destroy(Shape **shapes) { delete shapes[threadIdx.x]; }

typedef int (*Operation)(int);
__device__ int twice(int value) { return 2 * value; }
__device__ int negate(int value) { return -value; }
__device__ int cube(int value) { return value * value * value; }
__device__ Operation operations[] = {twice, negate};
__device__ Operation chosen;

__global__ void apply(Operation operation, int *values) { values[threadIdx.x] = operation(values[threadIdx.x]); }
__global__ void choose() { chosen = cube; }
__global__ void apply_chosen(int *values) { values[threadIdx.x] = chosen(threadIdx.x + 2); }

__device__ int total = 5;
__managed__ int tally = 1;
__device__ const char *names[] = {"even", "odd"};

__global__ void add_both_ways(int *to_total, int *to_tally, int *results)
{
    *to_total += 10, *to_tally += 1;
    results[0] = total + tally, results[1] = names[total % 2][1];
}

int main()
{
    Shape **shapes;
    int *results, *to_total;
    CHECK(cudaMalloc(&shapes, 16));
    CHECK(cudaMallocManaged(&results, 8));
    create<<<1, 2>>>(shapes);
    extend<<<1, 2>>>(shapes);
    measure<<<1, 2>>>(shapes, results);
    destroy<<<1, 2>>>(shapes);
    CHECK(cudaDeviceSynchronize());
    expect("objects that outlive their kernel", results[0] == 104 && results[1] == 109);

    Operation second;
    CHECK(cudaMemcpyFromSymbol(&second, operations, sizeof second, sizeof second));
    apply<<<1, 2>>>(second, results);
    CHECK(cudaDeviceSynchronize());
    expect("a function that passes through the host", results[1] == -109);

    choose<<<1, 1>>>();
    apply_chosen<<<1, 2>>>(results);
    CHECK(cudaDeviceSynchronize());
    expect("a function that an earlier kernel chose", results[1] == 27);

    CHECK(cudaGetSymbolAddress((void **)&to_total, total));
    add_both_ways<<<1, 1>>>(to_total, &tally, results);
    CHECK(cudaDeviceSynchronize());
    expect("variables by name and by pointer", results[0] == 17 && tally == 2);
    expect("strings in a table", results[1] == 'd');
}
