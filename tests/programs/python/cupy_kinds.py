"""CuPy's ways to compile a kernel. Two of one name differ only in a macro."""

import cupy as cp

squared = cp.ElementwiseKernel("float32 x, float32 y", "float32 z", "float gap = x - y;\nz = gap * gap;", "squared")
TEMPLATE = """
__constant__ int offset;
template <class T> __global__ void shift(T *values) {
    T before = values[threadIdx.x];
    values[threadIdx.x] = before + offset;
}"""
FILL = 'extern "C" __global__ void fill(int *values) { values[threadIdx.x] = VALUE; }'

x = cp.arange(64, dtype=cp.float32)
z = squared(x, x[::-1])
module = cp.RawModule(code=TEMPLATE, name_expressions=["shift<float>"])
cp.ndarray((), cp.int32, module.get_global("offset")).fill(3)
module.get_function("shift<float>")((1,), (64,), (z,))
numbers = cp.zeros(8, cp.int32)
for value in (1, 2):
    cp.RawKernel(FILL, "fill", options=(f"-DVALUE={value}",))((1,), (8,), (numbers,))
print(float(z[0]), int(numbers[0]))
