"""The search as numba compiles it. Nothing outside this package knows of numba."""
