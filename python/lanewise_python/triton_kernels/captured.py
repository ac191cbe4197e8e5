"""Builds again a kernel that a program has compiled, and says where each of the new build's arguments is."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..description import Json
from ..errors import RefusalError
from .build import build


def leaves(types: Sequence[Any], values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for ty, value in zip(types, values, strict=True):
        if isinstance(ty, tuple):
            yield from leaves(ty, value)
        elif ty != "constexpr":
            yield ty, value


def arguments_of(signature: Sequence[Any], values: Sequence[Any], has_tensor_maps: bool) -> list[Json]:
    """The new build takes a descriptor as a pointer, with its shape and strides twice over."""
    arguments: list[Json] = []
    position = 0
    for ty, value in leaves(signature, values):
        rank = len(value.shape) if ty.startswith("tensordesc") else 0
        if rank and has_tensor_maps:
            axes = [{"given": position + 1 + axis} for axis in range(2 * rank)]
            # A tensor map begins with its tensor's address.
            arguments += [{"given": position}, *axes, {"constant": int(value.padding == "nan")}, *axes]
            position += 1 + 2 * rank
        else:
            count = 2 + 4 * rank if rank else 1
            arguments += [{"given": position + at} for at in range(count)]
            position += count
    # It needs no scratch memory.
    return [*arguments, {"constant": 0}, {"constant": 0}]


def build_like(source: Any, metadata: Any, passed: Sequence[Any]) -> Json:
    """`passed` ends with a value for each entry of the source's signature."""
    if not hasattr(source, "fn"):
        raise RefusalError("it was compiled from Triton's IR, not from Python")
    signature = list(source.signature.values())
    values = passed[len(passed) - len(signature) :]
    return {
        "build": build(source, metadata._asdict(), metadata.target.arch),
        "arguments": arguments_of(signature, values, bool(getattr(metadata, "tensordesc_meta", None))),
        "cluster_blocks": metadata.num_ctas,
    }
