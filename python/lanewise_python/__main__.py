"""Builds the kernel of a launch file. Reads the request from standard input, and writes the answer to a file."""

import importlib.util
import json
import site
import sys
import traceback
from pathlib import Path

from .definitions import Definition
from .description import Json
from .errors import RefusalError

# What each kind of kernel needs installed.
MODULES = {"triton": ["triton"], "numba": ["numba", "numba_cuda"]}


def lend(folder: str) -> None:
    """numba-cuda takes Numba's place through a .pth file, and looks for NVIDIA's libraries in site folders only."""
    site.addsitedir(folder)
    folders = [folder, *site.getsitepackages()]
    vars(site)["getsitepackages"] = lambda *_: folders


def answer(request: Json) -> Json:
    launch = request["launch"]
    capability = request["capability"]
    if not isinstance(launch.get("args", {}), dict):
        raise RefusalError("`args` must be a table of values by name")
    definition = Definition(Path(request["source"]), launch.get("kernel"))
    kinds = [kind for kind in MODULES if kind in definition.packages()]
    for kind in kinds:
        if not all(map(importlib.util.find_spec, MODULES[kind])):
            return {"lacks": kind}
    if "triton" in kinds:
        from .triton_kernels.launch_file import prepare as prepare_triton

        prepare_triton(capability)
    if "numba" in kinds:
        from .numba_kernels.launch_file import prepare as prepare_numba

        prepare_numba(capability)
    kernel = definition.load()
    package = type(kernel).__module__.split(".")[0]
    if package == "triton":
        from .triton_kernels.launch_file import compile_for as compile_triton

        return {"built": compile_triton(kernel, launch, capability)}
    if package == "numba" and hasattr(kernel, "py_func"):
        from .numba_kernels.launch_file import compile_for as compile_numba

        return {"built": compile_numba(kernel, launch, capability, Path(request["folder"]))}
    raise RefusalError(f"`{definition.name}` is no kernel\nhelp: mark it `@triton.jit` or `@cuda.jit`")


def main() -> None:
    request = json.load(sys.stdin)
    for folder in request.get("installed", []):
        lend(folder)
    try:
        result = answer(request)
    except RefusalError as refusal:
        result = {"refused": str(refusal)}
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == request["source"]]
        if not frames:
            raise
        result = {"refused": f"{Path(request['source']).name}:{frames[-1].lineno}: {type(error).__name__}: {error}"}
    Path(sys.argv[1]).write_text(json.dumps(result), encoding="utf-8")


main()
