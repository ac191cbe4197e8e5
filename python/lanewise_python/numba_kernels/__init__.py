"""Numba's kernels. Importing a module here imports Numba."""

TESTED = ("0.30",)
