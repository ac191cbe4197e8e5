"""The far end of a long run, which only windows reach. It runs on the daemon's default device."""

import tempfile
import time
from pathlib import Path
from typing import Any

from daemon import Daemon, Json

N_PASSES = 1_000_000
N_THREADS = 64
N_STIRS = 24
STIRS = "".join(f"    state = state * 5 + {number};\n" for number in range(N_STIRS))
SOURCE = f"""__global__ void stir(unsigned *out, int n) {{
  unsigned state = threadIdx.x;
  for (int pass = 0; pass < n; pass++) {{
    state += pass;
{STIRS}  }}
  out[blockIdx.x * blockDim.x + threadIdx.x] = state;
}}
"""
FIRST_LINE_OF_LOOP = 4
STORE_LINE = FIRST_LINE_OF_LOOP + N_STIRS + 2


def state_before(n_passes: int, thread: int) -> int:
    factor, offset = 5**N_STIRS, sum(number * 5 ** (N_STIRS - 1 - number) for number in range(N_STIRS))
    state = thread
    for number in range(n_passes):
        state = ((state + number) * factor + offset) & 0xFFFFFFFF
    return state


def far(binary: Path) -> None:
    last_thread = N_THREADS - 1
    launch = {"grid": [2], "block": [N_THREADS], "args": {"out": {"len": 2 * N_THREADS}, "n": N_PASSES}}
    with tempfile.TemporaryDirectory() as folder, Daemon(binary, Path(folder)) as daemon:
        client = daemon.client()
        session = client.call("/sessions", {"files": {"stir.cu": SOURCE}, "launch": launch})

        def timed(what: str, route: str, question: Json) -> Any:
            start = time.perf_counter()
            answer = client.call(f"/sessions/{session['id']}/{route}", question)
            print(f"  {what}: {time.perf_counter() - start:.1f} s", flush=True)
            return answer

        at = {"line": FIRST_LINE_OF_LOOP, "hit": N_PASSES}
        table = timed("the table at the last pass", "evaluate", {"at": at, "expressions": ["state"]})
        written = timed("an element's writer", "writer", {"name": "out", "index": last_thread})
        origin = timed("its operand's origin", "origin", {"moment": written["operands"][0]["step"]})
        found = [
            table["columns"][0]["values"][last_thread],
            written["at"]["line"],
            origin["value"],
            origin["at"]["hit"],
        ]
        before, after = (state_before(n_passes, last_thread) for n_passes in (N_PASSES - 1, N_PASSES))
        if found != [before, STORE_LINE, after, N_PASSES]:
            raise SystemExit(f"the end of the run has {found}")
