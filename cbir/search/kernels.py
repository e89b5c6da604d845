"""Exact integer distances between byte vectors, on SIMD kernels."""

from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from cbir.search.ladder import Distances

Bytes = NDArray[np.uint8]

# NumKong sums in 32 bits, which 66,052 differences of 255 would overflow.
SAFE_WIDTH = 65_536


def squared_euclidean(vectors: Bytes, query: Bytes) -> Distances:
    """Return each row's squared distance to `query`: whole numbers, held exactly in float64."""
    return _in_safe_pieces(numkong.sqeuclidean, vectors, query)


def manhattan(vectors: Bytes, query: Bytes) -> Distances:
    """Return each row's Manhattan distance to `query`, exactly."""
    # Bytes wrap when subtracted, unless the larger comes first.
    gaps = np.maximum(vectors, query)
    gaps -= np.minimum(vectors, query)
    return _in_safe_pieces(numkong.dot, gaps, np.ones_like(query))


def _in_safe_pieces(kernel: Any, vectors: Bytes, query: Bytes) -> Distances:
    totals = np.empty(len(vectors))
    kernel(vectors[:, :SAFE_WIDTH], query[:SAFE_WIDTH], out=totals)
    if len(query) > SAFE_WIDTH:
        totals += _in_safe_pieces(kernel, vectors[:, SAFE_WIDTH:], query[SAFE_WIDTH:])
    return totals
