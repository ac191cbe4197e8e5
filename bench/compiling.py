"""A long function, from its source to its findings with a cold cache, beside nvcc's own debug compile."""

import tempfile
import uuid
from pathlib import Path

from on_cpu import measure

LINES = {
    "straight": "sum = sum * 3 + (at ^ {n});",
    "branchy": "if (in[(at + {n}) % 64] > 7) sum += {n}; else sum ^= at;",
}
LAUNCH = 'source = "long.cu"\ngrid = [1]\nblock = [32]\n[args]\nin = { len = 64, iota = 0 }\nout = { len = 32 }\n'


def source(line: str, n_lines: int) -> str:
    """Its first line is new each time, so that no cache has it."""
    body = "".join(f"    {line.format(n=n)}\n" for n in range(n_lines))
    heading = "__global__ void long_one(const unsigned *in, unsigned *out) {\n    unsigned at = threadIdx.x, sum = 0;\n"
    return f"// {uuid.uuid4()}\n{heading}{body}    out[at] = sum;\n}}\n"


def long_function(binary: Path) -> None:
    print(f"  {'':18} {'nvcc -G -ptx':>13} {'compile':>9} {'ratio':>6} {'check, cached':>14}")
    for name, line in LINES.items():
        for n_lines in [2_000, 20_000]:
            with tempfile.TemporaryDirectory() as folder:
                here = Path(folder)
                (here / "long.cu").write_text(source(line, n_lines))
                (here / "launch.toml").write_text(LAUNCH)
                theirs = measure(["nvcc", "-G", "-ptx", "-arch=sm_90", "long.cu"], cwd=here).seconds
                cold, warm = (
                    measure([binary, "check", "launch.toml", "--engine", "sim"], cwd=here).seconds for _ in range(2)
                )
            ours = cold - warm
            print(
                f"  {name:9} {n_lines:8} {theirs:11.2f} s {ours:7.2f} s {ours / theirs:6.1f} {warm:12.2f} s", flush=True
            )
