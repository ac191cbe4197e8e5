"""The debugger as people meet it: a daemon on loopback, asked over REST."""

import http.client
import json
import multiprocessing
import os
import random
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

SGEMM = (Path(__file__).parent / "sgemm.cu").read_text()
INNER_LINE = 14
COLUMNS = ["row", "col", "t", "k", "sum", "as[ty][k]"]
N_PEOPLE = 20
# Faster than a held key repeats.
PAUSE_SECONDS = 0.03
Json = dict[str, Any]


class Client:
    def __init__(self, port: int, token: str) -> None:
        self.connection, self.token = http.client.HTTPConnection("127.0.0.1", port, timeout=600), token

    def call(self, path: str, body: Json | None = None, method: str | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method or ("GET" if body is None else "POST"), f"/api/v1{path}", data, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise SystemExit(f"{path}: {reply.status} {text[:400]!r}")
        return json.loads(text or "null")


class Daemon:
    def __init__(self, binary: Path, data: Path) -> None:
        self.binary, self.data, self.token = binary, data, secrets.token_hex(16)

    def __enter__(self) -> "Daemon":
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        command = [self.binary, "serve", "--listen", f"127.0.0.1:{self.port}", "--data", self.data]
        # All twenty people share one token, and so would share one person's limit.
        settings = {**os.environ, "LANEWISE_TOKEN": self.token, "LANEWISE_REQUESTS_PER_SECOND": "100000"}
        self.process = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(600):
            try:
                self.client().call("/health")
                return self
            except OSError:
                time.sleep(0.05)
        raise SystemExit("the daemon did not start")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def client(self) -> Client:
        return Client(self.port, self.token)


def sgemm(n: int, grid: int, engine: str, a: Json, b: Json) -> Json:
    size = {"len": n * n}
    args = {"a": {"len": 16 * grid * n, **a}, "b": {**size, **b}, "c": {"len": 16 * grid * n}, "n": n}
    return {"files": {"sgemm.cu": SGEMM}, "launch": {"grid": [grid, grid], "block": [16, 16], "args": args}, "engine": engine}


def wander(port: int, token: str, session: str, n_hits: int, n_steps: int, pause: float, seed: int) -> list[float]:
    """Times steps, each with its table, in short walks from random places. Checks the loop counters in every table."""
    client, chance, times = Client(port, token), random.Random(seed), []
    for step in range(n_steps):
        if step % 10 == 0:
            place = {"line": INNER_LINE, "hit": chance.randint(1, n_hits), "thread": chance.randrange(256)}
            stop = client.call(f"{session}/locate", place)
        start = time.perf_counter()
        stop = client.call(f"{session}/step", {"moment": stop["moment"], "action": chance.choice(["over", "back-over"])})
        table = client.call(f"{session}/evaluate", {"at": {"moment": stop["moment"]}, "expressions": COLUMNS})
        times.append(time.perf_counter() - start)
        t, k = (table["columns"][index]["values"][255] for index in (2, 3))
        if stop["line"] == INNER_LINE and t + k + 1 != stop["hit"]:
            raise SystemExit(f"hit {stop['hit']} shows t = {t} and k = {k}")
        time.sleep(pause)
    return times


def percentiles(times: list[float]) -> str:
    return f"median {1e3 * statistics.median(times):.1f} ms, 99th percentile {1e3 * statistics.quantiles(times, n=100)[98]:.1f} ms"


def debugger(binary: Path) -> None:
    # One block's loop over a 16 x n strip; the second matrix is read with a stride of 16.
    n = 16_896
    request = sgemm(n, 1, "sim", {"random": 1}, {"len": 16 * n, "random": 2})
    request["files"]["sgemm.cu"] = SGEMM.replace("b[(t + ty) * n + col]", "b[(t + ty) * TILE + col]")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        with Daemon(binary, data) as daemon:
            client = daemon.client()
            session = f"/sessions/{client.call('/sessions', request)['id']}"
            files = client.call(f"{session}/lines")["files"]
            n_statements = sum(line["hits"] for file in files for line in file["lines"])
        stored = sum(file.stat().st_size for file in (data / "blobs").rglob("*") if file.is_file())
        print(f"  {n_statements:,} thread-statements; {stored / n_statements:.1f} bytes each on disk, the launch included")

        with Daemon(binary, data) as daemon:
            client, start = daemon.client(), time.perf_counter()
            client.call(f"{session}/evaluate", {"at": {"line": INNER_LINE, "hit": n // 2}, "expressions": COLUMNS})
            print(f"  first table after a restart: {time.perf_counter() - start:.2f} s")
            print(f"  a step and its table: {percentiles(wander(daemon.port, daemon.token, session, n, 2000, 0, 0))}")

            job = client.call("/sessions?wait=false", sgemm(2048, 128, "sim", {"fill": 1}, {"fill": 2}))
            with multiprocessing.Pool(N_PEOPLE) as pool:
                people = [(daemon.port, daemon.token, session, n, 100, PAUSE_SECONDS, seed) for seed in range(N_PEOPLE)]
                times = [each for own in pool.starmap(wander, people) for each in own]
            if client.call(f"/jobs/{job['id']}")["state"] != "running":
                raise SystemExit("the job did not last as long as the stepping")
            print(f"  {N_PEOPLE} people while a job runs: {percentiles(times)}")


def gpu(binary: Path) -> None:
    n, last = 4096, [255, 255, 0]
    with tempfile.TemporaryDirectory() as folder, Daemon(binary, Path(folder)) as daemon:
        client = daemon.client()
        made = client.call("/sessions", sgemm(n, n // 16, "cuda", {"fill": 1}, {"fill": 2}))
        session = f"/sessions/{made['id']}"

        def table(block: list[int], hit: int) -> None:
            at = {"line": INNER_LINE, "block": block, "hit": hit}
            sums = client.call(f"{session}/evaluate", {"at": at, "expressions": COLUMNS})["columns"][4]["values"]
            if set(sums) != {2.0 * (hit - 1)}:
                raise SystemExit(f"the sums at hit {hit} are {set(sums)}")

        start = time.perf_counter()
        table([7, 9, 0], 100)
        print(f"  on {made['device']}, {n * n:,} threads\n  a new block to its table: {time.perf_counter() - start:.2f} s")
        start = time.perf_counter()
        found = client.call(f"{session}/breakpoints", {"line": INNER_LINE, "condition": f"row == {n - 1} && col == {n - 1} && t == 16"})
        counted = time.perf_counter() - start
        if (found["threads"], found["first"]["block"]) != (1, last):
            raise SystemExit(f"the condition gave {found}")
        table(last, found["first"]["hit"])
        print(f"  a new condition: {counted:.2f} s to its count, {time.perf_counter() - start:.2f} s to its first match's table")
