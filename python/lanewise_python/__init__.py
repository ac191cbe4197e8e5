"""Builds Triton and Numba kernels for lanewise, as PTX with a description of its lines and variables."""
