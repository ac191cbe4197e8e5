import triton
import triton.language as tl


@triton.jit
def scan(source, result, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(source + row * columns + at, mask=at < columns, other=-1.0)
        pairs = tl.reshape(x, (BLOCK // 2, 2))
        total += tl.reshape(pairs, (BLOCK,))  # @add
    tl.store(result + row * BLOCK + tl.arange(0, BLOCK), total)  # @store
