"""Exact k-NN and range search by the lower-bounding lemma.

Every row is measured on the first rung. A row goes on to the next only while its bound is
within the radius, so nothing that belongs in the answer is ever dropped.

For k-NN the radius is the k-th best true distance so far, and is unknown at first. So the
search runs down the ladder twice. A *dive* takes only the most promising rows of each rung
and finds a radius close to the final one. A *sweep* then takes everything else that this
radius lets through. No row is measured twice on any rung.
"""

import math
from dataclasses import dataclass

import numpy as np

from cbir.search.ladder import Distances, Encoded, Ladder, Rows, Source

_WAVE_COORDINATES = 50_000  # a smaller wave would cost more in calls than it could save
_NOTHING: tuple[Rows, Distances] = np.empty(0, np.intp), np.empty(0)


@dataclass(frozen=True)
class Found:
    """The answer, nearest first. Rows tied with the k-th are all included."""

    rows: Rows
    distances: Distances
    measured: tuple[int, ...]
    """How many rows each rung measured."""


def search(
    ladder: Ladder,
    source: Source,
    rows: Rows,
    query: Encoded,
    k: int | None = None,
    radius: float = math.inf,
) -> Found:
    """Return the `k` of `rows` nearest to `query` within `radius`, or all within it."""
    return _Search(ladder, source, query, k if k and k < len(rows) else None, radius).run(rows)


def scout(ladder: Ladder, source: Source, rows: Rows, query: Encoded, count: int) -> Found:
    """Return the true distances of `count` rows that look near. They may not be the nearest.

    Parts of a collection can pool these for a first radius, before any of them searches.
    """
    diver = _Search(ladder, source, query, None, math.inf)
    if diver.last:
        rows, bounds = diver.dive(rows, count)
        rows = rows[bounds.argsort()]
    diver.settle(rows[:count])
    return diver.found()


def _beam_width(k: int, rungs_left: int, count: int) -> int:
    """The looser a rung's bounds, the further down its ranking the true neighbours may be."""
    crowding: float = max(0.25, count / 10_000) ** 0.4
    return int(1.3 * k + 3.5 * math.sqrt(k) * crowding * 4**rungs_left)


class _Search:
    def __init__(
        self, ladder: Ladder, source: Source, query: Encoded, k: int | None, radius: float
    ) -> None:
        self.ladder = ladder
        self.source = source
        self.query = query
        self.k = k
        self.radius = radius
        self.last = len(ladder) - 1
        self.measured = [0] * len(ladder)
        self.waiting = [_NOTHING] * self.last  # measured on a rung, but left there by the dive
        self.best_rows, self.best_distances = _NOTHING

    def run(self, rows: Rows) -> Found:
        if self.last == 0 or (self.k is None and self.radius == math.inf):
            self.settle(rows)
        elif self.k is None:
            self.sweep(rows)
        else:
            self.refine(*self.dive(rows, self.k))
            self.sweep(_NOTHING[0])
        return self.found()

    def found(self) -> Found:
        order = self.best_distances.argsort(kind="stable")
        return Found(self.best_rows[order], self.best_distances[order], tuple(self.measured))

    def dive(self, rows: Rows, k: int) -> tuple[Rows, Distances]:
        """Return the rows that look nearest on every rung, and their bounds."""
        count = len(rows)
        for step in range(self.last):
            bounds = self.measure(step, rows)
            if self.radius < math.inf:
                rows, bounds = self.within_radius(rows, bounds)
            if len(rows) > (width := _beam_width(k, self.last - 1 - step, count)):
                chosen = np.sort(bounds.argpartition(width)[:width])
                self.waiting[step] = rows, bounds
                rows, bounds = rows[chosen], bounds[chosen]
                self.waiting[step][1][chosen] = np.nan  # within no radius, so never swept
        return rows, bounds

    def sweep(self, rows: Rows) -> None:
        """Carry down `rows`, and those left waiting, for as long as the radius admits them."""
        for step, waiting in enumerate(self.waiting):
            rows, bounds = self.within_radius(rows, self.measure(step, rows))
            waiting_rows, waiting_bounds = self.within_radius(*waiting)
            rows = np.concatenate((waiting_rows, rows))
        self.refine(rows, np.concatenate((waiting_bounds, bounds)))

    def refine(self, rows: Rows, bounds: Distances) -> None:
        """Settle rows best first, in waves, since each wave may shrink the radius."""
        order = bounds.argsort()
        rows, bounds = rows[order], bounds[order]
        done, smallest_wave = 0, max(4, _WAVE_COORDINATES // self.ladder[-1].coordinates)
        while done < (admitted := int(bounds.searchsorted(self.radius, "right"))):
            wanting = self.k - len(self.best_rows) if self.k else admitted
            wave = max(wanting, smallest_wave, (admitted - done) // 6)
            self.settle(rows[done : min(admitted, done + wave)])
            done += wave

    def settle(self, rows: Rows) -> None:
        """Take the true distances of `rows` into the answer."""
        distances = np.concatenate((self.best_distances, self.measure(self.last, rows)))
        if self.k and len(distances) >= self.k:
            self.radius = min(self.radius, np.partition(distances, self.k - 1)[self.k - 1])
        self.best_rows, self.best_distances = self.within_radius(
            np.concatenate((self.best_rows, rows)), distances
        )

    def measure(self, step: int, rows: Rows) -> Distances:
        if not len(rows):
            return _NOTHING[1]
        rung = self.ladder[step]
        self.measured[step] += len(rows)
        query = self.query[rung.level]
        parts = [rung.measure(*part, query) for part in self.source.read(rung.level, rows)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def within_radius(self, rows: Rows, distances: Distances) -> tuple[Rows, Distances]:
        kept = (distances <= self.radius).nonzero()[0]
        return rows[kept], distances[kept]
