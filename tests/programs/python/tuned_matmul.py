"""An autotuned, pipelined product through tensor descriptors, and a kernel that only a CUDA graph runs."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.autotune([triton.Config({"STRIP": size}, num_warps=warps) for size, warps in [(64, 2), (1024, 8)]], key=[])
@triton.jit
def double(values, result, STRIP: tl.constexpr):
    at = tl.program_id(0) * STRIP + tl.arange(0, STRIP)
    tl.store(result + at, tl.load(values + at) * 2)


@triton.jit
def product(a, b, c, depth, SIDE: tl.constexpr, STEP: tl.constexpr):
    row = tl.program_id(0) * SIDE
    column = tl.program_id(1) * SIDE
    acc = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, depth, STEP):
        acc = tl.dot(a.load([row, start]), b.load([start, column]), acc)
    c.store([row, column], acc)


@triton.jit
def count_up(values):
    at = tl.arange(0, 128)
    tl.store(values + at, tl.load(values + at) + 1)


values = torch.arange(1 << 16, dtype=torch.float32, device="cuda")
doubled = torch.empty_like(values)
double[lambda meta: (len(values) // meta["STRIP"],)](values, doubled)

a = (values % 7).reshape(256, 256).half()
b = (values % 5).reshape(256, 256).half()
c = torch.empty(256, 256, device="cuda")
tiles = [TensorDescriptor.from_tensor(*pair) for pair in [(a, [128, 64]), (b, [64, 128]), (c, [128, 128])]]
product[(2, 2)](*tiles, 256, SIDE=128, STEP=64, num_warps=8, num_stages=3)

graph = torch.cuda.CUDAGraph()
count_up.warmup(values, grid=(1,))._init_handles()
with torch.cuda.graph(graph):
    count_up[(1,)](values)
graph.replay()
print(float(doubled[5]), bool(torch.equal(c.cpu(), a.cpu().float() @ b.cpu().float())), float(values[0]))
