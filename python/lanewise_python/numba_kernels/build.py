"""Compiles a Numba kernel with marks. It changes Numba for good, so it needs a process of its own."""

import gc
import re
from collections.abc import Sequence
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from numba.cuda import compiler, dispatcher, lowering, types
from numba.cuda.core.errors import NumbaError
from numba.cuda.cudadrv import nvvm

from ..annotate import annotate
from ..description import Json, is_users
from ..errors import RefusalError, relying_on
from . import TESTED
from .lowering import Generation, MarkingLowering
from .types import parameters_of

MATH_FUNCTION = re.compile(r'^declare (float|double) @"__nv_(\w+)"\((.*)\).*$', re.MULTILINE)
WRAPPER = "lanewise_math_"


def with_math_functions_whole(module: str) -> str:
    """A NaN inside one may never reach its result, so each must stay one call. libdevice's own are always inlined."""
    definitions = []
    for result, name, parameters in MATH_FUNCTION.findall(module):
        module = re.sub(rf'(call [^@\n]*)@"__nv_{name}"', rf'\1@"{WRAPPER}{name}"', module)
        call = f'%result = call {result} @"__nv_{name}"({parameters})'
        heading = f'define internal {result} @"{WRAPPER}{name}"({parameters}) noinline'
        definitions.append(f"{heading}\n{{\n{call}\nret {result} %result\n}}")
    return "\n".join([module, *definitions])


def pretend_device(capability: int) -> None:
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=divmod(capability, 10))


def forget_device_functions() -> None:
    """Each is compiled again, with marks, as a function of its own."""
    for found in gc.get_objects():
        if issubclass(type(found), dispatcher.CUDADispatcher) and is_users(found.py_func.__code__.co_filename):
            found.targetoptions.update(inline="never", forceinline=False, debug=False, lineinfo=False, opt=True)
            signatures = [result.signature for result in found.overloads.values() if hasattr(result, "library")]
            found.overloads.clear()
            # One that lists its signatures converts its arguments to them.
            if not found._can_compile and found.targetoptions.get("device"):
                found.fixed_signatures = signatures


def compile_fixed_signatures(plain: Any) -> Any:
    def get_call_template(function: Any, *arguments: Any) -> Any:
        for signature in vars(function).pop("fixed_signatures", []):
            function.compile_device(tuple(signature.args), signature.return_type)
        return plain(function, *arguments)

    return get_call_template


def build(kernel: Any, argument_types: Sequence[Any], capability: int) -> Json:
    """`kernel` is what `cuda.jit` gave."""
    with relying_on("numba-cuda", version("numba-cuda"), TESTED):
        generation = MarkingLowering.generation = Generation()
        lowering.CUDALower = MarkingLowering
        pretend_device(capability)
        forget_device_functions()
        dispatcher.CUDADispatcher.get_call_template = compile_fixed_signatures(
            dispatcher.CUDADispatcher.get_call_template
        )

        function = kernel.py_func
        fastmath = bool(kernel.targetoptions.get("fastmath"))
        try:
            result = compiler.compile_cuda(
                function, types.void, tuple(argument_types), fastmath=fastmath, cc=divmod(capability, 10)
            )
        except NumbaError as error:
            raise RefusalError(str(error)) from error
        symbol = result.fndesc.llvm_func_name
        compiler.kernel_fixup(result.library.get_function(symbol), False)
        modules = [with_math_functions_whole(module) for module in result.library.llvm_strs]
        ptx = nvvm.compile_ir(modules, arch=f"compute_{capability}", opt=3, fastmath=fastmath).decode().rstrip("\0")
        names = result.fndesc.args
    if symbol not in generation.frames:
        raise RefusalError("its source is not at hand, or is Numba's own")
    entry = re.sub(r"\W", "_", function.__name__, flags=re.ASCII) + "_kernel"
    ptx = ptx.replace(symbol, entry).replace(WRAPPER, "__nv_")
    parameters = [part for name, ty in zip(names, argument_types, strict=True) for part in parameters_of(name, ty)]
    annotated = annotate(ptx, generation.marks, generation.frames[symbol], parameters, generation.shared_arrays)
    return {"language": "numba", "entry": entry, "shape": None, **annotated}
