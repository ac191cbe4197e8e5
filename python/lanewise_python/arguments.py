"""What a launch file's arguments say of their types. lanewise itself reads their values."""

import ast
import difflib
import inspect
import struct
from collections.abc import Collection
from pathlib import Path
from typing import Any

from .description import SCALAR_BYTES, Json
from .errors import RefusalError

C_NAMES = {
    "char": "int8", "uchar": "uint8", "unsigned char": "uint8", "short": "int16", "ushort": "uint16",
    "unsigned short": "uint16", "int": "int32", "uint": "uint32", "unsigned": "uint32", "unsigned int": "uint32",
    "long": "int64", "long long": "int64", "ulong": "uint64", "unsigned long": "uint64", "half": "float16",
    "float": "float32", "double": "float64",
}  # fmt: skip
NON_FINITE = ("nan", "inf", "-inf")


def bind(function: Any, given: Json, optional: Collection[str] = ()) -> Json:
    """A value for each of a function's parameters, in order, but for `optional` ones that are not given."""
    parameters = inspect.signature(function).parameters
    for name in given:
        if name not in parameters:
            near = difflib.get_close_matches(name, parameters, 1)
            help_text = f"did you mean `{near[0]}`?" if near else f"it has {', '.join(parameters)}"
            raise RefusalError(f"the kernel has no parameter `{name}`; {help_text}")
    values = {name: given.get(name, parameter.default) for name, parameter in parameters.items()}
    missing = [name for name, value in values.items() if value is inspect.Parameter.empty]
    if required := [f"`{name}`" for name in missing if name not in optional]:
        raise RefusalError(f"`args` has no value for {', '.join(required)}")
    return {
        name: float(value) if value in NON_FINITE else value for name, value in values.items() if name not in missing
    }


def is_buffer(value: object) -> bool:
    return isinstance(value, dict) and "value" not in value


def type_name(name: str, table: Json, others: Json) -> str:
    """Of a buffer's elements, or of a scalar that is written `{ type = …, value = … }`."""
    word = table.get("type")
    if word is None and is_buffer(aliased := others.get(str(table.get("alias")))):
        word = aliased.get("type")  # type: ignore[union-attr]
    if word is None:
        raise RefusalError(f'say what the elements of `{name}` are, as in `type = "float"`')
    known = C_NAMES.get(str(word), str(word).removesuffix("_t"))
    if known not in SCALAR_BYTES:
        raise RefusalError(f"`{name}.type` is {word!r}, which is none of {', '.join(SCALAR_BYTES)}")
    return known


def for_lanewise(value: Any) -> Any:
    """As a launch file gives the same value to a parameter whose type is known."""
    if is_buffer(value):
        return {key: item for key, item in value.items() if key != "type"}
    number = value["value"] if isinstance(value, dict) else value
    return str(number) if isinstance(number, float) and str(number) in NON_FINITE else number


def npy_shape(path: Path) -> list[int]:
    try:
        with path.open("rb") as file:
            form = "<H" if file.read(8)[6] == 1 else "<I"
            (length,) = struct.unpack(form, file.read(struct.calcsize(form)))
            return list(ast.literal_eval(file.read(length).decode())["shape"])
    except (OSError, LookupError, SyntaxError, ValueError, struct.error) as error:
        raise RefusalError(f"cannot read the shape of {path.name}: {error}") from error


def shape_of(name: str, table: Json, others: Json, folder: Path) -> list[int]:
    if "shape" in table or "len" in table:
        shape = table.get("shape", [table.get("len")])
        if not isinstance(shape, list) or not all(isinstance(length, int) for length in shape):
            raise RefusalError(f"`{name}` needs whole numbers for its size, such as `shape = [64, 32]`")
        return shape
    if "values" in table:
        shape = []
        rows = table["values"]
        while isinstance(rows, list):
            shape.append(len(rows))
            rows = rows[0] if rows else None
        return shape
    if str(table.get("file")).endswith(".npy"):
        return npy_shape(folder / table["file"])
    aliased = others.get(str(table.get("alias")))
    if isinstance(aliased, dict) and "alias" not in aliased and "offset" not in table:
        return shape_of(name, aliased, others, folder)
    raise RefusalError(f"`{name}` needs `len` or `shape`")
