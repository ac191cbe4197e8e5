"""What one greedy person costs the daemon, and the others who use it."""

import secrets
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from daemon import Client, Daemon, Json

STRUCTS = """struct Row { int cells[WORDS]; };
__global__ void structs(int *out) {
    Row first, second;
    for (int i = 0; i < WORDS; i++)
        first.cells[i] = second.cells[i] = 1000000 * threadIdx.x + i;
    out[threadIdx.x] = first.cells[threadIdx.x] + second.cells[1];
}
"""
LOOP_LINE, LAST_LINE = 5, 6
SPIN = "__global__ void spin(unsigned *n) { for (unsigned x = *n; x != 1; x = x * 2 + 2) *n = x; }"
# Each template is new, so the compiler has minutes of work.
SLOW_TO_COMPILE = """template <int A, int B> struct Grow {
    enum { n = Grow<A - 1, 2 * B % 1000003>::n + Grow<A - 1, (2 * B + 1) % 1000003>::n };
};
template <int B> struct Grow<0, B> { enum { n = 0 }; };
__global__ void slow(int *out) { *out = Grow<20, 1>::n; }
"""
CACHE_MIB = 2048


def structs(n_words: int, n_threads: int = 256) -> Json:
    launch = {"grid": 1, "block": n_threads, "options": [f"-DWORDS={n_words}"], "args": {"out": {"len": n_threads}}}
    return {"files": {"structs.cu": STRUCTS}, "launch": launch, "engine": "sim"}


def open_session(client: Client, request: Json) -> str:
    return f"/sessions/{client.call('/sessions', request)['id']}"


@contextmanager
def fresh_daemon(binary: Path, **settings: str) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder, Daemon(binary, Path(folder), **settings) as daemon:
        yield daemon


def large_locals(binary: Path) -> None:
    with fresh_daemon(binary, cache_mib=str(CACHE_MIB)) as daemon:
        client, resident = daemon.client(), []
        for _ in range(9):
            question = {"at": {"line": LAST_LINE}, "expressions": ["first.cells[7]"]}
            table = client.call(f"{open_session(client, structs(16384))}/evaluate", question)
            if table["columns"][0]["values"][255] != 255_000_007:
                raise SystemExit("a table of large locals is wrong")
            resident.append(daemon.mebibytes("VmRSS"))
        peak = daemon.mebibytes("VmHWM")
        print(f"  9 sessions with two 64 KB structs in 256 threads, and a cache of {CACHE_MIB} MiB:")
        print(f"    {resident[0]} MiB after one, at most {max(resident)} MiB between questions, {peak} MiB at the peak")


def step_times(client: Client, session: str, seconds: float) -> list[float]:
    moment, times, end = client.call(f"{session}/focus", {})["moment"], [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        client.call(f"{session}/step", {"moment": moment, "action": "over"})
        times.append(time.perf_counter() - start)
        time.sleep(0.02)
    return times


def abandoned_questions(binary: Path) -> None:
    with fresh_daemon(binary) as daemon:
        greedy, calm = daemon.member("greedy"), daemon.member("calm")
        heavy, light = open_session(greedy, structs(1024)), open_session(calm, structs(64, 32))
        alone, during = step_times(calm, light, 2), []
        question = {"line": LOOP_LINE, "count": 4096, "expressions": ["first.cells"] * 256}
        for _ in range(20):
            hasty = Client(daemon.port, greedy.token)
            hasty.send(f"/api/v1{heavy}/hits", question)
            during += step_times(calm, light, 1)
            hasty.connection.close()
        for name, times in [("alone", alone), ("beside 20 large questions, each abandoned after a second", during)]:
            print(f"  a step {name}: median {1e3 * statistics.median(times):.1f} ms, longest {1e3 * max(times):.0f} ms")
        print(f"    the daemon's peak: {daemon.mebibytes('VmHWM')} MiB")


def long_jobs(binary: Path) -> None:
    with fresh_daemon(binary) as daemon:
        greedy, calm = daemon.member("greedy"), daemon.member("calm")

        def short_job() -> float:
            request, start = structs(64, 32), time.perf_counter()
            request["files"]["structs.cu"] += f"// {secrets.token_hex(8)}, so that it is compiled\n"
            open_session(calm, request)
            return time.perf_counter() - start

        def start_two(source: str, launch: Json, stage: str) -> list[str]:
            request = {"files": {"long.cu": source}, "launch": launch, "engine": "sim"}
            jobs = [f"/jobs/{greedy.call('/sessions?wait=false', request)['id']}" for _ in range(2)]
            while not all(stage in greedy.call(job)["stage"] for job in jobs):
                time.sleep(0.1)
            return jobs

        alone = short_job()
        jobs = start_two(SPIN, {"grid": 1, "block": 1024, "fuel": 2**32 - 1, "args": {"n": [0]}}, "running on")
        jobs += start_two(SLOW_TO_COMPILE, {"grid": 1, "block": 1, "args": {"out": [0]}}, "compiling")
        beside = short_job()
        if any(greedy.call(job)["state"] != "running" for job in jobs):
            raise SystemExit("the long jobs did not outlast the short one")
        print(
            f"  a short compile and run: {alone:.1f} s alone, {beside:.1f} s beside two long runs and two long compiles"
        )

        request = structs(64, 32)
        request["launch"]["args"]["out"] = {"len": 2**30, "fill": 1}
        earlier_peak = daemon.mebibytes("VmHWM")
        open_session(calm, structs(64, 32))
        start = time.perf_counter()
        calm.fetch("/api/v1/sessions", request, status=422)
        seconds, growth = time.perf_counter() - start, daemon.mebibytes("VmHWM") - earlier_peak
        print(f"  a buffer of 4 GiB is refused in {seconds:.2f} s, and adds {growth} MiB to the daemon's peak")


def many_snapshots(binary: Path) -> None:
    with fresh_daemon(binary) as daemon:
        client = daemon.client()
        session = open_session(client, structs(1024))
        moment = client.call(f"{session}/locate", {"line": LAST_LINE})["moment"]
        for _ in range(40):
            client.fetch(
                f"/api/v1{session}/snapshots", {"moment": moment, "expressions": ["first", "second"], "variables": True}
            )
        start = time.perf_counter()
        file = client.fetch(f"/api/v1{session}/export")
        middle = time.perf_counter()
        copy = f"/api/v1/sessions/{client.call('/import', file)['id']}"
        end = time.perf_counter()
        whole, light = client.fetch(f"{copy}/snapshots"), client.fetch(f"{copy}/snapshot-outlines")
        if whole.count(b'"states"') != 40:
            raise SystemExit("the import lost snapshots")
        print(f"  40 snapshots of 4 KB structs, {len(whole) / 1e6:.0f} MB in all, listed in {len(light) / 1e3:.0f} KB;")
        print(f"    export {middle - start:.0f} s, import {end - middle:.0f} s, peak {daemon.mebibytes('VmHWM')} MiB")


def load(binary: Path) -> None:
    for scenario in (large_locals, abandoned_questions, long_jobs, many_snapshots):
        scenario(binary)
