"""A whole program, of which a launch file takes the kernel alone."""

import numpy as np
from numba import cuda, float32

WIDTH = 64


@cuda.jit
def reverse(source, result):
    tile = cuda.shared.array(WIDTH, float32)
    t = cuda.threadIdx.x
    tile[t] = source[1, t] * 2
    mirror = WIDTH - 1 - t  # @mirror
    assert mirror != 7
    result[t + 1] = tile[mirror]


result = cuda.device_array(WIDTH, np.float32)
reverse[1, WIDTH](cuda.to_device(np.ones((2, WIDTH), np.float32)), result)
