"""The rungs of a pyramid: bounds from rounded projections, and then the true distance."""

import math
from dataclasses import dataclass

import numpy as np

from cbir.search.arrays import Distances, Encoded, Rows
from cbir.search.bounds import Grid
from cbir.search.kernels import as_bytes, as_table
from cbir.search.ladder import Rung, Source, joined


@dataclass(frozen=True)
class RoundedBound(Rung):
    grid: Grid

    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        bound, asked = source.routines.lower_bounds, as_bytes(query[self.level])
        parts = source.read(self.level, rows)
        bounds = joined(bound(self.grid, as_table(part), at, asked) for part, at in parts)
        return bounds, len(rows) * self.coordinates

    def remainders(self, source: Source, rows: Rows, query: Encoded, strips: int) -> Distances:
        bound, asked = source.routines.remainders, as_bytes(query[self.level])
        parts = source.read(self.level, rows)
        return joined(bound(self.grid, as_table(part), at, asked, strips) for part, at in parts)


@dataclass(frozen=True)
class OrthogonalBounds(Rung):
    """Euclidean bounds on two parts of a difference that are at right angles."""

    first: RoundedBound
    second: RoundedBound

    @property
    def rank(self) -> float:
        return self.first.rank + 0.5

    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        sides = (part.measure(source, rows, query)[0] for part in (self.first, self.second))
        bounds: Distances = np.hypot(*(np.maximum(side, 0) for side in sides))
        return bounds, len(rows) * self.coordinates


@dataclass(frozen=True)
class TrueDistance(Rung):
    squared: bool
    guide: RoundedBound | None = None
    """Bounds the strips that are yet to be compared. Without it, every row is compared whole."""
    strips: int = 1

    def measure(
        self, source: Source, rows: Rows, query: Encoded, radius: float = math.inf
    ) -> tuple[Distances, int]:
        rest, compared = np.zeros((1, len(rows))), 0
        if self.guide and self.strips > 1 and radius < math.inf:
            rest = self.guide.remainders(source, rows, query, self.strips)
            compared = len(rows) * self.guide.coordinates
        compare, asked = source.routines.finish, as_bytes(query[self.level])
        distances, done = np.full(len(rows), math.inf), 0
        for part, at in source.read(self.level, rows):
            own = rest[:, done : done + len(at)].copy()
            (places, found), count = compare(as_table(part), at, asked, own, self.squared, radius)
            distances[done + places] = found
            compared, done = compared + count, done + len(at)
        return distances, compared
