"""The inner loops, on NumPy and NumKong. Sums over bytes are exact integers."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Bytes, Distances, Integers, Measured, Records, Rows
from cbir.util.threads import on_all_cores

# NumKong sums in 32 bits, which 66,052 differences of 255 would overflow.
_SAFE_WIDTH = 64_800
_PRODUCT_WIDTH = 32_400
_PAIRS_WORTH_THREADS = 10_000
_WIDE = 50_000  # from here, a call for each row is cheaper than gathering the rows
_BLOCK_BYTES = 1 << 18  # gathered rows should still be in cache when they are compared


def kth_least(values: Distances, k: int) -> float:
    return np.partition(values, k - 1)[k - 1] if len(values) >= k else math.inf


def between(measured: Measured, low: float, high: float) -> Measured:
    """Keep the rows whose distances are above `low`, and no more than `high`."""
    rows, distances = measured
    kept = ((distances > low) & (distances <= high)).nonzero()[0]
    return rows[kept], distances[kept]


def as_table(records: Records) -> Bytes:
    """View records as rows of bytes. They are read-only, so compiled code meets one kind."""
    table = np.ndarray((len(records), records.itemsize), np.uint8, records)
    table.setflags(write=False)
    return table


def as_bytes(record: Records) -> Bytes:
    """View one record as read-only bytes."""
    vector = np.frombuffer(record, np.uint8)
    vector.setflags(write=False)
    return vector


def gap_sums(
    table: Bytes, rows: Rows, query: Bytes, start: int, width: int, spans: int, squared: bool
) -> Distances:
    """Add up each row's squared or absolute differences from `query`, in each of some spans.

    The spans are `width` columns each, from `start`. The result has a line for each.
    """
    add_up, sums = numkong.sqeuclidean if squared else _absolute_gaps, np.zeros((spans, len(rows)))
    part = np.empty(len(rows))
    for place, block in blocks(table, rows):
        for span, left in enumerate(range(start, start + spans * width, width)):
            for at in range(left, left + width, _SAFE_WIDTH):
                columns = slice(at, min(at + _SAFE_WIDTH, left + width))
                add_up(block[:, columns], query[columns], out=part[place])
                sums[span, place] += part[place]
    return sums


def _absolute_gaps(a: Bytes, b: Bytes, /, *, out: Distances) -> None:
    # Bytes wrap when subtracted, unless the larger comes first.
    gaps = np.maximum(a, b)
    gaps -= np.minimum(a, b)
    numkong.dot(gaps, _ones(gaps.shape[-1]), out=out)


def block_sums(pixels: Bytes, grids: Integers) -> Integers:
    """Return each block's sums of R, G, B and all their squares, for nested grids in turn."""
    width, height = grids[0].tolist()
    bands = pixels.reshape(height, -1, 3 * pixels.shape[1]).astype(np.uint16)
    count, area = height * width, pixels.size // (3 * height * width)
    narrowest = np.uint16 if bands.shape[1] <= 257 else np.uint32
    exact = np.float32 if 3 * area * 255**2 < 2**24 else np.float64
    samples = bands.sum(axis=1, dtype=narrowest).reshape(count, -1).astype(exact)
    squares = np.square(bands, out=bands).sum(axis=1, dtype=np.uint32).reshape(count, -1)
    levels = [np.empty((4, count))]
    levels[0][:3] = (samples @ _channel_adder(samples.shape[1], exact)).T
    levels[0][3] = squares.astype(exact) @ np.ones(samples.shape[1], exact)
    for (wide, high), (width, height) in pairwise(grids.tolist()):
        pooled = _adder(high, height).T @ levels[-1].reshape(4, high, wide) @ _adder(wide, width)
        levels.append(pooled.reshape(4, -1))
    return np.concatenate(levels, axis=1).astype(np.int64)


@cache
def _channel_adder(samples: int, kind: type) -> NDArray[Any]:
    return np.tile(np.eye(3, dtype=kind), (samples // 3, 1))


@cache
def _adder(length: int, groups: int) -> NDArray[np.float64]:
    """Return the matrix that adds up each run of `length / groups` neighbours."""
    return np.eye(groups).repeat(length // groups, axis=0)


def all_pairs(a: Bytes, b: Bytes) -> Distances:
    """Return the squared distance from each row of `a` to each row of `b`."""

    def part(start: int) -> Distances:
        x, y = (np.ascontiguousarray(m[:, start : start + _PRODUCT_WIDTH]) for m in (a, b))
        products = np.asarray(numkong.dots_packed(x, numkong.dots_pack(y, dtype="uint8")))
        squares: Distances = squared_lengths(x)[:, None] + squared_lengths(y) - 2.0 * products
        return squares

    starts = range(0, a.shape[1], _PRODUCT_WIDTH)
    worth_threads = len(a) * len(b) >= _PAIRS_WORTH_THREADS
    return np.asarray(sum(on_all_cores(part, starts) if worth_threads else map(part, starts)))


def squared_lengths(vectors: Bytes | NDArray[np.int8]) -> Distances:
    """For rows that are too short to overflow."""
    sums = np.empty(len(vectors))
    numkong.sqeuclidean(vectors, np.zeros(vectors.shape[1], vectors.dtype), out=sums)
    return sums


def blocks(array: NDArray[Any], rows: Rows) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Yield the given rows of `array` a few at a time, each block with its place in `rows`."""
    if array.strides[0] >= _WIDE:
        yield from (
            (slice(at, at + 1), array[row : row + 1]) for at, row in enumerate(rows.tolist())
        )
        return
    step = _BLOCK_BYTES // array.strides[0]
    unbroken = len(rows) > step and rows[-1] - rows[0] == len(rows) - 1 and _ascends(rows)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        block = array[some[0] : some[-1] + 1] if unbroken else array.take(some, axis=0)
        yield slice(start, start + step), block


def _ascends(rows: Rows) -> bool:
    return bool((rows[1:] > rows[:-1]).all())


@cache
def _ones(width: int) -> Bytes:
    return np.ones(width, np.uint8)
