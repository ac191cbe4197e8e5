import triton
import triton.language as tl


@triton.jit
def causal_softmax(scores, result, length, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """Each token attends to itself and to those before it."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, COLUMNS)[None, :]
    at = rows * length + columns
    x = tl.load(scores + at, mask=(rows < length) & (columns < rows), other=-float("inf"))
    peak = tl.max(x, axis=1)
    shifted = x - peak[:, None]
    weights = tl.exp(shifted)
    total = tl.sum(weights, axis=1)
    tl.store(result + at, weights / total[:, None], mask=(rows < length) & (columns < length))
