"""Rungs over feature vectors whose groups of coordinates carry weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cbir.search.arrays import Distances, Encoded, Metric, Records, Rows
from cbir.search.bounds import FLOAT_MARGIN
from cbir.search.kernels import as_bytes, as_table
from cbir.search.ladder import Rung, Source, joined

Points = NDArray[np.float64]
_PAIRS_AT_ONCE = 96  # more fall out of the cache, and fewer leave threads waiting for each other


@dataclass(frozen=True)
class EmbeddedDistance(Rung):
    """The true distance, in float64, between the points that `embed` makes of the vectors."""

    metric: Metric
    embed: Callable[[NDArray[np.float32]], Points]

    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        point, which = self.embed(query[0]["vector"]), np.zeros(len(rows), np.intp)
        return self.of_pairs(source, rows, point, which), len(rows) * self.coordinates

    def of_pairs(self, source: Source, rows: Rows, points: Points, which: Rows) -> Distances:
        """Return the distance of each row from its own one of `points`."""
        sums, done = np.empty(len(rows)), 0
        for records, all_places in source.read(self.level, rows):
            for start in range(0, len(all_places), _PAIRS_AT_ONCE):
                places = all_places[start : start + _PAIRS_AT_ONCE]
                some, done = slice(done, done + len(places)), done + len(places)
                if len(points) == 1:
                    gaps = self.embed(records.take(places)["vector"])
                    gaps -= points
                else:  # neighbouring pairs often share a row, which is embedded once
                    distinct, repeats = np.unique(places, return_inverse=True)
                    gaps = self.embed(records.take(distinct)["vector"]).take(repeats, axis=0)
                    gaps -= points.take(which[some], axis=0)
                sums[some] = np.vecdot(gaps, gaps) if self.metric == "l2" else abs(gaps).sum(axis=1)
        return np.sqrt(sums) if self.metric == "l2" else sums


@dataclass(frozen=True)
class GroupedBound(Rung):
    """A Euclidean lower bound from each group's own projection, rounded to bytes.

    Groups are bounded apart, so one set of records serves any weights.
    """

    groups: Sequence[tuple[int, slice, float]]
    """Each group's number, its bytes in a record, and the length of one step of a byte."""
    unrounded: Callable[[Records], NDArray[np.float64]]
    """Takes a record of level 0, and returns what its bytes at this level were rounded from."""

    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        beyond: dict[int, tuple[Rows, Points]] = {}
        own_errors = query[self.level]["errors"][0]
        if any(own_errors[group] > _most_rounding(span) for group, span, _ in self.groups):
            beyond, own_errors = self._beyond_a_byte(query)
        asked, first = as_bytes(query[self.level]), own_errors.size * 4  # bytes of errors
        bounds = []
        for records, places in source.read(self.level, rows):
            table, squares = as_table(records), np.zeros(len(places))
            errors = records["errors"].view(f"V{first}")[places, 0].view("f4")  # a quicker gather
            for group, span, step in self.groups:
                start, width = first + span.start, span.stop - span.start
                gaps = source.routines.gap_sums(table, places, asked, start, width, 1, True)[0]
                if group in beyond:
                    axes, values = beyond[group]
                    theirs = table[places[:, None], first + axes].astype(float)
                    missed = np.square(theirs - values) - np.square(theirs - asked[first + axes])
                    gaps += missed.sum(axis=1)
                np.sqrt(gaps, out=gaps)
                gaps -= errors[group :: own_errors.size]
                gaps -= own_errors[group]
                squares += step**2 * np.square(np.maximum(gaps, 0, out=gaps), out=gaps)
            bounds.append(np.sqrt(squares) * FLOAT_MARGIN)
        return joined(bounds), len(rows) * self.coordinates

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
