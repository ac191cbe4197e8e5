"""What a large buffer costs the daemon and its workers together."""

import tempfile
import threading
import time
from pathlib import Path

from daemon import Daemon

N_FLOATS = 250_000_000
SOURCE = """__global__ void spread(const float *in, float *out) {
    size_t at = blockIdx.x * 256 + threadIdx.x;
    out[at] = in[at * 900];
}
"""


def resident_bytes(process: str) -> int:
    """With its descendants. A page that several of them share counts once."""
    try:
        kibibytes = int(Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        children = [
            child for file in Path(f"/proc/{process}/task").glob("*/children") for child in file.read_text().split()
        ]
    except (OSError, IndexError):
        # It ended while it was being read.
        return 0
    return (kibibytes << 10) + sum(map(resident_bytes, children))


def large_buffer(binary: Path) -> None:
    launch = {"grid": 1024, "block": 256, "args": {"in": {"len": N_FLOATS, "fill": 3}, "out": {"len": 1 << 18}}}
    with tempfile.TemporaryDirectory() as folder, Daemon(binary, Path(folder)) as daemon:
        sizes: list[int] = []
        done = threading.Event()

        def watch() -> None:
            while not done.wait(0.02):
                sizes.append(resident_bytes(str(daemon.process.pid)))

        threading.Thread(target=watch, daemon=True).start()
        client = daemon.client()
        made = client.call("/sessions", {"files": {"spread.cu": SOURCE}, "launch": launch})
        start = time.perf_counter()
        question = {"at": {"line": 3, "block": [777]}, "expressions": ["in[at * 900]"]}
        values = client.call(f"/sessions/{made['id']}/evaluate", question)["columns"][0]["values"]
        seconds = time.perf_counter() - start
        done.set()
    if set(values) != {3}:
        raise SystemExit(f"the table has {set(values)}")
    print(f"  a 1 GB buffer on {made['device']}: {max(sizes) / 1e9:.2f} GB at the peak, a new block in {seconds:.2f} s")
