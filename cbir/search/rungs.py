"""Rungs over byte vectors: the true distance, and bounds from rounded projections."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbir.search.kernels import Bytes, manhattan, squared_euclidean
from cbir.search.ladder import Distances, Metric, Records, Rows

FLOAT_MARGIN = 1 - 1e-9
"""A tight bound could come out above the true distance by rounding alone."""

_BLOCK_BYTES = 1 << 18  # gathered rows should still be in cache when they are compared
_WIDE_BYTES = 1 << 15  # from here, a call for each row is cheaper than gathering rows


def _euclidean(vectors: Bytes, query: Bytes) -> Distances:
    squares = squared_euclidean(vectors, query)
    return np.sqrt(squares, out=squares)


_DISTANCE = {"l2": _euclidean, "l1": manhattan}


def in_blocks(measure: Callable[[Records], Distances], records: Records, rows: Rows) -> Distances:
    """Apply `measure` to the given rows, a few at a time."""
    if records.itemsize >= _WIDE_BYTES:
        return np.concatenate([measure(records[row : row + 1]) for row in rows.tolist()])
    step = _BLOCK_BYTES // records.itemsize
    if len(rows) <= step:
        return measure(records.take(rows))
    starts = range(0, len(rows), step)
    return np.concatenate([measure(records.take(rows[at : at + step])) for at in starts])


@dataclass(frozen=True)
class TrueDistance:
    """The distance between the `vector` fields themselves."""

    name: str
    level: int
    coordinates: int
    metric: Metric

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        distance, vector = _DISTANCE[self.metric], query["vector"][0]
        return in_blocks(lambda block: distance(block["vector"], vector), records, rows)


@dataclass(frozen=True)
class RoundedBound:
    """A lower bound from the leading `coordinates` of a projection that was rounded to bytes."""

    name: str
    level: int
    coordinates: int
    metric: Metric
    scale: float

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        distance, error = _DISTANCE[self.metric], f"{self.metric}_error"
        vector, query_error = query["vector"][0, : self.coordinates], query[error].item()

        def lower_bounds(block: Records) -> Distances:
            rounded = distance(block["vector"][:, : self.coordinates], vector)
            # Rounding moved each vector by a known length, so give that much back.
            bounds: Distances = self.scale * (rounded * FLOAT_MARGIN - block[error] - query_error)
            return bounds

        return in_blocks(lower_bounds, records, rows)
