"""Specialises a Triton kernel for a launch file's arguments, as Triton would for a call with them."""

from typing import Any

import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime import Autotuner, Heuristics, JITFunction, driver

from .. import arguments
from ..description import SCALAR_BYTES, Json
from ..errors import RefusalError
from .build import build

ALIGNED = [["tt.divisibility", 16]]
LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas")


class NoDriver:
    """Kernels' files ask for the target as they list their configurations."""

    def __init__(self, capability: int) -> None:
        self.target = GPUTarget("cuda", capability, 32)

    def get_current_target(self) -> Any:
        return self.target


def prepare(capability: int) -> None:
    driver.set_active(NoDriver(capability))


def short_name(scalar: str) -> str:
    """As a signature spells it."""
    if scalar in ("bool", "bfloat16"):
        return {"bool": "u1", "bfloat16": "bf16"}[scalar]
    return scalar.replace("float", "fp").replace("uint", "u").replace("int", "i")


def number_type(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "u1"
    if isinstance(value, int):
        return "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"
    if isinstance(value, float):
        return "fp32"
    raise RefusalError(f'`{name}` needs a number, or a buffer such as `{{ type = "float", len = 64 }}`, not {value!r}')


def constant(value: Any) -> Any:
    """A launch file writes a dtype as "tl.float16", and None as "null"."""
    if isinstance(value, str) and value.startswith("tl.") and isinstance(getattr(tl, value[3:], None), tl.dtype):
        return getattr(tl, value[3:])
    return None if value == "null" else tuple(value) if isinstance(value, list) else value


def unwrap(kernel: Any, given: Json, options: Json) -> Any:
    """Adds what an autotuner's first configuration and the heuristics say, where the launch says nothing."""
    while not isinstance(kernel, JITFunction):
        if isinstance(kernel, Autotuner):
            given |= kernel.configs[0].kwargs | given
            options.setdefault("num_warps", kernel.configs[0].num_warps)
        elif isinstance(kernel, Heuristics):
            for name, heuristic in kernel.values.items():
                values = options if name in LAUNCH_OPTIONS else given
                if name not in values:
                    values[name] = heuristic(given)
        kernel = kernel.fn
    return kernel


def warps_in(block: object) -> int:
    threads = block[0] if isinstance(block, list) and block[1:] in ([], [1], [1, 1]) else block
    if threads not in [32 << power for power in range(6)]:
        raise RefusalError(f"a Triton program has 32 to 1024 threads, a power of two, and `block` is {block}")
    assert isinstance(threads, int)
    return threads // 32


def compile_for(kernel: Any, launch: Json, capability: int) -> Json:
    """Gives the `build`, and the `launch` as lanewise can bind it."""
    given = dict(launch.get("args", {}))
    options = {name: given.pop(name) for name in LAUNCH_OPTIONS if name in given and name not in kernel.arg_names}
    if "block" in launch or "num_warps" in options:
        options["num_warps"] = warps_in(launch.get("block") or 32 * options["num_warps"])
    function = unwrap(kernel, given, options)
    values = arguments.bind(function.fn, given)
    signature = {}
    constants = {}
    attributes = {}
    for parameter in function.params:
        name = parameter.name
        value = values[name]
        may_specialize = not parameter.do_not_specialize
        is_one = type(value) is int and value == 1 and may_specialize and not parameter.annotation_type
        if parameter.is_constexpr or value in (None, "null") or is_one:
            signature[name] = "constexpr"
            constants[name] = constant(value)
            continue
        if arguments.is_buffer(value):
            scalar = arguments.type_name(name, value, values)
            signature[name] = f"*{short_name(scalar)}"
            is_aligned = isinstance(offset := value.get("offset", 0), int) and offset * SCALAR_BYTES[scalar] % 16 == 0
        elif isinstance(value, dict):
            signature[name] = short_name(arguments.type_name(name, value, values))
            is_aligned = False
        else:
            signature[name] = parameter.annotation_type or number_type(name, value)
            is_aligned = type(value) is int and value % 16 == 0 and signature[name][0] in "iu"
        if is_aligned and may_specialize and not parameter.do_not_specialize_on_alignment:
            attributes[(parameter.num,)] = ALIGNED
    # Assertions are findings.
    options |= {"debug": True, "sanitize_overflow": False}
    built = build(ASTSource(function, signature, constants, attributes), options, capability)
    passed = {name: arguments.for_lanewise(value) for name, value in values.items() if name not in constants}
    shape = {"block": [built["shape"]["block_threads"]], "shared_bytes": built["shape"]["shared_bytes"]}
    return {"build": built, "launch": {**launch, **shape, "args": passed}}
