"""Get the compiled search ready before a query needs it.

The first process after an install compiles it, in a quarter of a minute. Later ones load that.
"""

import atexit
import gc
import os
import subprocess
import sys
from functools import cache
from importlib import import_module

import numpy as np

from cbir.search.descent import descend
from cbir.search.engine import search
from cbir.search.ladder import InMemory
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid


@cache
def can_compile() -> bool:
    """Whether numba works here. Without it the same search runs on NumPy, only slower."""
    try:
        import_module("numba")
    except (ImportError, OSError):  # the second is llvmlite's, when its library will not load
        return False
    return True


@cache
def rehearse() -> None:
    """Run each compiled function once. They then serve any pyramid."""
    pyramid = Pyramid.parse(DEFAULT_PYRAMID)
    images = np.zeros((2, pyramid.top.height, pyramid.top.width, 3), np.uint8)
    source, rows = InMemory(pyramid.encode_all(images), hot=True), np.arange(len(images))
    ladder, query = pyramid.ladder("l2"), pyramid.encode(images[0], hot=True)
    for rung in ladder:
        rung.measure(source, rows, query, radius=1.0)
    search(ladder, source, rows, query, k=1)
    gc.collect()  # or numba's many new objects would set off a long collection in mid-query


def compiling_elsewhere() -> bool:
    """Have another process do any compiling that is needed; return whether it is still at it."""
    from cbir.search.jit.compiled import is_kept

    return not is_kept(descend) and _compiler().poll() is None


@cache
def _compiler() -> "subprocess.Popen[bytes]":
    script = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as it; it.rehearse()"
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, "-c", script, *map(os.fspath, sys.path)],
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
    )
    atexit.register(process.wait)
    atexit.register(process.kill)
    return process
