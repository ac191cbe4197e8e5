"""Compiles a kernel through NVRTC or PyCUDA and launches it, all on the stand-in for a GPU in the working folder."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

SOURCE = """extern "C" __global__ void scale(float *before, float *after, int n) {
    after[threadIdx.x] = GAIN * n;
}"""


class Size(ctypes.Structure):
    _fields_ = [(axis, c_uint) for axis in "xyz"]


if sys.argv[1] == "nvrtc":
    nvrtc = ctypes.CDLL("./libnvrtc.so")
    program = c_void_p()
    nvrtc.nvrtcCreateProgram(byref(program), SOURCE.encode(), b"scale.cu", 0, None, None)
    nvrtc.nvrtcCompileProgram(program, 1, (c_char_p * 1)(b"-DGAIN=3"))
else:
    import pycuda.compiler

    pycuda.compiler.compile_plain(SOURCE, ["-DGAIN=3"])

gpu = ctypes.CDLL("./libcuda.so.1")
gpu.__cudaRegisterFatBinary()
name = c_char_p(b"scale")
gpu.__cudaRegisterFunction(None, None, None, name)
arguments = [c_void_p(), c_void_p(), c_int(7)]
for buffer in arguments[:2]:
    gpu.cudaMalloc(byref(buffer), c_size_t(16))
shape = [Size(1, 1, 1), Size(4, 1, 1)]
gpu.__cudaPushCallConfiguration(*shape)
gpu.__cudaLaunchKernel(None, *shape, (c_void_p * 3)(*map(ctypes.addressof, arguments)))
print("launched ok")
