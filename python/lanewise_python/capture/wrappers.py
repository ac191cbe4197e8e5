"""One function for each module that `hooks` watches. None changes what the library does."""

import array
import contextvars
import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

from ..description import Json
from .announce import announcer

# The address, size and requested size of each block that CuPy's pool has handed out.
pool_blocks: dict[int, tuple[int, int, int]] = {}
dispatcher: contextvars.ContextVar[Any] = contextvars.ContextVar("dispatcher")


def before(owner: Any, name: str, listen: Callable[..., object]) -> None:
    plain = getattr(owner, name)

    @functools.wraps(plain)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        listen(*arguments, **options)
        return plain(*arguments, **options)

    setattr(owner, name, wrapped)


def as_tuning(owner: Any, name: str) -> None:
    setattr(owner, name, announcer.tuning()(getattr(owner, name)))


def triton_launcher(module: Any) -> None:
    def remember(launcher: Any, source: Any, metadata: Any) -> None:
        launcher.lanewise_unannounced = (source, metadata)

    def announce(launcher: Any, _x: int, _y: int, _z: int, _stream: int, function: int, *arguments: Any) -> None:
        if not getattr(launcher, "lanewise_unannounced", None):
            return
        source, metadata = launcher.lanewise_unannounced

        def build() -> Json:
            from ..triton_kernels.captured import build_like

            return build_like(source, metadata, arguments)

        if announcer.announce(metadata.name, metadata.name, function, build):
            launcher.lanewise_unannounced = None

    before(module.CudaLauncher, "__init__", remember)
    before(module.CudaLauncher, "__call__", announce)


def triton_autotuner(module: Any) -> None:
    as_tuning(module.Autotuner, "_bench")


def inductor_autotuner(module: Any) -> None:
    as_tuning(module.CachingAutotuner, "bench")


def inductor_benchmarks(module: Any) -> None:
    as_tuning(type(module.benchmarker), "benchmark_gpu")


def numba_dispatcher(module: Any) -> None:
    def announce(kernel: Any, *_: Any, **__: Any) -> None:
        owner = dispatcher.get(None)
        if owner is None or getattr(kernel, "lanewise_is_announced", False):
            return
        major, minor = module.get_current_device().compute_capability[:2]

        def build() -> Json:
            from ..numba_kernels.build import build

            return {"build": build(owner, kernel.argument_types, 10 * major + minor)}

        kernel.lanewise_is_announced = announcer.announce(kernel.entry_name, owner.py_func.__name__, 0, build)

    before(module.CUDADispatcher, "call", lambda owner, *_, **__: dispatcher.set(owner))
    before(module._Kernel, "launch", announce)


def cupy_pool(_: Any) -> None:
    class Listener(importlib.import_module("cupy.cuda.memory_hook").MemoryHook):  # type: ignore[misc]
        name = "lanewise"

        def malloc_postprocess(self, mem_ptr: int, mem_size: int, size: int, **_: int) -> None:
            if mem_ptr:
                pool_blocks[mem_ptr] = (mem_ptr, mem_size, size)

        def free_postprocess(self, mem_ptr: int, **_: int) -> None:
            pool_blocks.pop(mem_ptr, None)

    Listener().__enter__()
    # The hook in the driver sees this, and then asks for `pools`.
    os.putenv("LANEWISE_POOLS", "1")


def pools() -> bytes:
    return array.array("Q", [word for block in list(pool_blocks.values()) for word in block]).tobytes()


def pycuda_compiler(module: Any) -> None:
    def log(source: str, options: list[str], *_: Any, **__: Any) -> None:
        """In the form of crates/capture/native/nvrtc_audit.c, before PyCUDA looks in its cache."""
        entries = [("name", "kernel.cu"), ("source", source), ("folder", os.getcwd())]
        entries += [*(("option", option) for option in options), ("compiled", "")]
        with open(os.path.join(os.environ["LANEWISE_COMPILES"], str(os.getpid())), "ab") as file:
            file.write("".join(f"{kind}\0pycuda\0{text}\0" for kind, text in entries).encode())

    before(module, "compile_plain", log)
