"""The debugger as people meet it: a daemon on loopback, asked over REST."""

import multiprocessing
import random
import statistics
import tempfile
import time
from pathlib import Path

from daemon import Client, Daemon, Json

SGEMM = (Path(__file__).parent / "sgemm.cu").read_text()
INNER_LINE = 14
COLUMNS = ["row", "col", "t", "k", "sum", "as[ty][k]"]
N_PEOPLE = 20
PAUSES_SECONDS = {"tapping a key": 0.1, "holding it down": 0.03}


def sgemm(n: int, grid: int, engine: str, a: Json, b: Json) -> Json:
    size = {"len": n * n}
    args = {"a": {"len": 16 * grid * n, **a}, "b": {**size, **b}, "c": {"len": 16 * grid * n}, "n": n}
    return {
        "files": {"sgemm.cu": SGEMM},
        "launch": {"grid": [grid, grid], "block": [16, 16], "args": args},
        "engine": engine,
    }


def wander(port: int, token: str, session: str, n_hits: int, n_steps: int, pause: float, seed: int) -> list[float]:
    """Times steps, each with its table, in short walks from random places. Checks the loop counters in every table."""
    client, chance, times = Client(port, token), random.Random(seed), []
    for step in range(n_steps):
        if step % 10 == 0:
            place = {"line": INNER_LINE, "hit": chance.randint(1, n_hits), "thread": chance.randrange(256)}
            stop = client.call(f"{session}/locate", place)
        start = time.perf_counter()
        stop = client.call(
            f"{session}/step", {"moment": stop["moment"], "action": chance.choice(["over", "back-over"])}
        )
        table = client.call(f"{session}/evaluate", {"at": {"moment": stop["moment"]}, "expressions": COLUMNS})
        times.append(time.perf_counter() - start)
        t, k = (table["columns"][index]["values"][255] for index in (2, 3))
        if stop["line"] == INNER_LINE and t + k + 1 != stop["hit"]:
            raise SystemExit(f"hit {stop['hit']} shows t = {t} and k = {k}")
        time.sleep(pause)
    return times


def percentiles(times: list[float]) -> str:
    percentiles = statistics.quantiles(times, n=100)
    return f"median {1e3 * statistics.median(times):.1f} ms, 99th percentile {1e3 * percentiles[98]:.1f} ms"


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
        print(
            f"  {n_statements:,} thread-statements; {stored / n_statements:.1f} bytes each on disk, the launch included"
        )

        with Daemon(binary, data) as daemon:
            client, start = daemon.client(), time.perf_counter()
            client.call(f"{session}/evaluate", {"at": {"line": INNER_LINE, "hit": n // 2}, "expressions": COLUMNS})
            print(f"  first table after a restart: {time.perf_counter() - start:.2f} s")
            print(f"  a step and its table: {percentiles(wander(daemon.port, daemon.token, session, n, 2000, 0, 0))}")

            job = client.call("/sessions?wait=false", sgemm(4096, 256, "sim", {"fill": 1}, {"fill": 2}))
            while "running on" not in client.call(f"/jobs/{job['id']}")["stage"]:
                time.sleep(0.1)
            for manner, pause in PAUSES_SECONDS.items():
                with multiprocessing.Pool(N_PEOPLE) as pool:
                    people = [(daemon.port, daemon.token, session, n, 100, pause, seed) for seed in range(N_PEOPLE)]
                    times = [each for own in pool.starmap(wander, people) for each in own]
                if client.call(f"/jobs/{job['id']}")["state"] != "running":
                    raise SystemExit("the job did not last as long as the stepping")
                print(f"  {N_PEOPLE} people {manner}, while a job runs: {percentiles(times)}")
