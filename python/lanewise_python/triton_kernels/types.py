"""Triton's types, as a description has them."""

from collections.abc import Iterator
from typing import Any

import triton.language as tl

from .. import description
from ..description import Parameter, Type

FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


def element_type(dtype: Any) -> Type:
    """Of an element in memory."""
    if dtype.is_ptr():
        return description.pointer(element_type(dtype.element_ty))
    if dtype.is_fp8():
        name = {"fp8e4nv": "__nv_fp8_e4m3", "fp8e5": "__nv_fp8_e5m2"}.get(dtype.name)
        return description.record(name, 1, []) if name else description.scalar("uint8", dtype.name)
    return description.scalar("bool" if dtype.is_int1() else FLOATS.get(dtype.name, dtype.name))


def parameters_of(name: str, ty: Any) -> Iterator[Parameter]:
    """The PTX parameters of one argument, on a GPU with no tensor maps."""
    if isinstance(ty, tl.tuple_type):
        for at, part in enumerate(ty.types):
            yield from parameters_of(f"{name}[{at}]", part)
    elif isinstance(ty, tl.core.tensor_descriptor_base_type):
        axes = range(len(ty.block_type.shape))
        yield Parameter(name, description.pointer(element_type(ty.block_type.element_ty)))
        yield from (Parameter(f"{name}.extents[{axis}]", description.scalar("int64")) for axis in axes)
        yield from (Parameter(f"{name}.steps[{axis}]", description.scalar("int64")) for axis in axes)
        yield Parameter(f"{name}.pads_with_nan", description.scalar("bool"))
        yield from (Parameter(f"{name}.shape[{axis}]", description.scalar("int32")) for axis in axes)
        yield from (Parameter(f"{name}.strides[{axis}]", description.scalar("int64")) for axis in axes)
    elif isinstance(ty, tl.dtype):
        yield Parameter(name, element_type(ty))
