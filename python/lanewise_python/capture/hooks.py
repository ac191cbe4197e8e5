"""Watches for the libraries that compile kernels, and wraps each as it is imported."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each module, the function of `wrappers` that is given it.
WRAPPERS = {
    "triton.backends.nvidia.driver": "triton_launcher",
    "triton.runtime.autotuner": "triton_autotuner",
    "torch._inductor.runtime.triton_heuristics": "inductor_autotuner",
    "torch._inductor.runtime.benchmarking": "inductor_benchmarks",
    "numba.cuda.dispatcher": "numba_dispatcher",
    "cupy": "cupy_pool",
    "pycuda.compiler": "pycuda_compiler",
}


def wrap(name: str, module: ModuleType) -> None:
    wrappers = importlib.import_module(".wrappers", __package__)
    try:
        getattr(wrappers, WRAPPERS[name])(module)
    except AttributeError as error:
        from .line import line

        line.call("problem", f"{name} is not built as lanewise expects, so kernels may be missed: {error}")


class Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in WRAPPERS:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_wrap(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                wrap(name, module)

        vars(spec.loader)["exec_module"] = execute_and_wrap
        return spec


def install() -> None:
    sys.meta_path.insert(0, Finder())
