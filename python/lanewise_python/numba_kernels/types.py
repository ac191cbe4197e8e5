"""Numba's types, as a description has them, and its values taken apart into registers."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.cuda import types

from .. import description
from ..description import SCALAR_BYTES, Parameter, Type
from ..errors import RefusalError

INDEX = description.scalar("int64")


def number_type(ty: Any) -> Type | None:
    if isinstance(ty, types.EnumMember):
        return number_type(ty.dtype)
    if isinstance(ty, types.Complex):
        part = description.scalar(ty.underlying_float.name)
        return description.packed(ty.name, [("real", part), ("imag", part)])
    return description.scalar(ty.name) if ty.name in SCALAR_BYTES else None


def element_type(ty: Any) -> Type:
    """Of a value in memory."""
    if isinstance(ty, types.Record):
        return description.record(
            "record", ty.size, [(name, ty.offset(name), element_type(of)) for name, of in ty.members]
        )
    if isinstance(ty, types.NestedArray):
        return description.array(element_type(ty.dtype), ty.shape)
    return number_type(ty) or description.opaque(ty.name)


def taken_apart(builder: Any, ty: Any, value: Any) -> tuple[Type, list[tuple[Any, int]]]:
    """The type, and each register's value and size."""
    ty = types.unliteral(ty)
    if isinstance(ty, types.Array) and ty.ndim > 0:
        axes = description.array(INDEX, [ty.ndim], "tuple")
        element = element_type(ty.dtype)
        members = [("data", description.pointer(element)), ("shape", axes), ("strides", axes)]
        data = builder.ptrtoint(builder.extract_value(value, 4), ir.IntType(64))
        numbers = [builder.extract_value(value, [field, axis]) for field in (5, 6) for axis in range(ty.ndim)]
        name = f"{element.name}[{', '.join(':' * ty.ndim)}]"
        return description.packed(name, members), [(part, 8) for part in [data, *numbers]]
    if isinstance(ty, types.BaseTuple) and len(ty) > 0:
        items = [taken_apart(builder, item, builder.extract_value(value, at)) for at, item in enumerate(ty)]
        parts = [part for _, item_parts in items for part in item_parts]
        name = f"tuple[{', '.join(item.name for item, _ in items)}]"
        if len({item for item, _ in items}) == 1 and not hasattr(ty, "fields"):
            return description.array(items[0][0], [len(ty)], name), parts
        names = getattr(ty, "fields", map(str, range(len(ty))))
        return description.packed(name, [(field, item) for field, (item, _) in zip(names, items, strict=True)]), parts
    if isinstance(ty, types.Record | types.CPointer):
        pointee = element_type(ty if isinstance(ty, types.Record) else ty.dtype)
        return description.pointer(pointee), [(builder.ptrtoint(value, ir.IntType(64)), 8)]
    number = number_type(ty)
    if number is None:
        return description.opaque(ty.name), []
    if isinstance(ty, types.Complex):
        return number, [(builder.extract_value(value, at), number.bytes // 2) for at in range(2)]
    return number, [(value, number.bytes)]


def parameters_of(name: str, ty: Any) -> Iterator[Parameter]:
    """The PTX parameters of one argument."""
    if isinstance(ty, types.Array):
        yield from (Parameter(f"{name}.{unused}", INDEX, 0) for unused in ("meminfo", "parent"))
        yield from (Parameter(f"{name}.{count}", INDEX) for count in ("size", "itemsize"))
        yield Parameter(name, description.pointer(element_type(ty.dtype)))
        for field in ("shape", "strides"):
            yield from (Parameter(f"{name}.{field}[{axis}]", INDEX) for axis in range(ty.ndim))
    elif isinstance(ty, types.BaseTuple):
        for at, item in enumerate(ty):
            yield from parameters_of(f"{name}[{at}]", item)
    elif isinstance(ty, types.Complex):
        part = description.scalar(ty.underlying_float.name)
        yield from (Parameter(f"{name}.{member}", part) for member in ("real", "imag"))
    elif isinstance(ty, types.Record | types.CPointer):
        yield Parameter(name, description.pointer(element_type(ty if isinstance(ty, types.Record) else ty.dtype)))
    elif isinstance(ty, types.NPDatetime | types.NPTimedelta):
        yield Parameter(name, INDEX)
    elif number := number_type(types.unliteral(ty)):
        yield Parameter(name, number)
    else:
        raise RefusalError(f"lanewise cannot describe `{name}`, a parameter of type {ty}")
