"""As much of `triton` and `numba` as the kernels here use, in NumPy and plain Python."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

# Which thread of which block is running.
here = threading.local()


class Tensor(np.ndarray):  # type: ignore[misc]
    # For what a masked load gave, where it read nothing.
    masked: Any = None

    def to(self, dtype: Any) -> "Tensor":
        converted = tensor(self.astype(dtype))
        converted.masked = self.masked
        return converted


def tensor(values: Any) -> Tensor:
    viewed: Tensor = np.asarray(values).view(Tensor)
    return viewed


@dataclass
class Pointer:
    buffer: Any
    offsets: Any = 0

    def __add__(self, more: Any) -> "Pointer":
        return Pointer(self.buffer, self.offsets + more)


@dataclass
class Tile:
    """A block pointer, or a descriptor."""

    matrix: Any
    size: Sequence[int]
    start: Sequence[int] = (0, 0)

    def load(self, start: Sequence[int]) -> Tensor:
        return tensor(self.matrix[start[0] :, start[1] :][: self.size[0], : self.size[1]])


def load(pointer: Pointer | Tile, mask: Any = None, other: Any = 0) -> Tensor:
    if isinstance(pointer, Tile):
        return pointer.load(pointer.start)
    inside = np.broadcast_to(True if mask is None else mask, np.shape(pointer.offsets))
    loaded = tensor(np.where(inside, pointer.buffer.flat[np.where(inside, pointer.offsets, 0)], other))
    loaded.masked = ~inside
    return loaded


def store(pointer: Pointer, values: Any, mask: Any = True) -> None:
    offsets, values, mask = np.broadcast_arrays(pointer.offsets, values, mask)
    pointer.buffer.flat[offsets[mask]] = values[mask]


def unchanged(function: Any = None, **_: object) -> Any:
    return function or unchanged


def shared_array(shape: Any, dtype: Any) -> Any:
    return here.shared.setdefault(shape, np.zeros(shape, dtype))


class Coordinates:
    def __init__(self, read: Callable[[], Sequence[int]]) -> None:
        self.read = read

    def __getattr__(self, axis: str) -> int:
        return self.read()["xyz".index(axis)]


language = SimpleNamespace(
    **{
        name: getattr(np, name)
        for name in ("float16", "float32", "exp", "exp2", "log", "sqrt", "max", "sum", "maximum")
    },
    constexpr=None,
    load=load,
    store=store,
    where=lambda *operands: tensor(np.where(*operands)),
    arange=lambda start, end: tensor(np.arange(start, end, dtype=np.int32)),
    zeros=lambda shape, dtype: tensor(np.zeros(shape, dtype)),
    dot=lambda left, right, acc=0: tensor(left.astype(np.float32) @ right.astype(np.float32) + acc),
    cdiv=lambda count, size: -(-count // size),
    program_id=lambda axis: here.block[axis],
    num_programs=lambda axis: here.grid[axis],
    range=lambda *ends, **_: range(*ends),
    static_range=range,
    make_tensor_descriptor=lambda base, shape, _, size: Tile(base.buffer.reshape(shape), size),
    make_block_ptr=lambda base, shape, _, start, size, __: Tile(base.buffer.reshape(shape), size, start),
    advance=lambda tile, steps: replace(tile, start=np.add(tile.start, steps)),
)
cuda = SimpleNamespace(
    jit=unchanged,
    threadIdx=Coordinates(lambda: here.thread),
    grid=lambda _: here.block[0] * here.size[0] + here.thread[0],
    shared=SimpleNamespace(array=shared_array),
    local=SimpleNamespace(array=lambda shape, dtype: np.full(shape, np.nan, dtype)),
    syncthreads=lambda: here.barrier.wait(),
)
MODULES = {
    "triton": SimpleNamespace(jit=unchanged, language=language),
    "triton.language": language,
    "numba": SimpleNamespace(cuda=cuda, float32=np.float32),
}
