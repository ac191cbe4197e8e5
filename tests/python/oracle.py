"""Holds every stop and every variable of the kernels here to the same source under NumPy.

Usage: oracle.py BINARY ENGINE triton|numba, with LANEWISE_URL and LANEWISE_TOKEN naming a daemon.
"""

import ast
import itertools
import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import stand_ins

Json = dict[str, Any]
random = np.random.default_rng(0)


def noise(*shape: int, dtype: Any = np.float32) -> Any:
    return random.normal(size=shape).astype(dtype)


def halves(*shape: int) -> Any:
    return noise(*shape, dtype=np.float16)


def small_integers(count: int) -> Any:
    return random.integers(-60, 60, count, np.int8)


@dataclass
class Case:
    kernel: str
    grid: list[int]
    arguments: Json
    block: list[int] | None = None
    # Halves round differently once the sums before them differ in their last bits.
    tolerance: float = 1e-5


def vectors(make: Any, count: int) -> Json:
    return {"left": make(count), "right": make(count), "result": make(count), "count": count}


MATRICES = {"a": halves(48, 80), "b": halves(80, 32), "c": halves(48, 32), "m": 48, "n": 32, "k": 80}
HEADS = {"q": halves(64, 16), "k": halves(64, 16), "v": halves(64, 16), "result": noise(64, 16), "length": 64}
ROWS = {"source": halves(3, 100), "result": noise(6), "columns": 100}
CASES = {
    "triton": [
        Case("add", [2], vectors(noise, 1500) | {"BLOCK": 1024}),
        Case("add", [2], vectors(small_integers, 20) | {"BLOCK": 16}),
        Case("softmax", [2], {"source": noise(5, 99), "result": noise(5, 99), "rows": 5, "columns": 99, "BLOCK": 256}),
        Case("matmul", [2, 1], MATRICES | {"SIDE": 32, "DEPTH": 32, "IS_LEAKY": True}, tolerance=2e-3),
        Case("layer_norm", [3], ROWS | {"epsilon": 1e-5, "BLOCK": 64}),
        Case("attention", [2], HEADS | {"WIDTH": 16, "BLOCK": 32}, tolerance=2e-3),
    ],
    "numba": [
        Case("branchy", [2], {"table": noise(5, 5), "result": noise(5), "count": 5}, [3]),
        Case("transpose", [1], {"source": noise(4, 8), "result": noise(8, 4)}, [8, 4]),
    ],
}


@dataclass
class Arrival:
    line: int
    # By the expression that should give each.
    values: Json


def expectations(variables: Json, is_triton: bool) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and not is_triton:
            # Other threads write the elements.
            yield f"{name}.shape", np.array(value.shape)
            if name in ("table", "row", "source"):
                yield name, value.copy()
        elif isinstance(value, np.ndarray | np.generic | int | float):
            yield name, np.array(value)
            if (masked := getattr(value, "masked", None)) is not None:
                yield f"masked({name})", masked
        elif isinstance(value, stand_ins.Pointer) and np.ndim(value.offsets) == 2:
            yield f"{name} - {name}[0, 0]", value.offsets - value.offsets[0, 0]


def traced(path: Path, function: Any, arguments: Json, is_triton: bool) -> list[Arrival]:
    first_lines: dict[int, int] = {}
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.stmt):
            first_lines |= dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), node.lineno)
    arrivals = []
    last_lines: dict[FrameType, int] = {}

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename != str(path):
            return None
        line = first_lines.get(frame.f_lineno, 0)
        if event == "line" and last_lines.get(frame) != line:
            last_lines[frame] = line
            arrivals.append(Arrival(line, dict(expectations(frame.f_locals, is_triton))))
        return trace

    sys.settrace(trace)
    function(**arguments)
    sys.settrace(None)
    return arrivals


def padded(sizes: list[int]) -> list[int]:
    return [*sizes, 1, 1][:3]


def coordinates(sizes: list[int]) -> list[list[int]]:
    return [list(reversed(place)) for place in itertools.product(*map(range, reversed(padded(sizes))))]


def run_block(path: Path, case: Case, block: list[int]) -> list[list[Arrival]]:
    """For each thread. A Triton program is one."""
    is_triton = case.block is None
    function = runpy.run_path(str(path))[case.kernel]
    arguments = {
        name: stand_ins.Pointer(value) if is_triton and isinstance(value, np.ndarray) else value
        for name, value in case.arguments.items()
    }
    places = coordinates(case.block or [1])
    common: Json = {"block": block, "grid": padded(case.grid), "size": case.block, "shared": {}}
    barrier = threading.Barrier(len(places))
    arrivals: list[list[Arrival]] = [[] for _ in places]

    def run(number: int) -> None:
        vars(stand_ins.here).update(common, thread=places[number], barrier=barrier)
        arrivals[number] = traced(path, function, arguments, is_triton)

    threads = [threading.Thread(target=run, args=[number]) for number in range(len(places))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return arrivals


def request(path: str, body: Json | None = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['LANEWISE_TOKEN']}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(f"{os.environ['LANEWISE_URL']}/api/v1{path}", data, headers)) as reply:
        return json.load(reply)


def open_session(binary: str, engine: str, path: Path, case: Case) -> str:
    with tempfile.TemporaryDirectory() as folder:
        given = dict(case.arguments)
        for name, value in given.items():
            if isinstance(value, np.ndarray):
                np.save(Path(folder, f"{name}.npy"), value)
                given[name] = {"type": value.dtype.name, "file": f"{name}.npy"}
        launch = {"source": str(path), "kernel": case.kernel, "grid": case.grid, "block": case.block, "args": given}
        Path(folder, "launch.json").write_text(json.dumps(launch))
        link = subprocess.check_output([binary, "debug", "--engine", engine, Path(folder, "launch.json")], text=True)
    return "/sessions/" + link.split("/sessions/")[1].split("?")[0].strip()


def assert_close(found: Any, expected: Any, tolerance: float, where: str) -> None:
    assert found is not None, where
    numbers = np.array(found, np.float64)
    assert numbers.shape == expected.shape, f"{where}: the shape is {numbers.shape}"
    np.testing.assert_allclose(numbers, expected.astype(np.float64), tolerance, tolerance, err_msg=where)


def check_thread(session: str, case: Case, block: list[int], thread: int, arrivals: list[Arrival]) -> int:
    """Gives how many numbers it compared."""
    stop = request(f"{session}/locate", {"line": arrivals[0].line, "block": block, "thread": thread})
    hits: Counter[int] = Counter()
    for arrival in arrivals:
        hits[arrival.line] += 1
        where = f"{case.kernel}, block {block}, thread {thread}, hit {hits[arrival.line]} of line {arrival.line}"
        assert (stop["line"], stop.get("end", False)) == (arrival.line, False), f"{where}: a step gave {stop}"
        at = {"line": arrival.line, "hit": hits[arrival.line], "block": block}
        question = {"at": at, "expressions": list(arrival.values), "threads": [thread], "max_scalars": 1 << 16}
        for column in request(f"{session}/evaluate", question)["columns"]:
            expression = column["expression"]
            what = f"{where}: `{expression}` is {column['texts'][0][:200]}"
            assert_close(column["values"][0], arrival.values[expression], case.tolerance, what)
        stop = request(f"{session}/step", {"moment": stop["moment"], "thread": thread, "action": "into"})
    assert stop["end"], f"{case.kernel}: thread {thread} goes on to {stop}"
    return sum(value.size for arrival in arrivals for value in arrival.values.values())


def check(binary: str, engine: str, path: Path, case: Case) -> None:
    session = open_session(binary, engine, path, case)
    findings = [finding["message"] for finding in request(session)["findings"]]
    assert not findings, f"{case.kernel}: {findings}"
    n_numbers = 0
    for block in coordinates(case.grid):
        for thread, arrivals in enumerate(run_block(path, case, block)):
            n_numbers += check_thread(session, case, block, thread if case.block else 77, arrivals)
    for name, value in case.arguments.items():
        if isinstance(value, np.ndarray):
            found = request(f"{session}/buffers/{name}?count={value.size}")["values"]
            assert_close(found, value.ravel(), case.tolerance, f"{case.kernel}: {name} after the run")
    print(f"{case.kernel}: {n_numbers} numbers agree")


def main() -> None:
    binary, engine, language = sys.argv[1:]
    modules: Json = sys.modules
    modules.update(stand_ins.MODULES)
    for case in CASES[language]:
        check(binary, engine, Path(__file__).resolve().with_name(f"{language}_kernels.py"), case)


main()
