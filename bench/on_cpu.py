"""The simulator as whole processes with a warm compile cache: beside Oclgrind, and as cores and work grow."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import tomllib

HERE = Path(__file__).parent
REPEATS = 5


@dataclass(order=True)
class Cost:
    seconds: float
    peak_mb: float
    output: str


def measure(command: list[str | Path], cwd: Path = HERE, cores: set[int] | None = None) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        # A process starts on the cores of the thread that makes it.
        usual = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores or usual)
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output)
        os.sched_setaffinity(0, usual)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if status != 0:
        raise SystemExit(f"{command} failed:\n{text[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1e3, text)


def check(binary: Path, launch: Path, *options: str) -> Cost:
    """The best of a few runs. Any finding fails the command."""
    return min(measure([binary, "check", launch, "--engine", "sim", *options]) for _ in range(REPEATS))


def verify(binary: Path, launch: Path) -> None:
    measure([binary, "test", launch, "--engine", "sim"])


def oclgrind(name: str, *options: str) -> float:
    """One run, with the last buffer dumped and held to what the launch file expects."""
    expected = tomllib.loads((HERE / f"{name}-cl.toml").read_text())["expect"][-1]["values"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / f"{name}.cl", folder)
        Path(folder, "launch.sim").write_text(
            (HERE / f"{name}.sim").read_text().rstrip().removesuffix(">") + " dump>\n"
        )
        cost = measure(["oclgrind-kernel", *options, "launch.sim"], cwd=Path(folder))
    values = [float(value) for value in re.findall(r"\[\d+\] = (\S+)", cost.output)[: len(expected)]]
    if values != expected:
        raise SystemExit(f"Oclgrind gave {values} for {name}, not {expected}")
    return cost.seconds


def peers(binary: Path) -> None:
    print(f"  {'':10} {'bounds':>8} {'Oclgrind':>9} {'ratio':>6} {'all':>8} {'--data-races':>13} {'ratio':>6}")
    for name in ["sgemm", "reduce", "collatz", "histogram"]:
        launch = HERE / f"{name}-cl.toml"
        verify(binary, launch)
        bounds, theirs = check(binary, launch, "--checks", "bounds").seconds, oclgrind(name)
        every, their_races = check(binary, launch).seconds, oclgrind(name, "--data-races")
        print(
            f"  {name:10} {bounds:7.3f}s {theirs:8.1f}s {theirs / bounds:6.0f} "
            f"{every:7.3f}s {their_races:12.1f}s {their_races / every:6.0f}",
            flush=True,
        )


def layers(binary: Path) -> None:
    seconds = {}
    for name in ["flat", "layered"]:
        verify(binary, HERE / f"{name}-cu.toml")
        seconds[name] = check(binary, HERE / f"{name}-cu.toml").seconds
    flat, layered = seconds["flat"], seconds["layered"]
    print(f"  every check: flat {flat:.3f} s, layered {layered:.3f} s, ratio {layered / flat:.2f}")


def two_cores() -> tuple[int, int]:
    """Two that are not threads of one core, where the kernel tells."""
    first, *others = sorted(os.sched_getaffinity(0))

    def siblings(cpu: int) -> Path:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")

    apart = [
        cpu for cpu in others if siblings(cpu).exists() and siblings(cpu).read_text() != siblings(first).read_text()
    ]
    return first, (apart or others[::-1])[0]


def compare_cores(binary: Path, title: str, launch: Path, n_rounds: int) -> None:
    def on(*cores: int) -> float:
        return measure([binary, "check", launch, "--engine", "sim"], cores=set(cores)).seconds

    verify(binary, launch)
    first, second = two_cores()
    # In turns, so that a noisy moment spoils no one column.
    rounds = [(on(first), on(first, second)) for _ in range(n_rounds)]
    one, two = map(min, zip(*rounds, strict=True))
    print(f"  {title:14} {one:8.3f}s {two:7.3f}s {one / two:6.2f}", flush=True)


def scaling(binary: Path) -> None:
    print(f"  {'all checks':14} {'one core':>9} {'two':>8} {'ratio':>6}")
    for name in ["sgemm-cl", "reduce-cl", "collatz-cl", "histogram-cl", "horner-cu"]:
        compare_cores(binary, name, HERE / f"{name}.toml", 3 * REPEATS)

    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / "reduce.cl", folder)
        larger = Path(folder, "larger.toml")
        larger.write_text((HERE / "reduce-cl.toml").read_text().replace("1048576", "10485760").replace("4096", "40960"))
        compare_cores(binary, "reduce, 10x", larger, 2 * REPEATS)
        small, large = check(binary, HERE / "reduce-cl.toml"), check(binary, larger)
    print(
        f"  reduce at ten times the work: {large.seconds / small.seconds:.1f} times the time; "
        f"peak {small.peak_mb:.0f} MB with 4 MB of buffers, and {large.peak_mb:.0f} MB with 42 MB"
    )
