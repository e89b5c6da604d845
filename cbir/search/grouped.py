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
        distances = joined(self.compare(*part, query) for part in parts)
        return distances, len(rows) * self.coordinates

    @abstractmethod
    def compare(self, records: Records, rows: Rows, query: Encoded) -> Distances: ...


@dataclass(frozen=True)
class EmbeddedDistance(_WholeRows):
    """The true distance, in float64, between the points that `embed` makes of the vectors."""

    metric: Metric
    embed: Callable[[NDArray[np.float32]], NDArray[np.float64]]

    def compare(self, records: Records, rows: Rows, query: Encoded) -> Distances:
        sums, point = np.empty(len(rows)), self.embed(query[0]["vector"])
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
    unrounded: Callable[[Records], NDArray[np.float64]]
    """Takes a record of level 0, and returns what its bytes at this level were rounded from."""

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

    def compare(self, records: Records, rows: Rows, query: Encoded) -> Distances:
        vector, own_errors = query[self.level]["vector"][0], query[self.level]["errors"][0]
        beyond: dict[int, tuple[Rows, NDArray[np.float64]]] = {}
        if any(own_errors[group] > _most_rounding(span) for group, span, _ in self.groups):
            beyond, own_errors = self._beyond_a_byte(query)
        shape = (len(own_errors), len(rows))
        gaps, errors = np.zeros(shape), np.empty(shape, "f4")
        for place, block in blocks(records, rows):
            vectors, errors[:, place] = block["vector"], block["errors"].T
            for group, span, _ in self.groups:
                gaps[group, place] = squared_euclidean(vectors[:, span], vector[span])
            for group, (axes, values) in beyond.items():
                theirs = vectors[:, axes].astype(float)
                missed = np.square(theirs - values) - np.square(theirs - vector[axes])
                gaps[group, place] += missed.sum(axis=1)
        np.sqrt(gaps, out=gaps)
        gaps -= errors
        gaps -= own_errors[:, None]
        np.square(np.maximum(gaps, 0, out=gaps), out=gaps)
        squares = sum(step**2 * gaps[group] for group, _, step in self.groups)
        return np.asarray(np.sqrt(squares) * FLOAT_MARGIN)

    def _beyond_a_byte(
        self, query: Encoded
    ) -> tuple[dict[int, tuple[Rows, NDArray[np.float64]]], Distances]:
        """Return each group's axes on which the query was clipped, with its true values there.

        Words lie far outside the photos' range on a few axes. Counted as error, that would leave
        no bound, so those axes are compared in floats. The error that remains is returned too.
        """
        exact, (record,) = self.unrounded(query[0]), query[self.level]
        beyond, errors = {}, record["errors"].astype(float)
        for group, span, _ in self.groups:
            axes = span.start + np.flatnonzero((exact[span] < 0) | (exact[span] > 255))
            beyond[group] = axes, exact[axes]
            errors[group] = min(errors[group], _most_rounding(span))
        return beyond, errors


def _most_rounding(span: slice) -> float:
    """How far rounding can move a point, at a little over half a step on each axis."""
    return 0.501 * math.sqrt(span.stop - span.start)
