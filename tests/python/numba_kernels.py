"""Numba kernels whose threads branch, call, share memory and change their variables' types."""

import math

from numba import cuda, float32


@cuda.jit(device=True)
def collatz(n):
    steps = 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
            continue
        n = 3 * n + 1
        steps += 1
        if steps > 3:
            break
    return steps, n


@cuda.jit(device=True, inline=True)
def length(x, y):
    squares = x * x + y * y
    return math.sqrt(squares)


@cuda.jit
def branchy(table, result, count):
    i = cuda.grid(1)
    if i >= count:
        return
    steps, last = collatz(i + 1)
    total = 0
    for column in range(table.shape[1]):
        cell = table[i, column]
        is_large = cell > 0
        if is_large:
            total += length(cell, math.log(cell))
        elif column == 1:
            total -= 1
    row = table[i]
    pair = cuda.local.array(2, float32)
    pair[0] = row[-1]
    pair[1] = total
    result[i] = (
        pair[i % 2]  # A statement of several lines is one step.
        + steps * last
    )


@cuda.jit
def transpose(source, result):
    tile = cuda.shared.array((4, 8), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    tile[y, x] = source[y, x]
    cuda.syncthreads()
    mirrored = tile[3 - y, 7 - x]
    result[x, y] = mirrored
