"""Exact integer distances between byte vectors, on SIMD kernels."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from cbir.search.ladder import Distances, Metric, Records, Rows

Bytes = NDArray[np.uint8]

# NumKong sums in 32 bits, which 66,052 differences of 255 would overflow.
_SAFE_WIDTH = 65_536
_PRODUCT_WIDTH = 32_400
_WIDE = 16_000  # from here, a call for each row is cheaper than gathering the rows
_BLOCK_BYTES = 1 << 18  # gathered rows should still be in cache when they are compared


def _absolute_gaps(a: Bytes, b: Bytes, /, *, out: Distances) -> None:
    # Bytes wrap when subtracted, unless the larger comes first.
    gaps = np.maximum(a, b)
    gaps -= np.minimum(a, b)
    numkong.dot(gaps, _ones(gaps.shape[-1]), out=out)


_SUMS: dict[Metric, Callable[..., Any]] = {"l2": numkong.sqeuclidean, "l1": _absolute_gaps}


def distances(metric: Metric, records: Records, rows: Rows, query: Bytes) -> Distances:
    """Return the distance from `query` to as many leading bytes of each row's `vector`."""
    add_up, width = _SUMS[metric], len(query)
    if width < _WIDE:
        sums = np.empty(len(rows))
        for place, block in blocks(records, rows):
            add_up(block["vector"][:, :width], query, out=sums[place])
    else:
        pieces = _piece_count(width)
        vectors = records["vector"][:, :width].reshape(len(records), pieces, -1)
        query, parts = query.reshape(pieces, -1), np.empty((len(rows), pieces))
        for row, part in zip(rows.tolist(), parts, strict=True):
            add_up(vectors[row], query, out=part)
        sums = parts.sum(axis=1)
    return np.sqrt(sums, out=sums) if metric == "l2" else sums


def squared_euclidean(vectors: Bytes, query: Bytes) -> Distances:
    """Return each row's squared distance to `query`, for rows too short to overflow."""
    sums = np.empty(len(vectors))
    numkong.sqeuclidean(vectors, query, out=sums)
    return sums


def all_pairs(a: Bytes, b: Bytes) -> Distances:
    """Return the squared distance from each row of `a` to each row of `b`."""
    squares = np.zeros((len(a), len(b)))
    for start in range(0, a.shape[1], _PRODUCT_WIDTH):
        x, y = (np.ascontiguousarray(m[:, start : start + _PRODUCT_WIDTH]) for m in (a, b))
        products = np.asarray(numkong.dots_packed(x, numkong.dots_pack(y, dtype="uint8")))
        squares += _squared_lengths(x)[:, None] + _squared_lengths(y) - 2.0 * products
    return squares


def _squared_lengths(vectors: Bytes) -> Distances:
    return squared_euclidean(vectors, np.zeros(vectors.shape[1], np.uint8))


def blocks(records: Records, rows: Rows) -> Iterator[tuple[slice, Records]]:
    """Yield the given rows of `records` a few at a time, each block with its place in `rows`."""
    step = max(1, _BLOCK_BYTES // records.itemsize)
    unbroken = len(rows) > step and rows[-1] - rows[0] == len(rows) - 1 and _ascends(rows)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        block = records[some[0] : some[-1] + 1] if unbroken else records.take(some)
        yield slice(start, start + step), block


def _ascends(rows: Rows) -> bool:
    return bool((rows[1:] > rows[:-1]).all())


@cache
def _piece_count(width: int) -> int:
    return next(n for n in range(-(-width // _SAFE_WIDTH), width + 1) if width % n == 0)


@cache
def _ones(width: int) -> Bytes:
    return np.ones(width, np.uint8)
