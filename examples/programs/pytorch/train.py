"""Calls a PyTorch extension, whose kernel makes a NaN on the fourth step. It needs a GPU.

    lanewise run --kernel softmax --when nan -- python3 train.py
"""

from pathlib import Path

import torch
from torch.utils.cpp_extension import load

here = Path(__file__).parent
load("example", [str(here / "binding.cpp"), str(here / "softmax.cu")], is_python_module=False)
for step in range(1, 6):
    scores = torch.arange(32 * 8, device="cuda").reshape(32, 8) / 16
    scores[5, : 2 * step if step < 5 else 1] = -torch.inf
    print(f"step {step}: the shares add up to {torch.ops.example.softmax(scores).sum():.1f}")
