"""Rungs over feature vectors whose groups of coordinates carry weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cbir.search.kernels import blocks, squared_euclidean
from cbir.search.ladder import Distances, Metric, Records, Rows
from cbir.search.rungs import FLOAT_MARGIN


@dataclass(frozen=True)
class EmbeddedDistance:
    """The true distance, in float64, between the points that `embed` makes of the vectors."""

    name: str
    level: int
    coordinates: int
    metric: Metric
    embed: Callable[[NDArray[np.float32]], NDArray[np.float64]]

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        sums, point = np.empty(len(rows)), self.embed(query["vector"])
        size = np.square if self.metric == "l2" else np.absolute
        for place, block in blocks(records, rows):
            gaps = self.embed(block["vector"])
            gaps -= point
            sums[place] = size(gaps, out=gaps).sum(axis=1)
        return np.sqrt(sums) if self.metric == "l2" else sums


@dataclass(frozen=True)
class GroupedBound:
    """A Euclidean lower bound from each group's own projection, rounded to bytes.

    Groups are bounded apart, so one set of records serves any weights.
    """

    name: str
    level: int
    coordinates: int
    groups: Sequence[tuple[int, slice, float]]
    """Each group's number, its bytes in a record, and the length of one step of a byte."""

    def measure(self, records: Records, rows: Rows, query: Records) -> Distances:
        vector, query_errors = query["vector"][0], query["errors"][0].tolist()
        squares = np.zeros(len(rows))
        for place, block in blocks(records, rows):
            for group, span, step in self.groups:
                gap = np.sqrt(squared_euclidean(block["vector"][:, span], vector[span]))
                gap -= block["errors"][:, group]
                gap -= query_errors[group]
                squares[place] += np.square(step * gap.clip(0))
        return np.sqrt(squares) * FLOAT_MARGIN
