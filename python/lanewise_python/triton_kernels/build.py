"""Compiles a Triton kernel with marks. It changes Triton for good, so it needs a process of its own.

The build keeps to the source's order: no loop is pipelined, nothing is hoisted, and LLVM does not optimise.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import triton
from triton._C.libtriton import gluon_ir, ir, passes
from triton.backends.compiler import GPUTarget
from triton.compiler import code_generator
from triton.compiler.compiler import make_backend
from triton.compiler.errors import CompilationError

from .. import description
from ..annotate import annotate
from ..description import Json, Parameter
from ..errors import RefusalError, relying_on
from ..marks import MARK, Assignment, Layout, Marks
from . import TESTED
from .generator import Generation, MarkingGenerator

# The last GPU whose products and copies are synchronous, and go through pointers that can be guarded.
LAST_CAPABILITY = 89
IN_ORDER = {"num_stages": 1, "num_ctas": 1, "launch_pdl": False}
KEPT_OPTIONS = ("num_warps", "debug", "sanitize_overflow", "default_dot_input_precision", "enable_reflect_ftz")


def flat_indices(bases: Sequence[Sequence[int]], shape: Sequence[int]) -> list[int]:
    indices = []
    for coordinates in bases:
        index = 0
        for coordinate, length in zip(coordinates, shape, strict=True):
            index = index * length + coordinate
        indices.append(index)
    return indices


def read_layouts(module: Any, marks: Marks) -> None:
    builder = gluon_ir.GluonOpBuilder(module.context)

    def visit(operation: Any) -> None:
        is_assembly = operation.get_name() == "tt.elementwise_inline_asm"
        found = MARK.match(operation.get_str_attr("asm_string")) if is_assembly else None
        mark = marks.all[int(found[1])] if found else None
        if isinstance(mark, Assignment) and mark.is_tensor:
            shape = mark.type.form["array"]["shape"]
            layout = builder.get_gluon_layout_from_tensor(operation.get_operand(0))
            linear = builder.to_linear_layout(layout._to_ir(builder), shape)
            threads = [*linear.lane_bases, *linear.warp_bases]
            mark.layout = Layout(flat_indices(linear.reg_bases, shape), flat_indices(threads, shape))

    module.walk(visit)


def with_math_functions_whole(llvm_ir: str) -> str:
    """A NaN inside one may never reach its result, so each must stay one call."""
    return re.sub(r"\balwaysinline\b", "noinline", llvm_ir)


def located(error: CompilationError, generation: Generation) -> RefusalError:
    cause = error
    while isinstance(cause.__cause__, CompilationError):
        cause = cause.__cause__
    kernel = generation.kernel
    line = getattr(error.node, "lineno", None)
    place = f"{os.path.basename(kernel.path)}:{kernel.line + line - 1}: " if kernel and line else ""
    return RefusalError(f"{place}{cause.error_message or cause}")


def build(source: Any, given: Mapping[str, Any], capability: int) -> Json:
    """`source` is an `ASTSource`, and `given` has the options of the program's own build."""
    if source.fn.is_gluon():
        raise RefusalError("it is written in Gluon, which lanewise does not read")
    with relying_on("Triton", triton.__version__, TESTED):
        os.environ["DISABLE_LLVM_OPT"] = "1"
        passes.ttir.add_triton_licm = lambda _: None
        generation = MarkingGenerator.generation = Generation()
        code_generator.CodeGenerator = MarkingGenerator

        target = GPUTarget("cuda", min(capability, LAST_CAPABILITY), 32)
        backend = make_backend(target)
        options = backend.parse_options({name: given[name] for name in KEPT_OPTIONS if name in given} | IN_ORDER)
        stages: dict[str, Any] = {}
        backend.add_stages(stages, options, source.language)
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        helpers = backend.get_codegen_implementation(options)
        try:
            module = source.make_ir(target, options, helpers, backend.get_module_map(), context)
        except CompilationError as error:
            raise located(error, generation) from error
        metadata: dict[str, Any] = {}
        module = stages["ttgir"](stages["ttir"](module, metadata), metadata)
        read_layouts(module, generation.marks)
        ptx = stages["ptx"](with_math_functions_whole(stages["llir"](module, metadata)), metadata)

    assert generation.kernel
    unused = description.scalar("uint64")
    parameters = [*generation.parameters, Parameter("__scratch", unused, 0), Parameter("__profile", unused, 0)]
    shape = {"block_threads": 32 * metadata["num_warps"], "shared_bytes": metadata["shared"]}
    annotated = annotate(ptx, generation.marks, generation.kernel, parameters)
    return {"language": "triton", "entry": metadata["name"], "shape": shape, **annotated}
