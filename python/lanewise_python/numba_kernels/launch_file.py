"""Types a launch file's arguments as Numba would, and takes each array apart into the numbers that Numba passes."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from .. import arguments
from ..description import SCALAR_BYTES, Json
from ..errors import RefusalError

NUMBERS = {bool: "bool", int: "int64", float: "float64"}


def prepare(capability: int) -> None:
    """Must come before the kernel's file is run, since `cuda.jit` compiles at once whatever has a signature."""
    # numba-cuda 0.30 names this as it is imported, and NumPy 2.5 has dropped it.
    vars(np).setdefault("row_stack", np.vstack)
    from numba.cuda import dispatcher

    from .build import pretend_device

    def note_signature(kernel: Any, argument_types: Any) -> None:
        vars(kernel).setdefault("declared_types", []).append(argument_types)
        kernel.disable_compile = lambda *_: None

    pretend_device(capability)
    dispatcher.CUDADispatcher.compile = note_signature


def array_parts(name: str, shape: list[int], element_bytes: int) -> Json:
    parts = {f"{name}.size": math.prod(shape), f"{name}.itemsize": element_bytes}
    for axis, length in enumerate(shape):
        parts[f"{name}.shape[{axis}]"] = length
        parts[f"{name}.strides[{axis}]"] = element_bytes * math.prod(shape[axis + 1 :])
    return parts


def compile_for(kernel: Any, launch: Json, capability: int, folder: Path) -> Json:
    """Gives the `build`, and the `launch` as lanewise can bind it."""
    from numba.cuda import types

    from .build import build

    def type_named(name: str, scalar: str) -> Any:
        if scalar == "bfloat16":
            raise RefusalError(f"`{name}` is of bfloat16, which a Numba launch cannot have")
        return types.boolean if scalar == "bool" else getattr(types, scalar)

    values = arguments.bind(kernel.py_func, launch.get("args", {}))
    argument_types = []
    passed = {}
    for name, value in values.items():
        passed[name] = arguments.for_lanewise(value)
        if arguments.is_buffer(value):
            scalar = arguments.type_name(name, value, values)
            shape = arguments.shape_of(name, value, values, folder)
            argument_types.append(types.Array(type_named(name, scalar), len(shape), "C"))
            passed |= array_parts(name, shape, SCALAR_BYTES[scalar])
        elif isinstance(value, dict):
            argument_types.append(type_named(name, arguments.type_name(name, value, values)))
        elif type(value) in NUMBERS:
            argument_types.append(type_named(name, NUMBERS[type(value)]))
        else:
            raise RefusalError(f'`{name}` needs a number, or a buffer such as `{{ type = "float", len = 64 }}`')
    declared = vars(kernel).get("declared_types", [argument_types])
    fitting = [listed for listed in declared if all(map(fits, argument_types, listed))]
    if not fitting:
        raise RefusalError(f"the arguments are {argument_types}, which fit no signature that the kernel lists")
    return {"build": build(kernel, fitting[0], capability), "launch": {**launch, "args": passed}}


def fits(given: Any, declared: Any) -> bool:
    if not hasattr(given, "ndim") or not hasattr(declared, "ndim"):
        return hasattr(given, "ndim") == hasattr(declared, "ndim")
    return (given.dtype, given.ndim) == (declared.dtype, declared.ndim) and (declared.layout != "F" or given.ndim == 1)
