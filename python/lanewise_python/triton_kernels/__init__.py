"""Triton's kernels. Importing a module here imports Triton."""

TESTED = ("3.6",)
