"""Set a query against a ladder and a source, run the descent, and count what it cost."""

import math
from typing import NamedTuple

import numpy as np

from cbir.search.arrays import Distances, Encoded, Measured, Rows
from cbir.search.descent import dive
from cbir.search.ladder import Ladder, Source

# A wave smaller than these costs more in calls than its fresher radius saves.
_WAVE_ROWS, _WAVE_COORDINATES = 8, 50_000


class Found(NamedTuple):
    """The answer, nearest first. Rows tied with the k-th are all included."""

    rows: Rows
    distances: Distances
    measured: tuple[int, ...] = ()
    """How many rows each rung measured."""
    compared: tuple[int, ...] = ()
    """How many coordinates each rung compared."""


def search(
    ladder: Ladder,
    source: Source,
    rows: Rows,
    query: Encoded,
    k: int | None = None,
    radius: float = math.inf,
) -> Found:
    """Return the `k` of `rows` nearest to `query` within `radius`, or all within it."""
    k, radius = int(k) if k and k < len(rows) else 0, float(radius)
    meter = LadderMeter(ladder, source, query)
    if not k and radius == math.inf:
        return meter.found(meter.measure(meter.last, rows, radius))
    return meter.found(source.routines.descend(meter, rows, k, radius))


def scout(ladder: Ladder, source: Source, rows: Rows, query: Encoded, count: int) -> Found:
    """Return the true distances of `count` rows that look near. They may not be the nearest.

    Parts of a collection can pool these for a first radius, before any of them searches.
    """
    meter = LadderMeter(ladder, source, query)
    (rows, bounds), _ = dive(meter, rows, count, math.inf)
    rows = rows[bounds.argsort(kind="stable")[:count]]
    return meter.found(meter.measure(meter.last, rows, math.inf))


class LadderMeter:
    """Measures rows for the descent, and tallies the rows and coordinates of each rung."""

    def __init__(self, ladder: Ladder, source: Source, query: Encoded) -> None:
        self.ladder = ladder
        self.source = source
        self.query = query
        self.last = len(ladder) - 1
        self.smallest_wave = max(_WAVE_ROWS, _WAVE_COORDINATES // ladder[-1].coordinates)
        self.tally = np.zeros((2, len(ladder)), np.intp)

    def measure(self, step: int, rows: Rows, radius: float) -> Measured:
        if not len(rows):
            return rows, np.empty(0)
        distances, compared = self.ladder[step].measure(self.source, rows, self.query, radius)
        self.tally[0, step] += len(rows)
        self.tally[1, step] += compared
        return rows, distances

    def found(self, best: Measured) -> Found:
        rows, distances = best
        order = distances.argsort(kind="stable")
        return Found(rows[order], distances[order], *map(tuple, self.tally.tolist()))
