"""Other people's programs. CUTLASS and CUDA_SAMPLES name checkouts of NVIDIA's two repositories."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from daemon import Daemon
from on_cpu import measure


def checkout(variable: str) -> Path | None:
    if variable not in os.environ:
        print(f"  skipped: {variable} names no checkout")
        return None
    return Path(os.environ[variable]).resolve()


def cute(binary: Path) -> None:
    """One block of CuTe's first product, from the compiled launch up to a table in its epilogue."""
    if not (cutlass := checkout("CUTLASS")):
        return
    source = cutlass / "examples/cute/tutorial/sgemm_1.cu"
    epilogue = next(
        number for number, line in enumerate(source.read_text().splitlines(), 1) if line.startswith("  axpby(")
    )
    flags = [f"-I{cutlass}/include", f"-I{cutlass}/tools/util/include", "-std=c++17", "--expt-relaxed-constexpr"]
    with tempfile.TemporaryDirectory() as folder, Daemon(binary, Path(folder, "data")) as daemon:
        settings = {**os.environ, "LANEWISE_URL": f"http://127.0.0.1:{daemon.port}", "LANEWISE_TOKEN": daemon.token}
        keep = [str(binary), "run", "--engine", "sim", "--stop", "--save", folder, source.name, *flags]
        subprocess.run([*keep, "--", "128", "128", "16"], cwd=source.parent, capture_output=True, check=True)
        start = time.perf_counter()
        subprocess.run(
            [binary, "import", *Path(folder).glob("*.lanewise")], env=settings, capture_output=True, check=True
        )
        opened = time.perf_counter()
        session = daemon.client().call("/sessions")["sessions"][0]
        question = {"at": {"line": epilogue}, "expressions": ["K_TILE_MAX"]}
        table = daemon.client().call(f"/sessions/{session['id']}/evaluate", question)
        if session["findings"] or table["columns"][0]["values"][255] != 2:
            raise SystemExit(f"sgemm_1 gave {session['findings']} and {table['columns'][0]['texts'][255]}")
        print(
            f"  sgemm_1: {opened - start:.1f} s to a session, and {time.perf_counter() - opened:.2f} s to its epilogue"
        )


def samples(binary: Path) -> None:
    """The time that `run` adds to each introductory sample that is one .cu file and needs no library."""
    if not (root := checkout("CUDA_SAMPLES")):
        return
    added = []
    for folder in sorted(root.glob("Samples/0_Introduction/*/")):
        sources = [*folder.glob("*.cu"), *folder.glob("*.cpp")]
        if len(sources) != 1 or re.search(r"Multi|P2P|OpenMP|Assert", folder.name) or sources[0].suffix != ".cu":
            continue
        with tempfile.TemporaryDirectory() as work:
            program = Path(work, "app")
            build = measure(
                [binary, "build", "--", "nvcc", "-arch=native", f"-I{root}/Common", sources[0], "-o", program],
                Path(work),
            )
            alone = measure([program], folder).seconds
            under = measure(["env", f"LANEWISE_DATA={work}/data", binary, "run", "--", program], folder).seconds
        added.append(under - alone)
        print(
            f"  {folder.name:32} nvcc {build.seconds:5.1f} s, alone {alone:5.1f} s, added {added[-1]:5.1f} s",
            flush=True,
        )
    print(f"  median added: {statistics.median(added):.1f} s")
