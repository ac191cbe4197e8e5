//@ recursive: ; block = [12]; grid = [2]; args.out = { len = 24 }
//@ bottomless: StackOverflow Unmet; block = [4]; args.out = { len = 4 }
//@ bulky: StackOverflow Unmet; block = [4]; args.out = { len = 4 }
//@ dispatch: ; block = [48]; args.out = { len = 48 }
//@ bad_call: Trap; block = [4]; args.out = { len = 4 }
//@ leavers: Assert Trap; block = [96]; grid = [3]; args.out = { len = 288 }
//@ hang_at_barrier: StepLimit; block = [96]; grid = [3000]; args.flag = { len = 1, fill = 0 }; args.out = { len = 1 }
//@ printing: ; block = [3]; grid = [2]; args.in = { len = 3, iota = 0.5 }
//@ cases: ; block = [40]; args.out = { len = 40 }
#include <cassert>
#include <cstdio>

__device__ int fibonacci(int n, int *calls) {
  int own = 0;
  int value = n < 2 ? n : fibonacci(n - 1, &own) + fibonacci(n - 2, &own);
  *calls += own + 1;
  return value;
}

__global__ void recursive(int *out) {
  int calls = 0;
  int value = fibonacci(threadIdx.x, &calls);
  out[blockIdx.x * blockDim.x + threadIdx.x] = 1000 * value + calls;
}

__device__ int descend(int n) { return n < 0 ? 0 : descend(n + 1) * 3 + n; }

__global__ void bottomless(int *out) { out[threadIdx.x] = 7 + descend(threadIdx.x == 2 ? 0 : -1); }

// So long, with its calls inlined, that the driver does not optimise it.
template <int depth> __device__ unsigned stir(unsigned x) { return stir<depth - 1>(stir<depth - 1>(x) + depth); }
template <> __device__ unsigned stir<0>(unsigned x) { return x * 3 + 1; }

__global__ void bulky(int *out) {
  int calls = 0;
  out[threadIdx.x] = stir<8>(fibonacci(9, &calls)) + descend(threadIdx.x == 2 ? 0 : -1);
}

struct Size { short width; double area; char tag; };
struct Shape { __device__ virtual Size size(Size unit) const = 0; };
struct Square : Shape {
  int side;
  __device__ Size size(Size unit) const override { return {(short)side, unit.area * side * side, 's'}; }
};
struct Dot : Shape {
  __device__ Size size(Size unit) const override { return unit; }
};
__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
__device__ int (*operations[2])(int) = {twice, negated};

__global__ void dispatch(int *out) {
  Square square;
  Dot dot;
  square.side = threadIdx.x;
  const Shape *shape = threadIdx.x % 3 ? (Shape *)&square : &dot;
  Size size = shape->size({1, 2.0, 'u'});
  out[threadIdx.x] = operations[threadIdx.x % 2](size.width + size.area + size.tag);
}

__global__ void bad_call(int *out) {
  int (*operation)(int) = threadIdx.x == 1 ? (int (*)(int))out : twice;
  out[threadIdx.x] = operation(threadIdx.x + 1);
}

__global__ void leavers(int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int pass = 0; pass < 3; pass++) {
    assert(i + pass != 101);
    if (i >= 224 && pass == 1) __trap();
    __syncthreads();
    out[i] = pass + 1;
  }
}

__global__ void hang_at_barrier(volatile int *flag, int *out) {
  if (blockIdx.x >= 2 && threadIdx.x == 33) {
    while (*flag == 0) {
    }
  }
  __syncthreads();
  if (blockIdx.x == 2) *out = 1;
}

__global__ void printing(const float *in) {
  char name[3] = {'a', (char)('0' + threadIdx.x), 0};
  for (int pass = 0; pass < 2; pass++) {
    printf("%d/%u: %s %s %6.2f %lld%%\n", blockIdx.x, threadIdx.x, name, "fixed", in[threadIdx.x], -1ll << 40);
    name[0]++;
  }
  if (threadIdx.x == 0) printf("plain\n");
}

__global__ void cases(int *out) {
  int t = threadIdx.x, value;
  asm volatile("{\n list: .branchtargets even, odd;\n brx.idx %1, list;\n"
               "even: mov.u32 %0, 10;\n bra done;\n odd: mov.u32 %0, 20;\n done:\n}"
               : "=r"(value) : "r"(t % 2));
  switch (t % 5) {
    case 0: value += 3; break;
    case 1: value *= 2;
    case 3: value -= t; break;
  }
  out[t] = value;
}

template <int Depth> __device__ unsigned stirred(unsigned x) {
  if constexpr (Depth == 0) return x * 5 + __shfl_xor_sync(~0u, x, 1);
  else return stirred<Depth - 1>(stirred<Depth - 1>(x));
}

//@ too_large_to_optimise: OutOfBounds; grid = [2]; block = [32]; args.out = { len = 63 }
__global__ void too_large_to_optimise(unsigned *out) { out[blockIdx.x * 32 + threadIdx.x] = stirred<9>(threadIdx.x); }
