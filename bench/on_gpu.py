"""The cuda engine: kernel times beside nvcc's builds and memcheck, and the wait for an answer that needs a run."""

import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from daemon import Client, Daemon, Json
from over_rest import COLUMNS, INNER_LINE, sgemm

HERE = Path(__file__).parent
MILLION = 1 << 20


@dataclass
class Kernel:
    title: str
    file: str
    name: str
    element: str
    launch: Json
    output: str
    expected: list[float]
    line: int
    # With a small number in place of {}, it holds in one thread.
    condition: str


def sgemm_of(n: int) -> Kernel:
    launch = sgemm(n, n // 16, "cuda", {"fill": 1}, {"fill": 2})["launch"]
    condition = f"row == {n - 1} && col == {{}} && t == {n - 16} && k == 15"
    return Kernel(f"sgemm {n}", "sgemm.cu", "sgemm", "float", launch, "c", [2 * n] * 4, INNER_LINE, condition)


def linear(n_threads: int, **args: Json | int) -> Json:
    return {"grid": [n_threads // 256], "block": [256], "args": args}


KERNELS = [
    sgemm_of(1024),
    sgemm_of(4096),
    Kernel(
        "collatz",
        "collatz.cu",
        "collatz",
        "int",
        linear(4 * MILLION, steps={"len": 4 * MILLION}),
        "steps",
        [0, 1, 7, 2, 5, 8],
        5,
        "i == 1 + {} && value == 2",
    ),
    Kernel(
        "histogram",
        "histogram.cu",
        "histogram",
        "int",
        linear(MILLION, n=32 * MILLION, keys={"len": 32 * MILLION, "iota": 0}, counts={"len": 64, "fill": 0}),
        "counts",
        [MILLION // 2] * 4,
        9,
        "keys[i] == {}",
    ),
    Kernel(
        "horner",
        "horner.cu",
        "evaluate",
        "float",
        linear(16 * MILLION, **{"in": {"len": 16 * MILLION, "fill": 1}, "out": {"len": 16 * MILLION}}),
        "out",
        [2] * 4,
        19,
        "i == {} && sum.re == 1",
    ),
    Kernel(
        "layered",
        "layered.cu",
        "layered",
        "float",
        {**sgemm_of(1024).launch, "kernel": "layered"},
        "c",
        [2048] * 4,
        10,
        "row == 1023 && column == {} && k == 1000",
    ),
]


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        raise SystemExit(f"{command} failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def build(kernel: Kernel, flag: str, program: Path) -> Path:
    launch, declarations = kernel.launch, []
    for name, given in launch["args"].items():
        if isinstance(given, dict):
            first, step = given.get("fill", given.get("iota", 0)), int("iota" in given)
            declarations.append(f"Buffer<{kernel.element}> {name}({given['len']}, {first}, {step});")
        else:
            declarations.append(f"int {name} = {given};")
    grid, block, expected, arguments = (
        ", ".join(map(str, items)) for items in (launch["grid"], launch["block"], kernel.expected, launch["args"])
    )
    source = program.with_suffix(".cu")
    source.write_text(f"""#include "{kernel.file}"
#include "host.cuh"
int main() {{
  {" ".join(declarations)}
  return time_kernel({kernel.output}, {{{expected}}},
                     [&] {{ {kernel.name}<<<dim3({grid}), dim3({block})>>>({arguments}); }});
}}""")
    output_of("nvcc", flag, "-std=c++17", "-arch=native", "-I", HERE, source, "-o", program)
    return program


def milliseconds_of(*command: str | Path) -> float:
    return float(re.findall(r"milliseconds: (\S+)", output_of(*command))[0])


def checked(binary: Path, kernel: Kernel, folder: Path, checks: str) -> float:
    """Guards and these checks, with any second launch that confirms a survey. Any finding fails the command."""

    def toml(value: object) -> str:
        return json.dumps(value, separators=(", ", " = "))

    lines = [f"{key} = {toml(value)}" for key, value in {"source": str(HERE / kernel.file), **kernel.launch}.items()]
    (folder / "launch.toml").write_text("\n".join(lines))
    report = output_of(binary, "check", folder / "launch.toml", "--engine", "cuda", "--checks", checks, "--json")
    overview = json.loads(report)
    if checks == "all" and {"check": "races", "extent": "whole-grid"} not in overview["checks"]:
        print(f"  {kernel.title}: {overview['caveats']}")
    return 1e3 * float(overview["kernel_seconds"])


def kernel_milliseconds(client: Client) -> float:
    """Of all the daemon's runs so far."""
    return 1e3 * sum(
        map(float, re.findall(rb"^lanewise_kernel_seconds_total\S* (\S+)", client.fetch("/metrics"), re.M))
    )


def debugged(client: Client, kernel: Kernel) -> tuple[float, float, float]:
    """A session's first run, another block traced, and a condition. The last two are the best of two."""

    def timed(path: str, body: Json) -> tuple[float, Json]:
        before, reply = kernel_milliseconds(client), client.call(path, body)
        return kernel_milliseconds(client) - before, reply

    files = {name: (HERE / name).read_text() for name in [kernel.file, "layers.h"]}
    first, made = timed(
        "/sessions", {"files": files, "launch": {"source": kernel.file, **kernel.launch}, "engine": "cuda"}
    )
    session = f"/sessions/{made['id']}"
    values = client.call(f"{session}/buffers/{kernel.output}?count={len(kernel.expected)}")["values"]
    traces = [timed(f"{session}/locate", {"line": kernel.line, "block": [block]}) for block in (7, 9)]
    counts = [timed(f"{session}/count", {"line": kernel.line, "condition": kernel.condition.format(n)}) for n in (7, 9)]
    if values != kernel.expected or made["findings"] or any(count["threads"] != 1 for _, count in counts):
        raise SystemExit(f"{kernel.title} gave {values}, {made['findings']} and {counts}")
    return first, min(time for time, _ in traces), min(time for time, _ in counts)


def kernels(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as name, Daemon(binary, Path(name, "data")) as daemon:
        folder = Path(name)
        with ThreadPoolExecutor() as pool:
            builds = [
                [pool.submit(build, kernel, flag, folder / f"{index}{flag}") for flag in ("-O3", "-G")]
                for index, kernel in enumerate(KERNELS)
            ]
        heads = [
            "release",
            "-G",
            "memcheck",
            "NaN",
            "every check",
            "first run",
            "traced",
            "condition",
            "cond/release",
            "memcheck/NaN",
            "every/release",
        ]
        print(f"  {'milliseconds':12}" + "".join(f"{head:>14}" for head in heads))
        for kernel, (release, debug) in zip(KERNELS, builds, strict=True):
            base, slow = milliseconds_of(release.result()), milliseconds_of(debug.result())
            memcheck = milliseconds_of("compute-sanitizer", release.result())
            nan, every = (checked(binary, kernel, folder, checks) for checks in ("nan", "all"))
            first, traced, condition = debugged(daemon.client(), kernel)
            row = [
                base,
                slow,
                memcheck,
                nan,
                every,
                first,
                traced,
                condition,
                condition / base,
                memcheck / nan,
                every / base,
            ]
            print(f"  {kernel.title:12}" + "".join(f"{figure:14.2f}" for figure in row), flush=True)


def answers(binary: Path) -> None:
    n = 4096
    with tempfile.TemporaryDirectory() as folder:

        def table(client: Client, block: list[int], hit: int) -> None:
            at = {"line": INNER_LINE, "block": block, "hit": hit}
            sums = client.call(f"{session}/evaluate", {"at": at, "expressions": COLUMNS})["columns"][4]["values"]
            if set(sums) != {2.0 * (hit - 1)}:
                raise SystemExit(f"the sums at hit {hit} are {set(sums)}")

        def new_block(client: Client, number: int) -> None:
            table(client, [7, number, 0], 100)

        def new_condition(client: Client, number: int) -> None:
            condition = f"row == {n - 1} && col == {16 * number} && t == 16"
            found = client.call(f"{session}/breakpoints", {"line": INNER_LINE, "condition": condition})
            if (found["threads"], found["first"]["block"]) != (1, [number, 255, 0]):
                raise SystemExit(f"the condition gave {found}")
            table(client, found["first"]["block"], found["first"]["hit"])

        with Daemon(binary, Path(folder)) as daemon:
            made = daemon.client().call("/sessions", sgemm(n, n // 16, "cuda", {"fill": 1}, {"fill": 2}))
            session = f"/sessions/{made['id']}"
        print(f"  on {made['device']}, {n * n:,} threads; seconds to a lane table, first with no worker waiting")
        for title, ask in [("a new block", new_block), ("a new condition's first match", new_condition)]:
            with Daemon(binary, Path(folder)) as daemon:
                client, times = daemon.client(), []
                client.call("/devices")
                client.call(f"{session}/lines")
                for number in range(1, 5):
                    start = time.perf_counter()
                    ask(client, number)
                    times.append(time.perf_counter() - start)
                print(f"  {title}: " + ", ".join(f"{each:.2f}" for each in times), flush=True)
