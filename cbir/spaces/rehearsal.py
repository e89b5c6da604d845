"""Get the compiled search ready, so that no query has to wait for it."""

import gc
from functools import cache

import numpy as np

from cbir.search.engine import search
from cbir.search.ladder import InMemory
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid


@cache
def rehearse() -> None:
    """Run each compiled function, which serves any pyramid. Only the first process compiles it."""
    pyramid = Pyramid.parse(DEFAULT_PYRAMID)
    images = np.zeros((2, pyramid.top.height, pyramid.top.width, 3), np.uint8)
    source, rows = InMemory(pyramid.encode_all(images), hot=True), np.arange(len(images))
    ladder, query = pyramid.ladder("l2"), pyramid.encode(images[0], hot=True)
    search(ladder, source, rows, query, k=1)
    for rung in ladder:
        rung.measure(source, rows, query, radius=1.0)
    gc.collect()  # or numba's many new objects would set off a long collection in mid-query
