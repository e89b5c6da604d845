"""Rungs over feature vectors whose groups of coordinates carry weights."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Distances, Encoded, Metric, Records, Rows
from cbir.search.bounds import FLOAT_MARGIN
from cbir.search.kernels import blocks, squared_euclidean
from cbir.search.ladder import Rung, Source, joined


class _WholeRows(Rung):
    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        parts = source.read(self.level, rows)
        distances = joined(self.compare(*part, query[self.level]) for part in parts)
        return distances, len(rows) * self.coordinates

    @abstractmethod
    def compare(self, records: Records, rows: Rows, query: Records) -> Distances: ...


@dataclass(frozen=True)
class EmbeddedDistance(_WholeRows):
    """The true distance, in float64, between the points that `embed` makes of the vectors."""

    metric: Metric
    embed: Callable[[NDArray[np.float32]], NDArray[np.float64]]

    def compare(self, records: Records, rows: Rows, query: Records) -> Distances:
        sums, point = np.empty(len(rows)), self.embed(query["vector"])
        size = np.square if self.metric == "l2" else np.absolute
        for place, block in blocks(records, rows):
            gaps = self.embed(block["vector"])
            gaps -= point
            sums[place] = size(gaps, out=gaps).sum(axis=1)
        return np.sqrt(sums) if self.metric == "l2" else sums


@dataclass(frozen=True)
class GroupedBound(_WholeRows):
    """A Euclidean lower bound from each group's own projection, rounded to bytes.

    Groups are bounded apart, so one set of records serves any weights.
    """

    groups: Sequence[tuple[int, slice, float]]
    """Each group's number, its bytes in a record, and the length of one step of a byte."""
    complete: bool
    """Whether it keeps every axis, so that it bounds the distance from above as well."""

    def points(self, records: Records) -> tuple[NDArray[np.float32], Distances]:
        """Return the rounded points, and how far each may be from the true one."""
        steps, errors = np.zeros(records["vector"].shape[1], "f4"), np.zeros(len(records))
        for group, span, step in self.groups:
            steps[span] = step
            errors += np.square(step * records["errors"][:, group].astype(float))
        points = records["vector"].astype("f4")
        points -= 128
        points *= steps
        # The two float32 products above each move a point by 2^-24 of its length at most.
        return points, np.sqrt(errors) + 2.0**-22 * 128 * float(np.linalg.norm(steps))

    def compare(self, records: Records, rows: Rows, query: Records) -> Distances:
        vector, shape = query["vector"][0], (query["errors"].size, len(rows))
        gaps, errors = np.zeros(shape), np.empty(shape, "f4")
        for place, block in blocks(records, rows):
            vectors, errors[:, place] = block["vector"], block["errors"].T
            for group, span, _ in self.groups:
                gaps[group, place] = squared_euclidean(vectors[:, span], vector[span])
        np.sqrt(gaps, out=gaps)
        gaps -= errors
        gaps -= query["errors"].T
        np.square(np.maximum(gaps, 0, out=gaps), out=gaps)
        squares = sum(step**2 * gaps[group] for group, _, step in self.groups)
        return np.asarray(np.sqrt(squares) * FLOAT_MARGIN)
