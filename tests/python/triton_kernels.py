"""Kernels of the kinds that Triton's tutorials have."""

import triton
import triton.language as tl


@triton.jit
def add(left, right, result, count, BLOCK: tl.constexpr):
    at = tl.program_id(axis=0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    x = tl.load(left + at, mask=inside, other=0)
    y = tl.load(right + at, mask=inside, other=0)
    total = x + y
    tl.store(result + at, total, mask=inside)


@triton.jit
def softmax(source, result, rows, columns, BLOCK: tl.constexpr):
    """Each program takes several rows."""
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=3):
        at = tl.arange(0, BLOCK)
        x = tl.load(source + row * columns + at, mask=at < columns, other=-float("inf"))
        x = x - tl.max(x, axis=0)
        weights = tl.exp(x)
        total = tl.sum(weights, axis=0)
        tl.store(result + row * columns + at, weights / total, mask=at < columns)


@triton.jit
def leaky(x, slope):
    scaled = x * slope
    return tl.where(x >= 0, x, scaled)


@triton.jit
def matmul(a, b, c, m, n, k, SIDE: tl.constexpr, DEPTH: tl.constexpr, IS_LEAKY: tl.constexpr):
    rows = tl.program_id(0) * SIDE + tl.arange(0, SIDE)
    columns = tl.program_id(1) * SIDE + tl.arange(0, SIDE)
    inner = tl.arange(0, DEPTH)
    from_a = a + (rows % m)[:, None] * k + inner[None, :]
    from_b = b + inner[:, None] * n + (columns % n)[None, :]
    acc = tl.zeros((SIDE, SIDE), dtype=tl.float32)
    for step in range(0, tl.cdiv(k, DEPTH)):
        left = tl.load(from_a, mask=inner[None, :] < k - step * DEPTH, other=0.0)
        right = tl.load(
            from_b,
            mask=inner[:, None] < k - step * DEPTH,
            other=0.0,
        )
        acc = tl.dot(left, right, acc)
        from_a += DEPTH
        from_b += DEPTH * n
    if IS_LEAKY:
        acc = leaky(acc, 0.5)
        acc = leaky(-acc, 0.25)
    acc = acc.to(tl.float16)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], acc, mask=inside)


@triton.jit
def layer_norm(source, result, columns, epsilon, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    source += row * columns
    sums = tl.zeros([BLOCK], dtype=tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        sums += tl.load(source + at, mask=at < columns, other=0.0).to(tl.float32)
    mean = tl.sum(sums, axis=0) / columns
    squares = tl.zeros([BLOCK], dtype=tl.float32)
    start = 0
    while start < columns:
        at = start + tl.arange(0, BLOCK)
        x = tl.load(source + at, mask=at < columns, other=0.0).to(tl.float32)
        x = tl.where(at < columns, x - mean, 0.0)
        squares += x * x
        start += BLOCK
    scale = 1 / tl.sqrt(tl.sum(squares, axis=0) / columns + epsilon)
    if row == 1:
        return
    if row == 2:
        scale = -scale
    else:
        scale, mean = scale * 2, tl.log(mean * mean + 1)
    for part in tl.static_range(2):
        tl.store(result + row * 2 + part, scale + mean * part)


@triton.jit
def attend(acc, total, peak, query, keys, values, length, BLOCK: tl.constexpr):
    for start in range(0, length, BLOCK):
        scores = tl.dot(query, keys.load([start, 0]).T) * 0.25
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        shrink = tl.exp2(peak - higher)
        total = total * shrink + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), tl.load(values), acc * shrink[:, None])
        peak = higher
        values = tl.advance(values, (BLOCK, 0))
    return acc, total


@triton.jit
def attention(q, k, v, result, length, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    query = tl.load(q + at)
    keys = tl.make_tensor_descriptor(k, [length, WIDTH], [WIDTH, 1], [BLOCK, WIDTH])
    values = tl.make_block_ptr(v, (length, WIDTH), (WIDTH, 1), (0, 0), (BLOCK, WIDTH), (1, 0))
    peak = tl.zeros([BLOCK], tl.float32) - float("inf")
    nothing = tl.zeros([BLOCK, WIDTH], tl.float32)
    acc, total = attend(nothing, tl.zeros([BLOCK], tl.float32), peak, query, keys, values, length, BLOCK)
    tl.store(result + at, acc / total[:, None])
